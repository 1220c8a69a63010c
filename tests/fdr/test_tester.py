"""Parameters, inputs, horizons and imports."""

import subprocess
import sys

import numpy as np
import pytest

from pipeline import fdr
from tests.fdr.support import mixture
from tests.support import ROOT


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("lorde", {}, "no procedure 'lorde'.*paced, lord, saffron"),
        ("lord", {"alpha": 0}, "alpha must be"),
        ("lord", {"alpha": float("nan")}, "alpha must be"),
        ("lord", {"partitions": 0}, "partitions must be a whole number"),
        ("lord", {"partitions": 1.5}, "partitions must be a whole number"),
        ("lord", {"w0": 0.06}, r"lord's w0 must be a number in \(0, 0.05\]"),
        ("lord", {"w0": "much"}, "not 'much'"),
        ("lord", {"exponent": 1}, "exponent must be"),
        ("lord", {"horizon": float("inf")}, "horizon must be a whole number"),
        ("lord-recent", {"w0": 0.03}, "w0 must be"),
        ("saffron", {"lambda": 1}, "lambda must be"),
        ("saffron", {"lambda": 0.3, "lambda_": 0.3}, "not both"),
        ("addis", {"lambda": 0.5}, "lambda must be"),
        ("lond", {"variant": "other"}, "original or max"),
        ("lord-milestones", {"m": 2.5}, "m must be a whole number"),
        ("online-bh", {}, "--param horizon=N"),
        ("lord-bh", {"horizon": fdr.MAX_KEPT + 1}, "from 1 to 50,000"),
    ],
)
def test_bad_settings_are_named(name, settings, message):
    with pytest.raises(fdr.FdrError, match=message):
        fdr.create(name, **settings)


def test_parameters_as_the_command_line_gives_them():
    tester = fdr.create("lord-milestones", m=50.0, w0="0.01")
    assert tester.params == {"m": 50, "w0": 0.01}


def test_any_sequence_of_numbers_will_do():
    p = mixture(200, pi1=0.5)[0].astype(np.float32).astype(np.float64)
    expected = fdr.create().test_many(p)[0]
    read_only = np.frombuffer(p.tobytes())
    strided = np.repeat(p, 2)[::2]
    for values in (p.tolist(), read_only, strided, p.astype(">f8"), p.astype(np.float32)):
        assert np.array_equal(fdr.create().test_many(values)[0], expected)
    assert [len(part) for part in fdr.create().test_many([])] == [0, 0]


@pytest.mark.parametrize("values", [0.1, [[0.1]], [[0.1], [0.2, 0.3]], {"p": 0.1}])
def test_other_shapes_are_refused(values):
    with pytest.raises(fdr.FdrError, match="p-values must"):
        fdr.create().test_many(values)


def test_the_error_says_where():
    with pytest.raises(fdr.FdrError, match=r"not 1.5 \(at index 2\)"):
        fdr.create().test_many([0.1, 0.2, 1.5, 7])


@pytest.mark.parametrize("name", ["lord", *fdr.NEED_HORIZON])
def test_nothing_is_discovered_past_the_horizon(name):
    tester = fdr.create(name, horizon=5)
    levels, rejected = tester.test_many(np.zeros(8))
    assert rejected.tolist() == [True] * 5 + [False] * 3
    assert not levels[5:].any()
    tester = fdr.restore(tester.snapshot())
    assert tester.test(0.0) == (0.0, False)
    assert (tester.level, tester.tests, tester.discoveries, tester.horizon) == (0, 9, 5, 5)


def test_theft_turns_fdr_into_mfdr():
    guarantee = fdr.create().guarantee
    assert guarantee.describe().startswith("FDR <= 0.05")
    assert guarantee.describe("blind").startswith("mFDR <= 0.05")
    assert "independent nulls" in fdr.create("alpha-spending").guarantee.describe("blind")


def test_only_what_is_asked_for_is_imported():
    script = """
import sys
from pipeline import fdr
assert fdr.NAMES and not {"numpy", "numba"} & set(sys.modules)
fdr.create("foster-stine")
assert not {"pipeline.fdr.investing", "pipeline.fdr.paced"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)

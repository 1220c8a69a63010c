"""Parameters, inputs, horizons and imports."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given

from pipeline import fdr
from pipeline.fdr.vessels import as_key, as_keys, vessel_keys
from tests.fdr.support import fleets, mixture, p_values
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


def keys_of(texts):
    _, offsets, utf8 = pa.array(texts).buffers()
    return vessel_keys(np.frombuffer(offsets, np.int32), np.frombuffer(utf8, np.uint8))


def test_the_keys_never_change():
    keys = keys_of(["219000606", "", "Ærø", "\0"])
    assert keys.tolist() == [0x9AD7F61259AA317A, 0, 0xBE5D3DBB01A999AD, 0x25FC6DD36CE04B20]


def test_keys_of_similar_ids_are_distinct_and_well_mixed():
    keys = keys_of([str(mmsi) for mmsi in range(219_000_000, 219_050_000)])
    assert len(np.unique(keys % 2**53)) == len(keys)
    changed = np.unpackbits((keys[1:] ^ keys[:-1]).view(np.uint8)).reshape(-1, 64)
    assert np.abs(changed.mean(axis=0) - 0.5).max() < 0.015


def test_ids_of_any_kind_name_the_same_vessels():
    ids = [219000606, None, 0, 7, 219000606]
    texts = ["219000606", "", "0", "7", "219000606"]
    keys = keys_of(texts)
    kinds = [ids, texts, tuple(ids), np.array(texts), np.array(ids, float), pa.array(ids)]
    for vessels in (*kinds, list(keys), keys.repeat(2)[::2], keys.astype(">u8")):
        assert as_keys(vessels, 5).tobytes() == keys.tobytes()
    assert as_key(np.int32(7)) == as_keys(np.array([7]), 1)[0] == keys[3]
    assert np.shares_memory(as_keys(keys, 5), keys)


@pytest.mark.parametrize(
    ("vessels", "message"),
    [
        (["a"], "2 p-values, but 1 vessel ids"),
        (np.zeros(0, np.uint64), "2 p-values, but 0 vessel ids"),
        ("ab", "no flat sequence"),
        ([["a"], ["b"]], "no flat sequence"),
        (["a", 0.5], "not 0.5"),
        (["a", True], "not True"),
    ],
)
def test_bad_vessels_leave_the_state_alone(vessels, message):
    tester = fdr.create()
    with pytest.raises(fdr.FdrError, match=message):
        tester.test_many([0.0, 0.9], vessels)
    with pytest.raises(fdr.FdrError, match=message):
        tester.walk([0.0, 0.9], np.ones(2, bool), True, vessels)
    assert tester.snapshot() == fdr.create().snapshot()


@given(p=p_values, fleet=fleets)
def test_a_walk_remembers_only_the_vessels_that_it_tests(p, fleet):
    walker, blue, vessels = fdr.create(), fdr.create(), fleet(len(p))
    walk, skipped = walker.walk(p, np.arange(len(p)) % 3 == 0, True, vessels), []
    row = walk.resume(0)
    while row < len(p):
        skipped.append(row)
        row = walk.resume(row + 1)
    for row, vessel in enumerate(vessels):
        assert blue.level == blue.copy().test(1.0, "a new vessel").level
        tester = blue.copy() if row in skipped else blue
        assert tester.test(p[row], vessel or None).level == walk.levels[row]
    assert walker.snapshot() == blue.snapshot()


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

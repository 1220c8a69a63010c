import json

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

from bluewatch.cli.main import main
from pipeline import fdr
from pipeline.study.offline import BASELINES
from tests.fdr.support import mixture
from tests.support import shared


def compare(*arguments):
    result = CliRunner().invoke(main, ["compare", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    return result


def scores(*arguments):
    found = json.loads(compare(*arguments, "--json").stdout)["procedures"]
    return {score["procedure"]: score for score in found}


@pytest.fixture
def recording(tmp_path):
    def write(header, *columns):
        rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
        path = tmp_path / "feed.csv"
        path.write_text("\n".join([header, *rows, ""]))
        return path

    return write


def test_the_example_of_benjamini_and_hochberg():
    p = np.array([1, 4, 19, 95, 201, 278, 298, 344, 459, 3240, 4262, 5719, 6528, 7590, 10000]) / 1e4
    found = {name: baseline.decide(p, 0.05).sum() for name, baseline in BASELINES.items()}
    assert found == dict.fromkeys(BASELINES, 3) | {"simes": 4, "benjamini-hochberg": 4}


def test_the_baselines_differ_where_they_should():
    def counts(*p):
        return [baseline.decide(np.array(p), 0.05).sum() for baseline in BASELINES.values()]

    assert counts(0.04, 0.045) == [0, 0, 0, 1, 2, 2, 2]
    assert counts(0.0252, 0.9) == [0, 1, 0, 0, 0, 0, 0]
    assert counts(0.02, 0.03, 0.9) == [0, 0, 0, 1, 0, 1, 2]
    assert counts(0.01, 0.04) == [1, 1, 2, 2, 2, 2, 2]


@given(seed=st.integers(0, 1000), n=st.integers(1, 60), power=st.sampled_from([1, 4, 12]))
def test_hommel_by_bisection_is_statsmodels_hommel(seed, n, power):
    p = np.sort(np.random.default_rng(seed).random(n) ** power)
    assert np.array_equal(BASELINES["hommel"].decide(p, 0.05), multipletests(p, 0.05, "hommel")[0])


def test_the_two_by_two_table(recording):
    p, truth = mixture(1000)
    found = scores(recording("p,truth", p, truth), "--alpha", 0.1)
    assert list(found) == [*fdr.NAMES, *BASELINES]
    decided = {"lord": fdr.create("lord", 0.1).test_many(p)[1], "bonferroni": p <= 0.1 / 1000}
    for name, rejected in decided.items():
        cleared, missed, false, true = np.bincount(2 * rejected + truth, minlength=4)
        assert found[name] == found[name] | {
            "discoveries": true + false,
            "true_discoveries": true,
            "false_discoveries": false,
            "missed": missed,
            "true_negatives": cleared,
            "fdp": false / (true + false),
            "power": true / (true + missed),
            "false_positive_rate": false / (false + cleared),
            "false_negative_rate": missed / (true + missed),
        }


def test_without_truth_there_are_no_rates_and_bad_rows_are_reported(recording):
    path = recording("p", [0.0001, "NA", 0.7])
    assert scores(path)["lord"]["power"] is None
    result = compare(path)
    assert "2 tests, 1 invalid" in result.stdout
    assert "power" not in result.stdout
    assert "FDR <= 0.05" in result.stdout
    assert "line 3: not tested" in result.stderr


def test_partitions_split_the_budget(recording):
    p = mixture(2000, pi1=0.3)[0]
    expected = sum(fdr.create("lord", 0.05, 4).test_many(p[k::4])[1].sum() for k in range(4))
    assert scores(recording("p", p), "--partitions", 4)["lord"]["discoveries"] == expected


def test_a_long_recording_skips_only_the_rules_that_keep_every_value(recording):
    path = recording("p", mixture(fdr.MAX_KEPT + 1)[0])
    assert (
        tuple(name for name, score in scores(path).items() if score["skipped"]) == fdr.NEED_HORIZON
    )
    assert compare(path).stdout.count("not run") == 2


def test_the_floor_on_real_vessels():
    path = shared("pvalues/pvalues_ais_injected_jumps_50km.csv")
    assert scores(path)["lord"]["discoveries"] == 0
    assert scores(path, "--p-floor", 1.82e-4, "--seed", 1)["paced"]["power"] > 0.8

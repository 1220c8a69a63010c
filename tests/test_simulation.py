import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.special import ndtr, ndtri

from bluewatch.cli.main import main
from pipeline.stages.plan import Plan
from pipeline.study.simulation import Case, simulate

FIXED_LEVEL = {"procedure": "lord-milestones", "params": {"m": 1}}


def outcome(case, cores=1):
    return simulate([case], cores)[case]


def command(*arguments):
    return CliRunner().invoke(main, ["simulate", *map(str, arguments)])


@pytest.mark.parametrize(
    "case",
    [
        Case(Plan(**FIXED_LEVEL), reps=300),
        Case(Plan(**FIXED_LEVEL, partitions=7), n=600_001, reps=1),
        Case(Plan(**FIXED_LEVEL, partitions=3), n=3000, reps=200, reports=5, rho=0.6),
    ],
)
def test_a_fixed_level_gives_the_known_rates(case):
    result, tests = outcome(case), case.n * case.reps
    assert result.alternatives.sum() == pytest.approx(0.1 * tests, rel=0.03)
    assert result.false.sum() == pytest.approx(0.05 * 0.9 * tests, rel=0.03)
    assert result.power.mean == pytest.approx(ndtr(3 + ndtri(0.05)), abs=0.01)


def test_stolen_alternatives_count_as_missed():
    result = outcome(Case(Plan(**FIXED_LEVEL, attack="informed", zeta=0.5), mu=10, reps=200))
    assert result.power.mean == pytest.approx(0.5, abs=0.015)
    assert np.array_equal(result.true + result.strikes, result.alternatives)


def test_reports_of_one_vessel_have_the_stated_correlation():
    p, truth = Case(pi1=0, reports=2, rho=0.6).draw(np.random.default_rng(0), 20_000)
    assert np.corrcoef(ndtri(p).T)[0, 1] == pytest.approx(0.6, abs=0.02)
    assert not truth.any()


def test_correlated_reports_can_break_the_bound_except_for_lond_dependent():
    saffron, lond = (
        outcome(Case(Plan(procedure=name), n=5000, reps=100, reports=50, rho=0.9)).fdr.mean
        for name in ("saffron", "lond-dependent")
    )
    assert saffron > 0.1
    assert lond < 0.05


def test_the_floor_is_applied():
    assert outcome(Case(Plan(p_floor=0.5), reps=50)).power.mean < 0.02


def test_the_seed_decides_the_result_and_the_cores_do_not():
    case = Case(Plan(attack="blind", seed=1), n=20_000, reps=200)
    alone = outcome(case)
    assert np.array_equal(alone, outcome(case, cores=2))
    assert len(set(alone.alternatives)) > 80
    other = outcome(Case(Plan(attack="blind", seed=2), n=20_000, reps=5))
    assert not np.array_equal(other.true, alone.true[:5])


def test_the_standard_error_is_the_spread_over_seeds():
    powers = [outcome(Case(Plan(seed=seed), reps=50)).power for seed in range(40)]
    means, errors = zip(*powers, strict=True)
    assert np.std(means) == pytest.approx(np.mean(errors), rel=0.3)


def test_the_command_prints_json():
    result = json.loads(command("--procedure", "lord-bh", "--reps", 200, "--json").stdout)
    assert result["power"] == pytest.approx(0.42, abs=4 * result["power_se"])
    assert result["fdr"] == pytest.approx(0.036, abs=4 * result["fdr_se"])
    assert result["params"]["horizon"] == 1000
    assert json.loads(command("--reps", 1, "--json").stdout)["power_se"] is None


def test_the_summary_shows_the_guarantee():
    assert "mFDR <= 0.05 under theft" in command("--reps", 5, "--attack", "blind").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--procedure", "online-bh", "--n", 60_000], "at most 50,000"),
        (["--procedure", "lord", "--param", "lambda=0.5"], "no parameter 'lambda'"),
        (["--reports", 7], "no multiple"),
        (["--rho", 0.5], "--reports"),
        (["--mu", "nan"], "finite"),
    ],
)
def test_bad_settings_get_a_message(arguments, message):
    result = command(*arguments)
    assert result.exit_code != 0
    assert message in result.stderr

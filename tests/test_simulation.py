import json
from dataclasses import asdict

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
        Case(Plan(**FIXED_LEVEL, partitions=3), n=300_000, reps=2, reports=5, in_range=70),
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


def test_a_vessel_has_one_key_and_one_partition_in_all_pieces():
    case = Case(Plan(partitions=3), n=600_000, reps=1, reports=4, in_range=5000)
    assert outcome(case).per_vessel.vessels.tolist() == [150_000]


def test_a_seed_keeps_its_streams():
    plan = Plan(procedure="lord", partitions=3, attack="blind", p_floor=0.0001)
    result = outcome(Case(plan, n=300_000, reps=2, reports=5, rho=0.3))
    assert (result.true + result.false).mean() == 2545.0


@pytest.mark.parametrize(
    ("fleet", "power"),
    [({}, 0.83), ({"mu": 4, "turn": True}, 0.94), ({"mu": 5, "turn_for": 1}, 0.93)],
)
def test_alerts_on_a_fleet_have_their_power_and_keep_the_promise(fleet, power):
    case = Case(n=20_000, reps=60, in_range=200, reports=20, rho=0.5, **fleet)
    alerts = outcome(case).per_vessel
    assert alerts.power.mean == pytest.approx(power, abs=0.025)
    assert 0.02 < alerts.fdr.mean < 0.05
    assert 0 < alerts.late.mean() < alerts.found / 2


def test_a_suspect_whose_reports_are_all_stolen_counts_as_missed():
    result = outcome(Case(Plan(attack="informed", zeta=0.5), mu=10, reps=100))
    assert np.array_equal(result.per_vessel.alternatives, result.alternatives)
    assert result.per_vessel.power.mean == pytest.approx(0.5, abs=0.02)


def test_the_allowance_goes_by_the_simulated_clock():
    """432,000 reports take a twentieth of a day, which allows 100 false alerts."""
    alerts = outcome(Case(Plan(allowance=2000), n=432_000, pi1=0, reps=2)).per_vessel
    assert 60 < alerts.false.mean() < 125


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
    np.testing.assert_equal(asdict(alone), asdict(outcome(case, cores=2)))
    assert len(set(alone.alternatives)) > 80
    other = outcome(Case(Plan(attack="blind", seed=2), n=20_000, reps=5))
    assert not np.array_equal(other.true, alone.true[:5])


def test_the_standard_errors_are_the_spread_over_seeds():
    results = [outcome(Case(Plan(seed=seed, alerts=False), reps=50)) for seed in range(40)]
    for estimates in ([r.power for r in results], [(r.mfdr, r.mfdr_se) for r in results]):
        means, errors = zip(*estimates, strict=True)
        assert np.std(means) == pytest.approx(np.mean(errors), rel=0.3)


def test_the_command_prints_json():
    result = json.loads(command("--procedure", "lord-bh", "--reps", 200, "--json").stdout)
    assert result["power"] == pytest.approx(0.42, abs=4 * result["power_se"])
    assert result["fdr"] == pytest.approx(0.036, abs=4 * result["fdr_se"])
    assert result["params"]["horizon"] == 1000
    assert json.loads(command("--reps", 1, "--json").stdout)["power_se"] is None


def test_the_json_counts_vessels_beside_the_reports():
    arguments = "--reps", 20, "--in-range", 7, "--reports", 5, "--turn", "--json"
    on, off = (json.loads(command(*arguments, *more).stdout) for more in ([], ["--no-alerts"]))
    alerts = outcome(Case(reps=20, in_range=7, reports=5, turn=True)).per_vessel
    assert on["per_vessel"] == {
        "power": alerts.power.mean,
        "power_se": alerts.power.se,
        "fdr": alerts.fdr.mean,
        "fdr_se": alerts.fdr.se,
        "mfdr": alerts.mfdr,
        "mfdr_se": alerts.mfdr_se,
        "vessels": 200,
        "flagged": alerts.found,
        "late": alerts.late.mean(),
    }
    assert off == on | {"per_vessel": dict.fromkeys(on["per_vessel"]), "alert_guarantee": None}


def test_the_summary_leads_with_vessels_and_shows_both_guarantees():
    shown = command("--reps", 5, "--attack", "blind").stdout
    parts = "vessel power", "0.05 over vessels", "report power", "mFDR <= 0.05 under theft"
    assert sorted(parts, key=shown.index) == list(parts)
    assert "vessel power" not in command("--reps", 5, "--no-alerts").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--procedure", "online-bh", "--n", 60_000], "at most 50,000"),
        (["--procedure", "lord", "--param", "lambda=0.5"], "no parameter 'lambda'"),
        (["--reports", 7], "no multiple"),
        (["--rho", 0.5], "--reports"),
        (["--reports", 0], "--reports must be"),
        (["--reports", 20, "--in-range", 200], "--n 4000 or more"),
        (["--allowance", 1, "--no-alerts"], "does nothing"),
        (["--mu", "nan"], "finite"),
    ],
)
def test_bad_settings_get_a_message(arguments, message):
    result = command(*arguments)
    assert result.exit_code != 0
    assert message in result.stderr

import json
from itertools import islice

import click
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bluewatch.cli.main import main
from bluewatch.cli.simulator_options import feed_options
from producers.base.errors import BluewatchError
from producers.simulator import BLOCK, Fleet, Scenario, gaussian_mixture, simulate_vessels
from producers.tables.times import epoch_seconds
from tests.recording.support import gather


@pytest.mark.parametrize("mu0", [0.0, -1.0])
def test_the_mixture_has_the_stated_distributions(mu0):
    p_value, truth = gaussian_mixture(np.random.default_rng(0), (20, 5000), 0.1, 3.0, mu0)
    assert truth.mean() == pytest.approx(0.1, abs=0.004)
    for code, mean in ((0, mu0), (1, 3.0)):
        assert stats.kstest(stats.norm.isf(p_value[truth == code]) - mean, "norm").pvalue > 0.001


@pytest.mark.parametrize("model", [Scenario(), Fleet(in_range=50, reports=9, rho=0.5, turn=True)])
def test_a_shorter_feed_is_a_prefix_of_the_endless_one(model):
    endless = gather(islice(simulate_vessels(model, 5, None), 2))
    for records in (0, 7, BLOCK, BLOCK + 1):
        short = gather(simulate_vessels(model, 5, records))
        assert vars(short) == {field: rows[:records] for field, rows in vars(endless).items()}
    assert gather(simulate_vessels(model, 6, 7)).p != endless.p[:7]
    assert len(set(endless.id)) == 2 * BLOCK


def test_a_seed_keeps_its_feed():
    feed = gather(simulate_vessels(Scenario(), 3, BLOCK + 1))
    assert (feed.vessel_id[-1], feed.p[-1]) == ("SIM0471", pytest.approx(0.142619885))


def test_silences_and_bursts_keep_their_places():
    scenario = Scenario(period=1000, silence=300, burst=100, burst_pi1=0.8)
    truth = np.reshape(gather(simulate_vessels(scenario, 0, 50_000)).truth, (50, 1000))
    assert not truth[:, :300].any()
    assert truth[:, 300:900].mean() == pytest.approx(0.1, abs=0.01)
    assert truth[:, 900:].mean() == pytest.approx(0.8, abs=0.02)


def test_a_vessel_is_either_suspect_or_innocent():
    feed = gather(simulate_vessels(Scenario(vessels=50), 0, 5000))
    kinds = set(zip(feed.vessel_id, feed.truth, strict=True))
    assert (len(kinds), sum(truth for _, truth in kinds)) == (50, 5)
    assert set(gather(simulate_vessels(Scenario(vessels=1), 0, 500)).vessel_id) == {"SIM1"}


def test_time_runs_at_a_hundred_records_a_second():
    times = np.concatenate([epoch_seconds(b.time) for b in simulate_vessels(Scenario(), 0, 20_000)])
    np.testing.assert_array_equal(times - times[0], np.arange(20_000) // 100)


@pytest.mark.parametrize(
    "fields", [{"pi1": 1.5}, {"mu": np.nan}, {"vessels": 0}, {"silence": 1500, "burst": 501}]
)
def test_an_impossible_scenario_is_refused(fields):
    with pytest.raises(BluewatchError):
        Scenario(**fields)


def drawn(fleet, vessels, size=1000, seed=0):
    blocks = fleet.blocks(np.random.default_rng(seed), size, vessels)
    return [np.concatenate(column) for column in zip(*blocks, strict=True)]


def by_vessel(fleet, vessels, size=1000):
    """Scores and truth, with a row for each vessel."""
    vessel, p_value, truth = drawn(fleet, vessels, size)
    order = vessel.argsort(kind="stable").reshape(vessels, fleet.reports)
    return stats.norm.isf(p_value[order]), truth[order]


def in_range(vessel, reports):
    """How many vessels have come and not left, at each report."""
    places = vessel.argsort(kind="stable").reshape(-1, reports)
    now = np.arange(len(vessel))
    return np.searchsorted(places[:, 0], now, "right") - np.sort(places[:, -1]).searchsorted(now)


@settings(deadline=None)
@given(st.integers(1, 9), st.integers(2, 6), st.integers(1, 30), st.integers(1, 50), st.integers(0))
def test_a_vessel_stays_itself_however_the_blocks_fall(berths, reports, vessels, size, seed):
    fleet = Fleet(pi1=0.5, in_range=berths, reports=reports, rho=1)
    vessel, p_value, truth = drawn(fleet, vessels, size, seed)
    assert np.bincount(vessel).tolist() == [reports] * vessels
    assert list(dict.fromkeys(vessel)) == list(range(vessels))
    assert in_range(vessel, reports).max() <= berths
    assert len(set(zip(vessel, p_value, truth, strict=True))) == len(set(p_value)) == vessels


def test_the_vessels_in_range_report_at_random():
    vessel, _, _ = drawn(Fleet(in_range=10, reports=100), 500)
    assert np.median(in_range(vessel, 100)) == 10
    assert np.mean(np.diff(vessel) == 0) == pytest.approx(0.1, abs=0.01)


def test_a_fleet_has_the_stated_distributions():
    fleet = Fleet(pi1=0.3, mu=2, mu0=-1, in_range=300, reports=3, rho=0.6)
    scores, truth = by_vessel(fleet, 20_000)
    assert truth.mean() == pytest.approx(0.3, abs=0.01)
    noise = scores - np.where(truth, 2, -1)
    assert stats.kstest(noise[:, 1], "norm").pvalue > 0.001
    assert np.corrcoef(noise.T)[0, 1:] == pytest.approx(0.6, abs=0.02)
    assert np.corrcoef(noise[1:, 0], noise[:-1, 0])[0, 1] == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize(
    ("turning", "patterns"),
    [
        ({}, ["1111"]),
        ({"turn": True}, ["0001", "0011", "0111", "1111"]),
        ({"turn_for": 2}, ["0011", "0110", "1100"]),
    ],
)
def test_suspects_turn_at_a_random_report(turning, patterns):
    scores, truth = by_vessel(Fleet(pi1=0.5, mu=20, in_range=40, reports=4, **turning), 4000, 99)
    seen, counts = np.unique(["".join(map(str, row)) for row in truth], return_counts=True)
    assert seen.tolist() == ["0000", *patterns]
    assert counts[1:] == pytest.approx(2000 / len(patterns), rel=0.15)
    assert np.array_equal(scores > 10, truth)


def test_a_fleet_never_uses_a_name_again():
    feed = gather(simulate_vessels(Fleet(reports=2), 0, BLOCK + 2))
    assert feed.vessel_id[:3] == ["SIM000001", "SIM000001", "SIM000002"]
    assert len(set(feed.vessel_id)) == BLOCK // 2 + 1


WATCHABLE = {"in_range": 9, "reports": 5, "turn": True}


@pytest.mark.parametrize(
    ("defaults", "arguments", "model"),
    [
        ({}, "", Scenario()),
        ({}, "--pi1 0.2 --burst 5", Scenario(pi1=0.2, burst=5)),
        ({}, "--reports 1", Fleet()),
        ({}, "--reports 5 --turn-for 2 --mu 4", Fleet(mu=4, reports=5, turn_for=2)),
        (WATCHABLE, "--pi1 0.2", Fleet(pi1=0.2, **WATCHABLE)),
        (WATCHABLE, "--no-turn", Fleet(in_range=9, reports=5)),
        (WATCHABLE, "--reports 1", Fleet()),
        (WATCHABLE, "--vessels 1000", Scenario()),
    ],
)
def test_the_options_choose_the_model(defaults, arguments, model):
    command = click.command()(feed_options(**defaults)(lambda model: model))
    assert CliRunner().invoke(command, arguments, standalone_mode=False).return_value == model


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--in-range 5 --burst-pi1 0.2", "--in-range is for a fleet"),
        ("--in-range 0", "between 1 and 1,000,000"),
        ("--reports 1000001", "between 1 and 1,000,000"),
        ("--reports 1 --in-range 5", "Set --reports above 1"),
        ("--reports 1 --turn", "Set --reports above 1"),
        ("--reports 5 --turn-for 5", "less than --reports"),
        ("--no-turn --turn-for 2", "not both"),
    ],
)
def test_an_impossible_fleet_is_refused(arguments, message):
    result = CliRunner().invoke(main, f"demo --in-process --records 1 {arguments}")
    assert result.exit_code != 0
    assert message in result.stderr


def test_the_demo_keeps_raising_alerts():
    half, whole = (
        json.loads(CliRunner().invoke(main, f"demo --in-process --json --records {records}").stdout)
        for records in (10_000, 20_000)
    )
    assert 25 < whole["per_vessel"]["flagged"] - half["per_vessel"]["flagged"] < 100
    assert whole["discoveries"]
    assert not whole["warnings"]

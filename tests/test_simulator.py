from itertools import islice

import click
import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from bluewatch.cli.simulator_options import simulator_options
from producers.base.errors import BluewatchError
from producers.simulator import BLOCK, Scenario, gaussian_mixture, simulate_vessels
from producers.tables.times import epoch_seconds
from tests.recording.support import gather


@pytest.mark.parametrize("mu0", [0.0, -1.0])
def test_the_mixture_has_the_stated_distributions(mu0):
    p_value, truth = gaussian_mixture(np.random.default_rng(0), (20, 5000), 0.1, 3.0, mu0)
    assert truth.mean() == pytest.approx(0.1, abs=0.004)
    for code, mean in ((0, mu0), (1, 3.0)):
        assert stats.kstest(stats.norm.isf(p_value[truth == code]) - mean, "norm").pvalue > 0.001


def test_a_shorter_feed_is_a_prefix_of_the_endless_one():
    endless = gather(islice(simulate_vessels(Scenario(), 5, None), 2))
    for records in (0, 7, BLOCK, BLOCK + 1):
        short = gather(simulate_vessels(Scenario(), 5, records))
        assert vars(short) == {field: rows[:records] for field, rows in vars(endless).items()}
    assert gather(simulate_vessels(Scenario(), 6, 7)).p != endless.p[:7]
    assert len(set(endless.id)) == 2 * BLOCK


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


def test_the_options_have_the_defaults_of_the_scenario():
    command = click.command()(simulator_options(lambda scenario: scenario))
    assert CliRunner().invoke(command, standalone_mode=False).return_value == Scenario()

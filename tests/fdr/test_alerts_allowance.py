"""The allowance adds wealth for the days that went by, whatever one sensor's clock says."""

import numpy as np
import pytest

from pipeline.fdr.alerts import Alerter

DAY, NOW, IN_2099 = 86_400, 1.8e9, 4.1e9
ROW = np.arange(20_000)
TEN_DAYS = NOW + ROW * (10 * DAY / len(ROW))
SHUFFLED = np.random.default_rng(0).permutation(ROW)

WRONG = {
    "1970": 0.0 * ROW,
    "2099": IN_2099 + 0.0 * ROW,
    "running in 2099": TEN_DAYS - NOW + IN_2099,
    "hours ahead": TEN_DAYS + DAY / 4,
    "days behind": TEN_DAYS - 3 * DAY,
    "to and fro": np.where(ROW // 50 % 2, IN_2099, 0.0),
    "unknown": np.nan * ROW,
    "infinite": np.inf + ROW,
}
WRONG_IN_A_MINORITY = {"milliseconds": 1000 * TEN_DAYS, "racing": NOW + ROW * DAY / 100}


def gain(seconds, allowance=1.0, partitions=1):
    """The wealth that the rows bring. Their vessel is flagged, so none of it is spent."""
    alerter = Alerter(0.05, partitions)
    alerter.observe([1], [0.0], [0])
    before, ones = alerter.counts.wealth, np.ones(len(seconds))
    alerter.observe(ones, ones, ones, seconds, allowance)
    return alerter.counts.wealth - before


def test_the_partitions_share_the_allowance():
    assert 4.98 < gain(TEN_DAYS, 2.0, partitions=4) <= 5
    assert gain(TEN_DAYS, 0.0) == 0


@pytest.mark.parametrize("name", WRONG | WRONG_IN_A_MINORITY)
def test_a_minority_with_a_wrong_clock_is_not_heard(name):
    wrong = (WRONG | WRONG_IN_A_MINORITY)[name]
    assert 9.9 < gain(np.where(ROW % 3, TEN_DAYS, wrong)) <= 10


@pytest.mark.parametrize("name", WRONG)
@pytest.mark.parametrize("run", [1, 9, 500])
def test_a_wrong_clock_that_has_the_feed_half_the_time_neither_stops_nor_speeds_it(name, run):
    assert 9 < gain(np.where(ROW // run % 2, TEN_DAYS, WRONG[name])) <= 10.3


def test_a_gap_counts_for_nothing():
    assert 9.9 < gain(TEN_DAYS + np.where(ROW > 9000, 30 * DAY, 0)) <= 10


@pytest.mark.parametrize(
    "seconds",
    [TEN_DAYS[SHUFFLED], np.tile(TEN_DAYS[::40], 40), np.r_[np.zeros(9), np.tile(TEN_DAYS, 3)]],
    ids=["shuffled", "sorted by vessel", "replayed"],
)
def test_no_day_counts_twice(seconds):
    assert 0 < gain(seconds) <= 10


def test_the_allowance_holds_the_level_up_in_a_silence():
    levels = []
    for allowance in (0, 1):
        alerter = Alerter()
        alerter.observe(ROW + 1, np.ones(len(ROW)), 0 * ROW, TEN_DAYS, allowance)
        levels.append(alerter.counts.level)
    assert levels[0] < 1e-6
    assert levels[1] == pytest.approx(10 / len(ROW), rel=0.1)

import numpy as np
import pytest

from producers.ais.fixes import join
from producers.ais.jumps import DETECTOR
from tests.ais.support import START, moved, track, windows_of

SPEEDS = pytest.mark.parametrize("east", [2, 8, 20])


def certain(fixes):
    rate = DETECTOR.start()
    return sum(rate(windows).certain.sum() for windows in windows_of(fixes))


def stamped(fixes, rows, seconds):
    fixes = fixes.copy()
    fixes["time"][rows] = fixes["time"][rows].astype(int) + seconds
    return fixes


@pytest.mark.parametrize(("step", "east"), [(2, 5), (61, 0), (61, 12), (181, 0), (200, 3)])
def test_a_lasting_jump_is_certain_once_wherever_it_falls(step, east):
    fixes = track(fixes=5400 // step, step=step, east=east, start=START + 7)
    for second in range(1800, 2800, 53):
        assert certain(moved(fixes, slice(second // step, None), 8)) == 1


def test_a_jump_is_certain_in_windows_with_too_few_fixes_and_over_the_date_line():
    assert certain(moved(track(fixes=20, step=301, lon=179.8), slice(10, None), 50)) == 1


def test_the_first_of_jumps_there_and_back_is_certain():
    fixes = track(fixes=240, step=61)
    assert certain(moved(fixes, np.arange(240) // 15 % 2 == 1, 50)) >= 1


@pytest.mark.parametrize(("step", "count"), [(61, 1), (61, 5), (181, 3), (2, 100)])
def test_bad_fixes_that_pass_are_not(step, count):
    fixes = track(fixes=3600 // step, step=step)
    for start in range(0, len(fixes), len(fixes) // 19):
        assert not certain(moved(fixes, slice(start, start + count), 300))


@SPEEDS
@pytest.mark.parametrize("seconds", [-86_400, -3600, -1800, -600, -45, 45, 600, 3600])
def test_a_clock_that_is_set_wrong_is_not(east, seconds):
    for step, lat in ((60, 0), (60, -1e-5), (67, 0)):
        fixes = track(fixes=240, step=step, east=east)
        fixes["lat"] += lat * np.arange(240)  # decides which of two fixes in one second stays
        assert not certain(stamped(fixes, slice(120, None), seconds))


@pytest.mark.parametrize("grain", [60, 120, 300, 3600])
def test_a_coarse_clock_is_not(grain):
    fixes = track(fixes=90, step=grain // 3 + 1, east=0)
    fixes["time"] -= fixes["time"] % grain
    # A sprint that a stamp rounded down would make look twice as fast.
    sprint = fixes["time"] > START + 15 * grain
    assert not certain(moved(fixes, sprint, 0.04 * grain))


@SPEEDS
@pytest.mark.parametrize("seconds", [120, 850])
def test_delayed_reports_are_not(east, seconds):
    fixes = track(fixes=90, step=61, east=east)
    assert not certain(stamped(fixes, 40, seconds))
    backlog = stamped(fixes[:40], slice(None), seconds)
    assert not certain(join([backlog, fixes[fixes["time"] > backlog["time"][-1]]]))


@SPEEDS
@pytest.mark.parametrize("seconds", [5, 90, 600, 3600])
@pytest.mark.parametrize("turn", [1, 3, 20])
def test_two_receivers_stamps_are_not(east, seconds, turn):
    fixes = track(fixes=240, step=61, east=east)
    assert not certain(stamped(fixes, np.arange(240) // turn % 2 == 1, seconds))


def test_a_silence_is_not_nor_a_stale_fix_after_one():
    fixes = moved(track(fixes=90, step=61, east=0.1), slice(50, None), 500)
    assert certain(fixes)
    assert not certain(np.delete(fixes, range(38, 50)))
    assert not certain(np.delete(fixes, range(37, 49)))


def test_a_frozen_position_that_catches_up_is_not():
    fixes = track(fixes=90, step=61)
    fixes["lon"][20:45] = fixes["lon"][20]
    assert not certain(fixes)


def test_a_craft_that_is_always_fast_is_not():
    assert not certain(np.delete(track(fixes=900, step=7, east=45), range(400, 440)))

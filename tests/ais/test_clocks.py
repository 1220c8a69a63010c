import tracemalloc

import numpy as np
import pytest

from producers.ais import clocks, sorting
from producers.ais.fixes import join
from producers.ais.impossible import impossible_moves
from producers.ais.jumps import DETECTOR
from tests.ais.support import START, moved, track, windows_of
from tests.ais.test_impossible import certain, stamped


def impossible(fixes):
    """The moves that would be certain to one window by itself."""
    return sum(np.count_nonzero(impossible_moves(windows) >= 0) for windows in windows_of(fixes))


def replayed(minutes, km=0):
    """A vessel that has moored is seen again on its way in, `km` to one side."""
    fixes = track(fixes=60 + minutes + 15, step=61, east=3)
    way_in = moved(fixes[10:25], slice(None), km)
    fixes["lon"][60:] = fixes["lon"][60] + 1e-5 * (np.arange(minutes + 15) % 2)  # not frozen
    for axis in ("lat", "lon"):
        fixes[axis][-15:] = way_in[axis]
    return fixes


def flickering(vessel=219000001, rows=(20, 22)):
    return moved(track(vessel, fixes=300, step=61), list(rows), 8)


def jumping(vessel, at, east=5.0):
    return moved(track(vessel, fixes=300, step=61, east=east), slice(at, None), 8)


def among(others, *tracks, east=5.0):
    return join([*tracks, *(track(n + 1, fixes=300, step=61, east=east) for n in range(others))])


def test_a_move_onto_the_vessels_own_recent_track_is_not_certain():
    assert impossible(replayed(20)) == 1
    assert not certain(replayed(20))
    assert certain(replayed(20, km=2)) == 1
    assert certain(replayed(200)) == 1


def test_a_move_is_not_certain_for_some_hours_after_the_track_has_flickered():
    soon, later = (moved(flickering(), slice(at, None), -8) for at in (100, 260))
    assert impossible(soon) == 1
    assert not certain(soon)
    assert certain(later) == 1


def test_neither_a_lone_bad_fix_nor_an_earlier_jump_excuses_a_move():
    assert certain(moved(flickering(rows=[20]), slice(100, None), 8)) == 1
    fixes = track(fixes=300, step=61)
    for at in range(20, 280, 15):
        fixes = moved(fixes, slice(at, None), 8)
    assert certain(fixes) == impossible(fixes) == 18


def test_a_clock_set_back_for_all_is_not_certain_though_most_are_moored():
    tracks = [track(100 + n, fixes=60, start=START + 7) for n in range(5)]
    turned = [moved(fixes, slice(None), 0.3 * np.abs(np.arange(60) - 15)) for fixes in tracks]
    fixes = join([*turned, *(track(n + 1, fixes=60, east=0) for n in range(40))])
    fixes = stamped(fixes, fixes["time"] >= START + 1800, -3600)
    assert impossible(fixes) == 5
    assert not certain(fixes)


@pytest.mark.parametrize(("jumpers", "others"), [(3, 0), (5, 45), (8, 12)])
def test_a_few_vessels_that_jump_at_once_are_certain(jumpers, others):
    assert certain(among(others, *(jumping(100 + n, 50) for n in range(jumpers)))) == jumpers


@pytest.mark.parametrize(("others", "at", "found"), [(10, 50, 0), (10, 120, 1), (45, 50, 1)])
def test_a_move_is_not_certain_just_after_much_of_the_fleet_has_flickered(others, at, found):
    assert certain(among(others, jumping(99, at), *map(flickering, range(100, 104)))) == found


@pytest.mark.parametrize("span", [1, 700, 10**6])
def test_no_excuse_depends_on_the_chunks(monkeypatch, span):
    monkeypatch.setattr(sorting, "SPAN_FIXES", span)
    # One jump in each period after a flicker: those of the first hour have the fleet's excuse.
    jumpers = [jumping(200 + n, 35 + 15 * n) for n in range(8)]
    # These have their own, up to three hours after it.
    flickers = [moved(flickering(100 + n), slice(165 + 15 * n, None), -8) for n in range(4)]
    assert certain(join([*jumpers, *flickers, replayed(100)])) == 4 + 1


def test_memory_does_not_grow_with_the_feed(monkeypatch):
    monkeypatch.setattr(sorting, "SPAN_FIXES", 1)
    groups = windows_of(join([track(n + 1, fixes=600, step=300, east=1) for n in range(100)]))
    DETECTOR.start()(groups[0])
    rate, held = DETECTOR.start(), []
    tracemalloc.start()
    for windows in groups:
        rate(windows)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] < 1.5 * held[2 * clocks.TRACK_SECONDS // windows.seconds]

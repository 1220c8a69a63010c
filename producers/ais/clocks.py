"""Signs of a wrong clock that one window is too short, or too narrow, to show.

With stamps an hour off, a vessel that has turned or stopped meanwhile looks like one that jumped.
So a move is not certain if it lands on the vessel's own track of the last hours, if that track has
flickered between two paths, or if much of the fleet has just leapt or flickered too.
"""

from typing import NamedTuple

import numpy as np

from producers.ais.fixes import Fixes, join
from producers.ais.geometry import TOP_SPEED, UNDER_WAY, elapsed, kernel, move, velocities
from producers.ais.impossible import RETURN_SECONDS, SILENCE, leap
from producers.ais.windows import Windows
from producers.base.arrays import Flags, Ints

TRACK_SECONDS, FLEET_SECONDS = 3 * 3600, 3600  # for which a sign counts
MARKS = 6  # the fixes that are remembered of a window
ON_TRACK = 0.1  # of the move's length
FLICKER_LEAPS = 3  # within `RETURN_SECONDS`; a lone bad fix makes two
CROWD = 4  # vessels; fewer say nothing of the feed's clock
FLICKERING, LEAPING = 0.15, 0.5  # shares of the vessels heard, and of those under way


class _Trails(NamedTuple):
    """A row for each window."""

    vessel: Ints
    end: Ints
    flickers: Flags
    marks: Fixes


class Clocks:
    """For one feed's windows, in order and in whole periods."""

    def __init__(self) -> None:
        self._trails: list[_Trails] = []
        self._spoiled: Ints = np.empty(0, np.int64)
        """The ends of the periods in which the fleet showed a wrong clock."""

    def explain(self, windows: Windows, landing: Ints) -> Flags:
        """Whether a clock may have made each window's move, which ends at `landing` if not -1."""
        doubted = np.zeros(len(windows), np.bool_)
        if not len(windows):
            return doubted
        marks, leaps, flickers = _survey(windows.fixes, windows.past, windows.first, windows.stop)
        own, fleet = (max(age, windows.seconds) for age in (TRACK_SECONDS, FLEET_SECONDS))
        start = windows.end.min()
        self._trails = [old for old in self._trails if old.end.max() >= start - own]
        self._trails.append(
            _Trails(windows.vessel, windows.end, flickers, windows.fixes.take(marks))
        )
        self._spoiled = np.r_[
            self._spoiled[self._spoiled >= start - fleet], _spoiled(windows, leaps, flickers)
        ]
        rows = np.flatnonzero(landing >= 0)
        if len(rows):
            vessel, end = windows.vessel[rows], windows.end[rows]
            since, until = np.searchsorted(self._spoiled, [end - fleet, end + 1])
            keys, flickers, trail = self._of(vessel)
            low, high = np.searchsorted(keys, (vessel << 32) + np.stack([end - own, end + 1]))
            seen = _seen(windows.fixes, landing[rows], low, high, flickers, trail)
            doubted[rows] = seen | (since < until)
        return doubted

    def _of(self, vessels: Ints) -> tuple[Ints, Flags, Fixes]:
        """These vessels' windows, in order of a key made of the vessel and the end."""
        parts = [(old, np.isin(old.vessel, vessels)) for old in self._trails]
        keys = np.concatenate([old.vessel[ours] << 32 | old.end[ours] for old, ours in parts])
        flickers = np.concatenate([old.flickers[ours] for old, ours in parts])
        marks = join([old.marks[ours].ravel() for old, ours in parts]).reshape(-1, MARKS)
        order = np.argsort(keys)
        return keys[order], flickers[order], marks[order]


def _spoiled(windows: Windows, leaps: Flags, flickers: Flags) -> Ints:
    """A clock moves no moored vessel, so single leaps are counted among those under way."""
    old, new = (windows.fixes.take(np.maximum(windows.first - n, windows.past)) for n in (4, 1))
    speed = np.abs(velocities(old, new))
    under_way = (speed >= UNDER_WAY) & (speed <= TOP_SPEED)
    ends, period, heard = np.unique(windows.end, return_inverse=True, return_counts=True)
    flickering, moving, leaping = (
        np.bincount(period, which) for which in (flickers, under_way, under_way & leaps)
    )
    spoiled: Ints = ends[
        (flickering >= np.maximum(FLICKERING * heard, CROWD))
        | (leaping >= np.maximum(LEAPING * moving, CROWD))
    ]
    return spoiled


@kernel
def _survey(fixes: Fixes, past: Ints, first: Ints, stop: Ints) -> tuple[Ints, Flags, Flags]:
    """Each window's marks, whether it leaps and whether it flickers.

    The marks end at its first leap, so that one jump does not excuse the next.
    """
    marks = np.empty((len(past), MARKS), np.int64)
    leaps, flickers = np.zeros(len(past), np.bool_), np.zeros(len(past), np.bool_)
    times = np.empty(FLICKER_LEAPS)  # of the latest leaps, as a ring
    for window in range(len(past)):
        low, high, count = max(first[window] - 1, past[window]), stop[window] - 1, 0
        for fix in range(past[window] + 1, stop[window]):
            if leap(fixes, fix):
                now = times[count % FLICKER_LEAPS] = fixes[fix]["time"]
                count += 1
                if fix >= first[window]:
                    leaps[window], high = True, min(high, fix - 1)
                    if count >= FLICKER_LEAPS:
                        flickers[window] |= now - times[count % FLICKER_LEAPS] <= RETURN_SECONDS
        if low < high and elapsed(fixes[low], fixes[low + 1]) > SILENCE:
            low += 1
        for mark in range(MARKS):
            marks[window, mark] = low + (high - low) * mark // (MARKS - 1)
    return marks, leaps, flickers


@kernel
def _seen(
    fixes: Fixes, landings: Ints, low: Ints, high: Ints, flickers: Flags, marks: Fixes
) -> Flags:
    """Whether each move's windows `low` to `high` flicker, or had passed where it lands."""
    seen = np.zeros(len(landings), np.bool_)
    for row, landing in enumerate(landings):
        new = fixes[landing]
        near = ON_TRACK * abs(move(fixes[landing - 1], new))
        for window in range(low[row], high[row]):
            seen[row] |= flickers[window]
            for mark in range(1, MARKS):
                start, end = marks[window, mark - 1], marks[window, mark]
                if end["time"] < new["time"]:
                    point, line = move(start, new), move(start, end)
                    along = (point * line.conjugate()).real / (abs(line) ** 2 + 1e-9)
                    seen[row] |= abs(point - line * min(max(along, 0.0), 1.0)) < near
    return seen

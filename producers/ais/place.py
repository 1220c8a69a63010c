"""A speed or course that is rare for the place, such as loitering where others pass through.

A window's conduct is its band of speed made good and, under way, its quarter of the compass. The
score is the surprise of that conduct among the other vessels that were in the same cell before.
A vessel counts once for each conduct, however long it stays.
"""

import math
from collections import Counter, OrderedDict
from itertools import pairwise

import numpy as np

from producers.ais.detector import Detector, Rating
from producers.ais.exercises import Loitering
from producers.ais.geometry import KNOT, UNDER_WAY, cells, velocities
from producers.ais.windows import Windows

CELL_METRES = 4000.0
BANDS = (UNDER_WAY, 4.0, 10.0)  # m/s
MIN_OTHERS = 5
MAX_VISITS = 200_000
_CONDUCT_BITS = 4


class _Habits:
    def __init__(self) -> None:
        self._visits: OrderedDict[tuple[int, int], int] = OrderedDict()
        """For a cell and a vessel, a bit for each conduct seen. The latest comes last."""
        self._vessels: Counter[int] = Counter()
        self._alike: Counter[int] = Counter()

    def __call__(self, windows: Windows) -> Rating:
        at = (windows.first + windows.stop) // 2
        made_good = velocities(*map(windows.fixes.take, (windows.first, windows.stop - 1)))
        speed = np.abs(made_good)
        course = np.degrees(np.arctan2(made_good.real, made_good.imag)) % 360
        band = np.searchsorted(BANDS, speed, side="right")
        conduct = np.where(band, 4 * band + (course + 45) // 90 % 4, 0).astype(np.int64)
        middle = windows.fixes.take(at)
        cell = cells(middle["lat"], middle["lon"], CELL_METRES)

        full = np.flatnonzero(windows.full)
        rows = np.stack([cell, windows.vessel, conduct], axis=1)[full].tolist()
        counts = np.zeros((len(windows), 2))
        turns = np.flatnonzero(np.diff(windows.end[full], prepend=-1, append=-1)).tolist()
        for start, stop in pairwise(turns):
            counts[full[start:stop]] = [self._others(*row) for row in rows[start:stop]]
            for row in rows[start:stop]:
                self._note(*row)
        alike, others = counts.T
        score = np.where(others >= MIN_OTHERS, np.log((others + 1) / (alike + 0.5)), np.nan)
        return Rating.of(score, at, speed, course, alike, others)

    def _others(self, cell: int, vessel: int, conduct: int) -> tuple[int, int]:
        own = self._visits.get((cell, vessel), 0)
        alike = self._alike[cell << _CONDUCT_BITS | conduct] - (own >> conduct & 1)
        return alike, self._vessels[cell] - (own > 0)

    def _note(self, cell: int, vessel: int, conduct: int) -> None:
        own = self._visits.pop((cell, vessel), 0)
        self._visits[cell, vessel] = own | 1 << conduct
        self._vessels[cell] += not own
        self._alike[cell << _CONDUCT_BITS | conduct] += not own >> conduct & 1
        if len(self._visits) > MAX_VISITS:
            (cell, _), own = self._visits.popitem(last=False)
            _forget(self._vessels, cell)
            for conduct in range(1 << _CONDUCT_BITS):
                if own >> conduct & 1:
                    _forget(self._alike, cell << _CONDUCT_BITS | conduct)


def _forget(counts: Counter[int], key: int) -> None:
    counts[key] -= 1
    if not counts[key]:
        del counts[key]


def _reason(speed: float, course: float, alike: float, others: float) -> str:
    did = "stayed put" if speed < UNDER_WAY else f"made {speed / KNOT:.0f} kn on {course:03.0f}°"
    return f"{did}; {alike:.0f} of {others:.0f} other vessels here did the like"


DETECTOR = Detector("place", "place/1", _Habits, _reason, Loitering, gross=math.log(40))

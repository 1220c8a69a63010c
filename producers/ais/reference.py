"""One detector's calibration as it grows: what was given, and the feed's own earlier windows.

It is rebuilt whenever the feed has added an eighth to it, and only between one window's end and
the next. So the cost of a window is constant, and no p-value depends on how the feed was chunked.
"""

from collections.abc import Callable

import numpy as np

from producers import calibration
from producers.ais.calibration import EMPTY, Sample, joined, ordinary
from producers.ais.detector import ANY_CLASS, CLASSES, Detector
from producers.base.arrays import Floats, Ints

CAPACITY = 1 << 19
"""Windows, or as many as were given. The oldest go first."""
GROWTH = 8
MIN_CLASS = 200
"""A class with fewer windows is ranked among all."""
MISFITS = ((0.1, 0.3), (0.01, 0.02))
"""What was given fits poorly if its top share, the first number, holds the second of the feed."""
_MISFIT_SIGMAS = 2.5


class Reference:
    def __init__(
        self, detector: Detector, given: Sample, grow: bool, warn: Callable[[str], None]
    ) -> None:
        self._detector, self._grow, self._warn = detector, grow, warn
        self._given, self._own = given, EMPTY
        self._capacity = max(CAPACITY, given.size)
        self._marks = _marks(given) if given.size else None
        self._pending: list[Sample] = []
        self._waiting = 0
        self._sample = self._rising = given
        self._rankers: dict[int, calibration.Calibration] = {}

    def learn(self, sample: Sample) -> None:
        self._pending.append(sample)
        self._waiting += sample.size

    def refresh(self) -> Sample:
        """Take in all that was learned, and return the windows that now calibrate."""
        if self._waiting:
            self._own = joined([self._own, *self._pending]).select(slice(-self._capacity, None))
            own = ordinary(self._own, self._detector)
            self._check_fit(own)
            if self._grow:
                self._sample = joined([self._given, own]).select(slice(-self._capacity, None))
                self._rankers = {}
        self._pending, self._waiting = [], 0
        return self._sample

    def rank(self, sample: Sample, draws: Floats, delta: float | None) -> tuple[Floats, Floats]:
        """The p-values and their floors: NaN where there is no other vessel to compare with.

        A window has the larger of its p-values in its class and among all, so that neither a
        ferry's usual manoeuvre nor a moored vessel's small drift stands out.
        """
        p_values, floors = np.zeros(sample.size), np.full(sample.size, float(not self._sample.size))
        # No class holds a score at the ceiling, so such a score outranks them all together.
        kinds = np.where(sample.scores < self._detector.ceiling, sample.kinds, ANY_CLASS)
        for kind in {ANY_CLASS, *np.unique(kinds).tolist()} if self._sample.size else ():
            rows = np.flatnonzero((kinds == kind) | (kind == ANY_CLASS))
            ranker, vessels = self._ranker(kind), sample.vessels[rows]
            ranked = ranker.p_values(sample.scores[rows], vessels, draws[rows], delta)
            p_values[rows] = np.maximum(p_values[rows], ranked)
            floors[rows] = np.maximum(floors[rows], ranker.p_floors(vessels, delta))
        return np.where(floors < 1, p_values, np.nan), floors

    def rank_and_learn(
        self, sample: Sample, ends: Ints, draws: Floats, delta: float | None
    ) -> tuple[Floats, Floats]:
        """`ends` are the windows' times, in order. All windows of one time come in one call."""
        p_values, floors = np.empty((2, sample.size))
        start = 0
        while start < sample.size:
            if self._waiting >= self._step:
                self.refresh()
            last = min(start + self._step - self._waiting, sample.size) - 1
            rows = slice(start, int(np.searchsorted(ends, ends[last], side="right")))
            p_values[rows], floors[rows] = self.rank(sample.select(rows), draws[rows], delta)
            self.learn(sample.select(rows))
            start = rows.stop
        return p_values, floors

    @property
    def _step(self) -> int:
        # A large calibration must not put off the first look at how it fits.
        return max(self._own.size, self._sample.size // GROWTH) // GROWTH + 1

    def _ranker(self, kind: int) -> calibration.Calibration:
        if not self._rankers:  # one sort serves every class
            self._rising = self._sample.select(np.argsort(self._sample.scores))
        if kind not in self._rankers:
            peers = _peers(self._rising, kind)
            self._rankers[kind] = calibration.Calibration(peers.scores, vessels=peers.vessels)
        return self._rankers[kind]

    def _check_fit(self, own: Sample) -> None:
        if self._marks is None or not own.size:
            return
        _, whose = np.unique(own.vessels, return_inverse=True)
        # Where suspects cannot be screened out, they would pass for a misfit in the far tail.
        misfits = MISFITS if np.isfinite(self._detector.gross) else MISFITS[:1]
        for (share, limit), marks in zip(misfits, self._marks.T, strict=False):
            beyond = own.scores > marks[own.kinds - ANY_CLASS]
            excess = np.bincount(whose, beyond - share)  # by vessel: its windows are dependent
            if beyond.mean() > limit and excess.sum() > _MISFIT_SIGMAS * np.sqrt(excess @ excess):
                self._warn(
                    f"The calibration fits this feed poorly: {beyond.mean():.1%} of its windows "
                    f"score in the top {share:.0%} for {self._detector.sensor}. "
                    + (
                        "From here on the feed's own windows calibrate."
                        if self._grow
                        else "P-values are too small. Leave out --frozen."
                    )
                )
                self._given, self._marks = EMPTY, None
                return


def _peers(sample: Sample, kind: int) -> Sample:
    """Windows that were saved without a class count in every class."""
    alike = (sample.kinds == kind) | (sample.kinds == ANY_CLASS)
    enough = kind != ANY_CLASS and np.count_nonzero(alike) >= MIN_CLASS
    return sample.select(alike) if enough else sample


def _marks(given: Sample) -> Floats:
    """For each class, the scores at which the top shares in `MISFITS` begin."""
    rows = []
    for kind in range(ANY_CLASS, CLASSES):
        scores = np.sort(_peers(given, kind).scores)
        rows.append([scores[int((1 - share) * len(scores))] for share, _ in MISFITS])
    return np.array(rows)

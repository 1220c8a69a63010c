"""The scores of ordinary windows, and what they were made with."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from producers.ais.detector import Detector
from producers.ais.windows import Windowing
from producers.base.arrays import Codes, Flags, Floats, Ints
from producers.calibration import bound

HEADROOM = 4
"""`paced` begins to find suspects when their p-values are this many times smaller than alpha times
their share. See benchmarks/ais_power.py."""
GROSS_SHARE, GROSS_WINDOWS = 1 / 3, 8
BUSY_SHARE, BUSY_WINDOWS = 0.1, 200


class Sample(NamedTuple):
    """One detector's windows, the oldest first."""

    scores: Floats
    vessels: Ints
    kinds: Codes

    @property
    def size(self) -> int:
        return len(self.scores)

    def select(self, which: Flags | Ints | slice) -> "Sample":
        return Sample._make(column[which] for column in self)

    def rarest_share(self, alpha: float, delta: float | None = None) -> float:
        """The smallest share of suspect windows that can be detected. Above 1, none can."""
        return HEADROOM * float(bound(np.array([1]), np.array([self.size]), delta)[0]) / alpha


EMPTY = Sample(np.empty(0), np.empty(0, np.int64), np.empty(0, np.int8))


def joined(samples: Iterable[Sample]) -> Sample:
    return Sample._make(map(np.concatenate, zip(EMPTY, *samples, strict=True)))


def possible(sample: Sample, detector: Detector) -> Sample:
    """Without the windows at the detector's ceiling, if it has one."""
    bounded = np.isfinite(detector.ceiling)
    return sample.select(sample.scores < detector.ceiling) if bounded else sample


def ordinary(sample: Sample, detector: Detector) -> Sample:
    """The windows that may calibrate.

    Leaving out every high score would make all p-values too small, and leaving in every suspect
    would hide the others. So a vessel is left out, whole, only if its scores are gross as a habit.
    A busy vessel gives only its latest windows.
    """
    _, whose, windows = np.unique(sample.vessels, return_inverse=True, return_counts=True)
    gross = np.bincount(whose[sample.scores > detector.gross], minlength=len(windows))
    kept = (gross < np.minimum(GROSS_SHARE * windows, GROSS_WINDOWS))[whose]
    most = max(BUSY_WINDOWS, int(BUSY_SHARE * sample.size))
    for busy in np.flatnonzero(windows > most):
        kept[np.flatnonzero(whose == busy)[:-most]] = False
    return possible(sample.select(kept), detector)


@dataclass(frozen=True, slots=True)
class Calibration:
    windowing: Windowing
    samples: dict[str, Sample]
    """By the name of their score."""

    def of(self, detector: Detector) -> Sample:
        return possible(self.samples.get(detector.score_name, EMPTY), detector)

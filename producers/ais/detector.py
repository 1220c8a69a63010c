"""What every detector is: a score for each window, a sentence about it, and an exercise."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from producers.ais.exercises import Exercise
from producers.ais.windows import Windows
from producers.base.arrays import Codes, Flags, Floats, Ints

ANY_CLASS, CLASSES = -1, 3


class Rating(NamedTuple):
    """A row for each window."""

    score: Floats
    """Larger is more suspect. NaN leaves the window untested."""
    at: Ints
    """The fix that shows where it happened."""
    facts: Floats
    """The arguments of the detector's `reason`."""
    kind: Codes
    """The class of windows among which it is ranked."""
    certain: Flags

    @classmethod
    def of(cls, score: Floats, at: Ints, *facts: Floats) -> "Rating":
        """With one class, and nothing certain."""
        kind, certain = np.full(len(at), ANY_CLASS, np.int8), np.zeros(len(at), np.bool_)
        return cls(score, at, np.stack(facts, axis=1), kind, certain)

    def select(self, which: Flags | Ints) -> "Rating":
        return Rating._make(column[which] for column in self)


Rate = Callable[[Windows], Rating]


@dataclass(frozen=True, slots=True)
class Detector:
    sensor: str
    score_name: str
    """Changes whenever a score could rise, so that a calibration cannot outlive its score."""
    start: Callable[[], Rate]
    """Gives what rates one feed's windows, in order. It may remember them, if its scores do not
    depend on how they were grouped."""
    reason: Callable[..., str]
    exercise: Callable[[float], Exercise] | None = None
    """Plants what the detector looks for in a share of the vessels."""
    gross: float = math.inf
    """A vessel that often scores more is kept out of calibrations."""
    ceiling: float = math.inf
    """The highest score. A window that reaches it is kept out too."""

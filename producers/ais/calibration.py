"""The scores of ordinary windows, and what they were made with."""

import math

import numpy as np

from producers import calibration
from producers.ais.windows import Windowing
from producers.base.arrays import Floats, Ints

HEADROOM = 4
"""`paced` begins to find suspects when their p-values are this many times smaller than alpha times
their share. See benchmarks/ais_power.py."""


class Calibration(calibration.Calibration):
    """`ceiling` is the score's largest possible value."""

    def __init__(
        self,
        score_name: str,
        windowing: Windowing,
        scores: Floats,
        vessels: Ints,
        ceiling: float = math.inf,
    ) -> None:
        super().__init__(scores, vessels=vessels)
        self.score_name, self.windowing, self.ceiling = score_name, windowing, ceiling

    def rarest_share(self, alpha: float, delta: float | None = None) -> float:
        """The smallest share of suspect windows that can be detected. Above 1, none can."""
        best = calibration.bound(np.array([self.at_top + 1]), np.array([len(self)]), delta)
        return HEADROOM * float(best[0]) / alpha

    @property
    def at_top(self) -> int:
        """How many windows already have the highest score that a suspect could get."""
        return len(self) - int(np.searchsorted(self.scores, self.ceiling))

"""Vessels that never leave, with bursts and silences on request."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from producers.base.arrays import ALTERNATIVE, Floats, Ints
from producers.base.errors import BluewatchError
from producers.simulator.mixture import Reports, gaussian_mixture

MAX_VESSELS = 10_000_000


@dataclass(frozen=True, slots=True)
class Scenario:
    """Independent reports, each from any of `vessels` vessels.

    Every `period` records start with `silence` nulls, and end with `burst` records of which the
    share `burst_pi1` are alternatives. A negative `mu0` makes the nulls conservative.
    """

    pi1: float = 0.1
    mu: float = 3.0
    mu0: float = 0.0
    vessels: int = 1000
    period: int = 2000
    silence: int = 0
    burst: int = 0
    burst_pi1: float = 0.5

    def __post_init__(self) -> None:
        if not (0 <= self.pi1 <= 1 and 0 <= self.burst_pi1 <= 1):
            raise BluewatchError("a share of alternatives must be between 0 and 1.")
        if not np.isfinite([self.mu, self.mu0]).all():
            raise BluewatchError("the means must be finite numbers.")
        if not 1 <= self.vessels <= MAX_VESSELS:
            raise BluewatchError(f"the number of vessels must be between 1 and {MAX_VESSELS:,}.")
        if min(self.silence, self.burst) < 0 or self.period < max(1, self.silence + self.burst):
            raise BluewatchError(
                f"a silence of {self.silence:,} and a burst of {self.burst:,} records do not fit "
                f"in a period of {self.period:,}. Set a longer --period."
            )

    def share(self, position: Ints) -> Floats:
        """The chance of an alternative at each position of the feed, counted from 0."""
        phase = position % self.period
        share = np.where(phase < self.silence, 0.0, self.pi1)
        share[phase >= self.period - self.burst] = self.burst_pi1
        return share

    @property
    def suspects(self) -> int:
        """How many vessels send the alternatives: as many as makes all vessels equally busy."""
        ordinary = self.period - self.silence - self.burst
        share = (ordinary * self.pi1 + self.burst * self.burst_pi1) / self.period
        return max(1, min(round(share * self.vessels), self.vessels - 1))

    def blocks(self, rng: np.random.Generator, size: int) -> Iterator[Reports]:
        """`size` reports at a time, without end.

        A vessel sends only alternatives or only nulls, unless it is the only vessel.
        """
        numbers, suspects = rng.permutation(self.vessels), self.suspects
        for start in count(0, size):
            share = self.share(np.arange(start, start + size))
            p_value, truth = gaussian_mixture(rng, size, share, self.mu, self.mu0)
            pick = rng.random(size)
            innocent = suspects + pick * (self.vessels - suspects)
            vessel = np.where(truth == ALTERNATIVE, pick * suspects, innocent).astype(np.int64)
            yield Reports(numbers[np.minimum(vessel, self.vessels - 1)], p_value, truth)

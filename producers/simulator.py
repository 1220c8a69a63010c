"""Simulated vessels: the Gaussian mixture of Alves (2024), with bursts and silences on request."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr

from producers.base.arrays import ALTERNATIVE, Codes, Floats, Ints
from producers.base.errors import BluewatchError

if TYPE_CHECKING:
    from producers.observation.batch import Batch

BLOCK = 16_384
"""Records drawn at a time. Changing it changes what every seed gives."""
START = np.datetime64("2024-01-01T00:00:00")
RECORDS_PER_SECOND = 100
MAX_VESSELS = 10_000_000


def gaussian_mixture(
    rng: np.random.Generator,
    shape: int | tuple[int, ...],
    pi1: float | Floats,
    mu: float | Floats,
    mu0: float = 0.0,
) -> tuple[Floats, Codes]:
    """One-sided p-values of unit-variance scores, and their truth.

    A test is an alternative, of mean `mu`, with chance `pi1`; otherwise its mean is `mu0`.
    """
    alternative = rng.random(shape) < pi1
    p_value = rng.random(shape) if mu0 == 0 else ndtr(rng.standard_normal(shape) - mu0)
    means = np.broadcast_to(mu, shape)[alternative]
    p_value[alternative] = ndtr(rng.standard_normal(len(means)) - means)
    return p_value, alternative.astype(np.int8)


@dataclass(frozen=True, slots=True)
class Scenario:
    """What the simulated feed is like.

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


def simulate_vessels(scenario: Scenario, seed: int, records: int | None) -> Iterator["Batch"]:
    """The first `records` records of the seed's endless feed, or all of it.

    A vessel sends only alternatives or only nulls, unless it is the only vessel.
    """
    import pyarrow as pa

    from producers.observation.batch import Batch
    from producers.observation.columns import from_numpy, texts

    rng = np.random.default_rng(seed)
    digits = len(str(scenario.vessels))
    names = texts([f"SIM{n + 1:0{digits}}" for n in rng.permutation(scenario.vessels).tolist()])
    suspects = scenario.suspects
    for start in count(0, BLOCK) if records is None else range(0, records, BLOCK):
        position = np.arange(start, start + BLOCK)
        p_value, truth = gaussian_mixture(
            rng, BLOCK, scenario.share(position), scenario.mu, scenario.mu0
        )
        pick = rng.random(BLOCK)
        innocent = suspects + pick * (scenario.vessels - suspects)
        vessel = np.where(truth == ALTERNATIVE, pick * suspects, innocent).astype(np.int64)
        second = position // RECORDS_PER_SECOND
        clock = np.datetime_as_string(START + np.arange(second[0], second[-1] + 1), timezone="UTC")
        batch = Batch(
            p_value=p_value,
            truth=truth,
            vessel_id=names.take(from_numpy(np.minimum(vessel, scenario.vessels - 1))),
            time=texts(clock.tolist()).take(from_numpy(second - second[0])),
            id=from_numpy(position + 1).cast(pa.string()),
        )
        yield batch if records is None else batch.slice(0, records - start)

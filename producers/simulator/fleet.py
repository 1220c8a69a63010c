"""Vessels that come into range, report a number of times, and leave.

The order of the draws decides what a seed gives. A draw that the fleet has no use for is not made.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from producers.base.arrays import Floats, Ints
from producers.base.errors import BluewatchError
from producers.base.jit import cached_jit
from producers.simulator.mixture import Reports, gaussian_mixture

MAX_IN_RANGE = 1_000_000
MAX_REPORTS = 1_000_000

_VESSEL = np.dtype([("number", "i8"), ("shared", "f8"), ("onset", "i8")])
"""`shared` is the noise in all its scores, and `onset` how many nulls it sends first."""


@dataclass(frozen=True, slots=True)
class Fleet:
    """Each report comes from one of `in_range` vessels, at random. A vessel leaves after `reports`
    reports, and a new one takes its place.

    Scores are normal with variance 1, and one vessel's have the correlation `rho`. A vessel is a
    suspect with chance `pi1`. Its reports are then alternatives, of mean `mu` instead of `mu0`:
    all of them, or with `turn` those from a random one on, or `turn_for` in a row at a random
    place. So every suspect sends an alternative before it leaves.

    >>> fleet = Fleet(in_range=2, reports=3, pi1=1, turn_for=1)
    >>> (block,) = fleet.blocks(np.random.default_rng(0), size=100, vessels=3)
    >>> block.vessel.tolist(), block.truth.tolist()
    ([0, 1, 1, 1, 0, 0, 2, 2, 2], [0, 1, 0, 0, 0, 1, 1, 0, 0])
    """

    pi1: float = 0.1
    mu: float = 3.0
    mu0: float = 0.0
    in_range: int = 1
    reports: int = 1
    rho: float = 0.0
    turn: bool = False
    turn_for: int | None = None

    def __post_init__(self) -> None:
        if not (0 <= self.pi1 <= 1 and 0 <= self.rho <= 1):
            raise BluewatchError("--pi1 and --rho must be between 0 and 1.")
        if not (math.isfinite(self.mu) and math.isfinite(self.mu0)):
            raise BluewatchError("the means must be finite numbers.")
        if not 1 <= self.in_range <= MAX_IN_RANGE:
            raise BluewatchError(f"--in-range must be between 1 and {MAX_IN_RANGE:,}.")
        if not 1 <= self.reports <= MAX_REPORTS:
            raise BluewatchError(f"--reports must be between 1 and {MAX_REPORTS:,}.")
        if self.turn_for is not None and not 1 <= self.turn_for < self.reports:
            raise BluewatchError(
                f"--turn-for must be at least 1, and less than --reports ({self.reports:,})."
            )
        asked = {"--in-range": self.in_range > 1, "--rho": self.rho, "--turn": self.turn}
        for option in filter(asked.get, asked if self.reports == 1 else ()):
            raise BluewatchError(
                f"{option} needs vessels that report more than once. Set --reports above 1."
            )

    def blocks(
        self, rng: np.random.Generator, size: int, vessels: int | None = None
    ) -> Iterator[Reports]:
        """`size` reports at a time: without end, or until `vessels` have come and all have left.

        Vessels are numbered in the order of their first reports.
        """
        if vessels is None:
            sizes: Iterator[int] = repeat(size)
        else:
            total = vessels * self.reports
            sizes = (min(size, total - start) for start in range(0, total, size))
        if self.reports == 1:
            return self._passing(rng, sizes)
        return self._staying(rng, sizes, 2**62 if vessels is None else vessels)

    def _passing(self, rng: np.random.Generator, sizes: Iterator[int]) -> Iterator[Reports]:
        arrived = 0
        for size in sizes:
            drawn = gaussian_mixture(rng, size, self.pi1, self.mu, self.mu0)
            yield Reports(np.arange(arrived, arrived + size), *drawn)
            arrived += size

    def _staying(
        self, rng: np.random.Generator, sizes: Iterator[int], vessels: int
    ) -> Iterator[Reports]:
        present = np.zeros(min(self.in_range, vessels), _VESSEL)
        sent = np.zeros(len(present), np.int64)
        arrived, to_come = 0, vessels - len(present)
        for size in sizes:
            picks = rng.random(size) if self.in_range > 1 else np.zeros(size)
            row, nth, staying, new, to_come = _interleave(picks, sent, self.reports, to_come)
            known = np.concatenate([present, self._arrivals(rng, arrived, new)])
            present, sent, arrived = known.take(staying), sent[: len(staying)], arrived + new

            since_onset = nth - known["onset"][row]
            alternative = (since_onset >= 0) & (since_onset < (self.turn_for or self.reports))
            scores = np.where(alternative, self.mu, self.mu0) + known["shared"][row]
            scores += math.sqrt(1 - self.rho) * rng.standard_normal(size)
            yield Reports(known["number"][row], ndtr(-scores), alternative.view(np.int8))

    def _arrivals(self, rng: np.random.Generator, first: int, new: int) -> NDArray[Any]:
        arrivals = np.empty(new, _VESSEL)
        arrivals["number"] = np.arange(first, first + new)
        suspect = rng.random(new) < self.pi1
        arrivals["shared"] = math.sqrt(self.rho) * rng.standard_normal(new)
        latest = self.reports - (self.turn_for or 1)
        onset = rng.integers(latest + 1, size=new) if self.turn or self.turn_for else 0
        arrivals["onset"] = np.where(suspect, onset, self.reports)
        return arrivals


@cached_jit
def _interleave(
    picks: Floats, sent: Ints, reports: int, to_come: int
) -> tuple[Ints, Ints, Ints, int, int]:
    """Give each report to the berth that its pick chooses, and count it in the berth's `sent`.

    Vessels are rows: one for each berth, then one for each vessel that first reports here. A berth
    closes when its vessel leaves and none is `to_come`, and the last berth moves to its place.

    Returns each report's row and how many its vessel sent before, each open berth's row, the
    number of new rows, and `to_come`.
    """
    row, nth = np.empty(len(picks), np.int64), np.empty(len(picks), np.int64)
    holder, berths, new = np.arange(len(sent)), len(sent), 0
    for report in range(len(picks)):
        berth = int(picks[report] * berths)
        if sent[berth] == 0:
            holder[berth] = len(sent) + new
            new += 1
        row[report], nth[report] = holder[berth], sent[berth]
        sent[berth] += 1
        if sent[berth] == reports:
            if to_come:
                to_come -= 1
                sent[berth] = 0
            else:
                berths -= 1
                holder[berth], sent[berth] = holder[berths], sent[berths]
    return row, nth, holder[:berths], new, to_come

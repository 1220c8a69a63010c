"""Simulated streams of vessels' reports, for the figures in docs/evidence/alerts.md."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from producers.base.arrays import Codes, Floats, Ints


class Reports(NamedTuple):
    vessel: Ints
    """From 1."""
    p: Floats
    truth: Codes

    def take(self, rows) -> "Reports":
        return Reports(*(column[rows] for column in self))


@dataclass(frozen=True)
class Fleet:
    """Scores are normal, with correlation `rho` between any two of one vessel.

    Vessels come `in_range` at a time and report in turns, or one by one if `staggered`.
    """

    vessels: int = 1000
    reports: int = 20
    rho: float = 0.5
    share: float = 0.1
    mu: float = 3.0
    in_range: int = 200
    staggered: bool = False
    spell: int | None = None
    """A suspect shows it from a random report on, for this many reports; None is in all."""
    ragged: bool = False
    """The vessels leave early, after a geometric number of reports."""
    season: tuple[float, float] = (0.0, 1.0)
    """The part of the vessels, in order of arrival, among which there are suspects."""
    copies: int = 1
    chatter: int = 0
    """The reports that one more innocent vessel sends before each of the others'."""
    hidden: float = 0.0
    """The share of the suspects whose p-values are all replaced by 1."""
    mu0: float = 0.0
    partitions: int = 1
    alpha: float = 0.05
    runs: int = 400

    def draw(self, rng: np.random.Generator) -> Reports:
        shape = self.vessels, self.reports
        vessel, turn = np.indices(shape)
        place = np.arange(self.vessels)[:, None] / self.vessels
        in_season = (self.season[0] <= place) & (place < self.season[1])
        truth = np.broadcast_to(in_season & (rng.random(place.shape) < self.share), shape)
        if self.spell:
            onset = rng.integers(self.reports, size=place.shape)
            truth = truth & (onset <= turn) & (turn < onset + self.spell)
        p = ndtr(-self._noise(rng, shape) - np.where(truth, self.mu, self.mu0))
        p[truth & (rng.random(place.shape) < self.hidden)] = 1.0
        if self.staggered:
            time = vessel * self.reports + turn * self.in_range
        else:
            time = vessel // self.in_range * self.reports + turn
        order = np.argsort(time, axis=None, kind="stable")
        if self.ragged:
            order = order[(turn < rng.geometric(4 / self.reports, place.shape)).ravel()[order]]
        drawn = Reports(vessel.ravel() + 1, p.ravel(), truth.ravel().astype(np.int8))
        drawn = drawn.take(np.repeat(order, self.copies + self.chatter))
        if self.chatter:
            rows = np.arange(len(drawn.p)) % (self.copies + self.chatter) < self.chatter
            drawn.vessel[rows], drawn.truth[rows] = self.vessels + 1, 0
            drawn.p[rows] = ndtr(self._noise(rng, (1, rows.sum())))[0]
        return drawn

    def _noise(self, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        common, own = rng.standard_normal((shape[0], 1)), rng.standard_normal(shape)
        return np.sqrt(self.rho) * common + np.sqrt(1 - self.rho) * own


FITTED = {
    "1 report each": Fleet(reports=1, runs=2000),
    "1 report, 1% of 20,000": Fleet(20_000, 1, share=0.01),
    "rho 0": Fleet(rho=0),
    "rho 0.5": Fleet(),
    "rho 0.9": Fleet(rho=0.9),
    "10 in a row, rho 0.9": Fleet(reports=10, rho=0.9, in_range=1),
    "1% of 5,000": Fleet(5000, share=0.01, runs=200),
    "mean 4 from a random report on": Fleet(mu=4, spell=20),
    "mean 5 in one report": Fleet(mu=5, spell=1),
    "no suspects": Fleet(share=0, runs=4000),
    "8 partitions": Fleet(partitions=8),
    "one innocent vessel sends 10 of 11 reports": Fleet(chatter=10, runs=100),
    "2,000 vessels, 1 report sent 3 times": Fleet(2000, 1, copies=3),
    "half the suspects hidden": Fleet(hidden=0.5),
    "2,000 vessels, 2,000 rounds, rho 0, mean 4 for 8": Fleet(
        2000, 2000, 0, mu=4, in_range=2000, spell=8, runs=10
    ),
    "1 report, 30% of the last 1,000 of 30,000": Fleet(
        30_000, 1, share=0.3, season=(29 / 30, 1), runs=200
    ),
    "1 report, 0.1% of 200,000, mean 3.5": Fleet(200_000, 1, share=0.001, mu=3.5, runs=100),
    "4 partitions, 1% of 8,000, 3 reports": Fleet(8000, 3, share=0.01, partitions=4),
    "50 vessels, 2 reports": Fleet(50, 2, runs=4000),
    "50%, mean 2.5": Fleet(share=0.5, mu=2.5),
    "1 report, 1% of 500,000": Fleet(500_000, 1, share=0.01, runs=20),
    "suspects in the middle tenth of 5,000": Fleet(5000, 5, share=0.3, season=(0.45, 0.55)),
}
"""The streams that were in view when the rule's constants were chosen."""

HELD_OUT = {
    "200 vessels, 5 reports": Fleet(200, 5, runs=2000),
    "5 in range, 50 reports, rho 0.7": Fleet(300, 50, 0.7, in_range=5),
    "5 vessels, 1,000 reports, 30%, mean 2": Fleet(5, 1000, share=0.3, mu=2, runs=2000),
    "staggered, ragged, rho 0.3": Fleet(2000, 40, 0.3, staggered=True, ragged=True),
    "90%, mean 2, 3 reports": Fleet(reports=3, share=0.9, mu=2),
    "mean 2, rho 0.2": Fleet(mu=2, rho=0.2),
    "rho 1": Fleet(rho=1),
    "3% of 3,000, staggered, mean 3.5": Fleet(3000, 8, share=0.03, mu=3.5, staggered=True),
    "1% of 1,000": Fleet(share=0.01, runs=1000),
    "0.2% of 50,000, 4 reports, mean 4": Fleet(50_000, 4, share=0.002, mu=4, runs=100),
    "suspects in the first tenth of 5,000": Fleet(5000, 5, share=0.3, season=(0, 0.1)),
    "suspects in the last fifth of 8,000": Fleet(8000, 6, share=0.15, season=(0.8, 1), runs=200),
    "2% of 100,000, staggered, 10 reports": Fleet(100_000, 10, share=0.02, staggered=True, runs=20),
    "30%, 40 reports, rho 0.8": Fleet(600, 40, 0.8, share=0.3),
    "nulls' mean -1": Fleet(mu0=-1),
    "alpha 0.01": Fleet(reports=10, alpha=0.01),
    "alpha 0.2": Fleet(reports=10, alpha=0.2),
    "2 partitions, 2% of 4,000": Fleet(4000, 5, share=0.02, partitions=2),
    "4 partitions, 1 report": Fleet(reports=1, partitions=4, runs=2000),
    "32 partitions, 4,000 vessels": Fleet(4000, 10, partitions=32, runs=200),
    "no suspects, 1 report, 16 partitions": Fleet(reports=1, share=0, partitions=16, runs=4000),
}

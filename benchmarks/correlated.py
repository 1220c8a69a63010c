"""Prints the figures in docs/evidence/paced.md for correlated reports, with and without ids.

python -m benchmarks.correlated [AIS_P_VALUES.csv ...]
"""

import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from pyarrow import csv
from scipy.special import ndtr

from benchmarks.power import ALPHA, cell, floored, heading, row, score
from pipeline import fdr
from pipeline.fdr.vessels import Keys, as_keys
from pipeline.study.simulation import Estimate
from producers.base.arrays import Flags, Floats, Ints
from producers.simulator import Scenario, simulate_vessels

Draw = tuple[Floats, Keys, Flags]


class Fleet(NamedTuple):
    """Each of `n` reports comes from one of the vessels in range, at random or `in_turn`.

    A vessel is replaced after `reports` reports. It is a suspect with chance `share`, and its
    scores are normal with correlation `rho`. With `copies`, each record is sent that many times.
    """

    in_range: int
    reports: int
    rho: float
    share: float = 0.1
    mu: float = 3.0
    n: int = 10_000
    in_turn: bool = False
    copies: int = 1

    def vessels(self, rng: np.random.Generator) -> Ints:
        berth = rng.integers(self.in_range, size=self.n)
        if self.in_turn:
            berth = np.arange(self.n) % self.in_range
        order, sent = np.argsort(berth, kind="stable"), np.empty(self.n, np.int64)
        sent[order] = np.arange(self.n) - np.searchsorted(berth[order], berth[order])
        sent += np.arange(self.in_range)[berth] * self.reports // self.in_range  # leave one by one
        return sent // self.reports * self.in_range + berth

    def draws(self, tests: int) -> Iterator[Draw]:
        """Streams of about `tests` tests in all, seeded by the fleet's settings."""
        rng = np.random.default_rng(zlib.crc32(repr(self).encode()))
        for _ in range(tests // self.n):
            vessel = self.vessels(rng)
            count = vessel.max() + 1
            keys = rng.integers(1, 2**64, count, np.uint64)[vessel]
            truth = (rng.random(count) < self.share)[vessel]
            noise = self.rho**0.5 * rng.standard_normal(count)[vessel]
            noise += (1 - self.rho) ** 0.5 * rng.standard_normal(self.n)
            p = ndtr(noise - self.mu * truth)
            yield p.repeat(self.copies), keys.repeat(self.copies), truth.repeat(self.copies)

    def __str__(self) -> str:
        name = f"{self.in_range:,} in range, {self.reports:,} each"
        if self.in_range == 1:
            name = f"runs of {self.reports:,}"
        notes = {
            "in turn": self.in_turn,
            f"sent {self.copies} times": self.copies > 1,
            f"rho {self.rho:g}": self.reports > 1,
            f"N {self.n:,}": self.n != 10_000,
            f"{self.share:.0%}": self.share != 0.1,
            f"mean {self.mu:g}": self.mu != 3,
        }
        return ", ".join([name, *(note for note, shown in notes.items() if shown)])


FLEETS = (
    Fleet(1, 2, 0.9),
    *(Fleet(1, reports, rho) for reports, rho in product((10, 100), (0, 0.5, 0.9))),
    Fleet(1, 10, 1),
    *(Fleet(1, 10, 0.9, share) for share in (0, 0.01, 0.5)),
    *(Fleet(in_range, 20, 0.9) for in_range in (2, 5, 20, 50, 200, 1000)),
    *(Fleet(in_range, 20, 0) for in_range in (5, 200)),
    Fleet(200, 20, 0, 0.5, 2, 1000),
    Fleet(200, 10, 0, copies=3),
    Fleet(1, 1000, 0.7, 0.3),
    Fleet(40, 20, 0.9, 0.02, 4, 50_000, in_turn=True),
)
SCENARIOS = {
    "the simulator's feed": Scenario(),
    "the same, in bursts from 25 suspects": Scenario(silence=1900, burst=100),
    "the same, in bursts from 5 suspects": Scenario(vessels=200, silence=1900, burst=100),
}


def measure(draws: Iterable[Draw]) -> list[Estimate]:
    """Power and FDR without ids, then with them. Power counts the streams that have a suspect."""
    fresh, scores, any_suspect = fdr.create(alpha=ALPHA), [], []
    for p, keys, truth in draws:
        without, with_ids = (score(fresh.copy().test_many(p, v)[1], truth) for v in (None, keys))
        scores.append((*without, *with_ids))
        any_suspect.append(truth.any())
    columns, counted = np.transpose(scores), any_suspect if any(any_suspect) else slice(None)
    return [Estimate.of(each if k % 2 else each[counted]) for k, each in enumerate(columns)]


def simulated(scenario: Scenario) -> Iterator[Draw]:
    """The first 16,000 records of the simulator's feed, under 200 seeds."""
    for seed in range(200):
        (batch,) = simulate_vessels(scenario, seed, 16_000)
        yield batch.p_value, as_keys(batch.vessel_id, len(batch.p_value)), batch.truth == 1


def recording(path: str) -> Iterator[Draw]:
    """A CSV file with vessel_id, p_value and truth, under 200 seeds of the floor's draws."""
    data = csv.read_csv(path)
    p, truth = data["p_value"].to_numpy(), data["truth"].to_numpy() == 1
    keys = as_keys(data["vessel_id"].to_pylist(), len(p))
    return ((floored(p, seed), keys, truth) for seed in range(200))


def fdr_grid() -> None:
    """The streams, of a grid, on which the FDR with ids is two standard errors above alpha."""
    shapes = [(1, 2), (1, 5), (1, 20), (1, 50), (1, 100), (5, 10), (5, 100)]
    settings = list(
        product(shapes, (0.3, 0.6, 0.85, 1), (0, 0.02, 0.2, 0.5), (2.5, 4), (500, 4000, 40_000))
    )
    heading("Stream", "FDR")
    for shape, rho, share, mu, n in settings:
        fleet = Fleet(*shape, rho, share, mu, n)
        rate = measure(fleet.draws(min(1000 * n, 3_000_000)))[3]
        if rate.mean > ALPHA + 2 * (rate.se or 0):
            row(str(fleet), cell(rate))
    print(f"\n{len(settings)} streams")


def power_grid() -> None:
    """The streams, of a grid with 200 vessels in range, on which ids cost over 3% of the power."""
    settings = list(product((0, 0.5, 0.9), (0.02, 0.1, 0.5), (2, 3, 4), (1000, 20_000)))
    heading("Stream", "Power without ids", "Power", "Loss")
    for setting in settings:
        fleet = Fleet(200, 20, *setting)
        without, _, power, _ = measure(fleet.draws(3_000_000))
        if (loss := 1 - power.mean / without.mean) > 0.03:
            row(str(fleet), cell(without), cell(power), f"{loss:.1%}")
    print(f"\n{len(settings)} streams")


def main(paths: Sequence[str]) -> None:
    heading("Stream", "Power without ids", "FDR without ids", "Power", "FDR")
    for fleet in FLEETS:
        row(str(fleet), *map(cell, measure(fleet.draws(10_000_000))))
    for name, scenario in SCENARIOS.items():
        row(name, *map(cell, measure(simulated(scenario))))
    for path in paths:
        row(path, *map(cell, measure(recording(path))))
    power_grid()
    fdr_grid()


if __name__ == "__main__":
    main(sys.argv[1:])

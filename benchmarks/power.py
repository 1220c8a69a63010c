"""Prints the figures in docs/evidence/paced.md: the power of `paced` beside the other procedures.

python -m benchmarks.power [AIS_P_VALUES.csv]
"""

import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from pyarrow import csv
from scipy.stats import false_discovery_control

from pipeline import fdr
from pipeline.stages.floor import Floor, tested
from pipeline.stages.plan import Plan
from pipeline.stages.stage import Flow
from pipeline.study.simulation import Case, Estimate, simulate
from producers.base.arrays import Flags, Floats
from producers.observation.batch import Batch
from producers.simulator import gaussian_mixture

ALPHA = 0.05
PUBLISHED = ("lord", "saffron", "addis")
ONLINE = (*PUBLISHED, "paced")
DISCARDING, BH = "paced, discarding", "offline BH"
AIS_FLOOR = 1.82e-4

Samples = dict[str, Floats]
"""For each procedure, a row of powers and a row of FDPs."""


@dataclass(frozen=True)
class Stream:
    """`share` is each test's chance of being an alternative; `past` the same for an earlier part.

    Power counts only the tests after the past. A past is slow to draw, so each is continued in
    100 ways, whose mean is one sample.
    """

    name: str
    share: Floats
    mu: float | Floats = 3.0
    mu0: float = 0.0
    reps: int = 2000
    alpha: float = ALPHA
    past: Floats = field(default_factory=lambda: np.zeros(0))

    def draw(self, rng: np.random.Generator, share: Floats) -> tuple[Floats, Flags]:
        p, truth = gaussian_mixture(rng, len(share), share, self.mu, self.mu0)
        return p, truth.astype(bool)

    def tester(self, name: str) -> fdr.Tester:
        if name == DISCARDING:
            return fdr.create("paced", self.alpha, discard=1)
        known = {"horizon": len(self.share)} if name in fdr.NEED_HORIZON else {}
        return fdr.create(name, self.alpha, **known)


def flat(n: int, pi1: float, mu: float = 3, mu0: float = 0, reps: int = 2000) -> Stream:
    name = f"N {n:,}, {100 * pi1:g}%, mean {mu:g}" + (f", nulls' mean {mu0:g}" if mu0 else "")
    return Stream(name, np.full(n, pi1), mu, mu0, reps)


def bursts(n: int, period: int, length: int, pi1: float, mu: float, first: bool) -> Stream:
    """Only nulls, but for `length` tests at the start (`first`) or the end of every period."""
    phase = np.arange(n) % period
    share = np.where(phase < length if first else phase >= period - length, pi1, 0.0)
    place = "first" if first else "last"
    name = f"N {n:,}: the {place} {length:,} of every {period:,} at {pi1:.0%}, mean {mu:g}"
    return Stream(name, share, mu, reps=max(20, 6_000_000 // n))


def steady_streams() -> Iterator[Stream]:
    yield flat(1000, 0.1, reps=30_000)
    yield from (flat(1000, 0.1, mu) for mu in (2, 5))
    yield from (flat(1000, pi1) for pi1 in (0.01, 0.5, 0.9))
    yield from (flat(200, pi1, mu, reps=5000) for pi1, mu in ((0.1, 3), (0.9, 2)))
    yield from (flat(20_000, pi1, reps=200) for pi1 in (0.1, 0.01))
    yield flat(10**6, 0.01, reps=10)
    yield flat(10**6, 0.001, reps=100)
    for alpha in (0.01, 0.2):
        yield Stream(f"N 1,000, 10%, mean 3, alpha {alpha}", np.full(1000, 0.1), alpha=alpha)


def changing_streams() -> Iterator[Stream]:
    yield Stream("N 3,000: from 0 up to 30%, mean 3", np.linspace(0, 0.3, 3000))
    yield Stream("N 3,000: from 30% down to 0, mean 3", np.linspace(0.3, 0, 3000))
    yield Stream("N 3,000, 20%: mean from 2 up to 4", np.full(3000, 0.2), np.linspace(2, 4, 3000))
    for first in (False, True):
        yield bursts(20_000, 2000, 100, 0.5, 3, first)
        yield bursts(6000, 1500, 60, 0.8, 2.2, first)
    yield bursts(12_000, 120, 12, 1, 3, False)
    yield bursts(40_000, 800, 15, 0.7, 3.5, False)
    yield bursts(200_000, 8000, 1500, 0.25, 3, False)
    yield bursts(10**6, 25_000, 400, 0.4, 2.5, False)


def waking_streams() -> Iterator[Stream]:
    thesis = np.full(1000, 0.1)
    for nulls, mu in ((10**4, 3), (10**6, 3), (10**6, 4)):
        yield Stream(f"{nulls:,} nulls, mean {mu}", thesis, mu, reps=60, past=np.zeros(nulls))
    name = "1,000,000 nulls of mean -1, mean 4"
    yield Stream(name, thesis, 4, -1, reps=30, past=np.zeros(10**6))
    past = np.r_[thesis, np.zeros(10**5)]
    yield Stream("1,000 tests at 10%, then 100,000 nulls, mean 3", thesis, reps=60, past=past)


def conservative_streams() -> Iterator[Stream]:
    yield from (flat(1000, 0.1, 3, mu0) for mu0 in (-0.5, -1, -2))
    yield from (flat(300, 0.1, 3, -1.5), flat(3000, 0.4, 2, -1), flat(20_000, 0.01, 3, -1, 200))


def measure(stream: Stream, names: Sequence[str]) -> Samples:
    """Every procedure in `names` on the same draws, seeded by the stream's name."""
    rng = np.random.default_rng(zlib.crc32(stream.name.encode()))
    fresh = {name: stream.tester(name) for name in names if name != BH}
    ways = 100 if len(stream.past) else 1
    scores: dict[str, list[tuple[float, float]]] = {name: [] for name in names}
    for _ in range(stream.reps):
        testers, true_before = {name: fresh[name].copy() for name in fresh}, dict.fromkeys(fresh, 0)
        if len(stream.past):
            p, truth = stream.draw(rng, stream.past)
            true_before = {name: (testers[name].test_many(p)[1] & truth).sum() for name in fresh}
        for _ in range(ways):
            p, truth = stream.draw(rng, stream.share)
            for name, tester in testers.items():
                rejected = tester.copy().test_many(p)[1]
                scores[name].append(score(rejected, truth, tester.discoveries, true_before[name]))
            if BH in names:
                scores[BH].append(score(false_discovery_control(p) <= stream.alpha, truth))
    return {name: np.reshape(scores[name], (-1, ways, 2)).mean(axis=1).T for name in names}


def score(
    rejected: Flags, truth: Flags, before: int = 0, true_before: int = 0
) -> tuple[float, float]:
    """Power on these tests, and FDP with the discoveries made `before` them."""
    true, found = int((rejected & truth).sum()), int(rejected.sum()) + before
    return true / max(int(truth.sum()), 1), (found - true - true_before) / max(found, 1)


def cell(estimate: Estimate) -> str:
    return f"{estimate.mean:.3f} ({1000 * (estimate.se or 0):.0f})".removeprefix("0")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def table(title: str, streams: Iterable[Stream], names: Sequence[str], ours: str = "paced") -> None:
    heading(title, *names, f"FDR of {ours}")
    for stream in streams:
        too_long = fdr.NEED_HORIZON if len(stream.share) > fdr.MAX_KEPT else ()
        samples = measure(stream, [name for name in names if name not in too_long])
        powers = (cell(Estimate.of(samples[name][0])) if name in samples else "" for name in names)
        row(stream.name, *powers, cell(Estimate.of(samples[ours][1])))


def grid() -> None:
    """The steady streams, of a grid, on which `paced` falls short by two standard errors."""
    heading("Stream", "Short of", "Its power", "paced", "Shortfall")
    lengths, shares = (
        (200, 700, 3000, 30_000, 10**6),
        (0.001, 0.005, 0.02, 0.05, 0.2, 0.4, 0.75, 0.9),
    )
    settings, excess = list(product(lengths, shares, (2, 2.5, 3.5, 5))), 0
    for n, pi1, mu in settings:
        stream = flat(n, pi1, mu, reps=max(4, min(2000, 1_500_000 // n)))
        samples = measure(stream, ONLINE)
        power, fdr_of_paced = samples["paced"][0], Estimate.of(samples["paced"][1])
        excess += fdr_of_paced.mean > ALPHA + 2 * (fdr_of_paced.se or 0)
        for name, part in zip(PUBLISHED, (0.97, 0.97, 1), strict=True):
            short = Estimate.of(part * samples[name][0] - power)
            if short.mean > 2 * (short.se or 0):
                powers = cell(Estimate.of(samples[name][0])), cell(Estimate.of(power))
                row(stream.name, f"{part:.0%} of {name}", *powers, cell(short))
    print(f"\n{len(settings)} streams; FDR two standard errors above alpha on {excess}")


def plans(title: str, names: Sequence[str], settings: dict[str, dict[str, Any]]) -> None:
    """The thesis stream through `simulate`, with each of the plan's `settings`."""
    heading(title, *names, "FDR of paced", "mFDR of paced")
    for label, setting in settings.items():
        cases = [Case(Plan(procedure=name, alerts=False, **setting), reps=2000) for name in names]
        outcomes = dict(zip(names, simulate(cases, cores=1).values(), strict=True))
        powers, paced = (cell(outcome.power) for outcome in outcomes.values()), outcomes["paced"]
        row(label, *powers, cell(paced.fdr), f"{paced.mfdr:.3f}".removeprefix("0"))


def floored(p: Floats, seed: int, floor: float = AIS_FLOOR) -> Floats:
    """The values that are tested under the floor of the AIS p-values."""
    floor = Floor(Plan(p_floor=floor, seed=seed), 0)
    return tested(floor.process(Flow(Batch(p_value=p))).batch)


def recording(path: str) -> None:
    """A CSV file with the columns p_value and truth, under 200 seeds of the floor's draws."""
    data = csv.read_csv(path)
    p, truth = data["p_value"].to_numpy(), data["truth"].to_numpy() == 1
    heading("Procedure", "Power", "FDP", "Highest FDP")
    for name in ONLINE:
        drawn = (floored(p, seed) for seed in range(200))
        power, fdp = np.transpose([score(fdr.create(name).test_many(q)[1], truth) for q in drawn])
        row(name, cell(Estimate.of(power)), cell(Estimate.of(fdp)), f"{fdp.max():.3f}")


def main(paths: Sequence[str]) -> None:
    with_lord_bh = (*PUBLISHED, "lord-bh", "paced")
    table("Stream", steady_streams(), (*with_lord_bh, BH))
    grid()
    table("Stream", changing_streams(), ONLINE)
    table("What came before", waking_streams(), ONLINE)
    table("Stream", conservative_streams(), (*ONLINE, DISCARDING), DISCARDING)
    thefts = product(("informed", "blind"), (0.1, 0.2, 0.3, 0.4, 0.5))
    plans("Theft", with_lord_bh, {f"{a} {z}": {"attack": a, "zeta": z} for a, z in thefts})
    plans("Partitions", ONLINE, {str(count): {"partitions": count} for count in (4, 32)})
    for path in paths:
        recording(path)


if __name__ == "__main__":
    main(sys.argv[1:])

"""Monte Carlo power and FDR, on the chain of stages that the stream runs.

Streams depend only on the seed and the model. So results do not depend on the number of cores,
and plans that share a seed are compared on the same streams.
"""

import math
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numba
import numpy as np
from scipy.special import ndtr

from pipeline import fdr
from pipeline.stages.chain import Chain
from pipeline.stages.plan import Plan
from pipeline.stages.red import THEFTS
from pipeline.stages.stage import Flow
from pipeline.stages.tally import merge
from producers.base.arrays import Codes, Floats, Ints
from producers.base.errors import BluewatchError
from producers.observation.batch import Batch
from producers.simulator import gaussian_mixture

_PIECE = 2**18
"""Tests drawn at a time, and about the size of a task. Changing it changes what a seed gives."""
_WORTH_PROCESSES = 4_000_000
"""Fewer tests than this are done sooner than other processes start."""


@dataclass(frozen=True)
class Case:
    """`reps` streams of `n` tests: alternatives of mean `mu` with chance `pi1`, else mean `mu0`.

    Each vessel sends `reports` tests in a row, with one truth and with scores of correlation
    `rho`. Vessels go to the plan's partitions in turn.
    """

    plan: Plan = field(default_factory=Plan, hash=False)
    n: int = 1000
    pi1: float = 0.1
    mu: float = 3.0
    mu0: float = 0.0
    reps: int = 1000
    reports: int = 1
    rho: float = 0.0

    def __post_init__(self) -> None:
        if self.n % self.reports:
            raise BluewatchError(f"{self.n:,} tests are no multiple of {self.reports:,} reports.")
        if self.rho and self.reports == 1:
            raise BluewatchError("rho ties one vessel's reports, so it needs --reports above 1.")

    @property
    def vessels(self) -> int:
        return self.n // self.reports

    def draw(self, rng: np.random.Generator, vessels: int) -> tuple[Floats, Codes]:
        """P-values and truth, with a row for each vessel."""
        if self.reports == 1:
            return gaussian_mixture(rng, (vessels, 1), self.pi1, self.mu, self.mu0)
        shape = (vessels, self.reports)
        alternative = rng.random((vessels, 1)) < self.pi1
        shared = math.sqrt(self.rho) * rng.standard_normal((vessels, 1))
        own = math.sqrt(1 - self.rho) * rng.standard_normal(shape)
        scores = np.where(alternative, self.mu, self.mu0) + shared + own
        return ndtr(-scores), np.broadcast_to(alternative, shape).astype(np.int8)

    def informed_plan(self) -> Plan:
        """Unlike a live tester, a simulated one may know the stream's length, and see thefts."""
        plan, known = self.plan, dict[str, float | str]()
        if plan.procedure in fdr.NEED_HORIZON and "horizon" not in plan.params:
            known["horizon"] = horizon = math.ceil(self.vessels / plan.partitions) * self.reports
            if horizon > fdr.MAX_KEPT:
                raise BluewatchError(
                    f"{plan.procedure} keeps every p-value, and takes at most {fdr.MAX_KEPT:,} "
                    f"in a partition, not {horizon:,}."
                )
        if plan.procedure == "lord-boost" and plan.attack in THEFTS:
            known["until"] = "theft"
        return msgspec.structs.replace(plan, params=known | plan.params, overt=True)


class Estimate(NamedTuple):
    mean: float
    se: float | None
    """The standard error; None for a single stream."""

    @classmethod
    def of(cls, samples: Floats | Ints) -> "Estimate":
        count = len(samples)
        se = float(samples.std(ddof=1)) / math.sqrt(count) if count > 1 else None
        return cls(float(samples.mean()), se)


class Outcome(NamedTuple):
    """Counts over all partitions, one for each stream. Stolen alternatives count as missed."""

    alternatives: Ints
    true: Ints
    false: Ints
    strikes: Ints

    @property
    def power(self) -> Estimate:
        return Estimate.of(self.true / np.maximum(self.alternatives, 1))

    @property
    def fdr(self) -> Estimate:
        return Estimate.of(self.false / np.maximum(self.true + self.false, 1))

    @property
    def mfdr(self) -> float:
        return float(self.false.sum() / np.maximum(self.true + self.false, 1).sum())

    @property
    def fwer(self) -> float:
        return float(np.mean(self.false > 0))


def simulate(
    cases: Iterable[Case], cores: int | None = None, advance: Callable[[int], None] | None = None
) -> dict[Case, Outcome]:
    """Run every case, on all cores by default. `advance` is told of each lot of tests done."""
    counts: dict[Case, list[Ints]] = {case: [] for case in cases}
    tasks = []
    for case in counts:
        case.informed_plan().tester()  # fails early, and compiles the kernel once for all processes
        size = max(1, _PIECE // max(case.n, 256))
        tasks += [(case, range(at, min(at + size, case.reps))) for at in range(0, case.reps, size)]
    if sum(case.n * case.reps for case in counts) < _WORTH_PROCESSES:
        cores = 1
    cores = min(cores or numba.config.NUMBA_NUM_THREADS, len(tasks))  # type: ignore[attr-defined]
    for (case, streams), result in zip(tasks, _results(tasks, cores), strict=True):
        counts[case].append(result)
        if advance:
            advance(case.n * len(streams))
    return {case: Outcome(*np.concatenate(parts).T) for case, parts in counts.items()}


def _results(tasks: list[tuple[Case, range]], cores: int) -> Iterator[Ints]:
    if cores <= 1:
        yield from map(_run_task, tasks)
        return
    quiet_interrupt = (signal.SIGINT, signal.SIG_DFL)
    pool = ProcessPoolExecutor(cores, initializer=signal.signal, initargs=quiet_interrupt)
    try:
        yield from pool.map(_run_task, tasks)
    finally:
        pool.shutdown(cancel_futures=True)


def _run_task(task: tuple[Case, range]) -> Ints:
    case, streams = task
    rng, plan = np.random.default_rng([case.plan.seed, streams.start]), case.informed_plan()
    return np.array([_run_stream(case, plan, rng, stream) for stream in streams])


def _run_stream(
    case: Case, plan: Plan, rng: np.random.Generator, stream: int
) -> tuple[int, int, int, int]:
    chains = [Chain(plan, n, watched=False) for n in range(min(plan.partitions, case.vessels))]
    step = max(_PIECE // case.reports, 1)
    for start in range(0, case.vessels, step):
        p, truth = case.draw(rng, min(step, case.vessels - start))
        for partition, chain in enumerate(chains):
            # No two pieces of any streams share an ordinal, and so a draw.
            chain.stages["floor"].restore(stream * case.n + start * case.reports)
            rows = slice((partition - start) % plan.partitions, None, plan.partitions)
            vessel = np.repeat(
                np.arange(start + 1, start + 1 + len(p), dtype=np.uint64)[rows], case.reports
            )
            batch = Batch(p_value=p[rows].ravel(), truth=truth[rows].ravel(), vessel=vessel)
            chain.process(Flow(batch))
    tally = merge(filter(None, (chain.status().blue for chain in chains))).tally
    strikes = tally.stolen + tally.altered
    return tally.alternatives, tally.true_discoveries, tally.false_discoveries, strikes

"""Monte Carlo power and FDR, on the chain of stages that the stream runs.

Streams depend only on the seed and the model. So results do not depend on the number of cores,
and plans that share a seed are compared on the same streams.
"""

import math
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, fields
from functools import cached_property, reduce
from operator import add
from typing import NamedTuple

import msgspec
import numba
import numpy as np

from pipeline import fdr
from pipeline.stages.chain import Chain
from pipeline.stages.plan import Plan
from pipeline.stages.red import THEFTS
from pipeline.stages.stage import Flow
from producers.base.arrays import ALTERNATIVE, Floats, Ints
from producers.base.errors import BluewatchError
from producers.observation.batch import Batch
from producers.simulator import Fleet
from producers.simulator.feed import times

_PIECE = 2**18
"""Tests drawn at a time, and about the size of a task. Changing it changes what a seed gives."""
_WORTH_PROCESSES = 4_000_000
"""Fewer tests than this are done sooner than other processes start."""
_SPREAD = np.uint64(0x9E3779B97F4A7C15)
"""Odd, so that multiplying by it spreads the vessels' numbers and keeps them distinct."""


@dataclass(frozen=True)
class Case:
    """`reps` streams of `n` tests, from the `Fleet` that has the other fields.

    In each, `n / reports` vessels come and leave. They go to the plan's partitions in turn.
    """

    plan: Plan = field(default_factory=Plan, hash=False)
    n: int = 1000
    pi1: float = 0.1
    mu: float = 3.0
    mu0: float = 0.0
    reps: int = 1000
    reports: int = 1
    rho: float = 0.0
    in_range: int = 1
    turn: bool = False
    turn_for: int | None = None

    def __post_init__(self) -> None:
        if self.n % self.fleet.reports:
            raise BluewatchError(f"{self.n:,} tests are no multiple of {self.reports:,} reports.")
        if self.in_range > self.vessels:
            raise BluewatchError(
                f"{self.in_range:,} vessels in range with {self.reports:,} reports each need "
                f"--n {self.in_range * self.reports} or more."
            )
        if self.plan.allowance and not self.plan.alerts:
            raise BluewatchError("--allowance is for alerts, so it does nothing with --no-alerts.")

    @cached_property
    def fleet(self) -> Fleet:
        return Fleet(**{each.name: getattr(self, each.name) for each in fields(Fleet)})

    @property
    def vessels(self) -> int:
        return self.n // self.reports

    def batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        """One stream, in pieces. It has times only if the plan reads them."""
        size = max(_PIECE // self.reports, 1) * self.reports
        for piece, block in enumerate(self.fleet.blocks(rng, size, self.vessels)):
            keys = (block.vessel + 1).view(np.uint64) * _SPREAD
            batch = Batch(
                p_value=block.p_value, truth=block.truth, vessel=keys, number=block.vessel
            )
            yield batch.add(time=times(piece * size, len(batch))) if self.plan.allowance else batch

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


@dataclass(frozen=True, eq=False)
class Findings:
    """Counts over all partitions, one for each stream. Stolen alternatives count as missed."""

    alternatives: Ints
    true: Ints
    false: Ints

    @property
    def found(self) -> float:
        """In the mean stream."""
        return float((self.true + self.false).mean())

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
    def mfdr_se(self) -> float | None:
        """That of a ratio of means, by the delta method."""
        found = np.maximum(self.true + self.false, 1)
        return Estimate.of((self.false - self.mfdr * found) / found.mean()).se

    @property
    def fwer(self) -> float:
        return float(np.mean(self.false > 0))


@dataclass(frozen=True, eq=False)
class VesselOutcome(Findings):
    """Of vessels and their alerts. The alternatives are the suspects."""

    vessels: Ints
    late: Ints


@dataclass(frozen=True, eq=False)
class Outcome(Findings):
    """Of reports and their discoveries."""

    strikes: Ints
    per_vessel: VesselOutcome | None
    """None with alerts off."""

    @classmethod
    def of(cls, streams: Ints) -> "Outcome":
        """From a row of `_counts` for each stream."""
        alternatives, true, false, strikes, *alerts = streams.T
        return cls(alternatives, true, false, strikes, VesselOutcome(*alerts) if alerts else None)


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
    return {case: Outcome.of(np.concatenate(parts)) for case, parts in counts.items()}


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


def _run_stream(case: Case, plan: Plan, rng: np.random.Generator, stream: int) -> list[int]:
    chains = [Chain(plan, n, watched=False) for n in range(min(plan.partitions, case.vessels))]
    ordinal = stream * case.n  # no two pieces of any streams share one, and so a draw
    suspects: list[Ints] = []
    for batch in case.batches(rng):
        forwarded = batch
        if plan.p_ceiling:
            suspects.append(batch.number[batch.truth == ALTERNATIVE])
            forwarded = batch.where(batch.p_value <= plan.p_ceiling)
        for chain, share in zip(chains, _dealt(forwarded, len(chains)), strict=True):
            chain.stages["floor"].restore(ordinal)
            chain.process(Flow(share))
        ordinal += len(batch)
    counts = _counts(chains)
    if suspects:  # with those that the ceiling held back
        sent = np.concatenate(suspects)
        counts[0] = len(sent)
        if plan.alerts:
            counts[4] = len(np.unique(sent))
    return counts


def _dealt(batch: Batch, partitions: int) -> list[Batch]:
    if partitions == 1:
        return [batch]
    partition = (batch.number % partitions).astype(np.uint16)  # narrow, for a radix sort
    ends = np.bincount(partition, minlength=partitions).cumsum()
    return list(map(batch.take, np.split(partition.argsort(kind="stable"), ends[:-1])))


def _counts(chains: list[Chain]) -> list[int]:
    """The fields of an Outcome and then, unless alerts are off, those of a VesselOutcome."""
    statuses = [chain.status() for chain in chains]
    tally = reduce(add, [status.blue.tally for status in statuses if status.blue])
    strikes = tally.stolen + tally.altered
    counts = [tally.alternatives, tally.true_discoveries, tally.false_discoveries, strikes]
    if readings := [status.alerts for status in statuses if status.alerts]:
        seen = reduce(add, readings)
        counts += [seen.suspects, seen.true_alerts, seen.false_alerts, seen.vessels, seen.late]
    return counts

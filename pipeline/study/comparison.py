"""Every procedure, online and offline, on one recording."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import msgspec
import numpy as np

from pipeline import fdr
from pipeline.fdr.guarantee import UNDER_A_CEILING
from pipeline.stages.floor import Floor, tested
from pipeline.stages.plan import Plan
from pipeline.stages.routing import by_partition, route
from pipeline.stages.stage import Flow
from pipeline.stages.tally import tally_tests
from pipeline.study.offline import BASELINES
from producers.base.arrays import Codes, Flags, Floats
from producers.base.errors import BluewatchError
from producers.observation.batch import Batch

MAX_TESTS = 50_000_000
"""The offline procedures hold every p-value, at about 70 bytes each."""


class Feed(NamedTuple):
    """The values to test, one partition after another."""

    p: Floats
    truth: Codes
    sizes: list[int]
    invalid: int
    scaled: bool = False
    """Whether any record had a ceiling."""


class Score(msgspec.Struct, kw_only=True):
    """One procedure's result. The table and its rates cover the rows that have truth."""

    procedure: str
    online: bool
    guarantee: str
    skipped: str | None = None
    discoveries: int | None = None
    true_discoveries: int | None = None
    false_discoveries: int | None = None
    missed: int | None = None
    true_negatives: int | None = None
    fdp: float | None = None
    power: float | None = None
    false_positive_rate: float | None = None
    false_negative_rate: float | None = None


def gather(batches: Iterable[Batch], plan: Plan, advance: Callable[[int], None]) -> Feed:
    """Route, floor and rescale a recording as `replay` does."""
    floors = [Floor(plan, partition) for partition in range(plan.partitions)]
    p: list[list[Floats]] = [[] for _ in floors]
    truth: list[list[Codes]] = [[] for _ in floors]
    rows_read = invalid = 0
    scaled = False
    for batch in batches:
        for n, share in by_partition(batch, route(batch, plan.partitions, rows_read)):
            floored = floors[n].process(Flow(share)).batch
            scaled |= "ceiling" in floored and bool((floored.ceiling < 1).any())
            p[n].append(tested(floored))
            truth[n].append(share.truth)
        rows_read, invalid = rows_read + len(batch), invalid + len(batch.invalid)
        advance(len(batch))
        if rows_read > MAX_TESTS:
            raise BluewatchError(
                f"compare holds the whole recording, and takes at most {MAX_TESTS:,} p-values. "
                "replay takes any number."
            )
    sizes = [sum(map(len, parts)) for parts in p]
    columns = np.concatenate([*chain(*p)]), np.concatenate([*chain(*truth)])
    return Feed(*columns, sizes, invalid, scaled)


def compare(feed: Feed, plan: Plan) -> Iterator[Score]:
    """Each procedure with its defaults and the plan's alpha. The offline ones ignore partitions."""
    parts = np.split(feed.p, np.cumsum(feed.sizes)[:-1])
    longest = max(feed.sizes)
    for name in fdr.NAMES:
        params = {"horizon": min(longest, fdr.MAX_KEPT)} if name in fdr.NEED_HORIZON else {}
        fresh = fdr.create(name, plan.alpha, plan.partitions, **params)
        guarantee = fresh.guarantee.describe(ceiling=feed.scaled)
        score = Score(procedure=name, online=True, guarantee=guarantee)
        if longest > (fresh.horizon or longest):
            score.skipped = f"takes at most {fdr.MAX_KEPT:,} tests"
        else:
            _count(score, np.concatenate([fresh.copy().test_many(p)[1] for p in parts]), feed.truth)
        yield score
    order = np.argsort(feed.p)
    ordered, truth = feed.p[order], feed.truth[order]
    for name, baseline in BASELINES.items():
        guarantee = f"{baseline.rate} <= {plan.alpha:g}, with {baseline.assumption}"
        guarantee += UNDER_A_CEILING if feed.scaled else ""
        score = Score(procedure=name, online=False, guarantee=guarantee)
        _count(score, baseline.decide(ordered, plan.alpha), truth)
        yield score


def _count(score: Score, rejected: Flags, truth: Codes) -> None:
    tally = tally_tests(truth, rejected)
    score.discoveries, score.fdp, score.power = tally.discoveries, tally.fdp, tally.power
    if tally.labelled:
        true, false = tally.true_discoveries, tally.false_discoveries
        nulls = tally.labelled - tally.alternatives
        score.true_discoveries, score.missed = true, tally.alternatives - true
        score.false_discoveries, score.true_negatives = false, nulls - false
        score.false_positive_rate = false / max(nulls, 1)
        score.false_negative_rate = score.missed / max(tally.alternatives, 1)

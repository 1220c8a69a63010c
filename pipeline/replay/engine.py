"""What replay and the demo drive, and its in-process form."""

from typing import NamedTuple, Protocol

import numpy as np

from pipeline.stages.chain import FIRST_RUN, Chain
from pipeline.stages.outputs import ALERTS, CORRUPTIONS, DECISIONS
from pipeline.stages.plan import Plan
from pipeline.stages.routing import by_partition, route
from pipeline.stages.stage import Flow, Status
from producers.base.arrays import Ints
from producers.observation.batch import Batch


class Outcome(NamedTuple):
    """What became of a batch, in feed order."""

    records: Batch
    """Every one, with a decision's fields, and whether Red has `struck` it.

    A stolen one has index 0 and the level that it would have met, and is not rejected.
    """
    alerts: Batch
    """In the order raised. `row` is the record at which each was."""

    @property
    def decisions(self) -> Batch:
        return self.records.where(self.records.index > 0)


class Engine(Protocol):
    def decide(self, batch: Batch) -> Outcome: ...

    def statuses(self) -> list[Status]: ...


class LocalEngine:
    def __init__(self, plan: Plan) -> None:
        self._chains = [Chain(plan, partition) for partition in range(plan.partitions)]
        self._rows = 0

    def decide(self, batch: Batch) -> Outcome:
        routes = route(batch, len(self._chains), self._rows)
        self._rows += len(batch)
        shares = by_partition(batch.add(row=np.arange(len(batch))), routes)
        return merged(batch, routes, [self._chains[n].process(Flow(part)) for n, part in shares])

    def statuses(self) -> list[Status]:
        return [chain.status() for chain in self._chains]


def merged(batch: Batch, routes: Ints, flows: list[Flow]) -> Outcome:
    """From each partition's decisions and outputs, whose column `row` points into `batch`."""
    columns = {field.name: batch.column(field) for field in DECISIONS.added}
    struck, p_value = np.zeros(len(batch), np.bool_), batch.p_value.copy()
    for flow in flows:
        corruptions = flow.outputs.get(CORRUPTIONS)
        for part in filter(None, (corruptions, flow.batch)):
            # A slice, where it does the same, is much faster.
            rows = slice(None) if len(part) == len(batch) else part.row
            struck[rows] |= part is corruptions
            p_value[rows] = part.p_value
            for name in filter(part.__contains__, columns):
                columns[name][rows] = getattr(part, name)
    altered = np.flatnonzero(struck)
    columns |= {"partition": routes, "run": FIRST_RUN, "struck": struck}
    return Outcome(
        batch.rewrite("p_value", altered, p_value[altered]).add(**columns), _alerts(flows)
    )


def _alerts(flows: list[Flow]) -> Batch:
    raised = [(flow.batch, found) for flow in flows if (found := flow.outputs.get(ALERTS))]
    if not raised:
        return Batch(records=[], row=np.zeros(0, np.int64))
    rows = [tests.row[found.raised_at_index - tests.index[0]] for tests, found in raised]
    alerts = Batch(
        records=[record for _, found in raised for record in found.records],
        row=np.concatenate(rows),
        **{f.name: np.concatenate([found.column(f) for _, found in raised]) for f in ALERTS.added},
    )
    return alerts.take(np.argsort(alerts.row, kind="stable"))

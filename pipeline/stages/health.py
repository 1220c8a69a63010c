"""Watches the feed's p-values, and marks the decisions made while they do not look valid."""

from typing import Any

import numpy as np

from pipeline.fdr.health import FeedHealth
from pipeline.stages.floor import floor_of
from pipeline.stages.plan import Plan
from pipeline.stages.stage import Flow, Status
from producers.base.arrays import Floats
from producers.observation.batch import Batch

_STUCK = 5


def _as_sent(batch: Batch) -> Floats:
    """A p-value that got a draw stands for any smaller one, and is no sign of a floor to set."""
    if "tested_p" not in batch:
        return batch.p_value
    return np.where(batch.p_value <= floor_of(batch, None), 0.0, batch.p_value)


class Health:
    """Adds `miscalibrated`."""

    def __init__(self, plan: Plan) -> None:
        self._health = FeedHealth(plan.p_floor)

    def process(self, flow: Flow) -> Flow:
        batch = flow.batch
        marks = self._health.observe(_as_sent(batch), batch.level, batch.rejected)
        return flow.add(miscalibrated=marks)

    def save(self) -> bytes:
        return self._health.snapshot()

    def restore(self, saved: Any) -> None:
        self._health = FeedHealth.restore(saved)

    def report(self, status: Status) -> None:
        status.symptom, status.starved_floor = self._health.symptom, self._health.starved_floor


class AlertHealth(Health):
    """Alerts have lower levels than tests, and can starve while discoveries go on.

    They do if p-values pile up at a floor, and vessels that have sent it fill the watchlist.
    """

    def process(self, flow: Flow) -> Flow:
        p = _as_sent(flow.batch)
        self._health.observe(p, np.zeros(len(p)), np.zeros(len(p), np.bool_))
        return flow

    def report(self, status: Status) -> None:
        if floor := self._health.starved_floor:
            stuck = sum(vessel["p_value"] <= floor for vessel in status.watchlist)
            status.starved_floor = floor if stuck >= _STUCK else status.starved_floor

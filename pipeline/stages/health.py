"""Watches the feed's p-values, and marks the decisions made while they do not look valid."""

from typing import Any

import numpy as np

from pipeline.fdr.health import FeedHealth
from pipeline.stages.plan import Plan
from pipeline.stages.stage import Flow, Status

_STUCK = 5


class Health:
    """Adds `miscalibrated`."""

    def __init__(self, plan: Plan) -> None:
        self._health = FeedHealth(plan.p_floor)

    def process(self, flow: Flow) -> Flow:
        batch = flow.batch
        marks = self._health.observe(batch.p_value, batch.level, batch.rejected)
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
        p = flow.batch.p_value
        self._health.observe(p, np.zeros(len(p)), np.zeros(len(p), np.bool_))
        return flow

    def report(self, status: Status) -> None:
        if floor := self._health.starved_floor:
            stuck = sum(vessel["p_value"] <= floor for vessel in status.watchlist)
            status.starved_floor = floor if stuck >= _STUCK else status.starved_floor

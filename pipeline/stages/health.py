"""Watches the feed's p-values, and marks the decisions made while they do not look valid."""

from typing import Any

from pipeline.fdr.health import FeedHealth
from pipeline.stages.plan import Plan
from pipeline.stages.stage import Flow, Status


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

"""Picks the vessels that the worker looks for on other partitions.

The promise about vessels needs all of one vessel's reports on one partition. A vessel that is on
two was new to one of them at some time, and on one it is not where Kafka's usual partitioner puts
it. So the newest vessels and the latest strays are the ones to check.
"""

from typing import Any

import numpy as np

from pipeline.stages.plan import Plan
from pipeline.stages.routing import route
from pipeline.stages.stage import Flow, Sighting, Status
from producers.base.arrays import Flags
from producers.observation.batch import Batch

STRAYS = 8
NEWEST = 4096
"""Over all partitions."""
_SHOWN = 64
"""Characters of an id."""


class Sightings:
    def __init__(self, plan: Plan) -> None:
        self._partitions = plan.partitions
        self._newest: dict[int, Sighting] = {}
        self._strays: dict[int, Sighting] = {}

    def process(self, flow: Flow) -> Flow:
        batch = flow.batch
        if "new_vessel" in batch:
            stray = (route(batch, self._partitions, 0) != batch.partition) & (batch.vessel != 0)
            self._strays = _latest(self._strays, batch, stray, STRAYS)
            most = NEWEST // self._partitions
            self._newest = _latest(self._newest, batch, batch.new_vessel, most)
        return flow

    def save(self) -> None:
        """They are a sample, and decide nothing."""

    def restore(self, saved: Any) -> None:
        pass

    def report(self, status: Status) -> None:
        status.sightings = [*self._newest.values(), *self._strays.values()]


def _latest(
    known: dict[int, Sighting], batch: Batch, rows: Flags, most: int
) -> dict[int, Sighting]:
    if not rows.any():
        return known
    seen = batch.take(np.flatnonzero(rows)[-most:])
    for key, name, index in zip(
        seen.vessel.tolist(), seen.vessel_id.tolist(), seen.index.tolist(), strict=True
    ):
        known.pop(key, None)
        known[key] = Sighting(key, name[:_SHOWN], index)
    return dict(list(known.items())[-most:])

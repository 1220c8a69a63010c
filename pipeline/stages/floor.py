"""For classifiers with a smallest p-value, under which the level may sink for good.

Each p-value at or under the floor is replaced by a uniform draw below the floor. A valid p-value
stays valid, if the floor was chosen in advance. A record's own `p_floor` goes before `--p-floor`.

This comes before Red, since a draw belongs to the record's place in the feed. Otherwise the record
after a stolen one would inherit a draw that is known to be small.
"""

from typing import Any

import msgspec
import numpy as np

from pipeline.stages import draws
from pipeline.stages.plan import Plan
from pipeline.stages.stage import Flow, Status
from producers.base.arrays import Floats
from producers.observation.batch import Batch


class Floor:
    """Adds `ordinal`, a record's place in its partition from 0, and any draws as `tested_p`."""

    def __init__(self, plan: Plan, partition: int) -> None:
        self._floor, self._seed, self._partition = plan.p_floor, plan.seed, partition
        self._seen = 0

    def process(self, flow: Flow) -> Flow:
        first, p = self._seen, flow.batch.p_value
        self._seen += len(p)
        columns: dict[str, Any] = {"ordinal": np.arange(first, self._seen)}
        floors = floor_of(flow.batch, self._floor)
        if (under := np.flatnonzero(p <= floors)).size:
            drawn = draws.uniforms(self._seed, draws.FLOOR, self._partition, first, len(p))
            columns["tested_p"] = np.full(len(p), np.nan)
            columns["tested_p"][under] = (floors * drawn)[under]
        return flow.add(**columns)

    def save(self) -> int:
        return self._seen

    def restore(self, saved: Any) -> None:
        self._seen = msgspec.convert(saved, int)

    def report(self, status: Status) -> None:
        pass


def floor_of(batch: Batch, default: float | None) -> Floats | float:
    """NaN where there is none. A feed that states its floor means it when it sends 0."""
    fallback = default or np.nan
    if not batch.has("p_floor"):
        return fallback
    own = np.where(batch.p_value > 0, batch.p_floor, np.nan)
    return np.where((batch.p_floor > 0) & (batch.p_floor < 1), own, fallback)


def tested(batch: Batch) -> Floats:
    """The values to test: the p-values, with the floor's draws in their places."""
    if "tested_p" not in batch:
        return batch.p_value
    return np.where(np.isnan(batch.tested_p), batch.p_value, batch.tested_p)

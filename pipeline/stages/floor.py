"""For sensors whose p-values do not reach from 0 to 1.

A floor is a classifier's smallest p-value, under which the level may sink for good. Each p-value at
or under it is replaced by a uniform draw below it. A valid p-value stays valid, if the floor was
chosen in advance.

A ceiling T says that only p-values up to T are forwarded. Then p / T is tested, and 1 for a p-value
above T. A record's own `p_floor` and `p_ceiling` go before the plan's.

This comes before Red, since a draw belongs to the record's place in the feed. Otherwise the record
after a stolen one would inherit a draw that is known to be small.
"""

from typing import Any

import msgspec
import numpy as np

from pipeline.fdr.vessels import vessel_keys
from pipeline.stages import draws
from pipeline.stages.plan import Plan
from pipeline.stages.stage import Flow, Status
from producers.base.arrays import Flags, Floats
from producers.observation.batch import Batch
from producers.observation.columns import text_buffers


class Floor:
    """Adds `ordinal`, a record's place in its partition from 0, and what is `declared`.

    Where another value than the p-value is to be tested, it adds that as `tested_p`.
    """

    def __init__(self, plan: Plan, partition: int) -> None:
        self._plan, self._partition = plan, partition
        self._seen = 0

    def process(self, flow: Flow) -> Flow:
        batch, first, p = flow.batch, self._seen, flow.batch.p_value
        self._seen += len(p)
        columns = declared(batch, self._plan)
        if "floor" in columns and (under := p <= columns["floor"]).any():
            if (zero := p == 0).any():  # a feed that states its floor means it when it sends 0
                under[zero] = ((columns["floor"] > 0) & ~_is_floor(batch.p_floor))[zero]
            drawn = draws.uniforms(self._plan.seed, draws.FLOOR, self._partition, first, len(p))
            columns["tested_p"] = np.where(under, columns["floor"] * drawn, np.nan)
        if "ceiling" in columns:
            ceiling, drawn = columns["ceiling"], columns.get("tested_p", np.nan)
            scaled = np.minimum(np.where(np.isnan(drawn), p, drawn), ceiling) / ceiling
            scaled[p > ceiling] = 1.0
            columns["tested_p"] = np.where(ceiling < 1, scaled, drawn)
        return flow.add(ordinal=np.arange(first, self._seen), **columns)

    def save(self) -> int:
        return self._seen

    def restore(self, saved: Any) -> None:
        self._seen = msgspec.convert(saved, int)

    def report(self, status: Status) -> None:
        pass


def declared(batch: Batch, plan: Plan) -> dict[str, Any]:
    """The columns `floor` (0 for none), `ceiling` (1 for none) and `sensor_key` (0 for none).

    Each is there only if some row may have a value.
    """
    columns: dict[str, Any] = {}
    own = _may_declare(batch)
    if own and batch.has("p_floor"):
        columns["floor"] = np.where(_is_floor(batch.p_floor), batch.p_floor, plan.p_floor or 0.0)
    elif plan.p_floor:
        columns["floor"] = np.full(len(batch), plan.p_floor)
    if own and batch.has("p_ceiling"):
        usable = _is_ceiling(batch.p_ceiling)
        columns["ceiling"] = np.where(usable, batch.p_ceiling, plan.p_ceiling or 1.0)
    elif plan.p_ceiling:
        columns["ceiling"] = np.full(len(batch), plan.p_ceiling)
    if own and batch.has("sensor"):
        columns["sensor_key"] = vessel_keys(*text_buffers(batch.sensor))
    return columns


def _may_declare(batch: Batch) -> bool:
    """One plain loop takes less time than `Batch.has` does for one field."""
    if "records" not in batch:
        return True
    for record in batch.records:
        if record.p_floor is not None or record.p_ceiling is not None or record.sensor is not None:
            return True
    return False


def _is_floor(values: Floats) -> Flags:
    return (values > 0) & (values < 1)


def _is_ceiling(values: Floats) -> Flags:
    """A record says with 1 that it has none, whatever the plan has."""
    return (values > 0) & (values <= 1)


def with_ceiling(batch: Batch, ceiling: float) -> Batch:
    """With `p_ceiling` in every record that has none."""
    rows = np.flatnonzero(~_is_ceiling(batch.p_ceiling))
    return batch.rewrite("p_ceiling", rows, np.full(len(rows), ceiling))


def tested(batch: Batch) -> Floats:
    """The values to test: the p-values, with any `tested_p` in their places."""
    if "tested_p" not in batch:
        return batch.p_value
    return np.where(np.isnan(batch.tested_p), batch.p_value, batch.tested_p)

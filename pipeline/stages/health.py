"""Watches each sensor's p-values, and marks its decisions while they do not look valid."""

import zlib
from typing import Any

import msgspec
import numpy as np

from pipeline.fdr import health
from pipeline.stages.floor import declared
from pipeline.stages.plan import Plan
from pipeline.stages.stage import Flow, Status
from producers.base.arrays import Floats
from producers.observation.batch import Batch
from producers.tables.times import epoch_seconds

NAME_LENGTH = 48
_OPTIONAL = ("alert_level", "floor", "ceiling", "sensor_key")
_NONE: Any = np.zeros(0)
_STRIDE = 64
"""Records between two times that are read."""
_DAY = 86_400.0
_LONGEST_GAP = 7 * _DAY


def label(name: str) -> str:
    """A sensor's name, fit for a terminal, a log or Prometheus. Unlike names stay unlike."""
    safe = "".join(c if c.isprintable() and c not in '"\\`' else "?" for c in name[:NAME_LENGTH])
    if safe == name != health.OTHERS:
        return name
    return f"{safe[: NAME_LENGTH - 9]}~{zlib.crc32(name.encode()):08x}"


class _Pace(msgspec.Struct):
    """Records a day, by a sample of their times. Those around a leap in time count for nothing."""

    seen: int = 0
    timed: int = 0
    latest: float | None = None
    elapsed: float = 0.0
    least: float = 0.0
    most: float = 0.0

    def observe(self, batch: Batch, floor: Floats) -> None:
        """Times are read only once a record has had a floor: only blindness needs them."""
        if not (self.seen or floor.any()):
            return
        start = 0 if self.seen else int(floor.nonzero()[0][0])
        first = start + -self.seen % _STRIDE
        self.seen += len(batch) - start
        if first >= len(batch):
            return
        sample = batch.take(np.arange(first, len(batch), _STRIDE))
        if "time" not in batch and "records" in batch:
            sample = Batch(records=sample.records)  # or the whole column would be made
        times = np.floor(epoch_seconds(sample.time, strict=False))
        for now in times[np.isfinite(times)].tolist():
            if self.latest is not None and abs(now - self.latest) <= _LONGEST_GAP:
                self.timed += _STRIDE
                self.elapsed += now - self.latest
                self.least, self.most = min(self.least, self.elapsed), max(self.most, self.elapsed)
            self.latest = now

    @property
    def daily(self) -> float:
        return self.timed * _DAY / (self.most - self.least) if self.most > self.least else 0.0


class _State(msgspec.Struct):
    feed: health.State
    pace: _Pace = msgspec.field(default_factory=_Pace)


class Health:
    """Adds `miscalibrated`."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._health, self._pace = health.FeedHealth(), _Pace()

    def process(self, flow: Flow) -> Flow:
        batch = flow.batch
        if "ordinal" not in batch:  # the floor ran in Red's agent
            batch = batch.add(**declared(batch, self._plan))
        optional = (getattr(batch, name) if name in batch else _NONE for name in _OPTIONAL)
        tests = health.Tests(batch.p_value, batch.level, batch.rejected, *optional)
        marks = self._health.observe(tests, lambda row: label(batch.sensor[row].as_py()))
        if len(tests.floor) or self._pace.seen:
            self._pace.observe(batch, tests.floor)
        return flow.add(miscalibrated=marks)

    def save(self) -> _State:
        return _State(self._health.state(), self._pace)

    def restore(self, saved: Any) -> None:
        state = msgspec.convert(saved, _State)
        self._health, self._pace = health.FeedHealth(state.feed), state.pace

    def report(self, status: Status) -> None:
        daily_weight = status.mean_weight * self._pace.daily * self._plan.partitions
        status.sensors = self._health.sensors(daily_weight)

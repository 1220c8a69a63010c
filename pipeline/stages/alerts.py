"""The second layer: one alert for each vessel that is flagged, with the report that shows why.

`pipeline.fdr.alerts` has the rule. This keeps the reports that it may yet call on as evidence.
"""

from collections.abc import Iterable, Mapping
from itertools import chain
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from pipeline.fdr import alerts
from pipeline.stages.floor import tested
from pipeline.stages.outputs import ALERTS
from pipeline.stages.plan import Plan
from pipeline.stages.stage import Flow, Status
from pipeline.stages.tally import Tally, VesselReading
from producers.base.arrays import Ints
from producers.observation.batch import Batch
from producers.observation.columns import as_text
from producers.observation.encoding import from_json, json_lines
from producers.observation.schema import FIELDS, Kind
from producers.tables.times import epoch_seconds

WATCHED = 10
_WATCHED_FIELDS = [field.name for field in FIELDS if field.kind is not Kind.OBJECT]
_WATCHED_TEXT = 500
"""The watchlist cuts longer text, so that it always fits in one record."""


class _Evidence(msgspec.Struct, array_like=True, gc=False):
    record: bytes
    index: int
    tested_p: float


class _Entry(msgspec.Struct):
    """The arguments of `Alerter.observe`, and the evidence that came with them."""

    vessel: bytes
    p: bytes
    truth: bytes
    seconds: bytes
    allowance: float
    evidence: dict[int, _Evidence]


class _State(msgspec.Struct):
    alerter: alerts.State
    evidence: dict[int, _Evidence]


class AlertCounts:
    """Runs the rule for its figures alone. With alerts off it keeps its state, and rests."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.alerter = alerts.Alerter(plan.alpha, plan.partitions)
        self._evidence: dict[int, _Evidence] = {}
        """By the number of the report."""
        self._entry: _Entry | None = None
        self._untimed = False

    def process(self, flow: Flow) -> Flow:
        self._entry = None
        batch, allowance = flow.batch, self._plan.allowance
        if not self._plan.alerts:
            return flow
        seconds = np.zeros(0)
        if allowance and len(batch):
            seconds = np.floor(epoch_seconds(batch.time, strict=False))
            self._untimed = bool(np.isnan(seconds).all())
        columns = (batch.vessel, tested(batch), batch.truth, seconds)
        vessel, p, truth, times = (column.tobytes() for column in columns)
        self._entry = _Entry(vessel, p, truth, times, allowance, {})
        return self._follow(flow, self._entry)

    def _follow(self, flow: Flow, entry: _Entry) -> Flow:
        self._observe(entry)
        return flow

    def _observe(self, entry: _Entry) -> alerts.Raised:
        vessel, truth = np.frombuffer(entry.vessel, "<u8"), np.frombuffer(entry.truth, np.int8)
        seconds = np.frombuffer(entry.seconds, "<f8") if entry.seconds else None
        p = np.frombuffer(entry.p, "<f8")
        return self.alerter.observe(vessel, p, truth, seconds, entry.allowance)

    def entry(self) -> _Entry | None:
        entry, self._entry = self._entry, None
        return entry

    def redo(self, entry: Any) -> None:
        if taken := msgspec.convert(entry, _Entry | None):
            self._observe(taken)
            self._evidence |= taken.evidence

    def save(self) -> _State:
        self._entry = None
        self._prune()
        return _State(self.alerter.state(), self._evidence)

    def restore(self, saved: Any) -> None:
        state = msgspec.convert(saved, _State)
        self.alerter, self._evidence = alerts.Alerter.restore(state.alerter), state.evidence

    def _prune(self) -> None:
        if self._evidence:
            self._evidence = {n: self._evidence[n] for n in self.alerter.waiting().tolist()}

    def report(self, status: Status) -> None:
        if self._plan.alerts:
            ours, reds = self.alerter.counts, status.blue.tally if status.blue else Tally()
            status.alerts = replace(
                _reading(ours),
                vessels=max(ours.vessels, reds.vessels),
                suspects=max(ours.suspects, reds.suspects),
            )
            status.alert_level, status.untimed = ours.level, self._untimed


class UnattackedAlerts(AlertCounts):
    """Comes before Red, and so can tell Blue of the vessels that it may never hear."""

    def _follow(self, flow: Flow, entry: _Entry) -> Flow:
        before = self.alerter.counts
        self._observe(entry)
        now = self.alerter.counts
        new = Tally(vessels=now.vessels - before.vessels, suspects=now.suspects - before.suspects)
        return flow._replace(unseen=flow.unseen + new)

    def report(self, status: Status) -> None:
        status.unattacked_alerts = _reading(self.alerter.counts) if self._plan.alerts else None


class Alerts(AlertCounts):
    """Emits the alerts, keeps the watchlist, and adds `new_vessel` and `alert_level`."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._prune_at = 0
        self._watchlist: list[dict[str, Any]] = []
        self._waiting: int | None = None
        """How many reports the watchlist was drawn from; None once more has happened."""

    def _follow(self, flow: Flow, entry: _Entry) -> Flow:
        batch, first = flow.batch, self.alerter.reports
        raised = self._observe(entry)
        if len(raised.kept) or len(raised.report):
            self._waiting = None
            rows = np.append(raised.kept, raised.report[raised.report >= first] - first)
            evidence = _evidence(batch, rows)
            entry.evidence = dict(zip((raised.kept + first).tolist(), evidence, strict=False))
            self._evidence.update(zip((rows + first).tolist(), evidence, strict=True))
        if len(raised.report):
            shown = list(map(self._evidence.pop, raised.report.tolist()))
            found = Batch(
                records=[from_json(each.record) for each in shown],
                index=np.array([each.index for each in shown]),
                tested_p=np.array([each.tested_p for each in shown]),
                level=raised.level,
                late=raised.late,
                raised_at_index=batch.index[raised.row],
                partition=batch.partition,
                run=batch.run,
            )
            flow = flow.emit(ALERTS, found)
        if len(self._evidence) > self._prune_at:
            self._prune()
            self._prune_at = 2 * len(self._evidence) + 256
        new_vessel = np.zeros(len(batch), np.bool_)
        new_vessel[raised.fresh] = True
        return flow.add(new_vessel=new_vessel, alert_level=raised.height)

    def report(self, status: Status) -> None:
        super().report(status)
        if self._plan.alerts:
            status.mean_weight = self.alerter.mean_weight
            if self._waiting != (waiting := len(self.alerter.waiting())):
                self._waiting = waiting
                nearest = (column.tolist() for column in self.alerter.watchlist(WATCHED))
                self._watchlist = list(map(self._watched, *nearest))
            status.watchlist = self._watchlist

    def _watched(self, report: int, p: float, level: float) -> dict[str, Any]:
        record = from_json(self._evidence[report].record)
        record.vessel_id = as_text(record.vessel_id)
        values = {name: getattr(record, name) for name in _WATCHED_FIELDS}
        shown = {
            name: value[:_WATCHED_TEXT] if isinstance(value, str) else value
            for name, value in values.items()
            if value is not None
        }
        return shown | {"level": level, "shortfall": p / max(level, 1e-300)}


def _reading(counts: alerts.Counts) -> VesselReading:
    return msgspec.convert(counts, VesselReading, from_attributes=True)


def nearest(watchlists: Iterable[Iterable[Mapping[str, Any]]]) -> list[Mapping[str, Any]]:
    """The watchlist of several partitions."""
    return sorted(chain(*watchlists), key=itemgetter("shortfall"))[:WATCHED]


def _evidence(batch: Batch, rows: Ints) -> list[_Evidence]:
    chosen = batch.take(rows)
    drawn = chosen.tested_p if "tested_p" in chosen else np.full(len(rows), np.nan)
    records = json_lines(chosen).split(b"\n")
    return list(map(_Evidence, records, chosen.index.tolist(), drawn.tolist()))

"""What an agent reads from its topic, and the records that it writes. No I/O happens here."""

from collections.abc import Sequence
from operator import attrgetter

import msgspec
import numpy as np

from pipeline.fdr.health import LAYERS, Sensor
from pipeline.kafka.fastpath import Record
from pipeline.kafka.outbox import Outbox
from pipeline.stages.advice import blind_now, starved_floor
from pipeline.stages.outputs import DELIVERED
from pipeline.stages.stage import NO_PROMISE, Flow, Status
from pipeline.stages.tally import Tally
from pipeline.topics.deployment import Topic
from pipeline.topics.reading import MAX_KEY_BYTES, Reader
from producers.observation.batch import Batch
from producers.observation.encoding import json_rows
from producers.observation.schema import MAX_RECORD_BYTES, Field

UNSEEN = "bluewatch-unseen"
"""Red's header on the last record that it delivers from a batch: the tally of what it stole,
altered and found invalid there. If it delivers none, the tally is a record of its own."""

_OBSERVATIONS = Reader(max_bytes=MAX_RECORD_BYTES)
_DELIVERED = Reader(DELIVERED.added)


def read(source: Topic, records: Sequence[Record]) -> Flow:
    """From the feed only an observation's own fields are read, so it cannot slip in a draw."""
    if source is Topic.OBSERVATIONS:
        batch, unseen = _OBSERVATIONS.read(records), Tally()
    else:
        records, unseen = _without_tallies(records)
        batch = _DELIVERED.read(records)
        drawn = batch.tested_p
        for row in np.flatnonzero(~np.isnan(drawn)).tolist():
            batch.records[row].tested_p = None  # it goes on as a column
        drawn[(drawn < 0) | (drawn > 1)] = np.nan
        if np.isnan(drawn).all():
            del batch.tested_p
    return Flow(batch, unseen + Tally(invalid=len(batch.invalid)))


def _without_tallies(records: Sequence[Record]) -> tuple[Sequence[Record], Tally]:
    bare, unseen = set(), Tally()
    for record in filter(attrgetter("headers"), records):
        if tally := dict(record.headers).get(UNSEEN):
            try:
                unseen += msgspec.json.decode(tally, type=Tally)
            except ValueError:
                continue  # not Red's header, so it is ignored like any other
            if record.value == tally:
                bare.add(record.offset)
    return [record for record in records if record.offset not in bare] if bare else records, unseen


def outbox(batch: Batch, added: tuple[Field, ...] = ()) -> Outbox:
    """Under the keys that the records came with, or else their vessels."""
    if "key" in batch:
        keys = batch.key
    else:
        keys = [vessel.encode() if vessel else None for vessel in batch.vessel_id.to_pylist()]
    return Outbox(keys, *json_rows(batch, added))


def emitted(flow: Flow) -> dict[Topic, Outbox]:
    return {Topic(out.topic): outbox(batch, out.added) for out, batch in flow.outputs.items()}


def delivered(flow: Flow) -> Outbox:
    box = outbox(flow.batch, DELIVERED.added)
    if flow.unseen == Tally():
        return box
    unseen = msgspec.json.encode(flow.unseen)
    return (box if box.keys else Outbox.of([None], [unseen]))._replace(last_header=(UNSEEN, unseen))


def metrics(partition: int, run: int, status: Status) -> Outbox:
    """What needs truth is absent without it."""
    assert status.blue
    reading, tally = status.blue, status.blue.tally
    counts = ["tests", "discoveries", "invalid", "stolen", "altered"]
    if tally.labelled:
        counts += ["fdp", "power", "alternatives", "true_discoveries", "false_discoveries"]
    figures = {
        "partition": partition,
        "run": run,
        **{name: getattr(tally, name) for name in counts},
        **{
            name: getattr(reading, name) for name in ("level", "wealth", "charged", "estimated_fdp")
        },
        **_health(status.sensors),
    }
    if any(sensor.name for sensor in status.sensors):
        figures["sensors"] = {
            s.name: {"tests": s.tests, "discoveries": s.discoveries, **_health([s])}
            for s in status.sensors
            if s.tests
        }
    if status.alerts:
        figures["per_vessel"] = status.alerts.figures()
    return Outbox.of([b"%d" % partition], [msgspec.json.encode(figures)])


def _health(sensors: Sequence[Sensor]) -> dict[str, object]:
    miscalibrated = mostly_suspect = troubled = False
    above_ceiling = 0
    for sensor in sensors:
        miscalibrated |= sensor.symptom is not None
        mostly_suspect |= sensor.mostly_suspect
        troubled |= bool(sensor.starved or sensor.sights)
        above_ceiling += sensor.above_ceiling
    blind = {layer: blind_now(sensors, layer) for layer in LAYERS} if troubled else {}
    return {
        "miscalibrated": miscalibrated,
        "mostly_suspect": mostly_suspect,
        "starved_floor": starved_floor(sensors) if troubled else None,
        "blind": blind if any(blind.values()) else None,
        "above_ceiling": above_ceiling,
    }


def watchlist(partition: int, run: int, status: Status) -> Outbox:
    record = {"partition": partition, "run": run, "note": NO_PROMISE, "vessels": status.watchlist}
    return Outbox.of([b"%d" % partition], [msgspec.json.encode(record)])


def dead_letters(topic: str, partition: int, records: Sequence[Record], batch: Batch) -> Outbox:
    """Each is under 100 KB whatever the record's size, since what is past the limits is cut."""
    reasons = {row.line: row.reason for row in batch.invalid}
    letters = [
        {
            "reason": reasons[r.offset],
            "topic": topic,
            "partition": partition,
            "offset": r.offset,
            "timestamp_ms": r.timestamp,
            "size": (size := len(r.value or b"")),
            "truncated": size > MAX_RECORD_BYTES or len(r.key or b"") > MAX_KEY_BYTES,
            "key_base64": r.key and r.key[:MAX_KEY_BYTES],
            "value_base64": r.value and r.value[:MAX_RECORD_BYTES],
        }
        for r in (records if reasons else ())
        if r.offset in reasons
    ]
    return Outbox.of([None] * len(letters), list(map(msgspec.json.encode, letters)))

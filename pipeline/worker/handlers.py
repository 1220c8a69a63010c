"""The stages, from fetched records to the records that they write. No I/O happens here."""

from collections.abc import Sequence
from itertools import compress, repeat
from operator import attrgetter

import msgspec
import numpy as np
from msgspec.structs import astuple

from pipeline.kafka.fastpath import Record
from pipeline.stages.blue import Blue, BlueState, BlueStatus
from pipeline.stages.injector import Injector, InjectorState
from pipeline.stages.plan import Plan
from pipeline.stages.red import FORGED, MASKED, STOLEN
from pipeline.stages.tally import Tally
from pipeline.topics import wire
from pipeline.topics.deployment import Topic
from pipeline.topics.transactions import Outbox
from producers.base.arrays import Floats
from producers.observation.schema import Observation

ACTIONS = {STOLEN: "stolen", MASKED: "masked", FORGED: "forged"}
UNSEEN = "bluewatch-unseen"
"""Red's header on the last record that it delivers from a batch: the tally of what it stole,
altered and found invalid there. If it delivers none, the tally is a record of its own."""

_OBSERVATIONS = wire.Decoder(Observation)
_DELIVERED = wire.Decoder(wire.Delivered, max_bytes=wire.MAX_OUTPUT_BYTES)
_FIELDS = [attrgetter(name) for name in Observation.__struct_fields__]


Outputs = dict[Topic, Outbox]


class TesterHandler:
    def __init__(self, plan: Plan, source: str, partition: int, state: BlueState | None) -> None:
        self.stage = Blue(plan, partition, state)
        self._plan = plan
        self._source = source
        self._partition = partition

    def process(self, records: list[Record]) -> Outputs:
        valid: Sequence[Observation]
        if self._plan.attack:
            keys, valid, invalid = _DELIVERED.decode(self._note_unseen(records))
            drawn = wire.floats(valid, "tested_p") if self._plan.p_floor else None
        else:
            keys, valid, invalid = _OBSERVATIONS.decode(records)
            drawn = None
        if invalid:
            self.stage.note(Tally(invalid=len(invalid)))
        verdicts = self.stage.decide(wire.floats(valid, "p_value"), wire.truths(valid), drawn)
        rejected = verdicts.rejected.tolist()
        decisions = wire.encode(
            map(
                wire.Decision,
                *(map(field, valid) for field in _FIELDS),
                _or_none(verdicts.tested_p),
                repeat(self._partition),
                verdicts.index,
                verdicts.level.tolist(),
                rejected,
                verdicts.miscalibrated.tolist(),
            )
        )
        found = Outbox(list(compress(keys, rejected)), list(compress(decisions, rejected)))
        metrics = msgspec.json.encode(running_metrics(self._partition, self.stage.status()))
        return {
            Topic.DECISIONS: Outbox(keys, decisions),
            Topic.DISCOVERIES: found,
            Topic.METRICS: Outbox([b"%d" % self._partition], [metrics]),
            Topic.DEAD_LETTERS: _dead_letters(self._source, self._partition, invalid),
        }

    def _note_unseen(self, records: list[Record]) -> list[Record]:
        """Count Red's tallies, and return the records that hold more than a tally."""
        bare = set()
        for record in filter(attrgetter("headers"), records):
            if tally := dict(record.headers).get(UNSEEN):
                try:
                    self.stage.note(msgspec.json.decode(tally, type=Tally))
                except ValueError:
                    continue  # not Red's header, so it is ignored like any other
                if record.value == tally:
                    bare.add(record.offset)
        return [record for record in records if record.offset not in bare] if bare else records


class RedHandler:
    def __init__(
        self, plan: Plan, source: str, partition: int, state: InjectorState | None
    ) -> None:
        self.stage = Injector(plan, partition, state)
        self._source = source
        self._partition = partition

    def process(self, records: list[Record]) -> Outputs:
        """What is delivered is encoded anew, so that a feed cannot slip in a `tested_p`."""
        keys, valid, invalid = _OBSERVATIONS.decode(records)
        strikes = self.stage.strike(wire.floats(valid, "p_value"), wire.truths(valid))
        for row in np.flatnonzero(~np.isnan(strikes.tested_p)).tolist():
            valid[row] = wire.Delivered(*astuple(valid[row]), strikes.tested_p.item(row))  # type: ignore[call-arg]
        struck = np.flatnonzero(strikes.move).tolist()
        corruptions = []
        for row in struck:
            move = strikes.move.item(row)
            corruption = wire.Corruption(*astuple(valid[row]))
            corruption.partition, corruption.ordinal = self._partition, strikes.first_ordinal + row
            corruption.level, corruption.action = strikes.level.item(row), ACTIONS[move]
            if move != STOLEN:
                corruption.forwarded_p = forwarded = strikes.p_value.item(row)
                valid[row] = Observation(forwarded, *astuple(valid[row])[1 : len(_FIELDS)])
            corruptions.append(corruption)

        kept = (strikes.move != STOLEN).tolist()
        delivered = Outbox(list(compress(keys, kept)), wire.encode(compress(valid, kept)))
        if struck or invalid:
            unseen = msgspec.json.encode(strikes.tally + Tally(invalid=len(invalid)))
            headers = [(UNSEEN, unseen)]
            delivered = Outbox(delivered.keys or [None], delivered.values or [unseen], headers)
        return {
            Topic.DELIVERED: delivered,
            Topic.CORRUPTIONS: Outbox([keys[row] for row in struck], wire.encode(corruptions)),
            Topic.DEAD_LETTERS: _dead_letters(self._source, self._partition, invalid),
        }


def running_metrics(partition: int, status: BlueStatus) -> dict[str, object]:
    """A record of the metrics topic. What needs truth is absent without it."""
    reading, tally = status.main, status.main.tally
    metrics: dict[str, object] = {
        "partition": partition,
        "tests": tally.tests,
        "discoveries": tally.discoveries,
        "invalid": tally.invalid,
        "stolen": tally.stolen,
        "altered": tally.altered,
        "level": reading.level,
        "wealth": reading.wealth,
        "charged": reading.charged,
        "estimated_fdp": reading.estimated_fdp,
        "miscalibrated": status.symptom is not None,
        "starved_floor": status.starved_floor,
    }
    if tally.labelled:
        for name in ("fdp", "power", "alternatives", "true_discoveries", "false_discoveries"):
            metrics[name] = getattr(tally, name)
    return metrics


def _or_none(numbers: Floats) -> list[float | None]:
    column: list[float | None] = [None] * len(numbers)
    for row in np.flatnonzero(~np.isnan(numbers)).tolist():
        column[row] = numbers.item(row)
    return column


def _dead_letters(topic: str, partition: int, invalid: list[tuple[Record, str]]) -> Outbox:
    letters = wire.encode(wire.dead_letter(topic, partition, *fault) for fault in invalid)
    return Outbox([None] * len(letters), letters)

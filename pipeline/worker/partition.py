"""One partition of one stage, while this process owns it.

The stage's state moves on before its transaction commits. So after any error the owner is
thrown away, and `offset` and `status` only ever show what has been committed.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter

from aiokafka import TopicPartition

from pipeline.checkpoints import format as format_
from pipeline.checkpoints.format import Checkpoint, Place, Settings, witness
from pipeline.kafka.fastpath import Record, RecordBatch
from pipeline.stages.blue import BlueState, BlueStatus
from pipeline.stages.plan import Plan
from pipeline.topics.deployment import Deployment, Topic
from pipeline.topics.roles import RED, Role
from pipeline.topics.transactions import Writer
from pipeline.worker.handlers import Outputs, RedHandler, TesterHandler

log = logging.getLogger(__name__)

STEP_RECORDS = 16_384
STEP_BYTES = 4 << 20
WARNING_SECONDS = 60


@dataclass
class Step:
    """The input of one transaction."""

    end: int = 0
    """The offset to read after it."""
    records: list[Record] = field(default_factory=list)
    arrivals: list[tuple[int, int]] = field(default_factory=list)
    """When (in milliseconds) how many of the records reached the topic."""


def steps(batches: Sequence[RecordBatch], start: int, end: int) -> Iterator[Step]:
    """Cut a fetch into steps of bounded size, unpacking each batch only when its turn comes."""
    step, size = Step(), 0
    for batch in batches:
        unread = batch.records(start)
        while records := list(islice(unread, STEP_RECORDS - len(step.records))):
            step.records += records
            step.arrivals.append((records[-1].timestamp, len(records)))
            size += sum(map(len, filter(None, map(attrgetter("value"), records))))
            if len(step.records) == STEP_RECORDS or size >= STEP_BYTES:
                step.end = start = records[-1].offset + 1
                yield step
                step, size = Step(), 0
    if end > start:
        step.end = end
        yield step


class Owner:
    def __init__(
        self,
        deployment: Deployment,
        role: Role,
        plan: Plan,
        settings: Settings,
        writer: Writer,
        checkpoint: Checkpoint,
    ) -> None:
        self._role = role
        self._settings = settings
        self._writer = writer
        self._quiet_until: dict[str, float] = {}
        topic, partition = deployment.topic(role.source), checkpoint.partition
        self._handler = (
            RedHandler(plan, topic, partition, checkpoint.red)
            if role is RED
            else TesterHandler(plan, topic, partition, checkpoint.tester)
        )
        self.source = TopicPartition(topic, partition)
        self._place = checkpoint.places[role.source]
        self.status = self._handler.stage.status()
        self.committed_at = time.monotonic()
        self.lag = 0

    @property
    def offset(self) -> int:
        return self._place.offset

    async def take(self, step: Step) -> None:
        """Commit the step's outputs, the state after it and the group's offset, all at once."""
        partition = self.source.partition
        place = Place(step.end, witness(step.records[-1]) if step.records else self._place.last)
        outputs = self._handler.process(step.records) if step.records else {}
        step.records.clear()
        state = self._handler.stage.state()
        states = (state, None) if isinstance(state, BlueState) else (None, state)
        checkpoint = Checkpoint(partition, {self._role.source: place}, self._settings, *states)
        outputs[self._role.checkpoints] = format_.outbox(checkpoint)
        await self._writer.commit(
            ((topic, partition, box) for topic, box in outputs.items()), {self.source: step.end}
        )
        self._place = place
        self.status = self._handler.stage.status()
        self.committed_at = time.monotonic()
        self._warn(outputs)

    def _warn(self, outputs: Outputs) -> None:
        """Of each trouble, at most once a minute."""
        troubles: dict[str, dict[str, object]] = {}
        if (letters := outputs.get(Topic.DEAD_LETTERS)) and letters.values:
            troubles["invalid records went to the dead-letter topic"] = {
                "count": len(letters.values)
            }
        if isinstance(self.status, BlueStatus):
            if self.status.symptom:
                troubles["feed is miscalibrated"] = {"symptom": self.status.symptom}
            if self.status.starved_floor:
                troubles["feed is starved"] = {"p_floor": self.status.starved_floor}
        for event, fields in troubles.items():
            if self.committed_at >= self._quiet_until.get(event, 0):
                self._quiet_until[event] = self.committed_at + WARNING_SECONDS
                log.warning(event, extra={**self.source._asdict(), "offset": self.offset, **fields})

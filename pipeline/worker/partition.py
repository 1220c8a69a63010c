"""One partition of one agent, while this process owns it.

The chain's state moves on before its transaction commits. So after any error the partition is
thrown away, and `offset` and `status` only ever show what has been committed.
"""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

from aiokafka import TopicPartition
from msgspec.structs import replace

from pipeline.checkpoints.format import Checkpoint, Place, outbox, witness
from pipeline.checkpoints.journal import Journal
from pipeline.kafka.fastpath import Record
from pipeline.kafka.outbox import Outbox
from pipeline.stages.advice import troubles
from pipeline.stages.chain import Chain
from pipeline.stages.stage import Flow
from pipeline.topics import wire
from pipeline.topics.deployment import Topic
from pipeline.topics.transactions import Writer
from pipeline.worker.job import Job
from producers.observation.batch import Batch

log = logging.getLogger(__name__)

WARNING_SECONDS = 60
SHARED_SIGHTINGS = 16


@dataclass
class Step:
    """The input of one transaction."""

    end: int = 0
    """The offset to read after it."""
    records: list[Record] = field(default_factory=list)
    arrivals: list[tuple[int, int]] = field(default_factory=list)
    """When (in milliseconds) how many of the records reached the topic."""
    dead_letters: Outbox = Outbox.of([], [])  # noqa: RUF009
    batch: Batch | None = None
    """Held until the commit, so that its objects are freed in the order that they were made.

    Otherwise Red's thefts slowly shuffle Python's free lists, and all work on records slows down.
    """


class OwnedPartition:
    def __init__(self, job: Job, writer: Writer, checkpoint: Checkpoint, stages: Chain) -> None:
        self._job = job
        self._writer = writer
        self._checkpoint = replace(checkpoint, settings=job.settings)
        self._journal = Journal(checkpoint.partition)
        self._place = checkpoint.places[job.role.source]
        self._quiet_until: dict[tuple[str, object], float] = {}
        self._watchlist: object = None
        self.chain = stages
        self.source = TopicPartition(job.deployment.topic(job.role.source), checkpoint.partition)
        self.status = stages.status()
        self.committed_at = time.monotonic()
        self.lag = 0

    @property
    def offset(self) -> int:
        return self._place.offset

    def read(self, step: Step) -> Flow:
        """The step's valid records. The others become its dead letters."""
        flow = wire.read(self._job.role.source, step.records)
        topic, partition = self.source
        step.dead_letters = wire.dead_letters(topic, partition, step.records, flow.batch)
        if invalid := flow.batch.invalid:
            self._warn("invalid records went to the dead-letter topic", count=len(invalid))
        for row in flow.batch.omitted.values():
            self._warn("a field was left out", offset=row.line, cause=row.reason)
        del step.records[:-1]
        step.batch = flow.batch
        return flow

    async def commit(self, step: Step, outputs: dict[Topic, Outbox]) -> None:
        """Commit the outputs, the state after them and the group's offset, all at once."""
        role, counters, partition = self._job.role, self._job.counters, self.source.partition
        place = Place(step.end, witness(step.records[-1]) if step.records else self._place.last)
        step.batch, status = None, self.chain.status()
        outputs[Topic.DEAD_LETTERS] = step.dead_letters
        if status.blue and step.records:
            outputs[Topic.METRICS] = wire.metrics(partition, self._checkpoint.run, status)
        if status.blue and status.watchlist != self._watchlist:
            self._watchlist = status.watchlist
            outputs[Topic.WATCHLIST] = wire.watchlist(partition, self._checkpoint.run, status)
        state, pieces = self._journal.write(self.chain)
        checkpoint = replace(
            self._checkpoint,
            places={role.source: place},
            figures=status.figures(),
            sightings=status.sightings[-SHARED_SIGHTINGS:],
            state=state,
        )
        queues: list[tuple[Topic, int, Iterable[Outbox]]] = [
            *((topic, partition, [box]) for topic, box in outputs.items() if box.keys),
            (role.checkpoints, partition, chain(pieces, [outbox(checkpoint)])),
        ]
        outputs.clear()
        try:
            await self._writer.commit(queues, {self.source: step.end})
        except Exception:
            counters.aborted += 1
            counters.failing = True
            raise
        counters.committed(step.arrivals)
        over = {sensor.name: sensor.above_ceiling for sensor in self.status.sensors}
        self._place, self.status, self.committed_at = place, status, time.monotonic()
        for sensor in status.sensors:
            for event, advice, fields in troubles(sensor):
                self._warn(event, sensor=sensor.name, advice=advice, **fields)
            if sensor.above_ceiling > over.get(sensor.name, 0):
                self._warn("p-values above the ceiling were tested as 1", sensor=sensor.name)
        if status.untimed:
            self._warn("the allowance is idle: the records have no time that can be read")

    def _warn(self, event: str, **fields: object) -> None:
        """Of each trouble of each sensor, at most once a minute."""
        trouble = event, fields.get("sensor")
        if (now := time.monotonic()) >= self._quiet_until.get(trouble, 0):
            self._quiet_until[trouble] = now + WARNING_SECONDS
            log.warning(event, extra={**self.source._asdict(), "offset": self.offset, **fields})

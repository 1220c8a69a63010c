"""The engine that goes through Kafka: a worker of its own, on topics of its own.

Each batch is published, decided by the Faust agents and read back from the topics before the next
is sent. That keeps memory bounded, and puts the decisions back in the order of the file.
"""

import asyncio
import socket
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from typing import TypeVar

import msgspec
import numpy as np

from pipeline.kafka.admin import open_admin
from pipeline.kafka.background import Background
from pipeline.kafka.log import Log, open_log
from pipeline.replay.decided import Decided
from pipeline.stages.blue import BlueStatus
from pipeline.stages.plan import Plan
from pipeline.stages.red import STOLEN
from pipeline.stages.routing import rows_by_partition
from pipeline.stages.scored import Reading
from pipeline.topics import wire
from pipeline.topics.deployment import Deployment, Topic
from pipeline.topics.feed import Feed, open_feed
from pipeline.worker.endpoints import serving
from pipeline.worker.handlers import ACTIONS
from pipeline.worker.worker import Worker, running_worker
from producers.base.arrays import Ints
from producers.base.errors import BluewatchError
from producers.observation.batch import Batch

T = TypeVar("T")

PATIENCE_SECONDS = 90

_MOVES = {action: move for move, action in ACTIONS.items()}


class KafkaEngine:
    def __init__(self, kafka: Background, worker: Worker, feed: Feed, log: Log) -> None:
        self._kafka = kafka
        self._worker = worker
        self._feed = feed
        self._log = log
        self._partitions = range(worker.plan.partitions)
        self._sent = np.zeros(len(self._partitions), np.int64)
        self._read = {topic: dict.fromkeys(self._partitions, 0) for topic in Topic}
        self._blue: dict[int, BlueStatus] = {}
        self._unattacked: dict[int, Reading] = {}
        kafka.run(self._catch_up())

    def decide(self, batch: Batch) -> Decided:
        return self._kafka.run(self._decide(batch))

    def blue(self) -> dict[int, BlueStatus]:
        return self._blue

    def unattacked(self) -> dict[int, Reading]:
        return self._unattacked

    async def _decide(self, batch: Batch) -> Decided:
        decided = Decided.pending(batch, await self._feed.send(batch))
        await self._feed.flush()
        first_ordinals = self._sent.copy()
        self._sent += np.bincount(decided.partition, minlength=len(self._sent))
        await self._catch_up()
        corruptions = await self._news(Topic.CORRUPTIONS, wire.Corruption)
        decisions = await self._news(Topic.DECISIONS, wire.Decision)
        for partition, rows in rows_by_partition(decided.partition):
            for struck in corruptions[partition]:
                row = rows[struck.ordinal - first_ordinals[partition]]
                decided.move[row], decided.level[row] = _MOVES[struck.action], struck.level
                decided.tested_p[row] = struck.tested_p
            _fill(decided, rows[decided.move[rows] != STOLEN], decisions[partition])
        return decided

    async def _catch_up(self) -> None:
        """Wait until the worker has committed an outcome for every record sent."""
        worker, attacked = self._worker, self._worker.plan.attack is not None
        sent = dict(enumerate(self._sent.tolist()))
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            worker.check()
            blue, unattacked = worker.blue(), worker.unattacked()
            settled = {p: s.main.tally.tests + s.main.tally.stolen for p, s in blue.items()}
            seen = {p: reading.tally.tests for p, reading in unattacked.items()}
            if settled == sent and (seen == sent or not attacked):
                self._blue, self._unattacked = blue, unattacked
                return
            await asyncio.sleep(0.005)
        cause = next(filter(None, (runner.last_error for runner in worker.runners)), "none")
        raise BluewatchError(
            f"The worker did not decide a batch in {PATIENCE_SECONDS} s. Its last error: {cause}"
        )

    async def _news(self, topic: Topic, kind: type[T]) -> dict[int, list[T]]:
        """What has been committed to a topic since the last call."""
        name, read = self._worker.deployment.topic(topic), self._read[topic]
        ends = await self._log.ends(name, self._partitions)
        decode = msgspec.json.Decoder(kind).decode
        news: dict[int, list[T]] = {partition: [] for partition in self._partitions}
        async for partition, records in self._log.scan(
            name, {p: range(read[p], ends[p]) for p in ends}
        ):
            news[partition] += [decode(record.value or b"") for record in records]
        read.update(ends)
        return news


def _fill(decided: Decided, rows: Ints, decisions: list[wire.Decision]) -> None:
    if len(decisions) != len(rows):
        raise RuntimeError(f"{len(rows)} records were delivered, but {len(decisions)} decided")
    for field in ("p_value", "tested_p", "index", "level", "rejected", "miscalibrated"):
        getattr(decided, field)[rows] = wire.floats(decisions, field)


@asynccontextmanager
async def _scratch_topics(deployment: Deployment) -> AsyncIterator[None]:
    await deployment.connection.check()
    try:
        yield
    finally:
        async with open_admin(deployment.connection) as admin:
            await admin.delete([deployment.topic(topic) for topic in Topic])


@asynccontextmanager
async def _pipeline(
    deployment: Deployment, plan: Plan, listener: socket.socket | None
) -> AsyncIterator[tuple[Worker, Feed, Log]]:
    async with AsyncExitStack() as stack:
        worker = await stack.enter_async_context(running_worker(deployment, plan))
        if listener is not None:
            await stack.enter_async_context(serving(worker, listener))
        feed = await stack.enter_async_context(open_feed(deployment, plan.partitions))
        yield worker, feed, await stack.enter_async_context(open_log(deployment.connection))


@contextmanager
def kafka_engine(
    deployment: Deployment, plan: Plan, listener: socket.socket | None = None
) -> Iterator[KafkaEngine]:
    """Uses only the cluster of `deployment`. The scratch topics are deleted at the end."""
    scratch = replace(deployment, prefix=f"{deployment.prefix}.replay-{uuid.uuid4().hex[:12]}")
    with (
        Background(deployment.connection) as kafka,
        kafka.enter(_scratch_topics(scratch)),
        kafka.enter(_pipeline(scratch, plan, listener)) as parts,
    ):
        yield KafkaEngine(kafka, *parts)

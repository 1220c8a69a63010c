"""Publishing observations: batched, idempotent, and in feed order within each partition."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from pipeline.kafka.admin import open_admin
from pipeline.kafka.background import Background
from pipeline.kafka.clients import DENIED, close, describe
from pipeline.kafka.connection import REQUEST_SECONDS, UnreachableError
from pipeline.kafka.fastpath import pack
from pipeline.stages.routing import by_partition, route
from pipeline.topics import setup, wire
from pipeline.topics.deployment import Deployment, Topic
from producers.base.arrays import Ints
from producers.base.errors import BluewatchError
from producers.observation.batch import Batch

UNCONFIRMED_BATCHES = 64
RECORDS_PER_PRODUCER = 1 << 30
"""aiokafka's sequence numbers turn negative at 2**31, which the broker refuses."""

TWICE = "if they are sent again, they are tested twice"


class Feed:
    def __init__(self, deployment: Deployment, partitions: int, batch_bytes: int) -> None:
        self._topic = deployment.topic(Topic.OBSERVATIONS)
        self._partitions = partitions
        self._options = {**deployment.connection.client_options(), "max_batch_size": batch_bytes}
        self._broker = deployment.connection.broker
        self._producer: AIOKafkaProducer | None = None
        self._renew_at = 0
        self._turn = asyncio.Lock()
        self._unconfirmed: deque[tuple[asyncio.Future[Any], int]] = deque()
        self.sent = self.confirmed = 0

    async def send(self, batch: Batch) -> Ints:
        """Queue the batch, whole even if the caller is interrupted. Returns the rows' routes."""
        return await asyncio.shield(self._send(batch))

    async def _send(self, batch: Batch) -> Ints:
        routes = route(batch, self._partitions, self.sent)
        shares = [(n, wire.outbox(share)) for n, share in by_partition(batch, routes)]
        async with self._patience():
            producer = await self._current_producer()
            self.sent += len(batch)
            for partition, share in shares:
                for packed in pack(producer, share):
                    future = await producer.send_batch(packed, self._topic, partition=partition)
                    self._unconfirmed.append((future, packed.record_count()))
                    await self._confirm(UNCONFIRMED_BATCHES)
        return routes

    async def flush(self) -> None:
        async with self._patience():
            await self._confirm(0)

    async def close(self) -> None:
        if self._producer is not None:
            await close(self._producer)

    async def _current_producer(self) -> AIOKafkaProducer:
        if self._producer is None or self.sent >= self._renew_at:
            await self._confirm(0)
            await self.close()
            self._producer = AIOKafkaProducer(enable_idempotence=True, **self._options)
            self._renew_at = self.sent + RECORDS_PER_PRODUCER
            await self._producer.start()
        return self._producer

    async def _confirm(self, leave: int) -> None:
        """Collect the broker's answers, waiting only while more than `leave` are outstanding."""
        waiting = self._unconfirmed
        while waiting and (len(waiting) > leave or waiting[0][0].done()):
            await asyncio.shield(waiting[0][0])
            self.confirmed += waiting.popleft()[1]

    @asynccontextmanager
    async def _patience(self) -> AsyncIterator[None]:
        try:
            async with self._turn, asyncio.timeout(2 * REQUEST_SECONDS):
                yield
        except DENIED:
            raise
        except (KafkaError, TimeoutError) as error:
            raise UnreachableError(
                f"Kafka at {self._broker} stopped taking records: {describe(error)}."
            ) from error


@asynccontextmanager
async def open_feed(deployment: Deployment, partitions: int) -> AsyncIterator[Feed]:
    """`partitions` is for a topic that has to be created. One that exists keeps its own."""
    async with open_admin(deployment.connection) as admin:
        await setup.create_missing(admin, deployment, [Topic.OBSERVATIONS], partitions)
        partitions = await setup.feed_partitions(admin, deployment) or partitions
        batch_bytes = await setup.batch_bytes(admin, [deployment.topic(Topic.OBSERVATIONS)])
    feed = Feed(deployment, partitions, batch_bytes)
    try:
        yield feed
    finally:
        await feed.close()


def publish_feed(
    deployment: Deployment,
    batches: Iterable[Batch],
    partitions: int = 1,
    on_progress: Callable[[int], None] = lambda _: None,
) -> int:
    """Publish each batch as it comes, and return the number of records once all are confirmed."""
    with (
        Background(deployment.connection) as kafka,
        kafka.enter(open_feed(deployment, partitions)) as feed,
    ):
        try:
            for batch in batches:
                kafka.run(feed.send(batch))
                on_progress(len(batch))
            kafka.run(feed.flush())
        except (BluewatchError, KeyboardInterrupt) as error:
            if isinstance(error, UnreachableError):
                error.add_note(f"At least {feed.confirmed:,} records are published; {TWICE}.")
            elif feed.sent:
                kafka.run(feed.flush())
                error.add_note(f"The first {feed.confirmed:,} records are published; {TWICE}.")
            raise
        return feed.confirmed

"""Reading stretches of partitions, outside any consumer group. Only committed records are seen."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Set
from contextlib import asynccontextmanager
from itertools import takewhile

from aiokafka import AIOKafkaConsumer, TopicPartition

from pipeline.kafka.clients import started
from pipeline.kafka.connection import REQUEST_SECONDS, Connection
from pipeline.kafka.fastpath import BatchConsumer, Record

POLL_MS = 10


class Log:
    """One reading at a time. Every mapping is keyed by partition number."""

    def __init__(self, committed: AIOKafkaConsumer, uncommitted: AIOKafkaConsumer) -> None:
        self._committed = committed
        self._uncommitted = uncommitted

    async def starts(self, topic: str, partitions: Collection[int]) -> dict[int, int]:
        """The oldest offsets that retention has left."""
        return _by_number(await self._uncommitted.beginning_offsets(_tps(topic, partitions)))

    async def ends(self, topic: str, partitions: Collection[int]) -> dict[int, int]:
        """The high watermarks."""
        return _by_number(await self._uncommitted.end_offsets(_tps(topic, partitions)))

    async def stable_ends(self, topic: str, partitions: Collection[int]) -> dict[int, int]:
        """Where the oldest open transaction begins, or else the high watermarks."""
        return _by_number(await self._committed.end_offsets(_tps(topic, partitions)))

    async def settle(self, topic: str, partitions: Collection[int]) -> None:
        """Wait until no open transaction hides a record that has been written by now."""
        ends = await self.ends(topic, partitions)
        async with asyncio.timeout(REQUEST_SECONDS):
            while True:
                stable = await self.stable_ends(topic, partitions)
                if all(stable[partition] >= end for partition, end in ends.items()):
                    return
                await asyncio.sleep(0.05)

    async def scan(
        self, topic: str, spans: Mapping[int, range]
    ) -> AsyncIterator[tuple[int, list[Record]]]:
        """The records whose offsets are in `spans`, a batch at a time."""
        consumer = self._committed
        left = {TopicPartition(topic, number): span for number, span in spans.items() if span}
        if not left:
            return
        consumer.assign(list(left))
        for tp, span in left.items():
            consumer.seek(tp, span.start)
        clock = asyncio.get_running_loop().time
        deadline = clock() + REQUEST_SECONDS
        while left:
            fetched = await consumer.getmany(timeout_ms=POLL_MS)
            for tp, span in list(left.items()):
                for batch in fetched.get(tp, ()):
                    inside = takewhile(
                        lambda record, stop=span.stop: record.offset < stop,  # type: ignore[misc]
                        batch.records(span.start),
                    )
                    if records := list(inside):
                        yield tp.partition, records
                position = await consumer.position(tp)
                if position > span.start:
                    left[tp] = range(position, span.stop)
                    deadline = clock() + REQUEST_SECONDS
                if position >= span.stop:
                    consumer.pause(tp)
                    del left[tp]
            if clock() > deadline:
                raise TimeoutError

    async def last(self, topic: str, partitions: Collection[int]) -> dict[int, Record]:
        """The newest record of each partition that has one."""
        newest: dict[int, Record] = {}
        async for number, records in self._backwards(topic, partitions, 4, newest.__contains__):
            newest[number] = records[-1]
        return newest

    async def by_key(self, topic: str, partition: int, keys: Set[bytes]) -> dict[bytes, Record]:
        """The newest record with each of these keys that has one."""
        newest: dict[bytes, Record] = {}
        stretches = self._backwards(
            topic, [partition], len(keys) + 4, lambda _: len(newest) == len(keys)
        )
        async for _, records in stretches:
            for record in records:
                key = record.key or b""
                if key in keys and newest.get(key, record).offset <= record.offset:
                    newest[key] = record
        return newest

    async def _backwards(
        self, topic: str, partitions: Collection[int], width: int, enough: Callable[[int], bool]
    ) -> AsyncIterator[tuple[int, list[Record]]]:
        """Scan ever wider stretches from the end, so that the log's length does not matter."""
        starts = await self.starts(topic, partitions)
        ends = await self.stable_ends(topic, partitions)
        while ends:
            spans = {n: range(max(starts[n], end - width), end) for n, end in ends.items()}
            async for found in self.scan(topic, spans):
                yield found
            ends = {n: s.start for n, s in spans.items() if s.start > starts[n] and not enough(n)}
            width *= 2


@asynccontextmanager
async def open_log(connection: Connection) -> AsyncIterator[Log]:
    options = connection.client_options()
    reader = BatchConsumer(fetch_max_wait_ms=POLL_MS, fetch_max_bytes=8 << 20, **options)
    async with started(reader) as committed, started(AIOKafkaConsumer(**options)) as uncommitted:
        yield Log(committed, uncommitted)


def _tps(topic: str, partitions: Collection[int]) -> list[TopicPartition]:
    return [TopicPartition(topic, partition) for partition in partitions]


def _by_number(offsets: Mapping[TopicPartition, int]) -> dict[int, int]:
    return {tp.partition: offset for tp, offset in offsets.items()}

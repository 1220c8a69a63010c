"""An agent's event: what one partition has to offer, cut into the steps of its transactions."""

import asyncio
from collections.abc import Callable, Iterator
from itertools import islice, takewhile
from operator import attrgetter

from pipeline.kafka.fastpath import RecordBatch
from pipeline.worker.partition import OwnedPartition, Step

STEP_RECORDS = 16_384
STEP_BYTES = 4 << 20

_VALUE = attrgetter("value")


class Fetch:
    """An error inside `with` goes to `done`. Faust would restart the agent and go on."""

    def __init__(
        self,
        partition: OwnedPartition,
        batches: list[RecordBatch],
        end: int,
        wanted: Callable[[], bool],
    ) -> None:
        self._partition, self._batches, self._end, self._wanted = partition, batches, end, wanted
        self.done: asyncio.Future[BaseException | None] = asyncio.Future()

    def __enter__(self) -> OwnedPartition:
        return self._partition

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        self._batches.clear()
        self.done.set_result(error)
        return isinstance(error, Exception)

    def steps(self) -> Iterator[Step]:
        """Each batch is unpacked only when its turn comes. Ends early if the partition must go."""
        return takewhile(lambda _: self._wanted(), self._cut(self._partition.offset))

    def _cut(self, start: int) -> Iterator[Step]:
        step, size = Step(), 0
        for batch in self._batches:
            unread = batch.records(start)
            while records := list(islice(unread, STEP_RECORDS - len(step.records))):
                step.records += records
                step.arrivals.append((records[-1].timestamp, len(records)))
                size += batch.plain_size or sum(map(len, filter(None, map(_VALUE, records))))
                if len(step.records) == STEP_RECORDS or size >= STEP_BYTES:
                    step.end = start = records[-1].offset + 1
                    yield step
                    step, size = Step(), 0
        if self._end > start:
            step.end = self._end
            yield step

"""Reading a topic back: each partition in its own order, merged by the time of writing."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pipeline.kafka.admin import Admin, open_admin
from pipeline.kafka.background import Background
from pipeline.kafka.fastpath import Record
from pipeline.kafka.log import Log, open_log
from pipeline.topics.deployment import Deployment, Topic
from producers.base.errors import BluewatchError

WINDOW = 65_536
"""Offsets held at a time, over all partitions."""
POLL_SECONDS = 0.2
RECOUNT_SECONDS = 5
"""How soon a follower notices added partitions."""


class History:
    def __init__(self, deployment: Deployment, kafka: Background, admin: Admin, log: Log) -> None:
        self._deployment, self._run, self._admin, self._log = deployment, kafka.run, admin, log

    def read(self, topic: Topic, *, follow: bool = False) -> Iterator[list[Record]]:
        """What is committed by now and, with `follow`, all that comes later."""
        name, read, recount_at = self._deployment.topic(topic), dict[int, int](), 0.0
        while True:
            if time.monotonic() >= recount_at:
                read = self._run(self._log.starts(name, self._partitions(name))) | read
                recount_at = time.monotonic() + RECOUNT_SECONDS
            ends = self._run(self._log.stable_ends(name, read))
            if any(ends[p] < read[p] for p in read):
                raise BluewatchError(f"{name} was recreated or cut short. Read it again.")
            merger = _Merger(self._log, name, {p: range(read[p], ends[p]) for p in sorted(read)})
            while records := self._run(merger.take()):
                yield records
            if not follow:
                return
            read = ends
            time.sleep(POLL_SECONDS)

    def newest(self, topic: Topic) -> list[Record]:
        """The last record of each partition."""
        name = self._deployment.topic(topic)
        return list(self._run(self._log.last(name, self._partitions(name))).values())

    def _partitions(self, name: str) -> range:
        if info := self._run(self._admin.topics([name])).get(name):
            return range(info.partitions)
        raise BluewatchError(f"There is no topic {name}. Check --prefix, or start a worker.")


@contextmanager
def open_history(deployment: Deployment) -> Iterator[History]:
    with (
        Background(deployment.connection) as kafka,
        kafka.enter(open_admin(deployment.connection)) as admin,
        kafka.enter(open_log(deployment.connection)) as log,
    ):
        yield History(deployment, kafka, admin, log)


class _Merger:
    def __init__(self, log: Log, topic: str, unread: dict[int, range]) -> None:
        self._log = log
        self._topic = topic
        self._unread = unread
        self._held: dict[int, list[Record]] = {partition: [] for partition in unread}

    async def take(self) -> list[Record]:
        """The records that no unread one can precede. Empty at the end."""
        unread, held = self._unread, self._held
        width = max(1024, WINDOW // len(held))
        while spans := {p: span[:width] for p, span in unread.items() if span and not held[p]}:
            async for partition, records in self._log.scan(self._topic, spans):
                held[partition] += records
            unread |= {partition: unread[partition][width:] for partition in spans}
        # A clock that stepped back must not reorder a partition.
        times = {
            partition: np.maximum.accumulate([record.timestamp for record in records])
            for partition, records in held.items()
            if records
        }
        horizon = min((times[p][-1] for p in times if unread[p]), default=np.inf)
        taken: list[Record] = []
        for partition in times:
            times[partition] = times[partition][times[partition] <= horizon]
            count = len(times[partition])
            taken += held[partition][:count]
            del held[partition][:count]
        order = np.argsort(np.concatenate([[], *times.values()]), kind="stable")
        return [taken[row] for row in order.tolist()]

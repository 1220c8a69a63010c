"""Reading the decisions topic back as a recording."""

from collections.abc import Generator

import numpy as np

from pipeline.kafka.admin import open_admin
from pipeline.kafka.background import Background
from pipeline.kafka.fastpath import Record
from pipeline.kafka.log import Log, open_log
from pipeline.topics.deployment import Deployment, Topic
from pipeline.topics.reading import Reader
from producers.base.errors import BluewatchError
from producers.observation.batch import Batch

WINDOW = 65_536
"""Offsets held at a time, over all partitions."""


def read_decisions(deployment: Deployment) -> Generator[Batch, None, None]:
    """The observations decided by now: each partition in its own order, merged by decision time."""
    topic, reader = deployment.topic(Topic.DECISIONS), Reader()
    with Background(deployment.connection) as kafka:
        with kafka.enter(open_admin(deployment.connection)) as admin:
            info = kafka.run(admin.topics([topic])).get(topic)
        if info is None:
            raise BluewatchError(f"There is no topic {topic}. Check --prefix.")
        with kafka.enter(open_log(deployment.connection)) as log:
            starts = kafka.run(log.starts(topic, range(info.partitions)))
            ends = kafka.run(log.stable_ends(topic, range(info.partitions)))
            merger = _Merger(log, topic, {p: range(starts[p], ends[p]) for p in sorted(starts)})
            while records := kafka.run(merger.take()):
                yield reader.read(records)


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

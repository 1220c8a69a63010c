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
from operator import itemgetter

import numpy as np

from pipeline.kafka.admin import open_admin
from pipeline.kafka.background import Background
from pipeline.kafka.fastpath import Record
from pipeline.kafka.log import Log, open_log
from pipeline.replay.engine import Outcome, merged
from pipeline.stages.outputs import ALERTS, CORRUPTIONS, DECISIONS, Output
from pipeline.stages.plan import Plan
from pipeline.stages.stage import Flow, Status
from pipeline.topics.deployment import Deployment, Topic
from pipeline.topics.feed import Feed, open_feed
from pipeline.topics.reading import Reader
from pipeline.worker.endpoints import serving
from pipeline.worker.worker import Worker, running_worker
from producers.base.errors import BluewatchError
from producers.observation.batch import Batch

PATIENCE_SECONDS = 90

_READERS = {output: Reader(output.added) for output in (DECISIONS, CORRUPTIONS, ALERTS)}


class KafkaEngine:
    def __init__(self, kafka: Background, worker: Worker, feed: Feed, log: Log) -> None:
        self._kafka = kafka
        self._worker = worker
        self._feed = feed
        self._log = log
        self._partitions = range(worker.plan.partitions)
        self._sent = np.zeros(len(self._partitions), np.int64)
        self._read = {output: dict.fromkeys(self._partitions, 0) for output in _READERS}
        self._statuses: list[Status] = []
        kafka.run(self._catch_up())

    def decide(self, batch: Batch) -> Outcome:
        return self._kafka.run(self._decide(batch))

    def statuses(self) -> list[Status]:
        return self._statuses

    async def _decide(self, batch: Batch) -> Outcome:
        routes = await self._feed.send(batch)
        await self._feed.flush()
        first_ordinals = self._sent.copy()
        self._sent += np.bincount(routes, minlength=len(self._sent))
        await self._catch_up()
        news = {output: await self._news(output) for output in _READERS}
        flows = []
        for partition in self._partitions:
            rows = np.flatnonzero(routes == partition)
            struck, decisions = news[CORRUPTIONS][partition], news[DECISIONS][partition]
            struck = struck.add(row=rows[struck.ordinal - first_ordinals[partition]])
            rows = np.setdiff1d(rows, struck.row[np.isnan(struck.forwarded_p)])
            if len(decisions) != len(rows):
                raise RuntimeError(f"{len(rows)} records were delivered, {len(decisions)} decided")
            outputs = {CORRUPTIONS: struck, ALERTS: news[ALERTS][partition]}
            flows.append(Flow(decisions.add(row=rows), outputs=outputs))
        return merged(batch, routes, flows)

    async def _catch_up(self) -> None:
        """Wait until the worker has committed an outcome for every record sent."""
        worker, attacked = self._worker, self._worker.plan.attack is not None
        sent = dict(enumerate(self._sent.tolist()))
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            worker.check()
            statuses = sorted(worker.statuses(), key=itemgetter(0))
            settled = {p: s.blue.tally.tests + s.blue.tally.stolen for p, s in statuses if s.blue}
            seen = {p: s.unattacked.tally.tests for p, s in statuses if s.unattacked}
            if settled == sent and (seen == sent or not attacked):
                self._statuses = [status for _, status in statuses]
                return
            await asyncio.sleep(0.005)
        cause = next(filter(None, (each.last_error for each in worker.supervisors)), "none")
        raise BluewatchError(
            f"The worker did not decide a batch in {PATIENCE_SECONDS} s. Its last error: {cause}"
        )

    async def _news(self, output: Output) -> list[Batch]:
        """What has been committed to each partition of a topic since the last call."""
        name, read = self._worker.deployment.topic(Topic(output.topic)), self._read[output]
        ends = await self._log.ends(name, self._partitions)
        news: list[list[Record]] = [[] for _ in self._partitions]
        async for p, records in self._log.scan(name, {p: range(read[p], ends[p]) for p in ends}):
            news[p] += records
        read.update(ends)
        return list(map(_READERS[output].read, news))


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

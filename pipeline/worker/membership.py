"""One membership of an agent's consumer group, from joining to the first error.

The group only spreads the work. Safety rests on the order in which a partition is taken over:
fence the last writer, read the checkpoint, read on from its offset. A process that wrongly thinks
it owns a partition is fenced, or fences the rightful owner; either way one of them fails and
rejoins, and nothing is written twice.
"""

import asyncio
import logging
import time
import zlib
from collections.abc import Awaitable, Iterable

import msgspec
from aiokafka import ConsumerRebalanceListener, TopicPartition, errors
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from pipeline.checkpoints.format import Settings
from pipeline.checkpoints.recovery import open_inspector
from pipeline.kafka import clients
from pipeline.kafka.connection import REQUEST_SECONDS
from pipeline.kafka.fastpath import BatchConsumer, RecordBatch
from pipeline.topics.refusal import RefusedError
from pipeline.topics.setup import prepare
from pipeline.topics.transactions import Writer
from pipeline.worker.fetch import STEP_RECORDS, Fetch
from pipeline.worker.job import Job
from pipeline.worker.partition import OwnedPartition, Step

log = logging.getLogger(__name__)

POLL_MS = 200
TOP_UP_MS = 3
IDLE_COMMIT_SECONDS = 0.5
# With the size of a step, these bound the memory in use whatever the backlog.
FETCH_BYTES = 4 << 20
PARTITION_FETCH_BYTES = 2 << 20


class GroupMember(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, job: Job) -> None:
        self._job = job
        self._writers: list[Writer] = []
        self._assigned: list[TopicPartition] | None = None
        self._busy = asyncio.Lock()
        self._revoking = self._stopping = False
        self._fetched_at = time.time()
        self.owners: dict[int, OwnedPartition] = {}
        self.ready = False
        self._consumer = BatchConsumer(
            group_id=job.deployment.group(job.role.name),
            partition_assignment_strategy=[_assignor(job.settings)],
            session_timeout_ms=int(job.session_seconds * 1000),
            heartbeat_interval_ms=int(job.session_seconds * 100),
            rebalance_timeout_ms=(REQUEST_SECONDS - 5) * 1000,
            metadata_max_age_ms=REQUEST_SECONDS * 1000,  # how soon added partitions are noticed
            fetch_max_wait_ms=POLL_MS,
            fetch_max_bytes=FETCH_BYTES,
            max_partition_fetch_bytes=PARTITION_FETCH_BYTES,
            **job.deployment.connection.client_options(),
        )

    async def run(self) -> None:
        """Ends only by an error or by being cancelled."""
        job, consumer = self._job, self._consumer
        consumer.subscribe([job.deployment.topic(job.role.source)], listener=self)
        try:
            async with asyncio.timeout(2 * REQUEST_SECONDS):
                await consumer.start()
            while not self._stopping:
                job.counters.tick()
                if self._assigned is not None:
                    async with self._busy:
                        await self._take_over()
                # This blocks for as long as a rebalance lasts.
                async with asyncio.timeout(2 * REQUEST_SECONDS):
                    batches = await self._fetch()
                async with self._busy:
                    if work := await self._collect(batches):
                        await self._dispatch(work)
                        self._fetched_at = time.time()
                    job.counters.failing &= not self.ready
        except errors.InconsistentGroupProtocolError:
            raise RefusedError(
                f"Workers of {job.deployment.prefix} are running with other settings. "
                "Use theirs (`bluewatch state show`), or stop them."
            ) from None
        finally:
            self._stopping = True
            await self._release(consumer)

    async def finish(self) -> None:
        """Start no more transactions, and wait for the open ones."""
        self._stopping = True
        async with self._busy:
            pass

    async def on_partitions_revoked(self, revoked: object) -> None:
        self._revoking = True
        async with self._busy:
            self._assigned = None
            await self._release()
            self._revoking = False

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        if not self._stopping:
            self._assigned = list(assigned)
            for tp in self._assigned:
                self._consumer.pause(tp)
                self._consumer.seek(tp, 0)  # or aiokafka would look for the group's offset

    async def _take_over(self) -> None:
        if self._assigned is None:
            return
        job = self._job
        deployment, role, plan = job.deployment, job.role, job.plan
        partitions = sorted(tp.partition for tp in self._assigned)
        self._assigned = None
        started = time.monotonic()
        writers = {p: Writer(deployment, role, p, job.batch_bytes) for p in partitions}
        self._writers = list(writers.values())
        async with asyncio.timeout(3 * REQUEST_SECONDS), open_inspector(deployment) as inspector:
            await prepare(inspector.admin, deployment, plan.partitions)  # they may have changed
            if self._consumer.partitions_for_topic(deployment.topic(role.source)) is None:
                # It was deleted, and this consumer would be slow to notice that it is back.
                raise errors.UnknownTopicOrPartitionError(deployment.topic(role.source))
            await _all(writer.fence() for writer in self._writers)
            found = await inspector.resume(role, job.settings, partitions, fenced=True)
            owners = {
                p: OwnedPartition(job, writers[p], at, await inspector.restore(role, plan, at))
                for p, at in found.items()
            }
        # A new partition's settings are pinned before its first record.
        await _all(o.commit(Step(o.offset), {}) for p, o in owners.items() if not found[p].settings)
        self.owners, self.ready, self._fetched_at = owners, True, time.time()
        for owner in owners.values():
            self._consumer.seek(owner.source, owner.offset)
            self._consumer.resume(owner.source)
        job.counters.recoveries += len(owners)
        offsets = {partition: owner.offset for partition, owner in owners.items()}
        fields = {"stage": role.name, "offsets": offsets, "seconds": time.monotonic() - started}
        log.info("partitions recovered", extra=fields)

    async def _fetch(self) -> dict[TopicPartition, list[RecordBatch]]:
        """What was read ahead during the last round is old by now, so add what has come since."""
        batches: dict[TopicPartition, list[RecordBatch]] = await self._consumer.getmany()
        if batches and sum(owner.lag for owner in self.owners.values()) > STEP_RECORDS:
            return batches  # a backlog fills the round by itself
        newer = await self._consumer.getmany(timeout_ms=TOP_UP_MS if batches else POLL_MS)
        for tp in newer:
            batches.setdefault(tp, []).extend(newer[tp])
        return batches

    async def _collect(self, batches: dict[TopicPartition, list[RecordBatch]]) -> list[Fetch]:
        """An idle partition also commits, past transaction markers and aborted records.

        Otherwise retention could remove those and look as if it had removed unread input.
        """
        consumer, work = self._consumer, []
        idle_since = time.monotonic() - IDLE_COMMIT_SECONDS
        for owner in self.owners.values():
            tp = owner.source
            end = await consumer.position(tp)
            owner.lag = max(0, (consumer.last_stable_offset(tp) or 0) - owner.offset)
            self._fetched_at = max(self._fetched_at, (consumer.last_poll_timestamp(tp) or 0) / 1000)
            if tp in batches or (end > owner.offset and owner.committed_at < idle_since):
                work.append(Fetch(owner, batches.get(tp, []), end, self._wanted))
        if self.owners and time.time() - self._fetched_at > REQUEST_SECONDS:
            raise TimeoutError
        return work

    def _wanted(self) -> bool:
        return not (self._revoking or self._stopping)

    async def _dispatch(self, fetches: list[Fetch]) -> None:
        """Hand every partition's fetch to the agent, and wait until it is through with all."""
        for fetch in fetches:
            await self._job.channel.send(value=fetch)
        await asyncio.wait([fetch.done for fetch in fetches])
        for error in filter(None, (fetch.done.result() for fetch in fetches)):
            raise error

    async def _release(self, *others: object) -> None:
        writers, self._writers = self._writers, []
        self.owners, self.ready = {}, False
        await clients.close(*(writer.producer for writer in writers), *others)


def _assignor(settings: Settings) -> type:
    """Named after the settings: Kafka keeps a member out of a group whose name for it differs."""
    fingerprint = zlib.crc32(msgspec.json.encode(settings))
    return type(
        "Assignor", (RoundRobinPartitionAssignor,), {"name": f"bluewatch-{fingerprint:08x}"}
    )


async def _all(jobs: Iterable[Awaitable[None]]) -> None:
    """Let every job end before raising, so that none is left running."""
    for result in await asyncio.gather(*jobs, return_exceptions=True):
        if result is not None:
            raise result

"""Keeps one agent fed: after any failure of Kafka it starts over from the checkpoints."""

import asyncio
import logging
from contextlib import suppress

from aiokafka.errors import KafkaError

from pipeline.kafka.clients import DENIED, describe
from pipeline.kafka.connection import UnreachableError
from pipeline.worker.job import Job
from pipeline.worker.membership import GroupMember
from pipeline.worker.partition import OwnedPartition

log = logging.getLogger(__name__)

FINISH_SECONDS = 10
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 5.0


class Supervisor:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.counters = job.counters
        self.last_error: str | None = None
        self._member: GroupMember | None = None
        self.task = asyncio.create_task(self._run())

    @property
    def owners(self) -> dict[int, OwnedPartition]:
        return self._member.owners if self._member else {}

    @property
    def ready(self) -> bool:
        """In the group, with every assigned partition recovered and able to commit."""
        return self._member is not None and self._member.ready and not self.counters.failing

    async def stop(self) -> None:
        if self._member is not None:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._member.finish(), FINISH_SECONDS)
        self.task.cancel()
        await asyncio.wait([self.task])

    async def _run(self) -> None:
        """Ends only when stopped, or by an error that trying again cannot cure."""
        pause = FIRST_PAUSE
        while True:
            self.counters.tick()
            progress = self.counters.transactions
            try:
                await self.job.deployment.connection.check()
                self._member = GroupMember(self.job)
                await self._member.run()
                return
            except DENIED:
                raise
            except (KafkaError, UnreachableError, OSError) as error:
                self.counters.restarts += 1
                self.last_error = describe(error)
                fields = {"stage": self.job.role.name, "cause": self.last_error}
                log.warning("starting over from the checkpoints", extra=fields)
            healthy = self.counters.transactions > progress
            pause = FIRST_PAUSE if healthy else min(2 * pause, LONGEST_PAUSE)
            await asyncio.sleep(pause)

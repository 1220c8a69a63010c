"""Keeps one stage running: after any failure of Kafka it starts over from the checkpoints."""

import asyncio
import logging
from contextlib import suppress

from aiokafka.errors import KafkaError

from pipeline.kafka.clients import DENIED, describe
from pipeline.kafka.connection import UnreachableError
from pipeline.worker.counters import Vitals
from pipeline.worker.membership import Dispatch, Job, Session
from pipeline.worker.partition import Owner

log = logging.getLogger(__name__)

FINISH_SECONDS = 10
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 5.0


class Runner:
    def __init__(self, job: Job, dispatch: Dispatch) -> None:
        self.job = job
        self.vitals = Vitals()
        self.last_error: str | None = None
        self._dispatch = dispatch
        self._session: Session | None = None
        self.task = asyncio.create_task(self._run())

    @property
    def owners(self) -> dict[int, Owner]:
        return self._session.owners if self._session else {}

    @property
    def ready(self) -> bool:
        """In the group, with every assigned partition recovered and able to commit."""
        return self._session is not None and self._session.ready and not self.vitals.failing

    async def stop(self) -> None:
        if self._session is not None:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._session.finish(), FINISH_SECONDS)
        self.task.cancel()
        await asyncio.wait([self.task])

    async def _run(self) -> None:
        """Ends only when stopped, or by an error that trying again cannot cure."""
        pause = FIRST_PAUSE
        while True:
            self.vitals.tick()
            progress = self.vitals.transactions
            try:
                await self.job.deployment.connection.check()
                self._session = Session(self.job, self.vitals, self._dispatch)
                await self._session.run()
                return
            except DENIED:
                raise
            except (KafkaError, UnreachableError, OSError) as error:
                self.vitals.restarts += 1
                self.last_error = describe(error)
                fields = {"stage": self.job.role.name, "cause": self.last_error}
                log.warning("starting over from the checkpoints", extra=fields)
            healthy = self.vitals.transactions > progress
            pause = FIRST_PAUSE if healthy else min(2 * pause, LONGEST_PAUSE)
            await asyncio.sleep(pause)

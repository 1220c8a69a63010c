"""A worker: checks that it may run, then runs the Faust app until it is stopped or must give up."""

import asyncio
import logging
import resource
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import numpy as np
from aiokafka.errors import KafkaError

from pipeline.checkpoints.format import Settings
from pipeline.checkpoints.recovery import open_inspector
from pipeline.kafka.connection import UnreachableError
from pipeline.kafka.log import open_log
from pipeline.stages.blue import Blue, BlueStatus
from pipeline.stages.injector import Injector
from pipeline.stages.plan import Plan
from pipeline.stages.scored import Reading
from pipeline.topics import setup
from pipeline.topics.deployment import Deployment, Topic
from pipeline.topics.roles import roles
from pipeline.worker.app import App
from pipeline.worker.membership import Job
from pipeline.worker.supervisor import Runner

log = logging.getLogger(__name__)

SESSION_SECONDS = 10.0
STALLED_SECONDS = 120
PROBE_SECONDS = 3
DRAIN_SECONDS = 5
OPEN_FILES = 10_240


class Worker:
    def __init__(self, deployment: Deployment, plan: Plan, runners: list[Runner]) -> None:
        self.deployment = deployment
        self.plan = plan
        self.runners = runners
        self.reachable = True

    @property
    def live(self) -> bool:
        """Each stage's loop comes round, be it to find nothing or to try the broker again."""
        return all(not r.task.done() and r.vitals.silence < STALLED_SECONDS for r in self.runners)

    @property
    def ready(self) -> bool:
        return self.reachable and self.live and all(runner.ready for runner in self.runners)

    def blue(self) -> dict[int, BlueStatus]:
        """The committed status of the partitions that this worker tests."""
        return {p: s for p, s in self._statuses() if isinstance(s, BlueStatus)}

    def unattacked(self) -> dict[int, Reading]:
        return {p: s for p, s in self._statuses() if isinstance(s, Reading)}

    def check(self) -> None:
        """Raise what ended a stage, if anything has."""
        for runner in self.runners:
            if runner.task.done():
                runner.task.result()

    def _statuses(self) -> list[tuple[int, BlueStatus | Reading]]:
        return [(p, owner.status) for r in self.runners for p, owner in r.owners.items()]

    async def probe(self) -> None:
        """Notice a broker that has gone away: an idle consumer would only see no records."""
        while True:
            await asyncio.sleep(PROBE_SECONDS)
            try:
                await self.deployment.connection.check()
            except UnreachableError as error:
                if self.reachable:
                    log.error("broker unreachable; still trying", extra={"cause": str(error)})
                self.reachable = False
            else:
                if not self.reachable:
                    log.info("broker reachable again")
                self.reachable = True

    async def stop(self) -> None:
        """Red first, so that the tester can finish what Red has delivered."""
        tester, *red = self.runners
        if red and self.ready:
            await red[0].stop()
            with suppress(TimeoutError, KafkaError):
                async with asyncio.timeout(DRAIN_SECONDS):
                    await _drained(tester)
        await asyncio.gather(*(runner.stop() for runner in self.runners))


@asynccontextmanager
async def running_worker(
    deployment: Deployment, plan: Plan, session_seconds: float = SESSION_SECONDS
) -> AsyncIterator[Worker]:
    settings = Settings.of(plan)
    _allow_connections()
    batch_bytes = await _preflight(deployment, plan, settings)
    _load_kernels(plan)
    app = App("bluewatch", loop=asyncio.get_running_loop())
    agents = {role: app.add_stage(role.name) for role in roles(plan)}
    await app.start()
    runners = [
        Runner(Job(deployment, role, plan, settings, batch_bytes, session_seconds), dispatch)
        for role, dispatch in agents.items()
    ]
    worker = Worker(deployment, plan, runners)
    probe = asyncio.create_task(worker.probe())
    try:
        yield worker
    finally:
        probe.cancel()
        await worker.stop()
        await app.stop()


async def _preflight(deployment: Deployment, plan: Plan, settings: Settings) -> int:
    """Refuse before joining the group, which would disturb the workers that are running."""
    async with open_inspector(deployment) as inspector:
        await setup.prepare(inspector.admin, deployment, plan.partitions)
        for role in roles(plan):
            await inspector.resume(role, settings, range(plan.partitions), fenced=False)
        return await setup.batch_bytes(inspector.admin, map(deployment.topic, Topic))


def _allow_connections() -> None:
    """Each partition's producer has connections of its own, and the usual limit is 1,024 files."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS has a further, lower limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))


def _load_kernels(plan: Plan) -> None:
    """Compiling them later would hold up the heartbeats."""
    p_value, truth = np.zeros(1), np.ones(1, dtype=np.int8)
    Blue(plan, 0).decide(p_value, truth)
    if plan.attack:
        Injector(plan, 0).strike(p_value, truth)


async def _drained(tester: Runner) -> None:
    job = tester.job
    async with open_log(job.deployment.connection) as reader:
        ends = await reader.ends(job.deployment.topic(job.role.source), list(tester.owners))
    # The last offset may be a transaction's marker.
    while any(owner.offset < ends.get(p, 0) - 1 for p, owner in tester.owners.items()):  # noqa: ASYNC110
        await asyncio.sleep(0.02)

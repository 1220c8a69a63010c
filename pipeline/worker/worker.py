"""A worker: checks that it may run, then runs the Faust app until it is stopped or must give up."""

import asyncio
import logging
import resource
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiokafka.errors import KafkaError

from pipeline.checkpoints.format import Settings
from pipeline.checkpoints.recovery import open_inspector
from pipeline.kafka.connection import UnreachableError
from pipeline.kafka.log import open_log
from pipeline.stages.chain import Chain
from pipeline.stages.outputs import DECISIONS
from pipeline.stages.plan import Plan
from pipeline.stages.stage import Flow, Status
from pipeline.topics import setup, wire
from pipeline.topics.deployment import Deployment, Topic
from pipeline.topics.roles import roles
from pipeline.worker.app import App
from pipeline.worker.job import Job
from pipeline.worker.split_vessels import SplitVessels
from pipeline.worker.supervisor import Supervisor
from producers.observation.batch import Batch
from producers.observation.schema import Observation

log = logging.getLogger(__name__)

SESSION_SECONDS = 10.0
STALLED_SECONDS = 120
PROBE_SECONDS = 3
DRAIN_SECONDS = 5
OPEN_FILES = 10_240


class Worker:
    def __init__(self, deployment: Deployment, plan: Plan, supervisors: list[Supervisor]) -> None:
        self.deployment = deployment
        self.plan = plan
        self.supervisors = supervisors
        self.reachable = True
        self.split_vessels = SplitVessels(supervisors[0])

    @property
    def live(self) -> bool:
        """Each agent's loop comes round, be it to find nothing or to try the broker again."""
        return all(
            not r.task.done() and r.counters.silence < STALLED_SECONDS for r in self.supervisors
        )

    @property
    def ready(self) -> bool:
        return (
            self.reachable
            and self.live
            and all(supervisor.ready for supervisor in self.supervisors)
        )

    def statuses(self) -> list[tuple[int, Status]]:
        """The committed status of each agent's partitions."""
        return [(p, owner.status) for s in self.supervisors for p, owner in s.owners.items()]

    def check(self) -> None:
        """Raise what ended an agent's loop, if anything has."""
        for supervisor in self.supervisors:
            if supervisor.task.done():
                supervisor.task.result()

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
        tester, *red = self.supervisors
        if red and self.ready:
            await red[0].stop()
            with suppress(TimeoutError, KafkaError):
                async with asyncio.timeout(DRAIN_SECONDS):
                    await _drained(tester)
        await asyncio.gather(*(supervisor.stop() for supervisor in self.supervisors))


@asynccontextmanager
async def running_worker(
    deployment: Deployment, plan: Plan, session_seconds: float = SESSION_SECONDS
) -> AsyncIterator[Worker]:
    settings = Settings.of(plan)
    _allow_connections()
    batch_bytes = await _preflight(deployment, plan, settings)
    _load_kernels(plan)
    app = App()
    jobs = [
        Job(
            deployment, role, plan, settings, batch_bytes, session_seconds, app.add_agent(role.name)
        )
        for role in roles(plan)
    ]
    await app.start()
    worker = Worker(deployment, plan, list(map(Supervisor, jobs)))
    watches = [asyncio.create_task(worker.probe())]
    if plan.alerts and plan.partitions > 1:
        watches.append(asyncio.create_task(worker.split_vessels.run()))
    try:
        yield worker
    finally:
        for watch in watches:
            watch.cancel()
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
    batch = Batch(records=[Observation(1.0, "vessel")])
    flow = Chain(plan, 0).process(Flow(batch))
    list(wire.outbox(flow.batch, DECISIONS.added).batches(1))


async def _drained(tester: Supervisor) -> None:
    job = tester.job
    async with open_log(job.deployment.connection) as reader:
        ends = await reader.ends(job.deployment.topic(job.role.source), list(tester.owners))
    # The last offset may be a transaction's marker.
    while any(owner.offset < ends.get(p, 0) - 1 for p, owner in tester.owners.items()):  # noqa: ASYNC110
        await asyncio.sleep(0.02)

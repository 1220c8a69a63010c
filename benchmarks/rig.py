"""A contestant: processes that turn observations into decisions, on topics of their own."""

import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from pipeline.kafka.admin import open_admin
from pipeline.kafka.background import Background
from pipeline.kafka.broker.native import die_with_parent
from pipeline.kafka.broker.temporary import temporary_broker
from pipeline.kafka.connection import Connection
from pipeline.kafka.log import Log, open_log
from pipeline.topics import setup
from pipeline.topics.deployment import Deployment, Topic
from pipeline.topics.feed import publish_feed
from producers.observation.batch import Batch
from producers.simulator import Scenario, simulate_vessels

WARM_UP = 2000
PATIENCE_SECONDS = 300

Feed = Callable[[int], Iterator[Batch]]
USUAL: Feed = partial(simulate_vessels, Scenario(), 1)


@dataclass(frozen=True)
class Contestant:
    command: str
    """Arguments of `python -m`, with {broker}, {prefix} and {partitions} to fill in."""
    partitions: int = 4
    processes: int = 1


def worker(options: str = "", module: str = "bluewatch", **layout: int) -> Contestant:
    command = f"{module} worker --broker {{broker}} --prefix {{prefix}} --partitions {{partitions}}"
    return Contestant(f"{command} --metrics-port 0 --session-timeout 20 {options}", **layout)


def peer(name: str, option: object = "") -> Contestant:
    return Contestant(f"benchmarks.peers.{name} {{broker}} {{prefix}} {option}")


@dataclass(frozen=True)
class Running:
    deployment: Deployment
    partitions: int
    processes: list[psutil.Process]
    kafka: Background
    log: Log
    feed: Feed
    start: Callable[[], psutil.Process]

    def publish(self, records: int) -> None:
        publish_feed(self.deployment, self.feed(records))

    def written(self) -> int:
        ends = self.log.ends(self.deployment.topic(Topic.DECISIONS), range(self.partitions))
        return sum(self.kafka.run(ends).values())

    def await_written(self, records: float) -> int:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (written := self.written()) < records:
            dead = any(process.status() == psutil.STATUS_ZOMBIE for process in self.processes)
            if dead or time.monotonic() > deadline:
                raise RuntimeError(f"{self.processes[0]} wrote {written} of {records} decisions")
            time.sleep(0.05)
        return written

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.processes)


@contextmanager
def bench_broker() -> Iterator[Connection]:
    """BLUEWATCH_TEST_BROKER names a broker that is already running."""
    with ExitStack() as stack:
        address = os.environ.get("BLUEWATCH_TEST_BROKER")
        yield Connection(address or stack.enter_context(temporary_broker()))


@contextmanager
def running(
    connection: Connection, contestant: Contestant, feed: Feed = USUAL
) -> Iterator[Running]:
    """Started, in its group, and warmed up."""
    deployment = Deployment(connection, f"bench-{uuid.uuid4().hex[:8]}")
    arguments = contestant.command.format(
        broker=connection.broker, prefix=deployment.prefix, partitions=contestant.partitions
    )
    with ExitStack() as stack:
        kafka = stack.enter_context(Background(connection))
        admin = stack.enter_context(kafka.enter(open_admin(connection)))
        kafka.run(setup.provide(admin, deployment, contestant.partitions))
        stack.callback(lambda: kafka.run(admin.delete([deployment.topic(t) for t in Topic])))
        folder = stack.enter_context(tempfile.TemporaryDirectory())

        def start() -> psutil.Process:
            process = subprocess.Popen(
                [sys.executable, "-m", *arguments.split()],
                cwd=folder,
                env=os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                preexec_fn=die_with_parent(),
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return psutil.Process(process.pid)

        processes = [start() for _ in range(contestant.processes)]
        log = stack.enter_context(kafka.enter(open_log(connection)))
        run = Running(deployment, contestant.partitions, processes, kafka, log, feed, start)
        run.publish(WARM_UP)
        run.await_written(0.9 * WARM_UP)
        while kafka.run(admin.members(deployment.group("tester"))) < contestant.processes:
            time.sleep(0.1)
        time.sleep(1 if contestant.processes == 1 else 4)
        yield run

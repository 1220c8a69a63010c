"""Run a feed through a fleet under faults, and compare the topics with an undisturbed run."""

import random
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from pipeline.kafka.connection import Connection
from pipeline.stages.plan import Plan
from pipeline.topics.deployment import Deployment
from pipeline.topics.feed import publish_feed
from producers.pacing import at_rate
from producers.simulator import Scenario, simulate_vessels
from tests.faults.fleet import FAULTS, Fleet
from tests.kafka_support import administer, differences, expected_topics, read
from tests.support import eventually

PARTITIONS = 4
FLOOR = 1e-4
RATE = 2000
FEED = Scenario(vessels=100_000)
"""So many vessels that alerts keep coming, and the checkpoints need their journal."""


@dataclass
class Outcome:
    records: int
    alerts: int
    faults: Counter
    aborted: int
    """Decisions that were written and never committed: faults did hit open transactions."""
    differences: list[str]


def shuffled_faults(count, seed):
    """Every kind equally often."""
    faults = [FAULTS[n % len(FAULTS)] for n in range(count)]
    random.Random(seed).shuffle(faults)
    return faults


def run(broker, faults, seed, attack=None, records=200_000, rig="", say=lambda _: None):
    """The feed flows for as long as the faults last, and then flat out up to `records`."""
    deployment = Deployment(Connection(broker.address), f"faults-{uuid.uuid4().hex[:8]}")
    plan = Plan(partitions=PARTITIONS, p_floor=FLOOR, seed=seed, attack=attack, zeta=0.2)
    arguments = ["--partitions", PARTITIONS, "--p-floor", FLOOR, "--seed", seed, "--zeta", 0.2]
    arguments += ["--attack", attack] if attack else []
    rng = random.Random(seed)
    fleet = Fleet(deployment, broker, arguments, PARTITIONS, rng, rig)
    calm = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        try:
            fleet.start().wait_ready()
            feed = pool.submit(publish_feed, deployment, _feed(seed, records, calm))
            for number, fault in enumerate(faults, 1):
                time.sleep(rng.uniform(0.2, 1.5))
                say(f"{number}/{len(faults)} {fault}")
                getattr(fleet, fault)()
                fleet.check()
            calm.set()
            published = feed.result()
            eventually(lambda: fleet.check() or _lag(deployment, attack) == 0, 180)
        except Exception:
            print(*(worker.log for worker in fleet.everyone[-4:]), sep="\n\n")
            raise
        finally:
            calm.set()
            fleet.close()
    expected = expected_topics(plan, simulate_vessels(FEED, seed, published))
    written = len(read(deployment, "decisions", isolation_level="read_uncommitted"))
    aborted = written - len(expected["decisions"])
    return Outcome(
        published,
        len(expected["alerts"]),
        Counter(faults),
        aborted,
        differences(deployment, expected),
    )


def _feed(seed, records, calm):
    sent = 0
    for block in simulate_vessels(FEED, seed, None):
        done = 0
        for piece in at_rate([block], RATE, tick=0.02):
            if calm.is_set():
                break
            yield piece
            done += len(piece)
        yield block.slice(done, len(block))
        sent += len(block)
        if calm.is_set() and sent >= records:
            return


def _lag(deployment, attack):
    """By the groups' offsets, so that it holds even where the workers' state is wrong."""

    async def lag(admin):
        left = 0
        stages = [("red", "observations"), ("tester", "delivered")]
        async with AIOKafkaConsumer(**deployment.connection.client_options()) as consumer:
            for stage, topic in stages if attack else [("tester", "observations")]:
                tps = [TopicPartition(deployment.topic(topic), n) for n in range(PARTITIONS)]
                read_to = await admin.list_consumer_group_offsets(
                    deployment.group(stage), None, tps
                )
                ends = await consumer.end_offsets(tps)
                left += sum(ends[tp] - read_to[tp].offset for tp in tps)
        return left

    try:
        return administer(deployment, lag)
    except (KafkaError, KeyError):  # the broker is still coming back
        return None

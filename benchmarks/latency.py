"""From sending an observation to reading its committed decision, at a steady rate."""

import asyncio
import time

import msgspec
import numpy as np
from aiokafka import AIOKafkaProducer, TopicPartition
from msgspec.json import encode

from benchmarks.rig import Contestant, Running, bench_broker, peer, running, worker
from benchmarks.table import Row
from pipeline.kafka.clients import started
from pipeline.kafka.connection import Connection
from pipeline.kafka.fastpath import BatchConsumer, pack
from pipeline.kafka.outbox import Outbox
from pipeline.topics.deployment import Topic
from producers.observation.schema import Observation
from producers.simulator import gaussian_mixture

RATES = (10, 1000, 50_000)
TICK_SECONDS = 0.002
QUIX_INTERVALS = {0.1: 2, 0.01: None}
"""Commit intervals in seconds, and our target against each. Its default of 5 is no contest."""


async def _send(run: Running, rate: int, count: int) -> None:
    p_values = gaussian_mixture(np.random.default_rng(1), count, 0.1, 3.0)[0].tolist()
    options = run.deployment.connection.client_options()
    topic = run.deployment.topic(Topic.OBSERVATIONS)
    async with started(AIOKafkaProducer(max_batch_size=900_000, **options)) as producer:
        begun, sent, turn = time.monotonic(), 0, 0
        while sent < count:
            due = min(count, int((time.monotonic() - begun) * rate) + 1)
            now, turn = time.time(), turn + 1
            values = [encode(Observation(p, "V", now, "0", False)) for p in p_values[sent:due]]
            for batch in pack(producer, Outbox.of([b"V"] * len(values), values)):
                await producer.send_batch(batch, topic, partition=turn % run.partitions)
            sent = due
            await asyncio.sleep(max(TICK_SECONDS, begun + sent / rate - time.monotonic()))


async def _latencies(run: Running, rate: int, seconds: float) -> list[float]:
    topic, count = run.deployment.topic(Topic.DECISIONS), int(rate * seconds)
    ends = await run.log.ends(topic, range(run.partitions))
    decode = msgspec.json.Decoder(Observation).decode
    latencies: list[float] = []
    async with started(BatchConsumer(**run.deployment.connection.client_options())) as consumer:
        consumer.assign([TopicPartition(topic, partition) for partition in ends])
        for partition, end in ends.items():
            consumer.seek(TopicPartition(topic, partition), end)
        sending = asyncio.create_task(_send(run, rate, count))
        async with asyncio.timeout(20 * seconds):
            while len(latencies) < count:
                fetched = await consumer.getmany(timeout_ms=500)
                now = time.time()
                for batch in (batch for batches in fetched.values() for batch in batches):
                    latencies += [now - decode(record.value).time for record in batch.records(0)]
        await sending
    return latencies


def percentiles(
    connection: Connection, contestant: Contestant, quick: bool
) -> dict[int, np.ndarray]:
    """For each rate, p50 and p99 in milliseconds, over several runs."""
    runs, seconds = (1, 3) if quick else (3, 10)
    with running(connection, contestant) as run:
        run.kafka.run(_latencies(run, 1000, 2))
        return {
            rate: np.transpose(
                [
                    np.percentile(run.kafka.run(_latencies(run, rate, seconds)), [50, 99]) * 1000
                    for _ in range(runs)
                ]
            )
            for rate in RATES
        }


def run(quick: bool) -> list[Row]:
    with bench_broker() as connection:
        ours = percentiles(connection, worker(), quick)
        quix = {t: percentiles(connection, peer("quix", t), quick) for t in QUIX_INTERVALS}
    return [
        Row(
            f"{label} at {rate:,} records a second",
            "ms",
            ours[rate][index].tolist(),
            f"Quix Streams, commits every {interval} s",
            quix[interval][rate][index].tolist(),
            target if label == "p99" else None,
        )
        for interval, target in QUIX_INTERVALS.items()
        for rate in RATES
        for index, label in enumerate(["p50", "p99"])
    ]

"""Workers as processes, and plain aiokafka clients that share no code with the product's."""

import asyncio
import json
import os
import signal
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from itertools import zip_longest
from pathlib import Path

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from prometheus_client.parser import text_string_to_metric_families

from pipeline.kafka.broker.jars import NoBrokerError
from pipeline.kafka.broker.native import NativeBroker, die_with_parent
from pipeline.replay.engine import LocalEngine
from pipeline.stages.outputs import ALERTS, DECISIONS
from producers.tables.output import to_arrow
from tests.support import COMMAND, bluewatch, eventually, unavailable


def own_broker(port, data_dir, **overrides):
    """For tests that kill or reconfigure their broker."""
    try:
        return NativeBroker(port, data_dir, overrides=overrides)
    except NoBrokerError as error:
        unavailable(str(error))


def where(deployment):
    return ["--broker", deployment.connection.broker, "--prefix", deployment.prefix]


def run(deployment, *arguments, **kwargs):
    """Run a command against the deployment, to its end."""
    return bluewatch(*arguments, *where(deployment), timeout=120, **kwargs)


class Worker:
    """`bluewatch worker`. As a context manager it waits until it is ready, and stops it cleanly."""

    def __init__(self, deployment, *arguments, command=COMMAND, env=None):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "worker.log")
        arguments = [*where(deployment), "--metrics-port", 0, *arguments]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, "worker", *map(str, arguments)],
                stdout=log,
                stderr=log,
                env={**os.environ, **(env or {})},
                preexec_fn=die_with_parent(),
            )

    def __enter__(self):
        try:
            self.wait_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, error_type, *_):
        if error_type:
            print(self.log)
            self.kill()
        elif self.process.poll() is None:
            assert self.stop() == 0, self.log

    @property
    def log(self):
        return self._log.read_text()

    def events(self, event):
        entries = (json.loads(line) for line in self.log.split("\n")[:-1] if line.startswith("{"))
        return [entry for entry in entries if entry["event"] == event]

    @property
    def url(self):
        return self.events("worker started")[0]["metrics"].removesuffix("/metrics")

    def wait_ready(self):
        def ready():
            assert self.process.poll() is None, self.log
            return self.events("worker started") and self.status("/readyz") == 200

        eventually(ready, 120)

    def status(self, path):
        try:
            with urllib.request.urlopen(self.url + path, timeout=30) as response:
                return response.status
        except urllib.error.HTTPError as error:
            return error.code

    def samples(self):
        with urllib.request.urlopen(self.url + "/metrics", timeout=30) as response:
            families = text_string_to_metric_families(response.read().decode())
            return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """The sum of the matching series, or None if there are none."""
        matching = [
            s for s in self.samples() if s.name == name and labels.items() <= s.labels.items()
        ]
        return sum(sample.value for sample in matching) if matching else None

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


def administer(deployment, action):
    """Return `await action(admin_client)`."""

    async def main():
        admin = AIOKafkaAdminClient(**deployment.connection.client_options())
        try:
            await admin.start()
            return await action(admin)
        finally:
            await admin.close()

    return asyncio.run(main())


def send(deployment, values, topic="observations", partition=0, key=b"key", **options):
    """Publish values, each as it is if bytes or None, and as JSON otherwise."""

    async def main():
        async with AIOKafkaProducer(
            **deployment.connection.client_options(), **options
        ) as producer:
            name = deployment.topic(topic)
            sent = [await producer.send(name, as_bytes(value), key, partition) for value in values]
            await asyncio.gather(*sent)

    asyncio.run(main())


def as_bytes(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()


def read(deployment, topic, count=0, seconds=60, isolation_level="read_committed"):
    """A topic's records by partition and offset: at least `count`, and all that are there."""

    async def main():
        name = deployment.topic(topic)
        options = {"isolation_level": isolation_level, "fetch_max_wait_ms": 20}
        consumer = AIOKafkaConsumer(**deployment.connection.client_options(), **options)
        async with consumer:
            await consumer._client.force_metadata_update()
            tps = [TopicPartition(name, n) for n in consumer.partitions_for_topic(name)]
            starts = await consumer.beginning_offsets(tps)
            consumer.assign(tps)
            for tp, start in starts.items():
                consumer.seek(tp, start)
            records, ends = [], None
            deadline = time.monotonic() + seconds
            while ends is None or any([await consumer.position(tp) < ends[tp] for tp in tps]):
                assert time.monotonic() < deadline, f"{len(records)} of {count} records in {name}"
                for fetched in (await consumer.getmany(timeout_ms=20)).values():
                    records += fetched
                if ends is None and len(records) >= count:
                    ends = await consumer.end_offsets(tps)
            return sorted(records, key=lambda record: (record.partition, record.offset))

    return asyncio.run(main())


def read_json(deployment, topic, count=0, **kwargs):
    return [json.loads(record.value) for record in read(deployment, topic, count, **kwargs)]


def expected_topics(plan, batches):
    """What an undisturbed in-process run says that the topics must hold, in `read`'s order."""
    engine, decisions, alerts, struck = LocalEngine(plan), [], [], []
    for outcome in map(engine.decide, batches):
        decisions += _as_on_a_topic(outcome.decisions, DECISIONS)
        alerts += _as_on_a_topic(outcome.alerts, ALERTS)
        hit = outcome.records.where(outcome.records.struck)
        struck += [
            {"partition": partition, "id": id_}
            for partition, id_ in zip(hit.partition.tolist(), hit.id.to_pylist(), strict=True)
        ]
    decisions.sort(key=lambda decision: decision["partition"])
    return {
        "decisions": decisions,
        "discoveries": [decision for decision in decisions if decision["rejected"]],
        "alerts": sorted(alerts, key=lambda alert: alert["partition"]),
        "corruptions": sorted(struck, key=lambda strike: strike["partition"]),
        "dead-letters": [],
    }


def _as_on_a_topic(batch, output):
    for row in to_arrow(batch, output.added).to_pylist():
        row["miscalibrated"] = row.get("miscalibrated") or None
        yield {name: value for name, value in row.items() if value is not None}


def differences(deployment, expected, wait=False):
    """The first difference on each topic, to a reader of committed records."""
    found = []
    for topic, wanted in expected.items():
        actual = read_json(deployment, topic, len(wanted) if wait else 0)
        if topic == "corruptions":
            actual = [{name: strike[name] for name in ("partition", "id")} for strike in actual]
        pairs = [(ours, theirs) for ours, theirs in zip_longest(actual, wanted) if ours != theirs]
        found += [f"{topic}: {ours} instead of {theirs}" for ours, theirs in pairs[:1]]
    return found

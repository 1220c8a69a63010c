from contextlib import contextmanager
from types import SimpleNamespace

from aiokafka import TopicPartition
from aiokafka.admin import NewTopic, RecordsToDelete

from pipeline.kafka.background import Background
from pipeline.topics.feed import publish_feed
from pipeline.worker.worker import running_worker
from producers.simulator import Scenario, simulate_vessels
from tests.kafka_support import administer, as_bytes
from tests.support import eventually

EAGER_COMPACTION = {
    "cleanup.policy": "compact",
    "segment.ms": "100",
    "delete.retention.ms": "0",
    "min.cleanable.dirty.ratio": "0",
}


@contextmanager
def working(deployment, plan):
    """A ready worker in this process, which starts faster than the command."""
    with Background(deployment.connection) as kafka:  # noqa: SIM117
        with kafka.enter(running_worker(deployment, plan)) as worker:
            eventually(lambda: worker.check() or worker.ready)
            yield worker


def settled(worker):
    tallies = [status.blue.tally for _, status in worker.statuses() if status.blue]
    return sum(tally.tests + tally.stolen + tally.invalid for tally in tallies)


def work_until(deployment, plan, records):
    """Run a worker until its checkpoints account for this many records."""
    with working(deployment, plan) as worker:
        eventually(lambda: worker.check() or settled(worker) >= records)
        assert settled(worker) == records


def feed(start, stop):
    """Records `start` to `stop` of one simulated feed, below its first block's end."""
    return [next(simulate_vessels(Scenario(), 7, stop)).slice(start, stop)]


def publish(deployment, start, stop, partitions=1):
    publish_feed(deployment, feed(start, stop), partitions)


def create_topic(deployment, topic, partitions=1, config=None):
    new = NewTopic(deployment.topic(topic), partitions, 1, topic_configs=config)
    administer(deployment, lambda admin: admin.create_topics([new]))
    eventually(lambda: new.name in topic_names(deployment))


def delete_topic(deployment, topic):
    administer(deployment, lambda admin: admin.delete_topics([deployment.topic(topic)]))
    eventually(lambda: deployment.topic(topic) not in topic_names(deployment))


def topic_names(deployment):
    names = administer(deployment, lambda admin: admin.list_topics())
    return {name for name in names if name.startswith(deployment.prefix)}


def expire(deployment, topic, before):
    """Do what retention does, at once. -1 is the end."""
    cut = {TopicPartition(deployment.topic(topic), 0): RecordsToDelete(before_offset=before)}
    administer(deployment, lambda admin: admin.delete_records(cut))


def values(outbox):
    return [outbox.data[a:b].tobytes() for a, b in zip(outbox.starts, outbox.ends, strict=True)]


def records(values, key=b"key"):
    """Stand-ins for fetched records, for code that does no I/O."""
    return [
        SimpleNamespace(offset=n, timestamp=0, key=key, value=as_bytes(value), headers=[])
        for n, value in enumerate(values)
    ]

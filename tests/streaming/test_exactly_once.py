"""Each way in which a Kafka client could lose, repeat or misread a record, on the real broker."""

import asyncio
import json
import time

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from pipeline.kafka.log import Log, open_log
from pipeline.stages.plan import Plan
from tests.faults.fleet import RIGGED
from tests.kafka_support import (
    Worker,
    administer,
    as_bytes,
    differences,
    expected_topics,
    read,
    read_json,
    send,
)
from tests.streaming.helpers import (
    EAGER_COMPACTION,
    create_topic,
    delete_topic,
    expire,
    feed,
    publish,
    work_until,
    working,
)
from tests.support import eventually


def observations(start, stop):
    return [{"p_value": 0.5, "id": n} for n in range(start, stop)]


def decided(deployment, count=0):
    return [(d["index"], d["id"]) for d in read_json(deployment, "decisions", count)]


def in_order(count):
    return [(n + 1, n) for n in range(count)]


def transact(deployment, topic, transactions, transactional_id="sensor"):
    """Each transaction is its values and how it ends: "commit", "abort", or left "open"."""

    async def main():
        options = deployment.connection.client_options()
        async with AIOKafkaProducer(transactional_id=transactional_id, **options) as producer:
            for values, end in transactions:
                await producer.begin_transaction()
                for value in values:
                    await producer.send(deployment.topic(topic), as_bytes(value), b"0", 0)
                await producer.flush()
                if end != "open":
                    await getattr(producer, f"{end}_transaction")()

    asyncio.run(main())


@pytest.mark.parametrize("attack", [None, "informed"])
def test_a_restarted_worker_goes_on_exactly_where_it_stopped(deployment, attack):
    plan = Plan(partitions=3, attack=attack, p_floor=1e-4)
    for start, stop in [(0, 1), (1, 2000), (2000, 5000)]:
        publish(deployment, start, stop, partitions=3)
        work_until(deployment, plan, stop)
    assert differences(deployment, expected_topics(plan, feed(0, 5000))) == []


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_input_larger_than_a_transaction(deployment, codec):
    with working(deployment, Plan()):
        options = {"compression_type": codec, "max_batch_size": 900_000, "linger_ms": 1000}
        send(deployment, observations(0, 20_000), **options)
        assert decided(deployment, 20_000) == in_order(20_000)


def test_aborted_input_is_never_tested_and_gaps_are_no_loss(deployment):
    ghosts = [{"p_value": 0, "id": "aborted"}] * 3
    create_topic(deployment, "observations")
    first = [(ghosts, "abort"), (observations(0, 5), "commit"), (ghosts, "abort")]
    transact(deployment, "observations", first)
    work_until(deployment, Plan(), 5)
    second = [(ghosts, "abort"), (observations(5, 9), "commit"), (ghosts, "open")]
    transact(deployment, "observations", second, "other")
    with working(deployment, Plan()):
        assert decided(deployment, 9) == in_order(9)
        transact(deployment, "observations", [(observations(9, 10), "commit")], "other")
        assert decided(deployment, 10) == in_order(10)


def test_retention_of_markers_and_aborted_records_is_no_loss(deployment):
    with working(deployment, Plan()) as worker:
        transact(deployment, "observations", [(observations(0, 2), "commit")])
        decided(deployment, 2)
        transact(deployment, "observations", [(observations(8, 9), "abort")])
        eventually(lambda: worker.supervisors[0].owners[0].offset == 5)
    expire(deployment, "observations", -1)
    send(deployment, observations(2, 3))
    work_until(deployment, Plan(), 3)
    assert decided(deployment) == in_order(3)


@pytest.mark.parametrize("offset", [0, 14])
def test_the_checkpoint_is_the_truth_and_the_group_offset_is_not(deployment, offset):
    create_topic(deployment, "observations")
    send(deployment, observations(0, 10))
    work_until(deployment, Plan(), 10)
    send(deployment, observations(10, 15))
    group, tp = deployment.group("tester"), TopicPartition(deployment.topic("observations"), 0)
    committed = administer(deployment, lambda admin: admin.list_consumer_group_offsets(group))
    assert committed[tp].offset == 10

    async def move():
        options = deployment.connection.client_options()
        async with AIOKafkaConsumer(
            group_id=group, enable_auto_commit=False, **options
        ) as consumer:
            consumer.assign([tp])
            await consumer.commit({tp: offset})

    asyncio.run(move())
    work_until(deployment, Plan(), 15)
    assert decided(deployment) == in_order(15)


def test_an_open_transaction_cannot_hide_the_newest_checkpoint(deployment):
    publish(deployment, 0, 100)
    work_until(deployment, Plan(), 100)
    stranger = f"{deployment.prefix}-stranger"
    with working(deployment, Plan()):
        transact(deployment, "checkpoints", [([b"never committed"], "open")], stranger)
        publish(deployment, 100, 200)
        read(deployment, "decisions", 200)
    publish(deployment, 200, 300)
    worker = Worker(deployment)
    eventually(lambda: worker.events("worker started"))
    time.sleep(1)
    assert worker.status("/readyz") == 503
    transact(deployment, "checkpoints", [], stranger)
    with worker:
        assert differences(deployment, expected_topics(Plan(), feed(0, 300)), wait=True) == []


def test_a_batch_that_fails_takes_its_whole_transaction_with_it(deployment):
    publish(deployment, 0, 500)
    with Worker(deployment, command=RIGGED, env={"RIG": "drop-batch"}) as worker:
        assert differences(deployment, expected_topics(Plan(), feed(0, 500)), wait=True) == []
        assert worker.metric("bluewatch_aborted_transactions_total") == 1
        assert worker.metric("bluewatch_recoveries_total") == 2


def test_a_fenced_worker_reloads_rather_than_go_on(deployment):
    with working(deployment, Plan()) as worker:
        publish(deployment, 0, 100)
        read(deployment, "decisions", 100)
        transact(deployment, "decisions", [], deployment.transactional_id("tester", 0))
        publish(deployment, 100, 200)
        assert differences(deployment, expected_topics(Plan(), feed(0, 200)), wait=True) == []
        assert worker.supervisors[0].counters.restarts == 1


def test_recovery_reads_only_the_end_of_a_long_checkpoint_log(deployment, monkeypatch):
    create_topic(deployment, "checkpoints")
    send(deployment, [{"n": n} for n in range(20_000)], "checkpoints")
    transact(deployment, "checkpoints", [([b"aborted"] * 50, "abort")])
    scan, scanned = Log.scan, []

    def counting(log, topic, spans):
        scanned.append(len(spans[0]))
        return scan(log, topic, spans)

    async def last():
        async with open_log(deployment.connection) as log:
            await log.settle(deployment.topic("checkpoints"), [0])
            return await log.last(deployment.topic("checkpoints"), [0])

    monkeypatch.setattr(Log, "scan", counting)
    assert json.loads(asyncio.run(last())[0].value) == {"n": 19_999}
    assert sum(scanned) < 500


def test_the_newest_piece_wins_however_far_back_another_lies(deployment):
    create_topic(deployment, "checkpoints")
    send(deployment, [b"only"], "checkpoints", key=b"far")
    send(deployment, [b"%d" % n for n in range(100)], "checkpoints", key=b"near")

    async def newest():
        async with open_log(deployment.connection) as log:
            return await log.by_key(deployment.topic("checkpoints"), 0, {b"far", b"near"})

    found = {key: record.value for key, record in asyncio.run(newest()).items()}
    assert found == {b"far": b"only", b"near": b"99"}


def test_a_worker_goes_on_from_the_middle_of_a_batch(deployment):
    publish(deployment, 0, 100)
    expire(deployment, "observations", 40)
    work_until(deployment, Plan(), 60)
    assert decided(deployment)[0] == (1, "41")


def test_recovery_after_the_broker_has_compacted_the_checkpoints(deployment):
    plan = Plan(alerts=False)  # one record a transaction
    create_topic(deployment, "checkpoints", config=EAGER_COMPACTION)
    with working(deployment, plan):
        for start in range(0, 80, 10):
            publish(deployment, start, start + 10)
            read(deployment, "decisions", start + 10)
            time.sleep(0.1)
    for _ in range(3):
        transact(deployment, "checkpoints", [([b"never committed"], "abort")], deployment.prefix)
        time.sleep(0.15)
    eventually(lambda: oldest_offset(deployment) == 16)
    publish(deployment, 80, 100)
    work_until(deployment, plan, 100)
    assert differences(deployment, expected_topics(plan, feed(0, 100))) == []


def oldest_offset(deployment):
    async def scan():
        async with open_log(deployment.connection) as log:
            found = log.scan(deployment.topic("checkpoints"), {0: range(17)})
            return min([records[0].offset async for _, records in found])

    return asyncio.run(scan())


class Latin1(str):
    def encode(self, *_):
        return str(self).encode("latin-1")


@pytest.mark.parametrize("codec", [0, 1])
def test_a_header_name_that_is_not_utf8_is_ignored_like_any_other(deployment, codec):
    async def main():
        async with AIOKafkaProducer(**deployment.connection.client_options()) as producer:
            batch = producer.create_batch()
            batch._builder = _DefaultRecordBatchBuilderPy(2, codec, 0, -1, -1, -1, 16384)
            for value in observations(2, 8):
                name = Latin1("café") if value["id"] in (4, 6) else "café"
                batch.append(timestamp=None, key=None, value=as_bytes(value), headers=[(name, b"")])
            await (await producer.send_batch(batch, deployment.topic("observations"), partition=0))

    create_topic(deployment, "observations")
    send(deployment, observations(0, 2))
    asyncio.run(main())
    work_until(deployment, Plan(), 8)
    send(deployment, observations(8, 9))
    work_until(deployment, Plan(), 9)
    assert decided(deployment) == in_order(9)


def test_a_deleted_output_topic_is_made_again(deployment, monkeypatch):
    monkeypatch.setattr("pipeline.topics.transactions.REQUEST_SECONDS", 3)
    with working(deployment, Plan()) as worker:
        delete_topic(deployment, "discoveries")
        publish(deployment, 0, 100)
        eventually(lambda: not worker.ready)
        assert differences(deployment, expected_topics(Plan(), feed(0, 100)), wait=True) == []
        eventually(lambda: worker.ready)

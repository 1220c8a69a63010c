"""State cannot be reset or changed by accident, and each refusal has a way forward."""

import asyncio
import json

import pytest
from aiokafka.admin import NewPartitions
from msgspec.structs import replace

from pipeline.checkpoints.format import FORMAT
from pipeline.checkpoints.repair import open_checkpoints
from pipeline.kafka import clients
from pipeline.kafka.admin import open_admin
from pipeline.kafka.outbox import Outbox
from pipeline.stages.plan import Plan
from pipeline.topics import roles
from pipeline.topics.deployment import Topic
from pipeline.topics.refusal import RefusedError
from pipeline.topics.setup import MAX_BATCH_BYTES
from pipeline.topics.transactions import TransactionError, Writer
from tests.kafka_support import administer, read, read_json, run, send
from tests.streaming.helpers import (
    create_topic,
    delete_topic,
    expire,
    publish,
    settled,
    topic_names,
    work_until,
    working,
)
from tests.streaming.test_agents import through
from tests.support import eventually
from tests.test_alerts import fleet

PLAN = Plan(procedure="saffron")
RED = replace(PLAN, attack="blind")


@pytest.fixture
def used(deployment):
    """100 records decided, and 50 more waiting."""
    publish(deployment, 0, 100)
    work_until(deployment, PLAN, 100)
    publish(deployment, 100, 150)
    return deployment


def refusal(deployment, plan=PLAN):
    with pytest.raises(RefusedError) as caught, working(deployment, plan):
        pass
    return str(caught.value)


def reset(deployment, origin="undecided", partitions=None):
    async def main():
        async with open_checkpoints(deployment) as state:
            return await state.reset(origin, partitions)

    return asyncio.run(main())


def ids(deployment):
    return sorted(int(decision["id"]) for decision in read_json(deployment, "decisions"))


def test_every_changed_setting_is_named(used):
    for change, words in [
        ({"procedure": "lord"}, "--procedure is lord, but the checkpoint has saffron"),
        ({"alpha": 0.1}, "--alpha is 0.1, but the checkpoint has 0.05"),
        ({"params": {"lambda": 0.3}}, "--param lambda is 0.3, but the checkpoint has 0.5"),
        ({"p_floor": 0.001}, "--p-floor is 0.001, but the checkpoint has not set"),
        ({"seed": 5}, "--seed is 5, but the checkpoint has 0"),
        ({"attack": "blind"}, "Red (--attack) is on, but the checkpoint has off"),
        ({"partitions": 2}, "--partitions is 2, but"),
    ]:
        message = refusal(used, replace(PLAN, **change))
        assert words in message
        assert "bluewatch state reset" in message
    work_until(used, replace(PLAN, shadows=("lord",)), 150)
    assert ids(used) == list(range(1, 151))


def test_settings_are_pinned_before_the_first_record(deployment):
    work_until(deployment, RED, 0)
    assert "Red (--attack) is off" in refusal(deployment)
    work_until(deployment, replace(RED, attack="informed", zeta=0.5), 0)


def test_a_refused_worker_exits_with_3_and_leaves_the_running_one_alone(used):
    with working(used, PLAN) as worker:
        result = run(used, "worker", "--metrics-port", 0)
        assert (worker.supervisors[0].counters.recoveries, worker.ready) == (1, True)
    assert result.returncode == 3
    assert "--procedure is paced, but the checkpoint has saffron" in result.stderr
    assert "Traceback" not in result.stderr


def flipped(value):
    return value.replace(b'"tests":100', b'"tests":101')


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (flipped, "is damaged (its checksum does not match)"),
        (lambda value: value[:-20], "is damaged"),
        (lambda value: value.replace(b'"format":2', b'"format":3'), "upgrade bluewatch"),
        (lambda _: None, "deleted by a tombstone"),
        (lambda value: FORMAT.seal(replace(FORMAT.open(value), partition=1)), "to partition 1"),
    ],
)
def test_an_unreadable_checkpoint(used, spoil, words):
    send(used, [spoil(read(used, "checkpoints")[-1].value)], "checkpoints", key=b"0")
    assert words in refusal(used)
    assert reset(used) == {0: 100}
    work_until(used, PLAN, 50)
    assert ids(used) == list(range(1, 151))


def test_missing_checkpoints(used):
    delete_topic(used, "checkpoints")
    before = topic_names(used)
    assert "checkpoints is missing" in run(used, "state", "show").stdout
    assert topic_names(used) == before
    assert f"is missing, although {used.prefix}.decisions has records" in refusal(used)
    assert reset(used) == {0: 100}


def test_a_checkpoint_older_than_the_decisions(used):
    old = read(used, "checkpoints")[-1].value
    work_until(used, PLAN, 150)
    send(used, [old], "checkpoints", key=b"0")
    assert "counts 100 tests, but decision 150 exists" in refusal(used)
    assert reset(used) == {0: 150}


def test_reset_does_not_guess_where_to_start(deployment):
    publish(deployment, 0, 10)
    create_topic(deployment, "decisions")
    send(deployment, [{"p_value": 1}], "decisions")
    with pytest.raises(RefusedError, match="--from start"):
        reset(deployment)
    assert (reset(deployment, "start"), reset(deployment, "end")) == ({0: 0}, {0: 10})


def test_input_lost_to_retention_can_be_skipped_with_the_state_kept(used):
    expire(used, "observations", 120)
    message = refusal(used)
    assert "Retention has removed offsets 100 to 119" in message
    assert "bluewatch state skip" in message
    assert run(used, "state", "skip", input="y\n").returncode == 0
    work_until(used, PLAN, 130)
    last = read_json(used, "decisions")[-1]
    assert (last["index"], last["id"]) == (130, "150")


def test_a_skip_moves_red_and_keeps_the_vessels_that_are_in_pieces(deployment):
    reports, plan = fleet(3000, 100_000), Plan(attack="blind", zeta=0)
    create_topic(deployment, "observations")
    send(deployment, reports[:2000])
    work_until(deployment, plan, 2000)
    assert read_json(deployment, "red-checkpoints")[-1]["body"]["state"]["pieces"]
    send(deployment, reports[2000:])
    expire(deployment, "observations", 2500)
    assert run(deployment, "state", "skip", "--yes").returncode == 0
    work_until(deployment, plan, 2500)
    unbroken = through(plan, reports[:2000] + reports[2500:])
    assert read_json(deployment, "alerts") == unbroken[Topic.ALERTS]


@pytest.mark.parametrize("role", [roles.TESTER, roles.RED], ids=["tester", "red"])
def test_a_reset_shuts_out_a_frozen_worker(deployment, role):
    async def main():
        writer = Writer(deployment, role, 1, MAX_BATCH_BYTES)
        try:
            await writer.fence()
            await asyncio.to_thread(reset, deployment)
            await writer.commit([(role.checkpoints, 1, [Outbox.of([b"1"], [b"stale"])])], {})
        finally:
            await clients.close(writer.producer)

    work_until(deployment, Plan(partitions=2), 0)
    with pytest.raises(TransactionError):
        asyncio.run(main())


@pytest.mark.parametrize("refill", [0, 300])
def test_a_recreated_feed_is_noticed_and_its_place_never_guessed(used, refill):
    delete_topic(used, "observations")
    if refill:
        publish(used, 1000, 1000 + refill)
    assert "recreated or cut short" in refusal(used)
    with pytest.raises(RefusedError, match="Choose --from start"):
        reset(used)
    assert "Choose --from start" in run(used, "state", "skip", "--yes").stderr
    assert run(used, "state", "skip", "--yes", "--from", "start").returncode == 0
    work_until(used, PLAN, 100 + refill)
    assert reset(used) == {0: refill}


def test_a_feed_deleted_under_a_running_worker(used):
    with working(used, PLAN) as worker:
        read(used, "decisions", 150)
        administer(used, lambda admin: admin.delete_topics([used.topic("observations")]))
        eventually(lambda: worker.supervisors[0].task.done(), 90)
        with pytest.raises(RefusedError, match="recreated or cut short"):
            worker.check()
    assert ids(used) == list(range(1, 151))


@pytest.mark.parametrize(
    ("deleted", "words"),
    [
        (["decisions"], "discoveries has records"),
        (["decisions", "discoveries", "metrics"], "tester has read input"),
    ],
)
def test_any_trace_of_an_earlier_run_prevents_a_fresh_start(used, deleted, words):
    for topic in ["checkpoints", *deleted]:
        delete_topic(used, topic)
    assert words in refusal(used)
    assert reset(used) == {0: 100}


def test_reset_keeps_its_place_when_reds_topics_are_gone(deployment):
    publish(deployment, 0, 100)
    work_until(deployment, RED, 100)
    for topic in ("delivered", "corruptions", "red-checkpoints"):
        delete_topic(deployment, topic)
    assert reset(deployment) == {0: 100}


def test_a_feed_that_no_worker_has_read_can_grow(deployment):
    publish(deployment, 0, 10)
    assert "state reset --partitions 4" in refusal(deployment, Plan(partitions=4))
    reset(deployment, partitions=4)
    work_until(deployment, Plan(partitions=4), 10)


def test_reset_asks_first_and_waits_for_the_workers(used):
    with working(used, PLAN) as worker:
        eventually(lambda: settled(worker) == 150)
        busy = run(used, "state", "reset", "--yes")
    assert (busy.returncode, "are running" in busy.stderr) == (3, True)
    declined = run(used, "state", "reset", input="n\n")
    assert (declined.returncode, "The guarantee starts anew" in declined.stderr) == (1, True)
    [shown] = json.loads(run(used, "state", "show", "--json").stdout)["checkpoints"]
    assert (shown["tests"], shown["offset"]) == (150, 150)
    assert shown["settings"]["--procedure"] == "saffron"

    assert run(used, "state", "reset", input="y\n").returncode == 0
    publish(used, 150, 160)
    work_until(used, Plan(alpha=0.1), 10)
    places = [(d["run"], d["index"]) for d in read_json(used, "decisions")]
    assert places == [(1, n + 1) for n in range(150)] + [(2, n + 1) for n in range(10)]
    assert [record["run"] for record in read_json(used, "metrics")][-1] == 2


def test_a_run_is_never_used_twice_even_if_the_checkpoints_are_lost(used):
    first_run = read(used, "checkpoints")[-1].value
    reset(used)
    work_until(used, PLAN, 50)
    send(used, [first_run], "checkpoints", key=b"0")
    assert "is of run 1, but decisions of run 2 exist" in refusal(used)
    for topic in ("checkpoints", "red-checkpoints"):
        delete_topic(used, topic)
    reset(used)
    publish(used, 150, 151)
    work_until(used, PLAN, 1)
    assert read_json(used, "decisions")[-1]["run"] == 3


def test_a_run_is_never_used_twice_even_if_the_decisions_are_lost(used):
    reset(used)
    work_until(used, PLAN, 50)
    delete_topic(used, "decisions")
    reset(used)
    assert FORMAT.open(read(used, "checkpoints")[-1].value).run == 3


def test_red_can_be_switched_on_and_off_with_no_record_lost_or_repeated(used):
    harmless = replace(RED, zeta=0)
    reset(used)
    work_until(used, harmless, 50)
    publish(used, 150, 170)
    reset(used)
    work_until(used, PLAN, 20)
    publish(used, 170, 200)
    reset(used)
    work_until(used, harmless, 30)
    assert ids(used) == list(range(1, 201))


def test_reset_does_not_drop_what_red_delivered_unless_told_to(deployment):
    work_until(deployment, RED, 0)
    send(deployment, [{"p_value": 0.5}] * 3, "delivered")
    with pytest.raises(RefusedError, match="3 records that Red delivered"):
        reset(deployment, partitions=2)
    assert reset(deployment, "unread") == {0: 0}


def test_partitions_grow_only_by_a_reset(used):
    more = {used.topic("observations"): NewPartitions(2)}
    administer(used, lambda admin: admin.create_partitions(more))
    eventually(lambda: "has 2" in refusal(used, replace(PLAN, partitions=3)))
    assert "--partitions is 2, but the checkpoint has 1" in refusal(
        used, replace(PLAN, partitions=2)
    )
    assert reset(used, partitions=3) == {0: 100, 1: 0, 2: 0}
    work_until(used, replace(PLAN, partitions=3), 50)
    with pytest.raises(RefusedError, match="cannot take partitions away"):
        reset(used, partitions=2)


def test_workers_with_different_settings_cannot_share_a_group(deployment, monkeypatch):
    async def passed(*_):
        return 1_000_000

    with working(deployment, PLAN):
        monkeypatch.setattr("pipeline.worker.worker._preflight", passed)  # as if both were first
        assert "running with other settings" in refusal(deployment, replace(PLAN, alpha=0.1))


@pytest.mark.parametrize(
    ("topic", "setting", "value"),
    [
        ("checkpoints", "cleanup.policy", "delete"),
        ("checkpoints", "cleanup.policy", "compact,delete"),
        ("observations", "cleanup.policy", "compact"),
        ("dead-letters", "max.message.bytes", "10000"),
    ],
)
def test_an_unsafe_topic(deployment, topic, setting, value):
    create_topic(deployment, topic, config={setting: value})
    assert f"{deployment.topic(topic)} has {setting}={value}" in refusal(deployment)


def test_created_topics_are_safe(deployment):
    work_until(deployment, Plan(partitions=2), 0)
    names = [deployment.topic(topic) for topic in Topic]

    async def describe():
        async with open_admin(deployment.connection) as admin:
            return await admin.topics(names), await admin.configs(names)

    infos, configs = asyncio.run(describe())
    assert {(info.partitions, info.replicas) for info in infos.values()} == {(2, 1)}
    compacted = {name for name in names if configs[name]["cleanup.policy"] == "compact"}
    assert compacted == set(map(deployment.topic, ["checkpoints", "red-checkpoints", "watchlist"]))
    assert configs[deployment.topic("alerts")]["retention.ms"] == "-1"

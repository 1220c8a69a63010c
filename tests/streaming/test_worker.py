"""The worker as an operator meets it."""

import asyncio
import base64
import json
import socket
import subprocess
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest

from pipeline.kafka.connection import Connection
from pipeline.stages.plan import Plan
from pipeline.topics.deployment import Deployment
from pipeline.topics.transactions import Writer
from tests.kafka_support import Worker, read, read_json, run, send, where
from tests.streaming.helpers import create_topic, publish, settled, working
from tests.streaming.test_wire import INVALID
from tests.support import COMMAND, eventually


def test_metrics_agree_with_the_topics(deployment):
    with Worker(deployment, "--partitions", 2, "--attack", "blind", "--shadow", "lord") as worker:
        assert worker.metric("bluewatch_tests_total") == 0
        assert worker.metric("bluewatch_fdp") is worker.metric("bluewatch_power") is None
        assert run(deployment, "produce", "--records", 5000).returncode == 0
        counted = ("bluewatch_tests_total", "bluewatch_stolen_total")
        eventually(lambda: sum(map(worker.metric, counted)) == 5000)
        eventually(lambda: worker.metric("bluewatch_lag_records") == 0)
        decisions, stolen = read_json(deployment, "decisions"), read_json(deployment, "corruptions")
        assert worker.metric("bluewatch_stolen_total") == len(stolen) > 0
        assert worker.metric("bluewatch_latency_seconds_count", stage="tester") == len(decisions)
        assert worker.metric("bluewatch_shadow_tests_total", feed="unattacked") == 5000
        assert worker.metric("bluewatch_shadow_tests_total", procedure="lord") == len(decisions)
        newest = {record["partition"]: record for record in read_json(deployment, "metrics")}
        for partition in (0, 1):
            found = [d["truth"] for d in decisions if d["partition"] == partition and d["rejected"]]
            alternatives = sum(
                r["truth"] for r in decisions + stolen if r["partition"] == partition
            )
            rates = {"fdp": found.count(False) / len(found), "power": sum(found) / alternatives}
            for name, value in rates.items():
                assert worker.metric(f"bluewatch_{name}", partition=str(partition)) == value
                assert newest[partition][name] == value
        assert not any("SIM" in str(sample.labels) for sample in worker.samples())
    assert all(json.loads(line)["time"] for line in worker.log.splitlines())


def test_a_rebalance_leaves_no_stale_series(deployment):
    def partitions(worker):
        return {sample.labels.get("partition") for sample in worker.samples()} - {None}

    publish(deployment, 0, 1000, partitions=2)
    with Worker(deployment, "--partitions", 2) as first:
        eventually(lambda: first.metric("bluewatch_tests_total") == 1000)
        with Worker(deployment, "--partitions", 2) as second:
            eventually(lambda: len(partitions(first)) == 1)
            assert partitions(first) ^ partitions(second) == {"0", "1"}
            assert sum(w.metric("bluewatch_tests_total") for w in (first, second)) == 1000
        eventually(lambda: first.metric("bluewatch_tests_total") == 1000)


def test_an_idle_worker_is_live_and_listens_on_loopback_only(deployment):
    with Worker(deployment) as worker:
        time.sleep(1.5)
        assert worker.status("/healthz") == worker.status("/readyz") == 200
        assert worker.metric("bluewatch_loop_silence_seconds") < 1.5
        assert worker.url.startswith("http://127.0.0.1:")
        if Path("/proc/net/tcp").exists():
            port = int(worker.url.rpartition(":")[2])
            assert listening(worker.process.pid) == [f"0100007F:{port:04X}"]


def listening(pid):
    sockets = {str(fd.readlink()) for fd in Path(f"/proc/{pid}/fd").iterdir() if fd.exists()}
    tables = Path(f"/proc/{pid}/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]


def test_a_stalled_loop_is_not_live(deployment, monkeypatch):
    stuck, commit = threading.Event(), Writer.commit

    async def hanging(writer, outputs, offsets):
        if any(offsets.values()):
            await asyncio.to_thread(stuck.wait, 30)
        await commit(writer, outputs, offsets)

    monkeypatch.setattr(Writer, "commit", hanging)
    monkeypatch.setattr("pipeline.worker.worker.STALLED_SECONDS", 1)
    with working(deployment, Plan()) as worker:
        time.sleep(1.5)
        assert worker.live
        send(deployment, [{"p_value": 0.5}])
        eventually(lambda: not worker.live, 20)
        assert not worker.ready
        stuck.set()
        eventually(lambda: worker.ready and settled(worker) == 1)


def test_sigterm_in_full_flow_commits_what_it_wrote_and_exits_0(deployment):
    produce = [*COMMAND, "produce", "--rate", "20000", *where(deployment)]
    with Worker(deployment) as worker, subprocess.Popen(produce) as feed:
        try:
            eventually(lambda: (worker.metric("bluewatch_tests_total") or 0) > 10_000)
            assert worker.stop() == 0
        finally:
            feed.kill()
    decisions = read(deployment, "decisions", isolation_level="read_uncommitted")
    assert len(decisions) == read_json(deployment, "metrics")[-1]["tests"]


@pytest.mark.parametrize("attack", [None, "blind"])
def test_each_invalid_record_is_one_dead_letter_and_stops_nothing(deployment, attack):
    bad = [*INVALID, b"x" * 1_000_000]
    flood = [b"junk"] * 20_000
    good = {"p_value": 0.5, "vessel_id": 219000606, "unknown": []}
    with working(deployment, Plan(attack=attack)) as worker:
        send(deployment, [good, *bad, *flood, good])
        eventually(lambda: settled(worker) == len(bad) + len(flood) + 2)
    decisions, letters = read_json(deployment, "decisions"), read_json(deployment, "dead-letters")
    assert [(d["index"], d["vessel_id"]) for d in decisions] == [(1, 219000606), (2, 219000606)]
    assert [letter["offset"] for letter in letters] == list(range(1, len(bad) + len(flood) + 1))
    assert {letter["topic"] for letter in letters} == {deployment.topic("observations")}
    for letter, value in zip(letters, bad, strict=False):
        kept = letter["value_base64"] and base64.b64decode(letter["value_base64"])
        assert (kept or None) == ((value and value[:65536]) or None)


def test_outputs_are_cut_to_the_smallest_message_limit(deployment):
    create_topic(deployment, "decisions", config={"max.message.bytes": "262144"})
    largest = json.dumps({"p_value": 0.5, "id": "x" * 65_500}).encode()
    with working(deployment, Plan()):
        send(deployment, [largest] * 80)
        assert len(read(deployment, "decisions", 80)) == 80


@pytest.mark.parametrize("command", [["worker"], ["produce"], ["state", "show"]])
def test_a_broker_that_is_not_there(command):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        result = run(Deployment(Connection(address)), *command)
    assert result.returncode == 1
    assert result.stderr.startswith(f"Error: Cannot reach Kafka at {address}: ")
    assert len(result.stderr.splitlines()) == 1


def test_a_port_that_does_not_answer():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        result = run(Deployment(Connection(f"127.0.0.1:{mute.getsockname()[1]}")), "state", "show")
    assert "no answer in 4 s" in result.stderr


def test_a_dead_broker_in_the_list_is_no_obstacle(deployment):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        both = f"127.0.0.1:{unused.getsockname()[1]},{deployment.connection.broker}"
        publish(replace(deployment, connection=Connection(both)), 0, 3)
    assert len(read(deployment, "observations")) == 3


def test_an_unproven_procedure_needs_permission(deployment):
    result = run(deployment, "worker", "--procedure", "lord-milestones")
    assert (result.returncode, "--allow-unproven" in result.stderr) == (3, True)
    options = ["--procedure", "online-bh", "--param", "horizon=100", "--allow-unproven"]
    with Worker(deployment, *options):
        send(deployment, [{"p_value": 0}] * 101)
        decisions = read_json(deployment, "decisions", 101)
    assert [decision["rejected"] for decision in decisions] == [True] * 100 + [False]

import json
import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import fdr
from pipeline.replay.engine import LocalEngine
from pipeline.replay.summary import Summary
from pipeline.stages.plan import ATTACKS, Plan
from producers.recording import read_recording
from producers.simulator import Scenario, simulate_vessels
from producers.tables.output import write_recording
from tests.kafka_support import expected_topics, read, read_json, run
from tests.streaming.helpers import feed, publish, topic_names, work_until, working
from tests.support import bluewatch, shared

AIS = "pvalues/pvalues_ais_injected_jumps_50km.csv"
FLOOR = 1.82e-4


def both_ways(deployment, folder, *arguments):
    """The summary, once it is known that Kafka changes neither it nor a byte of the tables."""

    def files(way):
        return ["--out", folder / f"{way}.csv", "--alerts", folder / f"{way}-alerts.csv"]

    local = bluewatch("replay", *arguments, "--json", *files("local"))
    remote = run(deployment, "replay", *arguments, "--json", *files("kafka"))
    assert (local.returncode, remote.returncode) == (0, 0), remote.stderr
    for ours, theirs in zip(files("kafka")[1::2], files("local")[1::2], strict=True):
        assert ours.read_bytes() == theirs.read_bytes()
    assert remote.stdout == local.stdout
    return json.loads(remote.stdout)


def test_real_vessels_through_kafka_twice_and_under_attack(deployment, tmp_path):
    arguments = [shared(AIS), "--p-floor", FLOOR, "--seed", 1]
    first = both_ways(deployment, tmp_path, *arguments)
    assert both_ways(deployment, tmp_path, *arguments) == first
    assert (first["tests"], first["stolen"], first["invalid"]) == (2826, 0, 0)
    assert first["power"] > 0.8
    assert first["per_vessel"]["power"] > 0.9
    attacked = both_ways(deployment, tmp_path, *arguments, "--attack", "blind", "--zeta", 0.1)
    assert attacked["tests"] + attacked["stolen"] == 2826
    assert attacked["unattacked"]["power"] == first["power"] > attacked["power"]
    assert attacked["unattacked"]["per_vessel"] == first["per_vessel"]


def test_real_vessels_keep_power_and_fdp_for_most_seeds():
    batches = list(read_recording(str(shared(AIS))))
    results = []
    for seed in range(40):
        plan = Plan(p_floor=FLOOR, seed=seed)
        engine = LocalEngine(plan)
        for batch in batches:
            engine.decide(batch)
        results.append(Summary(plan, engine).result())
    assert statistics.median(result["power"] for result in results) > 0.85
    assert sum(result["fdp"] < 0.05 for result in results) > 20


@pytest.mark.parametrize("attack", ["informed", "mask", "forge"])
def test_partitions_and_many_batches_through_kafka(deployment, tmp_path, attack):
    recording = tmp_path / "feed.csv"
    write_recording(recording, simulate_vessels(Scenario(), 1, 70_000), [])
    with recording.open("a") as file:
        file.write("NA,,,,\n0.5,,,,\n0.25,,,,\n")
    options = ["--partitions", 3, "--attack", attack, "--p-floor", 1e-4, "--shadow", "lord"]
    result = both_ways(deployment, tmp_path, recording, *options)
    assert (result["tests"] + result["stolen"], result["invalid"]) == (70_002, 1)
    assert result["stolen"] + result["altered"] > 0


def test_a_replay_leaves_a_live_deployment_alone(deployment, tmp_path):
    (tmp_path / "p.csv").write_text("p\n1e-9\n0.5\n")
    with working(deployment, Plan()) as worker:
        topics = topic_names(deployment)
        both_ways(deployment, tmp_path, tmp_path / "p.csv", "--procedure", "lord")
        assert worker.supervisors[0].counters.recoveries == 1
    assert topic_names(deployment) == topics
    assert read(deployment, "observations") == read(deployment, "decisions") == []


def test_an_export_replays_to_the_same_decisions(deployment, tmp_path):
    plan = Plan(partitions=3, p_floor=1e-4)
    for start, stop in [(0, 3000), (3000, 4000)]:
        publish(deployment, start, stop, partitions=3)
        work_until(deployment, plan, stop)
    assert run(deployment, "export", "--out", tmp_path / "past.csv").returncode == 0
    exported = list(read_recording(str(tmp_path / "past.csv")))
    assert expected_topics(plan, exported)["decisions"] == read_json(deployment, "decisions")
    ids = [int(id_) for batch in exported for id_ in batch.id.to_pylist()]
    assert max(ids[:3000]) == 3000


@given(
    st.lists(st.integers(0, 600), max_size=4),
    st.sampled_from([None, *ATTACKS]),
    st.integers(1, 4),
)
def test_decisions_do_not_depend_on_the_batches(cuts, attack, partitions):
    plan = Plan(partitions=partitions, attack=attack, zeta=0.3, p_floor=1e-3)
    [whole], bounds = feed(0, 600), [0, *sorted(cuts), 600]
    pieces = [whole.slice(*bounds[n : n + 2]) for n in range(len(bounds) - 1)]
    assert expected_topics(plan, pieces) == expected_topics(plan, [whole])


def test_a_replay_is_the_python_interface():
    [batch] = feed(0, 2000)
    decided = LocalEngine(Plan()).decide(batch).decisions
    levels, rejected = fdr.create().test_many(batch.p_value, batch.vessel_id.to_pylist())
    np.testing.assert_array_equal(decided.level, levels)
    np.testing.assert_array_equal(decided.rejected, rejected)


def test_standard_input_without_truth_and_with_a_bad_row():
    result = bluewatch("replay", "-", "--json", input="p_value\n1e-9\n1.7\n0.9\n")
    summary = json.loads(result.stdout)
    assert (summary["tests"], summary["discoveries"], summary["invalid"]) == (2, 1, 1)
    assert summary["fdp"] is summary["power"] is None
    assert "standard input, line 3: not tested" in result.stderr


def test_a_starved_feed_is_told_its_floor():
    result = bluewatch("replay", shared(AIS))
    assert "--p-floor 0.000182" in result.stderr
    assert "Guarantee" in result.stdout

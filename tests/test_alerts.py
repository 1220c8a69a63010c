"""The alert stage: the evidence that it keeps, and how people get to see it."""

import csv
import json
import signal
import subprocess
import time
from contextlib import ExitStack
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.checkpoints import journal
from pipeline.checkpoints.format import FORMAT
from pipeline.fdr.alerts import Alerter
from pipeline.fdr.vessels import as_keys
from pipeline.stages.alerts import WATCHED
from pipeline.stages.plan import Plan
from pipeline.topics.deployment import Topic
from pipeline.topics.roles import TESTER
from pipeline.topics.setup import MIN_MESSAGE_BYTES
from pipeline.worker.split_vessels import LOOK_SECONDS
from tests.kafka_support import Worker, read, read_json, run, send, where
from tests.streaming.helpers import (
    EAGER_COMPACTION,
    create_topic,
    records,
    settled,
    working,
)
from tests.streaming.test_agents import Topics, through
from tests.support import COMMAND, bluewatch, eventually


def fleet(reports, vessels, seed=0):
    rng = np.random.default_rng(seed)
    vessel = rng.integers(0, vessels, reports)
    p_value = rng.random(reports) ** np.where(vessel % 8, 1, 5)
    return [
        {
            "p_value": p,
            **({"vessel_id": str(v), "truth": v % 8 == 0} if n % 50 else {}),
            "time": 1_700_000_000 + 600 * n,
            "reason": f"report {n}",
            "details": {"n": n},
        }
        for n, (v, p) in enumerate(zip(vessel.tolist(), p_value.tolist(), strict=True))
    ]


FLEET = fleet(3000, 1500)


def test_each_alert_is_the_rules_and_carries_the_report_that_gave_the_evidence():
    keys = as_keys([report.get("vessel_id") for report in FLEET], len(FLEET))
    p_values, truth = [report["p_value"] for report in FLEET], np.zeros(len(FLEET))
    raised = Alerter().observe(keys, p_values, truth)
    expected = [
        FLEET[report]
        | {"partition": 0, "run": 1, "level": level, "late": late}
        | {"index": report + 1, "raised_at_index": row + 1}
        for report, level, late, row in zip(*(part.tolist() for part in raised[:4]), strict=True)
    ]
    topics = through(Plan(), FLEET, range(0, 3000, 100))
    assert topics[Topic.ALERTS] == expected
    assert any(a["late"] and a["index"] // 100 < a["raised_at_index"] // 100 for a in expected)
    flagged = {alert["vessel_id"] for alert in expected}
    suspects = {report["vessel_id"] for report in FLEET if report.get("truth")}
    assert topics[Topic.METRICS]["per_vessel"] == {
        "vessels": len({report.get("vessel_id") for report in FLEET} - {None}),
        "flagged": len(expected),
        "late": sum(alert["late"] for alert in expected),
        "fdp": len(flagged - suspects) / len(expected),
        "power": len(flagged & suspects) / len(suspects),
    }
    watched = topics[Topic.WATCHLIST]
    assert "promises nothing" in watched["note"]
    shortfalls = [vessel["shortfall"] for vessel in watched["vessels"]]
    assert shortfalls == sorted(v["p_value"] / v["level"] for v in watched["vessels"])
    assert (len(shortfalls), shortfalls[0] > 1) == (10, True)
    assert not flagged & {vessel["vessel_id"] for vessel in watched["vessels"]}


@settings(max_examples=12)
@given(
    st.lists(st.tuples(st.integers(0, 3000), st.booleans()), min_size=8, max_size=30),
    st.sampled_from([None, "blind"]),
    st.sampled_from([0, 2]),
)
def test_batches_and_recovery_from_the_journal_change_nothing(cuts, attack, allowance):
    plan = Plan(attack=attack, allowance=allowance, p_floor=1e-5)
    restarts = {cut for cut, restart in cuts if restart}
    assert through(plan, FLEET, [cut for cut, _ in cuts], restarts) == through(plan, FLEET)


def test_the_journal_is_redone_under_the_allowance_that_it_was_written_with():
    topics, plan = Topics(), Plan(allowance=5)
    partition = topics.take_over(plan, TESTER)
    for stop in (2900, 2950, 3000):
        topics[Topic.OBSERVATIONS] = records(FLEET[:stop])
        topics.run(TESTER, partition)
    stored = FORMAT.open(topics[Topic.CHECKPOINTS][-1].value).state
    pieces = {record.key: record for record in topics[Topic.CHECKPOINTS]}
    assert [bool(frame.entries) for frame in journal.frames(0, stored, pieces)] == [0, 1, 1]
    assert topics.take_over(Plan(), TESTER).status == partition.status


def test_a_vessel_is_not_flagged_again_after_alerts_were_off():
    topics, report = Topics(), {"p_value": 0, "vessel_id": 7}
    sent = [report, report | {"vessel_id": 8}, report | {"vessel_id": "7"}]
    for stop, alerts in enumerate([True, False, True], 1):
        topics[Topic.OBSERVATIONS] = records(sent[:stop])
        topics.run(TESTER, topics.take_over(Plan(alerts=alerts), TESTER))
    assert [alert.key for alert in topics[Topic.ALERTS]] == [b"7"]
    assert len(topics[Topic.WATCHLIST]) == 3  # so none is left standing while they are off


def test_a_suspect_whose_every_report_is_stolen_counts_as_missed():
    reports = [{"p_value": 0, "vessel_id": n, "truth": True} for n in (1, 2)]
    figures = through(Plan(attack="single"), reports)[Topic.METRICS]["per_vessel"]
    assert (figures["vessels"], figures["flagged"], figures["power"]) == (2, 1, 0.5)


def test_an_alert_shows_the_draw_that_was_tested():
    topics = through(Plan(p_floor=1e-4), [{"p_value": 1e-4, "vessel_id": 1}])
    [alert], [decision] = topics[Topic.ALERTS], topics[Topic.DECISIONS]
    assert alert["tested_p"] == decision["tested_p"]


def test_a_watchlist_of_the_longest_records_fits_the_smallest_topic():
    text = dict.fromkeys(["time", "id", "sensor", "name", "reason"], "\0" * 1800)
    reports = [{"p_value": 0.01, "vessel_id": chr(n) * 1800, **text} for n in range(14, 26)]
    watched = through(Plan(), reports)[Topic.WATCHLIST]
    assert len(watched["vessels"]) == WATCHED
    assert len(json.dumps(watched)) < MIN_MESSAGE_BYTES


def test_the_watchlist_changes_when_one_vessel_takes_anothers_place():
    reports = [{"p_value": p, "vessel_id": v} for p, v in [(0.01, "a"), (0, "a"), (0.05, "b")]]
    watched = through(Plan(), reports, [1], restarts=())[Topic.WATCHLIST]["vessels"]
    assert [vessel["vessel_id"] for vessel in watched] == ["b"]


def test_evidence_is_dropped_once_its_vessel_is_flagged():
    topics = Topics()
    partition = topics.take_over(Plan(), TESTER)
    kept = []
    for p_values in ([0.01], [0.01, 0]):
        topics[Topic.OBSERVATIONS] = records([{"p_value": p, "vessel_id": 1} for p in p_values])
        topics.run(TESTER, partition)
        kept.append(len(partition.chain.stages["alerts"].save().evidence))
    assert kept == [1, 0]


def save(path, reports):
    path.write_text("\n".join(map(json.dumps, reports)))
    return path


def test_replay_leads_with_alerts_and_writes_their_table(tmp_path):
    feed, table = save(tmp_path / "feed.jsonl", FLEET), tmp_path / "alerts.csv"
    summary = json.loads(bluewatch("replay", feed, "--alerts", table, "--json").stdout)
    topics = through(Plan(), FLEET)
    assert summary["per_vessel"] == topics[Topic.METRICS]["per_vessel"]
    assert [v["vessel_id"] for v in summary["watchlist"]] == [
        v["vessel_id"] for v in topics[Topic.WATCHLIST]["vessels"]
    ]
    with table.open() as file:
        rows = [
            (row["reason"], float(row["level"]), row["late"] == "1") for row in csv.DictReader(file)
        ]
    assert rows == [(a["reason"], a["level"], a["late"]) for a in topics[Topic.ALERTS]]
    text = bluewatch("replay", feed).stdout
    assert text.startswith("Alerts")
    assert min(topics[Topic.ALERTS], key=lambda alert: alert["p_value"])["reason"] in text
    assert text.index("promises nothing") < text.index("Budget spent")
    assert "Estimated FDP" not in text


def test_an_allowance_finds_a_suspect_after_a_silence_and_needs_times(tmp_path):
    quiet = [{"p_value": 0.5, "vessel_id": n, "time": 600 * n} for n in range(20_000)]
    feed = save(tmp_path / "feed.jsonl", [*quiet, {"p_value": 1e-5, "vessel_id": "late"}])

    def summary(*options):
        return json.loads(bluewatch("replay", feed, "--json", *options).stdout)

    assert summary()["per_vessel"]["flagged"] == 0
    assert summary()["watchlist"][0]["vessel_id"] == "late"
    assert summary("--allowance", 0.1)["per_vessel"]["flagged"] == 1
    idle = summary("--allowance", 0.1, "--time-column", "none")
    assert any("--allowance is idle" in warning for warning in idle["warnings"])


@pytest.mark.parametrize(("floor", "starved"), [(None, 0.002), (0.002, None)])
def test_alerts_that_starve_while_discoveries_go_on_are_reported(floor, starved):
    rng = np.random.default_rng(0)
    reports = [
        {"p_value": 0.002 if vessel % 5 == 0 else max(rng.random(), 0.002), "vessel_id": vessel}
        for vessel in rng.integers(0, 500, 4000).tolist()
    ]
    reports[:0] = [{"p_value": 0.0}] * 30
    metrics = through(Plan(p_floor=floor), reports)[Topic.METRICS]
    assert metrics["discoveries"] > 700
    assert (metrics["starved_floor"], metrics["per_vessel"]["flagged"] > 90) == (
        starved,
        not starved,
    )


def test_the_alerts_command(deployment):
    assert "There is no topic" in run(deployment, "alerts").stderr
    hostile = "\x1b[2J\x9b[red]jumped\n219000000  p 0"
    first = {
        "p_value": 1e-9,
        "vessel_id": 1,
        "name": "Ærø",
        "lat": 55.5,
        "lon": -12,
        "reason": hostile,
    }
    with working(deployment, Plan()) as worker:
        send(deployment, [first, {"p_value": 0.2, "vessel_id": "near"}])
        eventually(lambda: settled(worker) == 2)
        lines = run(deployment, "alerts").stdout.splitlines()
        assert lines[0].startswith("1 Ærø  p 1.0e-09  level ")
        assert lines[0].endswith(r"at 55.5000, -12.0000  \x1b[2J\x9b[red]jumped\n219000000  p 0")
        assert "promises nothing" in lines[2]
        assert "near" in lines[3]
        printed = run(deployment, "alerts", "--json").stdout
        assert printed.strip().isprintable()
        found = json.loads(printed)
        assert found["alerts"] == read_json(deployment, "alerts")
        assert [vessel["vessel_id"] for vessel in found["watchlist"]] == ["near"]

        command = [*COMMAND, "alerts", "--follow", "--json", *where(deployment)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
            try:
                assert json.loads(follower.stdout.readline())["vessel_id"] == 1
                send(deployment, [first, first | {"vessel_id": 2}])
                assert json.loads(follower.stdout.readline())["vessel_id"] == 2
            finally:
                follower.send_signal(signal.SIGINT)
            assert (follower.stdout.read(), follower.wait()) == (b"", 0)
    assert [alert.key for alert in read(deployment, "alerts")] == [b"1", b"2"]
    assert run(deployment, "state", "reset", "--yes").returncode == 0
    found = json.loads(run(deployment, "alerts", "--json").stdout)
    assert (len(found["alerts"]), found["watchlist"]) == (2, [])
    send(deployment, [None], "watchlist")
    assert "Left out a record that is no watchlist" in run(deployment, "alerts").stderr


def test_many_vessels_are_remembered_through_restarts_and_compaction(deployment):
    reports = fleet(12_000, 100_000)
    create_topic(deployment, "checkpoints", config=EAGER_COMPACTION)
    for stops in ([0, 6000, *range(6100, 7001, 100)], [7000, 7001, 7100], [7100, 12_000]):
        with working(deployment, Plan()) as worker:
            for start, stop in pairwise(stops):
                send(deployment, reports[start:stop])
                eventually(lambda worker=worker, stop=stop: settled(worker) == stop)
        assert read_json(deployment, "checkpoints")[-1]["body"]["state"]["pieces"] > 1
        eventually(lambda: read(deployment, "checkpoints")[0].offset > 0)
    assert read_json(deployment, "alerts") == through(Plan(), reports)[Topic.ALERTS]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_vessel_on_two_partitions_raises_the_alarm(deployment, workers):
    def split(each):
        return sum(worker.metric("bluewatch_split_vessels") for worker in each)

    with ExitStack() as stack:
        each = [stack.enter_context(Worker(deployment, "--partitions", 2)) for _ in range(workers)]
        # A partitioner of the feed's own is no fault.
        for partition in (0, 1):
            own = [{"p_value": 0.5, "vessel_id": n} for n in range(partition, 200, 2)]
            send(deployment, own, partition=partition)
        read(deployment, "decisions", 200)
        time.sleep(LOOK_SECONDS + 1)
        assert split(each) == 0
        send(deployment, [{"p_value": 0.5, "vessel_id": 8}], partition=1)
        eventually(lambda: split(each) == 1, 30)
        events = [
            e
            for worker in each
            for e in worker.events("a vessel's reports arrive on several partitions")
        ]
        assert [event["partitions_by_vessel"] for event in events] == [{"8": [0, 1]}]

"""Blindness, the health of each sensor, and ceilings, as their users meet them."""

import json
import logging

import msgspec
import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import bluewatch as api
from pipeline.checkpoints.format import Settings
from pipeline.fdr.health import MAX_SENSORS, OTHERS
from pipeline.stages.health import NAME_LENGTH, label
from pipeline.stages.plan import Plan
from pipeline.study.simulation import Case, simulate
from pipeline.topics.deployment import Topic
from producers.observation.batch import Batch
from producers.observation.columns import texts
from producers.observation.encoding import json_lines
from tests.health_streams import blind_alerts, fleet, replayed, with_a_filter
from tests.kafka_support import read_json
from tests.streaming.test_agents import through
from tests.support import bluewatch


def as_records(batch):
    return list(map(json.loads, json_lines(batch).splitlines()))


def warning(summary, start):
    (found,) = [words for words in summary["warnings"] if words.startswith(start)]
    return found


@pytest.mark.parametrize("partitions", [1, 4])
def test_a_blind_run_says_so_and_either_cure_works(partitions):
    summary = replayed(fleet(0, 999), partitions=partitions)
    advice = blind_alerts(summary)
    assert summary["per_vessel"]["power"] < 0.1
    words = warning(summary, "Blind")
    assert f"1 in {advice['one_in']:,} chance" in words
    assert f"--allowance {advice['allowance']:g} " in words
    assert f"{advice['calibration_size']:,} ordinary scores" in words
    assert advice["allowance"] == pytest.approx(10_000 / 7 / 1000, rel=0.1)
    for cured in (
        replayed(fleet(0, 999), partitions=partitions, allowance=advice["allowance"]),
        replayed(fleet(0, advice["calibration_size"]), partitions=partitions),
    ):
        assert not blind_alerts(cured)
        assert cured["per_vessel"]["power"] > 0.5


def test_the_odds_are_the_floor_over_the_level():
    batch = fleet(0, 999, pi1=0.0)
    metrics = through(Plan(), as_records(batch))[Topic.METRICS]
    assert metrics["blind"]["tests"]["one_in"] == pytest.approx(0.001 / metrics["level"], rel=0.1)
    assert metrics["blind"]["tests"]["allowance"] is None


def test_setting_the_floor_of_a_starved_feed_is_not_passed_off_as_a_cure():
    ranks = fleet(0, 999)
    bare = Batch(p_value=ranks.p_value, truth=ranks.truth)
    assert "--p-floor 0.001. That may not be enough" in warning(replayed(bare), "Starved")
    floored = replayed(bare, p_floor=0.001)
    assert floored["power"] < 0.1
    assert "1 in " in warning(floored, "Discoveries are out of reach")


def test_a_run_that_was_long_blind_says_so_though_it_ends_well():
    quiet = fleet(0, 999, pi1=0.0)
    late = (np.arange(len(quiet)) > 6000) & (np.arange(len(quiet)) % 10 == 0)
    advice = blind_alerts(replayed(quiet.add(p_value=np.where(late, 0.0, quiet.p_value))))
    assert (advice["at_the_end"], round(advice["share"], 1)) == (False, 0.6)


def test_a_busy_feed_is_not_nagged():
    for seed in range(5):
        busy = fleet(seed, 4999, 0.1, 1000, 20)
        assert replayed(busy)["warnings"] == []


def test_the_terminal_and_the_report_say_it_too(tmp_path):
    feed, page = tmp_path / "feed.jsonl", tmp_path / "report.html"
    feed.write_bytes(json_lines(fleet(0, 99, vessels=1000)))
    result = bluewatch("replay", feed, "--report", page)
    assert "\nBlind " in result.stdout
    for text in (result.stderr, page.read_text()):
        assert "--allowance 1.5 " in text


def test_only_the_coarse_sensor_is_blind_and_no_times_give_no_allowance():
    busy = fleet(0, 99_999, pi1=0.1)
    coarse = np.arange(len(busy)) % 4 == 0
    batch = Batch(
        p_value=np.where(coarse, np.ceil(busy.p_value * 5) / 5, busy.p_value),
        vessel_id=busy.vessel_id,
        p_floor=np.where(coarse, 0.2, busy.p_floor),
        sensor=texts(np.where(coarse, "coarse", "fine").tolist()),
    )
    summary = replayed(batch)
    assert blind_alerts(summary)["allowance"] is None
    assert "give the records times" in warning(summary, 'Blind (sensor "coarse") for')


def test_a_wrong_clock_does_not_spoil_the_allowance():
    batch = fleet(0, 999)
    times = ["1970-01-01" if n % 5 == 0 else t for n, t in enumerate(batch.time.to_pylist())]
    advice = blind_alerts(replayed(batch.add(time=texts(times))))
    assert advice["allowance"] == pytest.approx(10_000 / 7 / 1000, rel=0.1)


def test_a_broken_sensor_is_named_and_only_its_decisions_are_marked():
    summary = replayed(with_a_filter(0, 0.01))
    radar, ais = summary["sensors"]["radar"], summary["sensors"]["ais"]
    assert summary["fdp"] > 0.4
    assert (radar["miscalibrated"], ais["miscalibrated"]) == (radar["tests"] - 64, 0)
    assert radar["discoveries"] + ais["discoveries"] == summary["discoveries"]
    assert "--p-ceiling 0.01." in warning(summary, 'Miscalibrated (sensor "radar"):')


def test_one_sensor_can_declare_its_ceiling():
    summary = replayed(with_a_filter(0, 0.01, declared=True))
    assert summary["fdp"] < 0.08
    assert summary["warnings"] == []
    for promise in ("guarantee", "alert_guarantee"):
        assert "under a ceiling" in summary[promise]
        assert "ceiling" not in replayed(with_a_filter(0, 0.01, n=100))[promise]


def test_a_ceiling_that_is_too_high_is_a_cliff_still():
    summary = replayed(Batch(p_value=np.random.default_rng(0).random(2000) / 100), p_ceiling=0.1)
    assert "--p-ceiling 0.01." in warning(summary, "Miscalibrated")


@pytest.mark.parametrize("rows", [30, 1000])
def test_class_probabilities_are_warned_of(rows):
    scores = expit(np.random.default_rng(0).normal(-5, 1.5, rows))
    summary = replayed(Batch(p_value=scores))
    assert summary["mostly_suspect"]
    assert "--score-column" in warning(summary, "Mostly suspect:")


def test_sensors_beyond_the_limit_share_a_bucket():
    names = [f"s{n}" for n in range(100)] * 2 + [None]
    counts = replayed(Batch(p_value=np.ones(201), sensor=texts(names)))["sensors"]
    expected = dict.fromkeys(names[:MAX_SENSORS], 2) | {OTHERS: 200 - 2 * MAX_SENSORS, "": 1}
    assert {name: each["tests"] for name, each in counts.items()} == expected


def test_names_are_made_safe_and_stay_distinct():
    names = ["x" * 999, "x" * 1000, "a\x1b[2J", "a\n[2J", 'a"b', "a\u202eb", OTHERS, "Skagen Ø"]
    labels = list(map(label, names))
    assert len({*labels, OTHERS}) == len(names) + 1
    assert all(each.isprintable() and len(each) <= NAME_LENGTH for each in labels)
    assert labels[-1] == names[-1]


@pytest.mark.parametrize("attack", [None, "blind"])
def test_what_is_tested_under_a_ceiling(attack):
    sent = [
        {"p_value": 0.025},
        {"p_value": 0.025, "p_ceiling": 0.5},
        {"p_value": 0.025, "p_ceiling": 1},
        {"p_value": 0.025, "p_ceiling": -3},
        {"p_value": 0.2, "p_floor": 0.3},
        {"p_value": 0.0, "p_floor": 0.01},
        {"p_value": 0.01, "p_floor": 0.01},
    ]
    topics = through(Plan(p_ceiling=0.1, attack=attack, zeta=0), sent)
    *tested, drawn = [decision.get("tested_p") for decision in topics[Topic.DECISIONS]]
    assert tested == [0.25, 0.05, None, 0.25, 1.0, 0.0]
    assert drawn == through(Plan(), sent)[Topic.DECISIONS][-1]["tested_p"] / 0.1
    assert [d["p_value"] for d in topics[Topic.DECISIONS]] == [s["p_value"] for s in sent]
    assert topics[Topic.METRICS]["above_ceiling"] == 1


def test_red_masks_within_the_ceiling():
    topics = through(Plan(p_ceiling=0.01, attack="mask", zeta=1), [{"p_value": 1e-9}] * 20)
    assert (topics[Topic.METRICS]["altered"], topics[Topic.METRICS]["above_ceiling"]) == (20, 0)
    for decision in topics[Topic.DECISIONS]:
        assert decision["tested_p"] == pytest.approx(decision["p_value"] * 100)


def test_the_api_warns_of_values_above_the_ceiling():
    with pytest.warns(UserWarning, match="Above the ceiling: 1 p-values"):
        result = api.replay(pl.DataFrame({"p": [0.25, 0.75]}), p_ceiling=0.5)
    assert result.decisions["tested_p"].to_list() == [0.5, 1.0]


def test_a_ceiling_keeps_both_promises_and_what_it_holds_back_is_missed():
    shape = {"n": 4000, "reps": 300, "reports": 4, "mu": 2.5, "in_range": 50}
    case, whole = Case(Plan(p_ceiling=0.01), **shape), Case(Plan(), **shape)
    outcomes = simulate([case, whole], cores=1)
    ours = outcomes[case]
    assert 0.005 < ours.fdr.mean < 0.05
    assert 0.005 < ours.per_vessel.mfdr < 0.05
    assert np.array_equal(ours.alternatives, outcomes[whole].alternatives)
    assert np.array_equal(ours.per_vessel.alternatives, outcomes[whole].per_vessel.alternatives)


def test_the_ceiling_is_pinned_and_without_one_the_settings_read_as_before():
    plain = Settings.of(Plan(procedure="lord"))
    assert list(json.loads(msgspec.json.encode(plain))) == [
        *("procedure", "alpha", "params", "partitions", "p_floor", "seed", "red")
    ]
    (difference,) = plain.differences(Settings.of(Plan(procedure="lord", p_ceiling=0.05)))
    assert difference == "--p-ceiling is 0.05, but the checkpoint has not set"


def troubled():
    """A filter, a coarse sensor, and more names than there is room for."""
    records = as_records(fleet(0, 999, vessels=1200))
    for n, record in enumerate(records):
        record["sensor"] = ("radar", "ais", "ais", f"s{n}")[n % 4]
        if n % 4 == 0:
            record |= {"p_value": record["p_value"] / 20, "p_floor": None}
        if n % 40 == 3:
            record["p_ceiling"] = 0.5
    return records[:3] + [record | {"p_floor": None} for record in records[3:100]] + records[100:]


@pytest.mark.parametrize("attack", [None, "mask"])
def test_the_alarms_do_not_depend_on_batches_or_restarts_and_are_logged(attack, caplog):
    caplog.set_level(logging.WARNING, "pipeline")
    plan = Plan(attack=attack)
    whole = through(plan, troubled())
    logged = {(r.message, r.sensor) for r in caplog.records}
    assert {("alerts are blind", "ais"), ("feed is miscalibrated", "radar")} <= logged
    assert ("feed is mostly suspect", "radar") in logged
    assert ("p-values above the ceiling were tested as 1", OTHERS) in logged
    assert ("feed is miscalibrated", "ais") not in logged
    sensors = whole[Topic.METRICS]["sensors"]
    assert (sensors["radar"]["miscalibrated"], sensors["ais"]["miscalibrated"]) == (True, False)
    assert sensors["ais"]["blind"]["alerts"]["allowance"] > 0
    cuts = [1, 2, *range(50, 1200, 97)]
    assert through(plan, troubled(), cuts) == whole
    assert through(plan, troubled(), cuts, restarts=[]) == whole


def test_kafka_gives_the_same_summary(broker, tmp_path):
    path = tmp_path / "feed.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in troubled()))
    command = ("replay", path, "--json", "--partitions", 2, "--attack", "mask")
    local = bluewatch(*command).stdout
    assert blind_alerts(json.loads(local))
    assert bluewatch(*command, "--broker", broker).stdout == local


def test_produce_stamps_the_ceiling(broker, deployment):
    where = ("--broker", broker, "--prefix", deployment.prefix)
    bluewatch("produce", "-", "--p-ceiling", 0.05, *where, input="p,p_ceiling\n0.01,\n0.02,0.5\n")
    assert [sent["p_ceiling"] for sent in read_json(deployment, "observations")] == [0.05, 0.5]


def test_compare_rescales():
    found = [
        json.loads(bluewatch("compare", "-", "--json", *more, input="p\n1e-4\n1e-3\n").stdout)
        for more in ((), ("--p-ceiling", 0.001))
    ]
    for plain, scaled in zip(*(each["procedures"] for each in found), strict=True):
        if not plain["online"]:
            assert (plain["discoveries"], scaled["discoveries"]) == (2, 0)
            assert "under a ceiling" in scaled["guarantee"]

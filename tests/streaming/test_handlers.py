import json
from itertools import pairwise

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.stages.plan import ATTACKS, Plan
from pipeline.topics.deployment import Topic
from pipeline.worker import handlers
from tests.streaming.helpers import records

OBSERVATIONS = st.fixed_dictionaries(
    {"p_value": st.sampled_from([0, 1e-9, 1e-4, 0.003, 1]) | st.floats(0, 1)},
    optional={"truth": st.booleans()},
)


def stored(stage):
    state = stage.state()
    return msgspec.json.decode(msgspec.json.encode(state), type=type(state))


def through(plan, values, cuts=()):
    """Every topic's records, with each stage restored from its stored state at every cut."""
    topics = {topic: [] for topic in Topic}
    red_state = blue_state = None
    for start, stop in pairwise([0, *sorted(cuts), len(values)]):
        batch, outputs = records(values)[start:stop], []
        if plan.attack:
            red = handlers.RedHandler(plan, "feed", 0, red_state)
            outputs.append(red.process(batch))
            red_state, delivered = stored(red.stage), outputs[0][Topic.DELIVERED]
            batch = records(delivered.values)
            if batch:
                batch[-1].headers = delivered.last_headers or []
        blue = handlers.TesterHandler(plan, "feed", 0, blue_state)
        outputs.append(blue.process(batch))
        blue_state = stored(blue.stage)
        for topic, outbox in (item for output in outputs for item in output.items()):
            topics[topic] += map(json.loads, outbox.values)
    topics[Topic.METRICS] = topics[Topic.METRICS][-1]
    del topics[Topic.DELIVERED]
    return topics


@given(
    st.lists(OBSERVATIONS | st.just(b"junk"), max_size=40),
    st.lists(st.integers(0, 40), max_size=5),
    st.sampled_from([None, *ATTACKS]),
    st.sampled_from([None, 1e-4]),
)
def test_outputs_do_not_depend_on_batches_or_restarts(values, cuts, attack, floor):
    plan = Plan(attack=attack, zeta=0.5, p_floor=floor, shadows=("lord",))
    whole = through(plan, values)
    assert through(plan, values, cuts) == whole
    metrics = whole[Topic.METRICS]
    assert metrics["tests"] + metrics["stolen"] + metrics["invalid"] == len(values)
    assert metrics["invalid"] == len(whole[Topic.DEAD_LETTERS]) == values.count(b"junk")
    assert metrics["stolen"] + metrics["altered"] == len(whole[Topic.CORRUPTIONS])


@given(st.lists(OBSERVATIONS | st.just(b"junk"), max_size=40))
def test_neither_truth_nor_invalid_records_change_a_level(values):
    bare = [{"p_value": value["p_value"]} for value in values if value != b"junk"]
    levels = [[d["level"] for d in through(Plan(), v)[Topic.DECISIONS]] for v in (values, bare)]
    assert levels[0] == levels[1]


def test_a_decision_is_the_observation_and_its_verdict():
    observation = {"p_value": 1e-9, "vessel_id": 7, "time": "noon", "id": "r-1", "truth": False}
    topics = through(Plan(), [observation | {"rejected": False}, {"p_value": 0.9}])
    level = Plan().tester().level
    first = observation | {"partition": 0, "index": 1, "level": level, "rejected": True}
    assert topics[Topic.DECISIONS][0] == first
    assert set(topics[Topic.DECISIONS][1]) == {"p_value", "partition", "index", "level", "rejected"}
    assert topics[Topic.DISCOVERIES] == [first]


def test_without_truth_fdp_and_power_are_absent():
    metrics = through(Plan(), [{"p_value": 1e-9}])[Topic.METRICS]
    assert metrics["discoveries"] == 1
    assert not {"fdp", "power"} & set(metrics)


def test_a_stolen_alternative_counts_as_missed_even_when_nothing_follows_it():
    topics = through(Plan(attack="single"), [{"p_value": 0, "truth": True}])
    assert topics[Topic.DECISIONS] == topics[Topic.DEAD_LETTERS] == []
    assert topics[Topic.CORRUPTIONS][0]["action"] == "stolen"
    metrics = topics[Topic.METRICS]
    assert (metrics["stolen"], metrics["alternatives"], metrics["power"]) == (1, 1, 0)


@pytest.mark.parametrize("attack", [None, "blind"])
def test_a_feed_cannot_choose_its_own_tested_p(attack):
    plan = Plan(attack=attack, zeta=0, p_floor=1e-4)
    [decision] = through(plan, [{"p_value": 0.9, "tested_p": 0}])[Topic.DECISIONS]
    assert not decision["rejected"]
    assert "tested_p" not in decision


def test_a_theft_does_not_move_the_draws_below_the_floor():
    values = [{"p_value": 1e-4, "id": n} for n in range(50)]
    draws = [
        {d["id"]: d["tested_p"] for d in through(plan, values)[Topic.DECISIONS]}
        for plan in (Plan(p_floor=1e-4), Plan(p_floor=1e-4, attack="blind", zeta=0.5))
    ]
    assert draws[1].items() < draws[0].items()

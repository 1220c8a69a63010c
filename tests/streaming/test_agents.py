"""The real agents and journal, on partitions whose transactions go to a dict."""

import asyncio
import json
from collections import defaultdict
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.checkpoints import journal
from pipeline.checkpoints.format import FORMAT, Checkpoint, Place, Settings
from pipeline.kafka.connection import Connection
from pipeline.stages.chain import Chain
from pipeline.stages.plan import ATTACKS, Plan
from pipeline.topics.deployment import Deployment, Topic
from pipeline.topics.roles import RED, roles
from pipeline.worker.app import AGENTS
from pipeline.worker.fetch import Fetch
from pipeline.worker.job import Job
from pipeline.worker.partition import OwnedPartition
from tests.streaming import helpers
from tests.streaming.helpers import records

OBSERVATIONS = st.fixed_dictionaries(
    {"p_value": st.sampled_from([0, 1e-9, 1e-4, 0.003, 1]) | st.floats(0, 1)},
    optional={
        "truth": st.booleans(),
        "vessel_id": st.integers(1, 6),
        "sensor": st.sampled_from([0, "0", "", "radar"]),
        "p_floor": st.sampled_from([0, 0.003]),
        "p_ceiling": st.sampled_from([0, 0.01, 1, 7]),
    },
)


class Topics(defaultdict):
    def __init__(self):
        super().__init__(list)

    async def commit(self, outputs, offsets):
        for topic, _, boxes in outputs:
            for box in boxes:
                for key, value in zip(box.keys, helpers.values(box), strict=True):
                    at = {"offset": len(self[topic]), "timestamp": 0}
                    self[topic].append(SimpleNamespace(key=key, value=value, headers=[], **at))
                if box.last_header:
                    self[topic][-1].headers = [box.last_header]

    def take_over(self, plan, role):
        stored = self[role.checkpoints]
        at = FORMAT.open(stored[-1].value) if stored else Checkpoint(0, {role.source: Place(0)})
        chain = Chain(plan, 0, role.name)
        chain.restore(journal.frames(0, at.state, {record.key: record for record in stored}))
        job = Job(Deployment(Connection("")), role, plan, Settings.of(plan), 0, 0, None)
        return OwnedPartition(job, self, at, chain)

    def run(self, role, partition):
        """One fetch, of all that is unread."""
        log = self[role.source]
        batch = SimpleNamespace(records=lambda start: iter(log[start:]), plain_size=0)

        async def fetches(fetch):
            yield fetch

        async def main():
            fetch = Fetch(partition, [batch], len(log), lambda: True)
            await AGENTS[role.name](fetches(fetch))
            return fetch.done.result()

        if error := asyncio.run(main()):
            raise error


def through(plan, values, cuts=(), restarts=None):
    """Every topic's records. The agents start over at every cut, or at those in `restarts`."""
    topics, owned = Topics(), {}
    for start, stop in pairwise([0, *sorted(cuts), len(values)]):
        topics[Topic.OBSERVATIONS] = records(values[:stop])
        for role in reversed(roles(plan)):
            if role not in owned or restarts is None or start in restarts:
                owned[role] = topics.take_over(plan, role)
            topics.run(role, owned[role])
    hidden = (Topic.OBSERVATIONS, Topic.DELIVERED, Topic.CHECKPOINTS, Topic.RED_CHECKPOINTS)
    found = {t: [json.loads(r.value) for r in topics[t]] for t in Topic if t not in hidden}
    return found | {
        topic: found[topic][-1] for topic in (Topic.METRICS, Topic.WATCHLIST) if found[topic]
    }


@given(
    st.lists(OBSERVATIONS | st.just(b"junk"), min_size=1, max_size=40),
    st.lists(st.integers(0, 40), max_size=5),
    st.sampled_from([None, *ATTACKS]),
    st.sampled_from([None, 1e-4]),
    st.sampled_from([None, 0.5]),
)
def test_outputs_do_not_depend_on_batches_or_restarts(values, cuts, attack, floor, ceiling):
    plan = Plan(attack=attack, zeta=0.5, p_floor=floor, p_ceiling=ceiling, shadows=("lord",))
    whole = through(plan, values)
    assert through(plan, values, cuts) == whole
    metrics = whole[Topic.METRICS]
    assert metrics["tests"] + metrics["stolen"] + metrics["invalid"] == len(values)
    assert metrics["invalid"] == len(whole[Topic.DEAD_LETTERS]) == values.count(b"junk")
    assert metrics["stolen"] + metrics["altered"] == len(whole[Topic.CORRUPTIONS])


@given(st.lists(OBSERVATIONS | st.just(b"junk"), min_size=1, max_size=40))
def test_neither_truth_nor_invalid_records_change_a_level(values):
    bare = [value | {"truth": None} for value in values if value != b"junk"] or [b"junk"]
    levels = [[d["level"] for d in through(Plan(), v)[Topic.DECISIONS]] for v in (values, bare)]
    assert levels[0] == levels[1]


def test_a_decision_is_the_observation_and_its_verdict():
    observation = {"p_value": 1e-9, "vessel_id": 7, "time": "noon", "id": "r-1", "truth": False}
    topics = through(Plan(), [observation | {"rejected": False}, {"p_value": 0.9}])
    level = Plan().tester().level
    first = observation | {"partition": 0, "index": 1, "level": level, "rejected": True, "run": 1}
    assert topics[Topic.DECISIONS][0] == first
    assert set(topics[Topic.DECISIONS][1]) == {
        "p_value",
        "partition",
        "index",
        "level",
        "rejected",
        "run",
    }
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
    assert 10 < len(draws[1]) < 40
    assert draws[1].items() < draws[0].items()


def test_a_masked_record_loses_its_draw():
    topics = through(Plan(p_floor=1e-6, attack="mask", zeta=1), [{"p_value": 1e-6}])
    [decision], [corruption] = topics[Topic.DECISIONS], topics[Topic.CORRUPTIONS]
    assert (decision["p_value"], decision["rejected"]) == (corruption["forwarded_p"], False)
    assert corruption["tested_p"] < corruption["p_value"] == 1e-6


def test_a_single_theft_comes_once_however_much_another_attack_stole():
    topics, stolen = Topics(), []
    for stop, attack in enumerate(["blind", "single", "single"], 1):
        topics[Topic.OBSERVATIONS] = records([{"p_value": 0, "truth": True}] * stop)
        topics.run(RED, topics.take_over(Plan(attack=attack, zeta=1), RED))
        stolen.append(len(topics[Topic.CORRUPTIONS]))
    assert stolen == [1, 2, 2]

"""Checkpoints that release 0.1.0 wrote go on as they did there.

Its worker decided the first 800 records of FEED on a real broker. The fixture holds its checkpoints
at that point, and all that it made of the rest. Never regenerate it.
"""

import gzip
import json
from pathlib import Path

import msgspec
import pytest

from pipeline.checkpoints.format import FORMAT, Settings
from pipeline.stages.plan import Plan
from pipeline.topics.deployment import Topic
from pipeline.topics.roles import roles
from tests.streaming.helpers import records
from tests.streaming.test_agents import Topics

FIXTURE = Path(__file__).parent / "fixtures" / "checkpoints-format-1.json.gz"
RELEASED = json.loads(gzip.decompress(FIXTURE.read_bytes()))
FEED = [
    {"p_value": (n * 7919 % 1009 / 1009) ** (12 if n % 7 == 0 else 1), "id": n, "truth": n % 7 == 0}
    for n in range(1200)
]


def near(records):
    """The rules with a ledger depend on a least-squares fit, whose last bits vary by machine."""
    return [
        {k: pytest.approx(v, rel=1e-9) if isinstance(v, float) else v for k, v in record.items()}
        for record in records
    ]


@pytest.mark.parametrize("old", RELEASED.values(), ids=RELEASED)
def test_format_1_opens_whole_and_goes_on_as_it_did(old):
    plan, topics, statuses = msgspec.convert(old["plan"], Plan), Topics(), {}
    topics[Topic.OBSERVATIONS] = records([b"junk", *FEED])
    for role in roles(plan):
        topics[role.checkpoints] = records([old["checkpoints"][role.checkpoints].encode()])
        checkpoint = FORMAT.open(topics[role.checkpoints][0].value)
        assert (checkpoint.settings, checkpoint.run) == (Settings.of(plan), 1)
        assert checkpoint.places[role.source].last is not None
        if role.source is Topic.DELIVERED:
            topics[role.source] = records([None] * checkpoint.places[role.source].offset)
    for role in reversed(roles(plan)):
        partition = topics.take_over(plan, role)
        topics.run(role, partition)
        statuses[role.name] = msgspec.to_builtins(topics.take_over(plan, role).status)

    for topic in (Topic.DECISIONS, Topic.CORRUPTIONS):
        ours = [json.loads(record.value) for record in topics[topic]]
        theirs = [record | {"run": 1} for record in old[topic]]
        assert ours == (theirs if plan.procedure == "paced" else near(theirs))
    metrics = json.loads(topics[Topic.METRICS][-1].value)
    assert [{name: metrics[name] for name in old["metrics"]}] == near([old["metrics"]])
    readings = statuses["tester"]["shadows"]
    assert readings.keys() == old["shadows"].keys()
    pairs = [(readings[name], old["shadows"][name]) for name in readings]
    if plan.attack:
        pairs.append((statuses["red"]["unattacked"], old["unattacked"]))
    for ours, theirs in pairs:
        assert ours.pop("tally") == theirs["tally"]
        assert [ours] == near([{name: theirs[name] for name in ours}])


def test_state_show_has_the_figures_of_format_1():
    checkpoint = FORMAT.open(RELEASED["tester"]["checkpoints"]["checkpoints"].encode())
    assert checkpoint.figures["tests"] == 800
    assert checkpoint.figures["level"] == RELEASED["tester"]["decisions"][0]["level"]

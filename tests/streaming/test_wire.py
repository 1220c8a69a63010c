import base64
import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.topics import reading, wire
from pipeline.topics.deployment import Topic
from pipeline.topics.setup import MIN_MESSAGE_BYTES
from producers.observation.batch import InvalidRow
from producers.observation.schema import MAX_DEPTH, MAX_RECORD_BYTES, Observation
from tests.streaming import helpers
from tests.streaming.helpers import records

GOOD = b'{"p_value": 0.5}'


def decode(fetched):
    batch = wire.read(Topic.OBSERVATIONS, fetched).batch
    return batch.key, batch.records, [(row.line, row.reason) for row in batch.invalid]


def nested(depth):
    return b'{"p_value": 0.5, "x": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


def padded(size):
    return GOOD[:-1] + b" " * (size - len(GOOD)) + b"}"


INVALID = {
    b"suspect!": "malformed",
    b'{"p_value": 0.5} {"p_value": 0.5}': "trailing",
    b'{"p_value": 0.5, "vessel_id": "\xff"}': "not UTF-8",
    b'{"p_value": 0.5, "ignored": "\xff"}': "not UTF-8",
    '{"p_value": 0.5}'.encode("utf-16"): "not UTF-8",
    b"": "empty",
    None: "null",
    b"null": "Expected `object`",
    b"0.5": "Expected `object`",
    b"{}": "missing required field `p_value`",
    b'{"p_value": null}': "p_value",
    b'{"p_value": true}': "p_value",
    b'{"p_value": "0.5"}': "p_value",
    b'{"p_value": NaN}': "malformed",
    b'{"p_value": 1e999}': "out of range",
    b'{"p_value": -0.001}': ">= 0",
    b'{"p_value": 1.0000001}': "<= 1",
    b'{"p_value": 0.5, "truth": "maybe"}': "truth",
    b'{"p_value": 0.5, "vessel_id": ["a"]}': "vessel_id",
    nested(MAX_DEPTH + 1): "nested more than 128",
    b"[" * 60_000: "nested more than 128",
    padded(MAX_RECORD_BYTES + 1): "the limit is 65536",
}


@pytest.mark.parametrize(("value", "reason"), INVALID.items(), ids=range(len(INVALID)))
def test_an_invalid_record_has_its_reason_and_spares_its_neighbours(value, reason):
    keys, valid, invalid = decode(records([GOOD, value, GOOD]))
    assert (len(keys), valid) == (2, [Observation(0.5)] * 2)
    [(offset, found)] = invalid
    assert offset == 1
    assert reason in found


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"p_value": 0}, Observation(0.0)),
        ({"p_value": 1, "vessel_id": 219000606, "truth": 1}, Observation(1, 219000606, truth=1)),
        ({"p_value": 0.5, "level": "x", "more": {"a": [1]}, "id": None}, Observation(0.5)),
        ({"p_value": 0.5, "id": "[" * 500}, Observation(0.5, id="[" * 500)),
        ({"p_value": 0.5, "more": [[]] * 500}, Observation(0.5)),
        ('{"p_value": 0.5, "vessel_id": "Ærø"}'.encode(), Observation(0.5, "Ærø")),
        (nested(MAX_DEPTH), Observation(0.5)),
        (padded(MAX_RECORD_BYTES), Observation(0.5)),
    ],
    ids=range(8),
)
def test_valid_records(value, expected):
    assert decode(records([value], key=None)) == ([None], [expected], [])


def test_a_key_has_a_limit_too():
    _, valid, [(_, reason)] = decode(records([GOOD], key=b"k" * (reading.MAX_KEY_BYTES + 1)))
    assert not valid
    assert "the key has 4097 bytes" in reason


def test_a_dead_letter_keeps_the_bytes_and_always_fits():
    [small], [huge] = records([b"\xff\x00"]), records([b"\0" * 5_000_000], key=b"\0" * 5_000_000)
    batch = SimpleNamespace(invalid=[InvalidRow(0, "\0" * reading.MAX_REASON)])
    [small], [huge] = (
        helpers.values(wire.dead_letters("t" * 249, 2, [r], batch)) for r in (small, huge)
    )
    letter = json.loads(small)
    assert (base64.b64decode(letter["value_base64"]), letter["truncated"]) == (b"\xff\x00", False)
    assert (json.loads(huge)["size"], json.loads(huge)["truncated"]) == (5_000_000, True)
    assert len(huge) < min(100_000, MIN_MESSAGE_BYTES)


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)
OBJECTS = st.fixed_dictionaries(
    {"p_value": st.floats(0, 1) | JSON},
    optional=dict.fromkeys(
        ["vessel_id", "time", "id", "truth", "extra", "name", "lat", "details"], JSON
    ),
).map(lambda fields: json.dumps(fields).encode())
MANGLED = st.builds(
    lambda value, at, junk: value[:at] + junk + value[at + 1 :],
    OBJECTS,
    st.integers(0, 40),
    st.binary(max_size=2),
)


@settings(max_examples=200)
@given(st.lists(OBJECTS | MANGLED | st.binary() | st.sampled_from(list(INVALID)), max_size=6))
def test_fuzzed_records_get_the_same_verdict_together_and_alone(values):
    batch = records(values)
    _, valid, invalid = decode(batch)
    alone = [decode([record]) for record in batch]
    assert valid == [observation for _, found, _ in alone for observation in found]
    assert invalid == [fault for _, _, found in alone for fault in found]
    assert len(valid) + len(invalid) == len(values)
    assert all(0 <= observation.p_value <= 1 for observation in valid)
    written = helpers.values(wire.outbox(wire.read(Topic.OBSERVATIONS, batch).batch))
    assert decode(records(written))[1] == valid

import base64
import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.topics import wire
from pipeline.topics.setup import MIN_MESSAGE_BYTES
from producers.observation.schema import Observation
from tests.streaming.helpers import records

DECODER = wire.Decoder(Observation)
GOOD = b'{"p_value": 0.5}'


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
    nested(wire.MAX_DEPTH + 1): "nested more than 128",
    b"[" * 60_000: "nested more than 128",
    padded(wire.MAX_RECORD_BYTES + 1): "the limit is 65536",
}


@pytest.mark.parametrize(("value", "reason"), INVALID.items(), ids=range(len(INVALID)))
def test_an_invalid_record_has_its_reason_and_spares_its_neighbours(value, reason):
    keys, valid, invalid = DECODER.decode(records([GOOD, value, GOOD]))
    assert (len(keys), valid) == (2, [Observation(0.5)] * 2)
    [(record, found)] = invalid
    assert record.offset == 1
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
        (nested(wire.MAX_DEPTH), Observation(0.5)),
        (padded(wire.MAX_RECORD_BYTES), Observation(0.5)),
    ],
    ids=range(8),
)
def test_valid_records(value, expected):
    assert DECODER.decode(records([value], key=None)) == ([None], [expected], [])


def test_a_key_has_a_limit_too():
    _, valid, [(_, reason)] = DECODER.decode(records([GOOD], key=b"k" * (wire.MAX_KEY_BYTES + 1)))
    assert not valid
    assert "the key has 4097 bytes" in reason


def test_a_dead_letter_keeps_the_bytes_and_always_fits():
    [small], [huge] = records([b"\xff\x00"]), records([b"\0" * 5_000_000], key=b"\0" * 5_000_000)
    letter = wire.dead_letter("t", 2, small, "why")
    assert (base64.b64decode(letter.value_base64), letter.truncated) == (b"\xff\x00", False)
    letter = wire.dead_letter("t" * 249, 2, huge, "\0" * wire.MAX_REASON)
    assert (letter.size, letter.truncated) == (5_000_000, True)
    assert len(msgspec.json.encode(letter)) < min(100_000, MIN_MESSAGE_BYTES)


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)
OBJECTS = st.fixed_dictionaries(
    {"p_value": st.floats(0, 1) | JSON},
    optional=dict.fromkeys(["vessel_id", "time", "id", "truth", "extra"], JSON),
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
    _, valid, invalid = DECODER.decode(batch)
    alone = [DECODER.decode([record]) for record in batch]
    assert valid == [observation for _, found, _ in alone for observation in found]
    assert invalid == [fault for _, _, found in alone for fault in found]
    assert len(valid) + len(invalid) == len(values)
    assert all(0 <= p <= 1 for p in wire.floats(valid, "p_value"))
    assert len(wire.truths(valid)) == len(valid)
    assert DECODER.decode(records(wire.encode(valid)))[1] == valid

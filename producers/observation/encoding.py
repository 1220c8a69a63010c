"""Records as JSON, for topics and files alike."""

import re
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np

from producers.base.arrays import Bytes, Ints
from producers.base.jit import cached_jit
from producers.observation.batch import Batch
from producers.observation.schema import (
    FIELDS,
    MAX_DEPTH,
    MAX_RECORD_BYTES,
    Field,
    Kind,
    Observation,
    record_type,
)

_ENCODER = msgspec.json.Encoder()
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_BRACKET = re.compile(rb"[\[\]{}]")
_COMMA, _NEWLINE = b",\n"


from_json = msgspec.json.Decoder(Observation).decode
"""For one of the lines that `json_lines` wrote."""


def json_lines(batch: Batch, added: tuple[Field, ...] = ()) -> bytes:
    """Each observation on a line, with the `added` fields. What has no value is left out."""
    return json_rows(batch, added)[0].tobytes()


def json_rows(batch: Batch, added: tuple[Field, ...]) -> tuple[Bytes, Ints, Ints]:
    """The same, with where each record starts and ends."""
    text, ends = _lines(batch.records)
    if any(field.name in batch for field in added):
        tails, tail_ends = _lines(map(record_type(added), *map(batch.values, added)))
        joined = np.empty(len(text) + len(tails), np.uint8)
        text = joined[: _join(text, tails, ends, tail_ends, joined)]
        text.flags.writeable = False
    starts = np.zeros_like(ends)
    starts[1:] = ends[:-1] + 1
    return text, starts, ends


def _lines(records: Iterable[object]) -> tuple[Bytes, Ints]:
    text = np.frombuffer(_ENCODER.encode_lines(records), np.uint8)
    return text, np.flatnonzero(text == _NEWLINE)


def as_dicts(batch: Batch, added: tuple[Field, ...]) -> list[dict[str, Any]]:
    records = msgspec.json.Decoder(record_type(FIELDS + added)).decode_lines(
        json_lines(batch, added)
    )
    return list(map(msgspec.structs.asdict, records))


@cached_jit
def _join(left: Bytes, right: Bytes, left_ends: Ints, right_ends: Ints, joined: Bytes) -> int:
    """Make one object of the two on each pair of lines. `left_ends` moves to the new lines' ends.

    Unsigned indexes copy much faster.
    """
    at = head = tail = 0
    for line in range(len(left_ends)):
        size = left_ends[line] - 1 - head
        for n in range(size):
            joined[np.uint64(at + n)] = left[np.uint64(head + n)]
        joined[at + size] = _COMMA
        at += size + (right_ends[line] - tail > 2)
        size = right_ends[line] - tail
        for n in range(size):
            joined[np.uint64(at + n)] = right[np.uint64(tail + 1 + n)]
        at, head, tail = at + size, left_ends[line] + 1, right_ends[line] + 1
        left_ends[line] = at - 1
    return at


def too_deep(value: bytes, depth: int = MAX_DEPTH) -> bool:
    """msgspec's own limit depends on the call stack, and a verdict must not."""
    if value.count(b"[") + value.count(b"{") <= depth:
        return False
    brackets = _BRACKET.findall(_STRING.sub(b"", value))
    return max(accumulate(1 if b in b"[{" else -1 for b in brackets), default=0) > depth


def as_object(text: str | None) -> str | None:
    """A JSON object on one line: the text itself if it is one, and otherwise {"value": ...}."""
    if not text or text == "null":
        return None
    value: Any = text
    try:
        compact = msgspec.json.format(text.encode(), indent=-1)
    except (ValueError, RecursionError):
        pass
    else:
        if compact.startswith(b"{") and not too_deep(compact, MAX_DEPTH - 1):
            return compact.decode()
        if not too_deep(compact, MAX_DEPTH - 2):
            value = msgspec.Raw(compact)
    return _ENCODER.encode({"value": value}).decode()


def excess(record: Any) -> list[str]:
    """The describing fields without which a record fits on a topic, the longest first."""
    over = len(_ENCODER.encode(record)) - MAX_RECORD_BYTES
    values = {f.name: getattr(record, f.name) for f in FIELDS if f.kind in (Kind.TEXT, Kind.OBJECT)}
    sizes = {name: len(_ENCODER.encode(value)) for name, value in values.items() if value}
    names = []
    for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if over > 0:
            names.append(name)
            over -= sizes[name]
    return names

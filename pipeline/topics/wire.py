"""The JSON on the topics, and the limits of a valid observation."""

import base64
import re
from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import Generic, TypeVar

import msgspec
import numpy as np

from pipeline.kafka.fastpath import Record
from producers.base.arrays import ALTERNATIVE, NULL, UNKNOWN, Codes, Floats
from producers.observation.schema import Observation, Probability, Truth

MAX_RECORD_BYTES = 64 << 10
MAX_OUTPUT_BYTES = 2 * MAX_RECORD_BYTES
"""For records that we wrote: an observation with fields added."""
MAX_KEY_BYTES = 4 << 10
MAX_DEPTH = 128
MAX_REASON = 300

TRUTH_CODES: dict[Truth, int] = {True: ALTERNATIVE, False: NULL, None: UNKNOWN}
_TRUTH_BYTES = {truth: code % 256 for truth, code in TRUTH_CODES.items()}
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_BRACKET = re.compile(rb"[\[\]{}]")
_ENCODER = msgspec.json.Encoder()


class Delivered(Observation):
    """An observation that Red let through."""

    tested_p: Probability | None = None


# No field below ever holds its default, so none is omitted.
class Decision(Delivered):
    partition: int = -1
    index: int = 0
    level: float = -1.0
    rejected: bool | None = None
    miscalibrated: bool = False
    """Present, and true, only while the feed stands as miscalibrated."""


class Corruption(Delivered):
    """An observation that Red struck, as the feed sent it."""

    partition: int = -1
    ordinal: int = -1
    """Its place among the partition's valid observations, from 0."""
    level: float = -1.0
    action: str = ""
    forwarded_p: float | None = None


class DeadLetter(msgspec.Struct):
    reason: str
    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    size: int
    truncated: bool
    key_base64: str | None
    value_base64: str | None


T = TypeVar("T", bound=Observation)


class Decoder(Generic[T]):
    def __init__(self, record_type: type[T], max_bytes: int = MAX_RECORD_BYTES) -> None:
        self._decode = msgspec.json.Decoder(record_type).decode
        self._max_bytes = max_bytes

    def decode(
        self, records: Sequence[Record]
    ) -> tuple[list[bytes | None], list[T], list[tuple[Record, str]]]:
        """The valid records' keys and values, and each invalid record with its reason."""
        keys = list(map(attrgetter("key"), records))
        values = list(map(attrgetter("value"), records))
        try:
            if self._plain(keys, values):
                return keys, list(map(self._decode, values)), []
        except (ValueError, TypeError):
            pass
        keys, valid, invalid = [], [], []
        for record in records:
            try:
                valid.append(self._decode_one(record))
                keys.append(record.key)
            except ValueError as error:
                invalid.append((record, str(error)[:MAX_REASON]))
        return keys, valid, invalid

    def _plain(self, keys: list[bytes | None], values: list[bytes]) -> bool:
        """Whether the whole batch passes the checks that msgspec does not make."""
        longest = max(map(len, values), default=0)
        return (
            longest <= self._max_bytes
            and max(map(len, filter(None, keys)), default=0) <= MAX_KEY_BYTES
            and all(map(bytes.isascii, values))
            and (longest <= MAX_DEPTH or not any(map(_too_deep, _long(values))))
        )

    def _decode_one(self, record: Record) -> T:
        value = record.value
        if not value:
            raise ValueError("the value is null" if value is None else "the value is empty")
        if len(value) > self._max_bytes:
            raise ValueError(f"the value has {len(value)} bytes; the limit is {self._max_bytes}")
        if record.key and len(record.key) > MAX_KEY_BYTES:
            raise ValueError(f"the key has {len(record.key)} bytes; the limit is {MAX_KEY_BYTES}")
        try:
            value.decode()
        except UnicodeDecodeError as error:
            raise ValueError(f"not UTF-8 (byte {error.start})") from None
        if _too_deep(value):
            raise ValueError(f"nested more than {MAX_DEPTH} deep")
        return self._decode(value)


def _long(values: list[bytes]) -> list[bytes]:
    return [value for value in values if len(value) > MAX_DEPTH]


def _too_deep(value: bytes) -> bool:
    """msgspec's own limit depends on the call stack, and a verdict must not."""
    if value.count(b"[") + value.count(b"{") <= MAX_DEPTH:
        return False
    brackets = _BRACKET.findall(_STRING.sub(b"", value))
    return max(accumulate(1 if b in b"[{" else -1 for b in brackets), default=0) > MAX_DEPTH


def encode(records: Iterable[msgspec.Struct]) -> list[bytes]:
    """One JSON value each. JSON escapes every newline within a value."""
    return _ENCODER.encode_lines(records).split(b"\n")[:-1]


def dead_letter(topic: str, partition: int, record: Record, reason: str) -> DeadLetter:
    """Under 100 KB whatever the record's size, since what is past the limits is cut."""
    key, value = record.key, record.value
    size = len(value or b"")
    return DeadLetter(
        reason,
        topic,
        partition,
        record.offset,
        record.timestamp,
        size,
        size > MAX_RECORD_BYTES or len(key or b"") > MAX_KEY_BYTES,
        None if key is None else base64.b64encode(key[:MAX_KEY_BYTES]).decode(),
        None if value is None else base64.b64encode(value[:MAX_RECORD_BYTES]).decode(),
    )


def floats(records: Sequence[Observation], field: str) -> Floats:
    """A field of every record, NaN where it is absent."""
    return np.fromiter(map(attrgetter(field), records), np.float64, len(records))


def truths(records: Sequence[Observation]) -> Codes:
    codes = bytes(map(_TRUTH_BYTES.__getitem__, map(attrgetter("truth"), records)))
    return np.frombuffer(codes, np.int8)

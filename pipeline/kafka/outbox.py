"""Records on their way out, and Kafka's record format for them, with no Python object for each.

A batch is a header of 61 bytes and its records. A record is its length, no attributes, its distance
from the batch's time and offset, its key, its value and its headers. All numbers but those of the
header are zigzag varints.
"""

import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import google_crc32c
import numpy as np

from producers.base.arrays import Bytes, Flags, Ints
from producers.base.jit import cached_jit, compiled

_HEAD = struct.Struct(">qiibI")
"""Offset, length, leader epoch, format, and the checksum of all that follows."""
_CHECKED_HEAD = struct.Struct(">hiqqqhii")
"""Attributes, last offset, first and last time, producer id, epoch and sequence, and the count."""
_HEAD_BYTES = _HEAD.size + _CHECKED_HEAD.size
_TRANSACTIONAL = 0x10
_RECORD_OVERHEAD = 40
"""More than all the numbers of a record can take."""


class Outbox(NamedTuple):
    """Value i is `data[starts[i]:ends[i]]`."""

    keys: Sequence[bytes | None]
    data: Bytes
    starts: Ints
    ends: Ints
    last_header: tuple[str, bytes] | None = None

    @classmethod
    def of(cls, keys: Sequence[bytes | None], values: Sequence[bytes]) -> "Outbox":
        bounds = np.array([0, *accumulate(map(len, values))])
        return cls(keys, np.frombuffer(b"".join(values), np.uint8), bounds[:-1], bounds[1:])

    def where(self, kept: Flags) -> "Outbox":
        rows = np.flatnonzero(kept)
        keys = [self.keys[row] for row in rows.tolist()]
        return Outbox(keys, self.data, self.starts[rows], self.ends[rows])

    def batches(self, limit: int) -> Iterator[tuple[int, bytes]]:
        """Runs of records and their number. Unless it is one record, a batch fits in `limit`."""
        keys, key_sizes = _joined(self.keys)
        name, value = self.last_header or ("", b"")
        header = np.frombuffer(name.encode(), np.uint8), np.frombuffer(value, np.uint8)
        columns = np.frombuffer(keys, np.uint8), key_sizes, self.data, self.starts, self.ends
        sizes = key_sizes + (self.ends - self.starts + _RECORD_OVERHEAD)
        room = min(int(sizes.sum()), limit + int(sizes.max(initial=0))) + sum(map(len, header))
        out, row, key_at = np.empty(room, np.uint8), 0, 0
        while row < len(key_sizes):
            stop, key_at, size = _write(*columns, *header, row, key_at, limit - _HEAD_BYTES, out)
            yield stop - row, out[:size].tobytes()
            row = stop


def sealed(
    records: bytes, count: int, time_ms: int, transactional: bool, producer: tuple[int, int, int]
) -> bytes:
    """A whole batch. `producer` is its id, epoch and sequence number."""
    attributes = _TRANSACTIONAL if transactional else 0
    checked = _CHECKED_HEAD.pack(attributes, count - 1, time_ms, time_ms, *producer, count)
    crc = google_crc32c.extend(google_crc32c.value(checked), records)
    return b"".join([_HEAD.pack(0, _HEAD_BYTES - 12 + len(records), -1, 2, crc), checked, records])


def _joined(keys: Sequence[Any]) -> tuple[bytes, Ints]:
    """A null has the size -1."""
    try:
        return b"".join(keys), np.fromiter(map(len, keys), np.int64, len(keys))
    except TypeError:
        sizes = np.array([-1 if key is None else len(key) for key in keys])
        return b"".join(filter(None, keys)), sizes


@cached_jit
def _write(
    keys: Bytes,
    key_sizes: Ints,
    data: Bytes,
    starts: Ints,
    ends: Ints,
    name: Bytes,
    value: Bytes,
    first: int,
    key_at: int,
    limit: int,
    out: Bytes,
) -> tuple[int, int, int]:
    """Write rows from `first` on. Returns the next row, the place of its key, and the size."""
    at = 0
    for row in range(first, len(starts)):
        key, size = key_sizes[row], ends[row] - starts[row]
        headed = len(name) > 0 and row == len(starts) - 1
        length = 3 + _width(row - first) + _width(key) + max(key, 0) + _width(size) + size
        if headed:
            length += _width(len(name)) + len(name) + _width(len(value)) + len(value)
        if row > first and at + _width(length) + length > limit:
            return row, key_at, at
        at = _number(out, _number(out, _number(out, at, length), 0), 0)
        at = _field(out, _number(out, at, row - first), keys, key_at, key)
        at = _number(out, _field(out, at, data, starts[row], size), int(headed))
        if headed:
            at = _field(out, _field(out, at, name, 0, len(name)), value, 0, len(value))
        key_at += max(key, 0)
    return len(starts), key_at, at


@compiled
def _width(number: int) -> int:
    return 1 + (number >= 1 << 6) + (number >= 1 << 13) + (number >= 1 << 20) + (number >= 1 << 27)


@compiled
def _number(out: Bytes, at: int, number: int) -> int:
    rest = (number << 1) ^ (number >> 63)
    while rest > 0x7F:
        out[at] = rest & 0x7F | 0x80
        at, rest = at + 1, rest >> 7
    out[at] = rest
    return at + 1


@compiled
def _field(out: Bytes, at: int, source: Bytes, start: int, size: int) -> int:
    at = _number(out, at, size)
    for n in range(size):
        out[np.uint64(at + n)] = source[np.uint64(start + n)]
    return at + max(size, 0)

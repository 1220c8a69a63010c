"""A tester as bytes."""

import zlib
from typing import Any

import msgspec

from pipeline.fdr.errors import DamagedSnapshot, NewerSnapshot
from producers.base.envelope import Format, NewerError, UnreadableError


class Snapshot(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    alpha: float
    partitions: int
    params: dict[str, float | str]
    state: bytes
    """Little-endian float64s."""


def _read_format_1(data: bytes) -> Any:
    """Little-endian: BWFD | 1 (u16) | n (u16) | settings (n bytes of JSON) | state | CRC-32."""
    if zlib.crc32(data[:-4]) != int.from_bytes(data[-4:], "little"):
        raise ValueError("its checksum does not match")
    end = 8 + int.from_bytes(data[6:8], "little")
    return msgspec.json.decode(data[8:end], type=dict) | {"state": data[end:-4]}


def _make_room_for_repeats(body: Any) -> Any:
    """`paced` gains an empty slow pot, and an empty memory of 32 vessels."""
    if body["name"] == "paced":
        body["state"] += bytes(8 * (1 + 32))
    return body


FORMAT = Format("snapshot", Snapshot, [_make_room_for_repeats], (b"BWFD\1\0", _read_format_1))


def read(data: bytes) -> Snapshot:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise damaged(f"it is {type(data).__name__}, not bytes")
    try:
        return FORMAT.open(bytes(data))
    except UnreadableError as error:
        kind = NewerSnapshot if isinstance(error, NewerError) else DamagedSnapshot
        raise kind(f"The snapshot {error}.") from error


def damaged(reason: str) -> DamagedSnapshot:
    return DamagedSnapshot(f"The snapshot is damaged ({reason.rstrip('.')}).")

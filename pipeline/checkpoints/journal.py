"""A chain's state of any size, kept exactly once at a constant cost for each record.

The state is a row of frames. The first is whole, and each transaction appends one, in which a
`Journaled` stage has only its entry. Once those outweigh the whole, the row starts anew.

The row is cut into pieces that fit any topic which a worker accepts. Piece n of partition p has
the key "p.n", so compaction drops a row as the next overwrites it. The checkpoint, in the same
transaction, counts the pieces and has their checksum. A small state stands in the checkpoint.
"""

import struct
import zlib
from collections.abc import Iterator

import msgspec

from pipeline.kafka.fastpath import Record
from pipeline.kafka.outbox import Outbox
from pipeline.stages.chain import Chain, Frame

PIECE_BYTES = 180_000
INLINE_BYTES = 16_384
COMMIT_BYTES = 2048
"""What a transaction weighs besides its frame, in the time that recovery takes to read it."""

_LENGTH = struct.Struct("<Q")
_ENCODER = msgspec.msgpack.Encoder()


class Stored(msgspec.Struct, frozen=True, omit_defaults=True):
    inline: bytes = b""
    pieces: int = 0
    crc32: int = 0


class Journal:
    """The writer's side. It starts with a whole frame, and is thrown away if a commit fails."""

    def __init__(self, partition: int) -> None:
        self._partition = partition
        self._stored = Stored()
        self._room = 0

    def write(self, chain: Chain) -> tuple[Stored, Iterator[Outbox]]:
        """Call it after each batch, and commit both results with that batch's outputs."""
        before = self._stored
        if self._room > 0:
            frame = encode(chain.save(whole=False))
            self._room -= len(frame) + COMMIT_BYTES
        if self._room <= 0:
            before, frame = Stored(), encode(chain.save(whole=True))
            if len(frame) <= INLINE_BYTES:
                return Stored(inline=bytes(frame)), iter(())
            self._room = len(frame)
        view, starts = memoryview(frame), range(0, len(frame), PIECE_BYTES)
        self._stored = Stored(b"", before.pieces + len(starts), zlib.crc32(frame, before.crc32))
        return self._stored, (
            Outbox.of(
                [_key(self._partition, n)], [msgspec.json.encode(view[at : at + PIECE_BYTES])]
            )
            for n, at in enumerate(starts, before.pieces)
        )


def encode(frame: object) -> bytearray:
    """Its length, and then the frame in MessagePack."""
    data = bytearray(_LENGTH.size)
    _ENCODER.encode_into(frame, data, _LENGTH.size)
    _LENGTH.pack_into(data, 0, len(data))
    return data


def keys(partition: int, stored: Stored) -> list[bytes]:
    return [_key(partition, n) for n in range(stored.pieces)]


def frames(partition: int, stored: Stored, pieces: dict[bytes, Record]) -> Iterator[Frame]:
    """`pieces` holds the newest record for each of `keys`, and is used up. Raises ValueError."""
    data = bytearray(stored.inline)
    for key in keys(partition, stored):
        if key not in pieces:
            raise ValueError(f"its piece {key.decode()} is missing")
        data += msgspec.json.decode(pieces.pop(key).value or b"", type=bytes)
    if stored.pieces and zlib.crc32(data) != stored.crc32:
        raise ValueError("the checksum of its pieces does not match")
    rest = memoryview(data)
    while rest:
        length = int.from_bytes(rest[: _LENGTH.size], "little")
        yield msgspec.msgpack.decode(rest[_LENGTH.size : length], type=Frame)
        rest = rest[length:]


def _key(partition: int, piece: int) -> bytes:
    return b"%d.%d" % (partition, piece)

"""The envelope of all that users store: checkpoints, snapshots and calibrations.

    {"kind": "snapshot", "format": 2, "crc32": N, "body": {...}}

It is written in MessagePack or JSON. N is the CRC-32 of the body's bytes, started at
format - 1 so that it guards the number too. Every released format opens for good: to change a body,
append a migration.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Annotated, Any, Generic, TypeVar, cast

import msgspec

from producers.base.errors import BluewatchError

T = TypeVar("T")


class UnreadableError(BluewatchError):
    """The message completes a sentence such as "The checkpoint ..."."""


class NewerError(UnreadableError):
    """A later release wrote it."""


class _Envelope(msgspec.Struct, kw_only=True):
    kind: str = "checkpoint"  # whose format 1 did not say
    format: Annotated[int, msgspec.Meta(ge=1, lt=2**31)]
    crc32: int | None = None
    body: msgspec.Raw = msgspec.Raw()


@dataclass(frozen=True)
class Format(Generic[T]):
    kind: str
    body: type[T]
    migrations: Sequence[Callable[[Any], Any]]
    """The n-th takes a body of format n, as plain dicts and lists, to format n + 1."""
    unwrapped: tuple[bytes, Callable[[bytes], Any]] | None = None
    """Where format 1 has no envelope: its first bytes, and what reads its body."""
    codec: ModuleType = msgspec.msgpack
    """`msgspec.json` for what goes to Kafka."""

    @property
    def number(self) -> int:
        return len(self.migrations) + 1

    def seal(self, value: T) -> bytes:
        body = msgspec.Raw(self.codec.encode(value))
        crc32 = zlib.crc32(body, self.number - 1)
        envelope = _Envelope(kind=self.kind, format=self.number, crc32=crc32, body=body)
        return bytes(self.codec.encode(envelope))

    def open(self, data: bytes) -> T:
        try:
            if self.unwrapped and data.startswith(self.unwrapped[0]):
                number, body = 1, self.unwrapped[1](data)
            else:
                envelope = self._checked(data)
                if envelope.format == self.number:
                    return cast(T, self.codec.decode(envelope.body, type=self.body))
                number, body = envelope.format, self.codec.decode(envelope.body)
            for migrate in self.migrations[number - 1 :]:
                body = migrate(body)
            return msgspec.convert(body, self.body)
        except (ValueError, TypeError, LookupError, RecursionError) as error:
            raise UnreadableError(f"is damaged ({error})") from error

    def _checked(self, data: bytes) -> _Envelope:
        envelope: _Envelope = self.codec.decode(data, type=_Envelope)
        if envelope.kind != self.kind:
            raise ValueError(f"it is not a {self.kind}")
        whole = zlib.crc32(envelope.body, envelope.format - 1) == envelope.crc32
        if envelope.format > self.number:
            newer = f"has format {envelope.format}, newer than this release reads ({self.number})"
            if whole:
                raise NewerError(f"{newer}: upgrade bluewatch")
            raise UnreadableError(f"is damaged, or {newer}: try to upgrade bluewatch")
        if not whole:
            raise ValueError("its checksum does not match")
        return envelope

"""Checkpoint format 1: a stage's state for one partition, and how far it has read.

A record is `{"format": 1, "crc32": N, "body": {...}}`, where N is the CRC-32 of the body's bytes.
"""

import zlib
from collections.abc import Iterator
from typing import Annotated, Self

import msgspec

from pipeline.kafka.fastpath import Record
from pipeline.stages.blue import BlueState
from pipeline.stages.injector import InjectorState
from pipeline.stages.plan import Plan
from pipeline.topics.deployment import Topic
from pipeline.topics.transactions import Outbox

FORMAT = 1


class UnreadableError(ValueError):
    """The message completes the sentence "The checkpoint ..."."""


class Settings(msgspec.Struct, frozen=True):
    """What may not change while a guarantee runs. Red's attack and zeta may."""

    procedure: str
    alpha: float
    params: dict[str, float | str | None]
    partitions: int
    p_floor: float | None
    seed: int
    red: bool

    @classmethod
    def of(cls, plan: Plan) -> Self:
        """With defaults filled in, so that spelling one out changes nothing."""
        tester = plan.tester()
        params: dict[str, float | str | None] = dict(sorted(tester.params.items()))
        red = plan.attack is not None
        return cls(tester.name, plan.alpha, params, plan.partitions, plan.p_floor, plan.seed, red)

    def options(self) -> dict[str, object]:
        """The settings under the names that users give them."""
        return {
            "--procedure": self.procedure,
            "--alpha": self.alpha,
            **{f"--param {name}": value for name, value in self.params.items()},
            "--partitions": self.partitions,
            "--p-floor": self.p_floor or "not set",
            "--seed": self.seed,
            "Red (--attack)": "on" if self.red else "off",
        }

    def differences(self, wanted: "Settings") -> Iterator[str]:
        theirs = wanted.options()
        for name, value in self.options().items():
            if theirs.get(name, value) != value:
                yield f"{name} is {theirs[name]}, but the checkpoint has {value}"
        if self.procedure == wanted.procedure and self.params.keys() != wanted.params.keys():
            yield f"the parameters are {wanted.params}, but the checkpoint has {self.params}"


class Witness(msgspec.Struct, frozen=True):
    """A record that was read. If another stands at its offset, the topic is not the same."""

    offset: int
    timestamp_ms: int
    crc32: int


def witness(record: Record) -> Witness:
    return Witness(record.offset, record.timestamp, zlib.crc32(record.value or b""))


class Place(msgspec.Struct, frozen=True, omit_defaults=True):
    offset: Annotated[int, msgspec.Meta(ge=0)]
    """The next one to read."""
    last: Witness | None = None


class Checkpoint(msgspec.Struct, frozen=True, omit_defaults=True):
    """With no settings and no state it is the mark of a reset: any worker may start from it."""

    partition: int
    places: dict[Topic, Place]
    settings: Settings | None = None
    tester: BlueState | None = None
    red: InjectorState | None = None


class _Version(msgspec.Struct):
    format: int


class _Envelope(_Version):
    crc32: int
    body: msgspec.Raw


def encode(checkpoint: Checkpoint) -> bytes:
    body = msgspec.json.encode(checkpoint)
    return msgspec.json.encode(_Envelope(FORMAT, zlib.crc32(body), msgspec.Raw(body)))


def outbox(checkpoint: Checkpoint) -> Outbox:
    """Keyed by partition, so that compaction keeps the newest."""
    return Outbox([b"%d" % checkpoint.partition], [encode(checkpoint)])


def decode(value: bytes) -> Checkpoint:
    try:
        version = msgspec.json.decode(value, type=_Version).format
        if version == FORMAT:
            envelope = msgspec.json.decode(value, type=_Envelope)
            if zlib.crc32(envelope.body) != envelope.crc32:
                raise ValueError("its checksum does not match")
            return msgspec.json.decode(envelope.body, type=Checkpoint)
    except (ValueError, RecursionError) as error:
        raise UnreadableError(f"is damaged ({error})") from error
    if version > FORMAT:
        raise UnreadableError(
            f"has format {version}, newer than this release reads ({FORMAT}): upgrade bluewatch"
        )
    raise UnreadableError(f"is damaged (there is no format {version})")

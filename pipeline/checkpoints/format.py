"""A checkpoint: how far an agent has read one partition, and its stages' state there."""

import base64
import zlib
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Self

import msgspec

from pipeline import fdr
from pipeline.checkpoints import journal
from pipeline.fdr import health
from pipeline.kafka.fastpath import Record
from pipeline.kafka.outbox import Outbox
from pipeline.stages.chain import FIRST_RUN
from pipeline.stages.plan import Plan
from pipeline.stages.stage import Sighting
from pipeline.topics.deployment import Topic
from producers.base.envelope import Format


class Settings(msgspec.Struct, frozen=True, omit_defaults=True):
    """What may not change while a guarantee runs. Red's attack and zeta may.

    The consumer group's name for it is a checksum of its JSON, so a new field needs a default.
    """

    procedure: str
    alpha: float
    params: dict[str, float | str | None]
    partitions: int
    p_floor: float | None
    seed: int
    red: bool
    p_ceiling: float | None = None

    @classmethod
    def of(cls, plan: Plan) -> Self:
        """With defaults filled in, so that spelling one out changes nothing."""
        tester = plan.tester()
        params: dict[str, float | str | None] = dict(sorted(tester.params.items()))
        red = plan.attack is not None
        pinned = plan.partitions, plan.p_floor, plan.seed, red, plan.p_ceiling
        return cls(tester.name, plan.alpha, params, *pinned)

    def options(self) -> dict[str, object]:
        """The settings under the names that users give them."""
        return {
            "--procedure": self.procedure,
            "--alpha": self.alpha,
            **{f"--param {name}": value for name, value in self.params.items()},
            "--partitions": self.partitions,
            "--p-floor": self.p_floor or "not set",
            "--p-ceiling": self.p_ceiling or "not set",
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
    run: int = FIRST_RUN
    figures: dict[str, int | float] = {}
    """The tester's, to be looked at without its state."""
    sightings: Sequence[Sighting] = ()
    """For the workers that own the other partitions."""
    state: journal.Stored = journal.Stored()


def _from_format_1(body: dict[str, Any]) -> dict[str, Any]:
    """It held each agent's state as one object, and the floor had none of its own."""
    states: dict[str, Any] = {}
    if tester := body.pop("tester", None):
        blue = fdr.restore(base64.b64decode(tester["main"]["snapshot"]))
        body["figures"] = {n: getattr(blue, n) for n in ("tests", "discoveries", "level", "wealth")}
        monitor = base64.b64decode(tester["health"])[8:]
        states = {
            "floor": blue.tests,
            "blue": tester["main"],
            "health": {"feed": health.from_format_1(monitor, blue.tests, blue.discoveries)},
            **{f"shadow {name}": state for name, state in tester["shadows"].items()},
        }
    if red := body.pop("red", None):
        unattacked = red.pop("unattacked")
        seen = unattacked["tally"].get("tests", 0)
        states = {"floor": seen, "unattacked": unattacked, "injector": red}
    if states:
        body["state"] = {"inline": bytes(journal.encode({"states": states}))}
    return body


FORMAT = Format("checkpoint", Checkpoint, [_from_format_1], codec=msgspec.json)


def outbox(checkpoint: Checkpoint) -> Outbox:
    """Keyed by partition, so that compaction keeps the newest."""
    return Outbox.of([b"%d" % checkpoint.partition], [FORMAT.seal(checkpoint)])

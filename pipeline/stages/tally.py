"""Counts, and the rates made from them. Partitions merge by adding counts, never rates."""

from collections.abc import Iterable
from operator import add

import msgspec
import numpy as np
from msgspec.structs import astuple

from producers.base.arrays import ALTERNATIVE, NULL, UNKNOWN, Codes, Flags


class Tally(msgspec.Struct, frozen=True, omit_defaults=True):
    tests: int = 0
    discoveries: int = 0
    invalid: int = 0
    stolen: int = 0
    altered: int = 0
    """Masked or forged by Red, and then tested."""
    labelled: int = 0
    """Records that carry truth, stolen ones included."""
    alternatives: int = 0
    """Stolen ones included, so that power counts them as missed."""
    true_discoveries: int = 0
    false_discoveries: int = 0
    vessels: int = 0
    suspects: int = 0
    """These two are Red's counts of the whole feed: it may steal all that a vessel sends."""

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(add, astuple(self), astuple(other)))

    @property
    def fdp(self) -> float | None:
        """The false share of the discoveries that carry truth."""
        if not self.labelled:
            return None
        return self.false_discoveries / max(self.true_discoveries + self.false_discoveries, 1)

    @property
    def power(self) -> float | None:
        return self.true_discoveries / max(self.alternatives, 1) if self.labelled else None


class Reading(msgspec.Struct, frozen=True):
    """A tester's figures at one moment."""

    tally: Tally
    level: float
    wealth: float
    charged: float
    """Wealth spent so far: the procedure's own estimate of its false discoveries."""

    @property
    def estimated_fdp(self) -> float:
        return self.charged / max(self.tally.discoveries, 1)


def merge(readings: Iterable[Reading]) -> Reading:
    """The figures of several partitions' merged output. The level is their mean."""
    parts = list(readings)
    return Reading(
        tally=sum((part.tally for part in parts), Tally()),
        level=sum(part.level for part in parts) / len(parts),
        wealth=sum(part.wealth for part in parts),
        charged=sum(part.charged for part in parts),
    )


class VesselReading(msgspec.Struct, frozen=True):
    """The alerts' figures at one moment. Partitions merge by adding them."""

    vessels: int = 0
    remembered: int = 0
    flagged: int = 0
    late: int = 0
    labelled: int = 0
    suspects: int = 0
    """Vessels with an alternative among their reports, stolen ones included."""
    true_alerts: int = 0
    false_alerts: int = 0

    def __add__(self, other: "VesselReading") -> "VesselReading":
        return VesselReading(*map(add, astuple(self), astuple(other)))

    def figures(self) -> dict[str, float | None]:
        return {
            name: getattr(self, name) for name in ("vessels", "flagged", "late", "fdp", "power")
        }

    @property
    def fdp(self) -> float | None:
        judged = max(self.true_alerts + self.false_alerts, 1)
        return self.false_alerts / judged if self.labelled or self.suspects else None

    @property
    def power(self) -> float | None:
        return self.true_alerts / max(self.suspects, 1) if self.labelled or self.suspects else None


def count(flags: Flags) -> int:
    return int(np.count_nonzero(flags))


def tally_tests(truth: Codes, rejected: Flags) -> Tally:
    found = truth[rejected]
    return Tally(
        tests=len(truth),
        discoveries=len(found),
        labelled=count(truth != UNKNOWN),
        alternatives=count(truth == ALTERNATIVE),
        true_discoveries=count(found == ALTERNATIVE),
        false_discoveries=count(found == NULL),
    )


def tally_strikes(truth: Codes, stolen: Flags) -> Tally:
    """Of struck records. Those that are not stolen go on to be tested."""
    return Tally(
        stolen=count(stolen),
        altered=count(~stolen),
        labelled=count(truth[stolen] != UNKNOWN),
        alternatives=count(truth[stolen] == ALTERNATIVE),
    )

"""Counts, and the rates made from them. Partitions merge by adding counts, never rates."""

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


def tally_strikes(stolen_truth: Codes, altered: int) -> Tally:
    return Tally(
        stolen=len(stolen_truth),
        altered=altered,
        labelled=count(stolen_truth != UNKNOWN),
        alternatives=count(stolen_truth == ALTERNATIVE),
    )

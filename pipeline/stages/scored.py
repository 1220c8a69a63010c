"""A tester and the tally of its decisions. Truth reaches the tally and never the tester."""

from collections.abc import Iterable
from typing import Self

import msgspec

from pipeline import fdr
from pipeline.stages.tally import Tally, tally_tests
from producers.base.arrays import Codes, Flags, Floats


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


class ScoredState(msgspec.Struct, frozen=True):
    snapshot: bytes
    tally: Tally


class Scored:
    def __init__(self, tester: "fdr.Tester") -> None:
        self.tester = tester
        self.tally = Tally()

    @classmethod
    def restore(cls, state: ScoredState) -> Self:
        scored = cls(fdr.restore(state.snapshot))
        scored.tally = state.tally
        return scored

    def test(self, p: Floats, truth: Codes) -> tuple[Floats, Flags]:
        levels, rejected = self.tester.test_many(p)
        self.tally += tally_tests(truth, rejected)
        return levels, rejected

    def state(self) -> ScoredState:
        return ScoredState(self.tester.snapshot(), self.tally)

    def reading(self) -> Reading:
        return Reading(self.tally, self.tester.level, self.tester.wealth, self.tester.charged)

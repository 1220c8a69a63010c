"""Blue: decides each delivered p-value, watches the feed's health, and runs the shadows."""

from typing import NamedTuple

import msgspec

from pipeline.fdr.health import FeedHealth
from pipeline.stages.floor import apply_floor, as_tested
from pipeline.stages.plan import Plan
from pipeline.stages.scored import Reading, Scored, ScoredState
from pipeline.stages.tally import Tally
from producers.base.arrays import Codes, Flags, Floats


class BlueState(msgspec.Struct, frozen=True):
    main: ScoredState
    health: bytes
    shadows: dict[str, ScoredState]


class BlueStatus(msgspec.Struct, frozen=True):
    main: Reading
    shadows: dict[str, Reading]
    symptom: str | None
    """What shows the feed to be miscalibrated, while it is."""
    starved_floor: float | None


class Verdicts(NamedTuple):
    index: range  # type: ignore[assignment]
    tested_p: Floats
    level: Floats
    rejected: Flags
    miscalibrated: Flags


class Blue:
    """Shadows decide nothing, so they may come and go: one that is new to `state` starts fresh."""

    def __init__(self, plan: Plan, partition: int, state: BlueState | None = None) -> None:
        self._plan = plan
        self._partition = partition
        self._main = Scored.restore(state.main) if state else Scored(plan.tester())
        self._health = FeedHealth.restore(state.health) if state else FeedHealth(plan.p_floor)
        kept = state.shadows if state else {}
        self._shadows = {
            name: Scored.restore(kept[name]) if name in kept else Scored(plan.shadow(name))
            for name in plan.shadows
        }

    def decide(self, p_value: Floats, truth: Codes, tested_p: Floats | None = None) -> Verdicts:
        """Red passes `tested_p`: it drew below the floor before any record was stolen."""
        done = self._main.tally.tests
        if tested_p is None:
            plan = self._plan
            tested_p = apply_floor(p_value, plan.p_floor, plan.seed, self._partition, done)
        p = as_tested(p_value, tested_p)
        level, rejected = self._main.test(p, truth)
        for shadow in self._shadows.values():
            shadow.test(p, truth)
        marked = self._health.observe(p_value, level, rejected)
        return Verdicts(range(done + 1, done + len(p) + 1), tested_p, level, rejected, marked)

    def note(self, unseen: Tally) -> None:
        """Count what no procedure gets to see: Red's strikes and invalid records."""
        for scored in (self._main, *self._shadows.values()):
            scored.tally += unseen

    def state(self) -> BlueState:
        shadows = {name: shadow.state() for name, shadow in self._shadows.items()}
        return BlueState(self._main.state(), self._health.snapshot(), shadows)

    def status(self) -> BlueStatus:
        shadows = {name: shadow.reading() for name, shadow in self._shadows.items()}
        health = self._health
        return BlueStatus(self._main.reading(), shadows, health.symptom, health.starved_floor)

"""Red's stage: sits between the feed and Blue, and follows Blue with a copy of its tester.

It also draws below the floor. A draw belongs to the record's place in the feed; were it made by
Blue, the record after a stolen one would inherit a draw that is known to be small.
"""

from typing import NamedTuple

import msgspec
import numpy as np

from pipeline import fdr
from pipeline.stages.floor import apply_floor, as_tested
from pipeline.stages.plan import Plan
from pipeline.stages.red import NONE, STOLEN, Red
from pipeline.stages.scored import Reading, Scored, ScoredState
from pipeline.stages.tally import Tally, count, tally_strikes
from producers.base.arrays import Codes, Floats


class InjectorState(msgspec.Struct, frozen=True):
    blue: bytes
    attack: str
    struck: int
    unattacked: ScoredState


class Strikes(NamedTuple):
    """One entry per observation, stolen ones included."""

    first_ordinal: int
    move: Codes
    p_value: Floats
    tested_p: Floats
    level: Floats
    tally: Tally


class Injector:
    def __init__(self, plan: Plan, partition: int, state: InjectorState | None = None) -> None:
        assert plan.attack is not None
        self._plan = plan
        self._attack = plan.attack
        self._partition = partition
        blue = fdr.restore(state.blue) if state else plan.tester()
        struck = state.struck if state and state.attack == plan.attack else 0
        self._red = Red(plan.attack, plan.zeta, plan.seed, partition, blue, struck)
        self._unattacked = Scored.restore(state.unattacked) if state else Scored(plan.tester())

    def strike(self, p_value: Floats, truth: Codes) -> Strikes:
        plan = self._plan
        ordinal = self._unattacked.tally.tests
        tested_p = apply_floor(p_value, plan.p_floor, plan.seed, self._partition, ordinal)
        p = as_tested(p_value, tested_p)
        self._unattacked.test(p, truth)
        attack = self._red.attack(p, truth, ordinal)
        stolen = attack.move == STOLEN
        altered = (attack.move != NONE) & ~stolen
        return Strikes(
            ordinal,
            attack.move,
            np.where(altered, attack.p_value, p_value),
            np.where(altered, np.nan, tested_p),
            attack.level,
            tally_strikes(truth[stolen], count(altered)),
        )

    def state(self) -> InjectorState:
        red = self._red
        return InjectorState(
            red.blue.snapshot(), self._attack, red.struck, self._unattacked.state()
        )

    def status(self) -> Reading:
        """How Blue would stand on the same feed with no Red."""
        return self._unattacked.reading()

"""Red's stage: sits between the feed and Blue, and follows Blue with a copy of its tester."""

from typing import Any

import msgspec
import numpy as np

from pipeline import fdr
from pipeline.stages.floor import tested
from pipeline.stages.outputs import CORRUPTIONS
from pipeline.stages.plan import Plan
from pipeline.stages.red import STOLEN, Red
from pipeline.stages.stage import Flow, Status
from pipeline.stages.tally import tally_strikes

_ACTIONS = np.array(["", "stolen", "masked", "forged"])
"""By Red's move."""


class _State(msgspec.Struct):
    blue: bytes
    attack: str
    struck: int


class Injector:
    """Drops or rewrites the records that Red strikes, and emits them as the feed sent them."""

    def __init__(self, plan: Plan, partition: int) -> None:
        assert plan.attack is not None
        blue = plan.tester()
        self._red = Red(plan.attack, plan.zeta, plan.seed, partition, blue, overt=plan.overt)

    def process(self, flow: Flow) -> Flow:
        batch = flow.batch
        first_ordinal = int(batch.ordinal[0]) if len(batch) else 0
        attack = self._red.attack(tested(batch), batch.truth, first_ordinal, batch.vessel)
        struck = np.flatnonzero(attack.move)
        if not len(struck):
            return flow
        stolen = attack.move[struck] == STOLEN
        corruptions = batch.take(struck).add(
            level=attack.level[struck],
            action=_ACTIONS[attack.move[struck]],
            forwarded_p=np.where(stolen, np.nan, attack.p_value[struck]),
        )
        unseen = flow.unseen + tally_strikes(corruptions.truth, stolen)
        if stolen.any():
            batch = batch.where(attack.move != STOLEN)
            if self._red.blue.watches_thefts:
                batch = batch.add(before_theft=int(struck[0]))
        else:
            # Red chooses what is tested, and sends what would give that under the ceiling.
            ceiling = corruptions.ceiling if "ceiling" in batch else 1.0
            batch = batch.rewrite("p_value", struck, corruptions.forwarded_p * ceiling)
            if "tested_p" in batch:
                tested_p = batch.tested_p.copy()
                tested_p[struck] = np.where(ceiling < 1, corruptions.forwarded_p, np.nan)
                batch = batch.add(tested_p=tested_p)
        return Flow(batch, unseen, flow.outputs).emit(CORRUPTIONS, corruptions)

    def save(self) -> _State:
        return _State(self._red.blue.snapshot(), self._red.kind, self._red.struck)

    def restore(self, saved: Any) -> None:
        state, red = msgspec.convert(saved, _State), self._red
        red.blue = fdr.restore(state.blue)
        red.struck = state.struck if state.attack == red.kind else 0

    def report(self, status: Status) -> None:
        pass

"""What replay and the demo drive, and its in-process form."""

from typing import Protocol

import numpy as np

from pipeline.replay.decided import Decided
from pipeline.stages.blue import Blue, BlueStatus
from pipeline.stages.injector import Injector
from pipeline.stages.plan import Plan
from pipeline.stages.red import STOLEN
from pipeline.stages.routing import route, rows_by_partition
from pipeline.stages.scored import Reading
from producers.observation.batch import Batch


class Engine(Protocol):
    def decide(self, batch: Batch) -> Decided: ...

    def blue(self) -> dict[int, BlueStatus]: ...

    def unattacked(self) -> dict[int, Reading]:
        """Empty without Red."""
        ...


class LocalEngine:
    def __init__(self, plan: Plan) -> None:
        self._blue = [Blue(plan, partition) for partition in range(plan.partitions)]
        self._red = [Injector(plan, n) for n in range(plan.partitions)] if plan.attack else []
        self._rows = 0

    def decide(self, batch: Batch) -> Decided:
        decided = Decided.pending(batch, route(batch, len(self._blue), self._rows))
        self._rows += len(batch)
        for partition, rows in rows_by_partition(decided.partition):
            blue, drawn = self._blue[partition], None
            if self._red:
                strikes = self._red[partition].strike(batch.p_value[rows], batch.truth[rows])
                blue.note(strikes.tally)
                decided.move[rows] = strikes.move
                decided.p_value[rows] = strikes.p_value
                decided.tested_p[rows] = strikes.tested_p
                decided.level[rows] = strikes.level
                rows = rows[strikes.move != STOLEN]
                drawn = decided.tested_p[rows]
            # A slice, where it does the same, saves copying every column twice.
            at = slice(None) if len(rows) == len(batch) else rows
            verdicts = blue.decide(decided.p_value[at], batch.truth[at], drawn)
            decided.index[at] = np.arange(verdicts.index.start, verdicts.index.stop)
            decided.tested_p[at] = verdicts.tested_p
            decided.level[at] = verdicts.level
            decided.rejected[at] = verdicts.rejected
            decided.miscalibrated[at] = verdicts.miscalibrated
        return decided

    def blue(self) -> dict[int, BlueStatus]:
        return {partition: blue.status() for partition, blue in enumerate(self._blue)}

    def unattacked(self) -> dict[int, Reading]:
        return {partition: red.status() for partition, red in enumerate(self._red)}

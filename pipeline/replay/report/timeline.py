"""A replay of any length in at most `COLUMNS` stretches of equally many records.

When the records outgrow the stretches, neighbours merge. Everything kept is a sum, a least or a
greatest value, so nothing is sampled and a lone discovery among millions still shows.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.replay.engine import Outcome
from pipeline.stages.floor import tested
from producers.base.arrays import ALTERNATIVE, NULL, UNKNOWN, Ints
from producers.observation.batch import Batch
from producers.observation.columns import present

COLUMNS = 512
DECADES = 12
"""Smaller p-values and levels are drawn at the edge."""
ROWS_PER_DECADE = 12
ROWS = DECADES * ROWS_PER_DECADE + 1

# What became of a record. A discovery without truth is neither true nor false.
PASSED, STOLEN, DISCOVERY, TRUE_DISCOVERY, FALSE_DISCOVERY = range(5)


def depth(p_value: NDArray[Any]) -> NDArray[Any]:
    """How many decades under 1."""
    return -np.log10(np.maximum(p_value.astype(np.float32), np.float32(10.0**-DECADES)))


class Timeline:
    def __init__(self) -> None:
        self.records = 0
        self.width = 1
        """The records in a stretch."""
        self.has_truth = False
        self._firsts: dict[int, tuple[int, str]] = {}
        """By stretch, the number and time of its first record that has one."""
        self._last: dict[int, str] = {}
        self.grid = np.zeros((COLUMNS, 5, ROWS), np.int64)
        """Records by stretch, outcome and the depth of their p-value."""
        self.alternatives = np.zeros(COLUMNS, np.int64)
        self.alerts = np.zeros(COLUMNS, np.int64)
        self.late = np.zeros(COLUMNS, np.int64)
        self.altered = np.zeros(COLUMNS, np.int64)
        self.miscalibrated = np.zeros(COLUMNS, np.int64)
        self.level_sum = np.zeros(COLUMNS)
        self.level_low = np.full(COLUMNS, np.inf)
        self.level_high = np.zeros(COLUMNS)

    def __len__(self) -> int:
        return -(-self.records // self.width)

    @property
    def edges(self) -> Ints:
        """The records before each stretch, and after the last."""
        return np.minimum(np.arange(len(self) + 1) * self.width, self.records)

    def running(self, *outcomes: int) -> Ints:
        """The records with one of the outcomes, up to the end of each stretch."""
        return np.cumsum(self.grid[: len(self), outcomes].sum(axis=(1, 2)))

    def stamps(self) -> dict[int, str]:
        """The times of a record in each stretch and of the last, by the records' numbers from 1."""
        return dict(self._firsts.values()) | self._last

    def add(self, outcome: Outcome) -> None:
        batch, alerts = outcome
        if not len(batch):
            return
        start, self.records = self.records, self.records + len(batch)
        while self.records > COLUMNS * self.width:
            self._merge_neighbours()
        first, stop = start // self.width, len(self)
        bounds = np.clip(np.arange(first, stop + 1) * self.width - start, 0, len(batch))
        touched, cuts = slice(first, stop), bounds[:-1]

        stolen = batch.index == 0
        fate = stolen.astype(np.int32) * STOLEN
        by_truth = np.empty(3, np.int32)
        by_truth[[UNKNOWN, ALTERNATIVE, NULL]] = DISCOVERY, TRUE_DISCOVERY, FALSE_DISCOVERY
        fate[batch.rejected] = by_truth[batch.truth[batch.rejected]]
        grid = self.grid[touched]
        cell = np.repeat(np.arange(len(grid)) * grid[0].size, np.diff(bounds))
        cell += fate * ROWS + (depth(tested(batch)) * ROWS_PER_DECADE).astype(np.int32)
        grid += np.bincount(cell, minlength=grid.size).reshape(grid.shape)

        for total, values in (
            (self.alternatives, batch.truth == ALTERNATIVE),
            (self.altered, batch.struck & ~stolen),
            (self.miscalibrated, batch.miscalibrated),
        ):
            total[touched] += np.diff(np.searchsorted(np.flatnonzero(values), bounds))
        for kept, combine in self._levels():
            kept[touched] = combine(kept[touched], combine.reduceat(batch.level, cuts))
        self.has_truth |= bool((batch.truth != UNKNOWN).any())
        if alerts:
            np.add.at(self.alerts, (start + alerts.row) // self.width, 1)
            np.add.at(self.late, (start + alerts.row[alerts.late]) // self.width, 1)
        if batch.time.null_count < len(batch):
            self._stamp(batch, start, cuts)

    def _stamp(self, batch: Batch, start: int, cuts: Ints) -> None:
        timed = np.flatnonzero(present(batch.time))
        for row in timed[np.searchsorted(timed, cuts[cuts <= timed[-1]])].tolist():
            stamp = start + row + 1, batch.time[row].as_py()
            self._firsts.setdefault((start + row) // self.width, stamp)
        self._last = {start + int(timed[-1]) + 1: batch.time[int(timed[-1])].as_py()}

    def _levels(self) -> list[tuple[NDArray[Any], np.ufunc]]:
        return [
            (self.level_sum, np.add),
            (self.level_low, np.minimum),
            (self.level_high, np.maximum),
        ]

    def _merge_neighbours(self) -> None:
        counts = [self.grid, self.alternatives, self.altered, self.miscalibrated]
        counts += [self.alerts, self.late]
        for kept, combine in (*((count, np.add) for count in counts), *self._levels()):
            kept[: COLUMNS // 2] = combine(kept[0::2], kept[1::2])
            kept[COLUMNS // 2 :] = np.inf if combine is np.minimum else 0
        kept_firsts = {at // 2: stamp for at, stamp in reversed(self._firsts.items())}
        self._firsts = dict(sorted(kept_firsts.items()))
        self.width *= 2

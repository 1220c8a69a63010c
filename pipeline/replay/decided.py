"""A batch and what became of each of its rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from producers.base.arrays import Codes, Flags, Floats, Ints
from producers.observation.batch import Batch


@dataclass(frozen=True, slots=True)
class Decided:
    """Every array has one entry per row of `batch`, in feed order, stolen rows included.

    A stolen row has index 0, the level that it would have met, and is not rejected.
    """

    batch: Batch
    partition: Ints
    move: Codes
    """What Red did: one of the codes in `pipeline.stages.red`."""
    p_value: Floats
    """As delivered: the feed's own, unless Red masked or forged it."""
    tested_p: Floats
    """The floor's draw where it replaced `p_value`, otherwise NaN."""
    index: Ints
    level: Floats
    rejected: Flags
    miscalibrated: Flags

    @classmethod
    def pending(cls, batch: Batch, partition: Ints) -> Self:
        """Room for the batch's outcome, with no row struck or tested yet."""
        rows = len(batch)
        return cls(
            batch,
            partition,
            move=np.zeros(rows, np.int8),
            p_value=batch.p_value.copy(),
            tested_p=np.full(rows, np.nan),
            index=np.zeros(rows, np.int64),
            level=np.zeros(rows),
            rejected=np.zeros(rows, np.bool_),
            miscalibrated=np.zeros(rows, np.bool_),
        )

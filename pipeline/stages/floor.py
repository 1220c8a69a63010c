"""For classifiers with a smallest p-value, under which the level may sink for good.

Each p-value at or under the floor is replaced by a uniform draw below the floor. A valid p-value
stays valid, if the floor was chosen in advance (docs/procedures.md).
"""

import numpy as np

from pipeline.stages import draws
from producers.base.arrays import Floats


def apply_floor(
    p: Floats, floor: float | None, seed: int, partition: int, first_ordinal: int
) -> Floats:
    """The draw where `p` is at or under `floor`, and NaN elsewhere.

    Ordinals count a partition's valid observations from 0, before Red.
    """
    if floor is None:
        return np.full(len(p), np.nan)
    below = floor * draws.uniforms(seed, draws.FLOOR, partition, first_ordinal, len(p))
    return np.where(p <= floor, below, np.nan)


def floored(
    p: Floats, floor: float | None, seed: int, partition: int, first_ordinal: int
) -> Floats:
    """The values to test: `p`, with the draws of `apply_floor` in their places."""
    return as_tested(p, apply_floor(p, floor, seed, partition, first_ordinal))


def as_tested(p: Floats, drawn: Floats) -> Floats:
    return np.where(np.isnan(drawn), p, drawn)

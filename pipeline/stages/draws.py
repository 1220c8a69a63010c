"""Random numbers that depend on nothing but (seed, purpose, partition, ordinal).

A record therefore gets the same draw however the stream is batched, and again after a crash.
Stored decisions depend on these draws, so they can never change.
"""

import numpy as np

from producers.base.arrays import Floats
from producers.base.jit import cached_jit
from producers.base.splitmix import absorb, to_unit

FLOOR, STRIKE, SWAP = range(3)
"""The purposes: the floor's draw, whether Red strikes, and the p-value that Red swaps in."""


def uniforms(seed: int, purpose: int, partition: int, first_ordinal: int, count: int) -> Floats:
    """The draws, strictly between 0 and 1, of `count` ordinals from `first_ordinal` on."""
    draws = np.empty(count)
    _fill(draws, int(seed), purpose, int(partition), int(first_ordinal))
    return draws


@cached_jit
def _fill(draws: Floats, seed: int, purpose: int, partition: int, first_ordinal: int) -> None:
    state = np.uint64(seed)
    for key in (0, purpose, partition):
        state = absorb(state, np.uint64(key + 1))
    for i in range(len(draws)):
        draws[i] = to_unit(absorb(state, np.uint64(first_ordinal + i + 1)))

"""Random draws that depend on what they are about, not on what was drawn before."""

import zlib

import numpy as np

from producers.base.arrays import Floats, Ints
from producers.base.splitmix import absorb, to_unit

SMOOTHING, CHOICE, JUMP_FIX, JUMP_BEARING, PHASE, SHUFFLE = range(6)
"""What a draw is for. Draws for different purposes are independent."""


def uniform(seed: int, purpose: int, *keys: Ints) -> Floats:
    """One draw from (0, 1) for each row of `keys`."""
    state = np.random.SeedSequence([seed, purpose]).generate_state(1, np.uint64)
    for key in keys:
        state = absorb(state, key.astype(np.uint64))
    draws: Floats = to_unit(state)
    return draws


def ties(seed: int, sensor: str, vessels: Ints, ends: Ints) -> Floats:
    """The draws that break ties in one detector's ranks."""
    return uniform(seed, SMOOTHING, np.array([zlib.crc32(sensor.encode())]), vessels, ends)

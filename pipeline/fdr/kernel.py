"""The one loop over p-values, compiled once for each procedure and cached on disk.

A procedure is two `@compiled` functions over two flat float arrays:

    level(state, constants, p) -> float         reads only; only the BH rules look at `p`
    update(state, constants, p, level, hit)     books the test; the loop then counts it

A procedure may have a second such pair for *repeats*: tests whose vessel is that of one of the last
MEMORY tests. The loop keeps those vessels in the last MEMORY entries of its state.

Invariants:
- All that changes is in `state`, so batching and snapshots cannot alter a result. Every entry is
  finite and not negative, and no such state may make a kernel index out of bounds.
- No fastmath: each operation rounds as IEEE 754 says, in the order written, on every machine.
- Kernels allocate nothing.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numba
import numpy as np

from pipeline.fdr.guarantee import Guarantee
from pipeline.fdr.vessels import Keys
from producers.base.arrays import Flags, Floats
from producers.base.jit import BARE, cached_jit, compiled

TESTS, DISCOVERIES, CHARGED, WEALTH, OWN = range(5)
"""Every state starts with these four; the procedure's own entries follow from OWN on."""
MEMORY = 32
_KEY_BITS = np.uint64(2**53 - 1)
"""As much of a vessel's key as a float holds."""

Level = Callable[[Floats, Floats, float], float]
Update = Callable[[Floats, Floats, float, float, bool], None]
Kernel = Callable[[Floats, Floats, float, Floats, Keys, Floats, Flags, int, Flags, bool], int]


@dataclass(frozen=True, slots=True)
class Rule:
    """A procedure with its parameters fixed. `state` is the state before the first test."""

    level: Level
    update: Update
    constants: Floats
    state: Floats
    guarantee: Guarantee
    horizon: int | None = None
    on_theft: Callable[[Floats], None] | None = None
    """What to do to the state, for a rule that must be shown thefts."""
    repeats: tuple[Level, Update] | None = None
    """What takes the place of `level` and `update` for a repeat."""


@compiled
def _holds(recent: Floats, vessel: float) -> bool:
    matches = 0
    for slot in range(len(recent)):  # with no early exit, this is a few vector instructions
        matches += recent[slot] == vessel
    return matches > 0


@functools.cache
def kernel(level_of: Level, update: Update, repeats: tuple[Level, Update] | None) -> Kernel:
    """The loop for one procedure. It does not check its arguments' types: `Tester` does."""
    remembers = repeats is not None
    repeat_level, repeat_update = repeats or (level_of, update)

    def run(
        state: Floats,
        constants: Floats,
        horizon: float,
        p: Floats,
        vessels: Keys,
        levels: Floats,
        rejected: Flags,
        start: int,
        watched: Flags,
        outcome: bool,
    ) -> int:
        """Test `p[start:]`; return where it stopped, or -1 - i if `p[i]` is no p-value.

        `vessels` and `watched` are each as long as `p`, or empty.
        """
        if start == 0:
            for i in range(len(p)):
                if not 0.0 <= p[i] <= 1.0:
                    return -1 - i
        watching, named = len(watched) > 0, remembers and len(vessels) > 0
        recent = state[-MEMORY:]
        for i in range(max(start, 0), len(p)):
            value = p[i]
            level, hit = 0.0, False
            if state[TESTS] < horizon:
                vessel = float(np.int64(vessels[i] & _KEY_BITS)) if named else 0.0
                repeat = vessel > 0.0 and _holds(recent, vessel)
                if repeat:
                    level = repeat_level(state, constants, value)
                else:
                    level = level_of(state, constants, value)
                hit = value <= level
                if watching and watched[i] and hit == outcome:
                    levels[i] = level
                    return i
                if repeat:
                    repeat_update(state, constants, value, level, hit)
                else:
                    update(state, constants, value, level, hit)
                if remembers:
                    recent[int(state[TESTS]) % MEMORY] = vessel
            state[TESTS] += 1.0
            state[DISCOVERIES] += hit
            levels[i] = level
            rejected[i] = hit
        return len(p)

    module = update.__module__.rpartition(".")[2]
    run.__qualname__ = f"{module}.{level_of.__name__}.{update.__name__}"  # names its cache
    floats, keys, flags = numba.float64[::1], numba.uint64[::1], numba.boolean[::1]
    signature = numba.intp(
        floats, floats, numba.float64, floats, keys, floats, flags, numba.intp, flags, numba.boolean
    )
    dispatcher: Any = cached_jit(run, **BARE)
    return cast(Kernel, dispatcher.compile(signature))

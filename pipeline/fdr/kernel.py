"""The one loop over p-values, compiled once for each procedure and cached on disk.

A procedure is two `@compiled` functions over two flat float arrays:

    level(state, constants, p) -> float         reads only; only the BH rules look at `p`
    update(state, constants, p, level, hit)     books the test; the loop then counts it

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
from numba.extending import register_jitable

from pipeline.fdr.guarantee import Guarantee
from producers.base.arrays import Flags, Floats
from producers.base.jit import Function, cached_jit

TESTS, DISCOVERIES, CHARGED, WEALTH, OWN = range(5)
"""Every state starts with these four; the procedure's own entries follow from OWN on."""

Level = Callable[[Floats, Floats, float], float]
Update = Callable[[Floats, Floats, float, float, bool], None]
Kernel = Callable[[Floats, Floats, float, Floats, Floats, Flags, int, Flags, bool], int]

# Without the runtime (_nrt), passing an array costs no reference counting.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}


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


def compiled(function: Function) -> Function:
    """Let kernels call `function`, inlined. It stays an ordinary Python function too."""
    register_jitable(forceinline=True, **_OPTIONS)(function)
    return function


@functools.cache
def kernel(level_of: Level, update: Update) -> Kernel:
    """The loop for one procedure. It does not check its arguments' types: `Tester` does."""

    def run(
        state: Floats,
        constants: Floats,
        horizon: float,
        p: Floats,
        levels: Floats,
        rejected: Flags,
        start: int,
        watched: Flags,
        outcome: bool,
    ) -> int:
        """Test `p[start:]`; return where it stopped, or -1 - i if `p[i]` is no p-value."""
        if start == 0:
            for i in range(len(p)):
                if not 0.0 <= p[i] <= 1.0:
                    return -1 - i
        watching = len(watched) > 0
        for i in range(max(start, 0), len(p)):
            value = p[i]
            level, hit = 0.0, False
            if state[TESTS] < horizon:
                level = level_of(state, constants, value)
                hit = value <= level
                if watching and watched[i] and hit == outcome:
                    levels[i] = level
                    return i
                update(state, constants, value, level, hit)
            state[TESTS] += 1.0
            state[DISCOVERIES] += hit
            levels[i] = level
            rejected[i] = hit
        return len(p)

    module = update.__module__.rpartition(".")[2]
    run.__qualname__ = f"{module}.{level_of.__name__}.{update.__name__}"  # names its cache
    floats, flags = numba.float64[::1], numba.boolean[::1]
    signature = numba.intp(
        floats, floats, numba.float64, floats, floats, flags, numba.intp, flags, numba.boolean
    )
    dispatcher: Any = cached_jit(run, **_OPTIONS)
    return cast(Kernel, dispatcher.compile(signature))

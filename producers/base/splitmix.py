"""SplitMix64 (Steele, Lea and Flood 2014), for draws that depend on a key and not on a history.

Stored decisions depend on it, so it can never change. Each function takes a `np.uint64` in a
compiled kernel, or an array of them in Python.
"""

from typing import Any

import numpy as np

from producers.base.jit import compiled

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@compiled
def absorb(state: Any, key: Any) -> Any:
    """The generator's output `key` steps after `state`."""
    x = state + key * _GOLDEN
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@compiled
def to_unit(state: Any) -> Any:
    """A number strictly between 0 and 1."""
    return (np.int64(state >> np.uint64(12)) + 0.5) * 2.0**-52

"""Vessel ids as keys: well-mixed 64-bit hashes, where 0 stands for no vessel.

Stored state holds the keys, so the hash can never change.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.fdr.errors import FdrError
from producers.base.jit import cached_jit

Keys = NDArray[np.uint64]
Vessel = str | float | np.integer[Any] | None
"""Text or a whole number; None, NaN and "" are no vessel. A numpy uint64 is already a key."""
Vessels = ArrayLike | Sequence[Vessel]


@cached_jit
def vessel_keys(offsets: NDArray[np.int32], utf8: NDArray[np.uint8]) -> Keys:
    """The key of each text `utf8[offsets[i]:offsets[i + 1]]`. Only empty text gives 0.

    The hash is 64-bit FNV-1a, then SplitMix64's finalizer.
    """
    keys = np.zeros(max(len(offsets) - 1, 0), np.uint64)
    for row in range(len(keys)):
        text = utf8[offsets[row] : offsets[row + 1]]
        key = np.uint64(0xCBF29CE484222325)
        for at in range(len(text)):
            key = (key ^ np.uint64(text[at])) * np.uint64(0x100000001B3)
        key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        key ^= key >> np.uint64(31)
        if len(text):
            keys[row] = key if key else np.uint64(1)
    return keys


def as_key(vessel: Vessel) -> int:
    """The key of one id. A number is the same vessel as its decimal text.

    >>> as_key(219000606) == as_key("219000606") != as_key(None) == 0
    True
    """
    if isinstance(vessel, str):
        return _key_of_text(vessel)
    if isinstance(vessel, np.uint64):
        return int(vessel)
    if isinstance(vessel, int | np.integer) and not isinstance(vessel, bool):
        return _key_of_text(str(vessel))
    if vessel is None or str(vessel) in ("nan", "<NA>"):  # as numpy and pandas mark a gap
        return 0
    if isinstance(vessel, float) and vessel.is_integer():  # a column with gaps comes as floats
        return _key_of_text(str(int(vessel)))
    raise FdrError(f"A vessel id is text, a whole number or None, not {vessel!r}.")


def as_keys(vessels: Vessels, count: int) -> Keys:
    """The keys of `count` ids. A numpy array of uint64 holds keys already, and is not copied."""
    ready = isinstance(vessels, np.ndarray) and vessels.dtype.type is np.uint64
    ids = np.asarray(vessels, np.uint64 if ready else object, order="C")
    if ids.shape != (count,):
        found = f"{len(ids):,} vessel ids" if ids.ndim == 1 else "no flat sequence of vessel ids"
        raise FdrError(
            f"There are {count:,} p-values, but {found}. Give one id, or None, for each."
        )
    return ids if ready else np.fromiter(map(as_key, ids), np.uint64, count)


@functools.lru_cache(maxsize=2**14)
def _key_of_text(text: str) -> int:
    utf8 = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)
    return int(vessel_keys(np.array([0, len(utf8)], np.int32), utf8)[0])

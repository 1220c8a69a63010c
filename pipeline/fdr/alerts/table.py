"""The vessels that are remembered: entries in order of arrival, and a hash index into them.

The index is derived, so its size changes no result. It is never more than half full.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from producers.base.arrays import Flags
from producers.base.jit import compiled, entry_point

Keys = NDArray[np.uint64]
Index = NDArray[np.int32]
"""A vessel's position among the entries, or -1."""
Records = NDArray[Any]

VESSEL = np.dtype(
    [
        ("key", "<u8"),
        ("exposure", "<f8"),  # the most that its reports can ever be charged
        ("basin", "<u4"),  # of its latest report
        ("reports", "<u2"),  # stops at its largest value
        ("flagged", "u1"),
        ("truth", "u1"),  # for the counts alone
    ]
)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@compiled
def _home(index: Index, key: np.uint64) -> int:
    return int(np.int64(((key ^ (key >> np.uint64(32))) * _GOLDEN) >> np.uint64(32))) & (
        len(index) - 1
    )


@compiled
def warm(index: Index, vessels: Records, keys: Keys) -> int:
    """Bring these vessels into the processor's cache. The result means nothing, but must be stored.

    With no branch between them, the reads wait for memory together and not in turn.
    """
    total = 0
    for key in keys:
        total += index[_home(index, key)]
    for key in keys:
        slot = _home(index, key)
        for position in (index[slot], index[(slot + 1) & (len(index) - 1)]):
            total += vessels[max(position, 0)]["truth"]
    return total


@compiled
def slot_of(index: Index, vessels: Records, key: np.uint64) -> int:
    """Where `key` is in the index, or where it would go."""
    mask, slot = len(index) - 1, _home(index, key)
    while index[slot] >= 0 and vessels[index[slot]]["key"] != key:
        slot = (slot + 1) & mask
    return slot


def _find(index: Index, vessels: Records, keys: Keys, found: Index) -> None:
    for row in range(len(keys)):
        found[row] = index[slot_of(index, vessels, keys[row])]


def _keep(index: Index, vessels: Records, stays: Flags) -> int:
    """Move the vessels that stay to the front, index them, and return how many they are."""
    for slot in range(len(index)):
        index[slot] = -1
    kept = 0
    for position in range(len(vessels)):
        if stays[position]:
            vessels[kept] = vessels[position]
            index[slot_of(index, vessels, vessels[kept]["key"])] = kept
            kept += 1
    return kept


find = entry_point(_find, np.dtype("i4"), VESSEL, np.dtype("u8"), np.dtype("i4"))
keep = entry_point(_keep, np.dtype("i4"), VESSEL, np.dtype("?"))


def with_room(records: Records) -> Records:
    """A copy whose length is the next power of two. Room that is not written takes no memory."""
    roomy = np.empty(max(1 << (len(records) * 9 // 8).bit_length(), 256), records.dtype)
    roomy[: len(records)].view(np.uint8)[:] = records.view(np.uint8)
    return roomy


def indexed(vessels: Records) -> tuple[Records, Index]:
    roomy = with_room(vessels)
    index = np.empty(2 * len(roomy), np.int32)
    keep(index, roomy[: len(vessels)], np.ones(len(vessels), np.bool_))
    return roomy, index

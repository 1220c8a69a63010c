"""Which partition an observation goes to. The FDR bound needs that to ignore the p-value."""

import numpy as np
from numpy.typing import NDArray

from producers.base.arrays import Flags, Ints
from producers.base.jit import cached_jit
from producers.observation.batch import Batch
from producers.observation.columns import present, text_buffers


def route(batch: Batch, partitions: int, first_row: int) -> Ints:
    """By vessel, as Kafka's Java client does by key. Rows without a vessel take turns.

    `first_row` counts the feed's rows before this batch.
    """
    if partitions == 1:
        return np.zeros(len(batch), dtype=np.int64)
    routes = np.arange(first_row, first_row + len(batch), dtype=np.int64)
    if batch.vessel_id.null_count < len(batch):
        _hash_keys(*text_buffers(batch.vessel_id), present(batch.vessel_id), routes)
    return routes % partitions


def by_partition(batch: Batch, routes: Ints) -> list[tuple[int, Batch]]:
    """The share of each partition that has any, in feed order."""
    if not routes.any():
        return [(0, batch)] if len(routes) else []
    order = np.argsort(routes.astype(np.uint16), kind="stable")
    groups = np.split(order, np.cumsum(np.bincount(routes))[:-1])
    return [(partition, batch.take(rows)) for partition, rows in enumerate(groups) if len(rows)]


@cached_jit
def _hash_keys(
    offsets: NDArray[np.int32], text: NDArray[np.uint8], known: Flags, hashes: Ints
) -> None:
    """MurmurHash2 with Kafka's seed, for each key that is not empty."""
    mask, multiplier = 0xFFFFFFFF, 0x5BD1E995
    for row in range(len(hashes)):
        start, stop = offsets[row], offsets[row + 1]
        if start == stop or not known[row]:
            continue
        h = 0x9747B28C ^ (stop - start)
        for at in range(start, stop, 4):
            word = np.int64(0)
            for byte in range(min(4, stop - at)):
                word |= np.int64(text[at + byte]) << 8 * byte
            if at + 4 <= stop:
                word = word * multiplier & mask
                h = (h * multiplier ^ (word ^ word >> 24) * multiplier) & mask
            else:
                h = (h ^ word) * multiplier & mask
        h = (h ^ h >> 13) * multiplier & mask
        hashes[row] = (h ^ h >> 15) & 0x7FFFFFFF

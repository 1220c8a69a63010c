"""Putting a file's fixes in order of time, however they come, in bounded memory.

NOAA's day files are not sorted, so no window is known to be complete before the file ends. Fixes
are sorted by slot in runs, all but the last of which wait on disk, and are read back by slot.
"""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from producers.ais.fixes import FIX, Fixes, join
from producers.ais.windows import Span, Windowing
from producers.base.arrays import Ints
from producers.base.errors import BluewatchError

RUN_FIXES = 1 << 20
SPAN_FIXES = 1 << 17
"""A span takes slots until it has about this many fixes."""


@dataclass(frozen=True, slots=True)
class _Run:
    """The fixes of `slots[i]` are rows `bounds[i]` to `bounds[i + 1]` of the run's store."""

    slots: Ints
    bounds: Ints

    def rows(self, after: int, last: int) -> tuple[int, int]:
        start, stop = self.bounds[np.searchsorted(self.slots, [after, last], side="right")]
        return int(start), int(stop)


def sorted_spans(chunks: Iterable[Fixes], windowing: Windowing) -> Iterator[Span]:
    with ExitStack() as stack:
        disk: BinaryIO | None = None
        spilled: list[_Run] = []
        held: list[Fixes] = []
        size = 0
        for chunk in chunks:
            held.append(chunk)
            size += len(chunk)
            if size >= RUN_FIXES:
                disk = disk or stack.enter_context(tempfile.TemporaryFile(buffering=0))
                spilled.append(_spill(*_sort(held, windowing), disk))
                held, size = [], 0
        fixes, last_run = _sort(held, windowing)
        after = -1
        for last in _span_ends([*spilled, last_run]):
            parts = [_load(disk, *run.rows(after, last)) for run in spilled if disk]
            yield Span(join([*parts, fixes[slice(*last_run.rows(after, last))]]), last)
            after = last


def _sort(chunks: list[Fixes], windowing: Windowing) -> tuple[Fixes, _Run]:
    fixes = join(chunks)
    slots = windowing.slots(fixes)
    if (slots[1:] < slots[:-1]).any():
        offsets = slots - slots.min()
        # NumPy sorts 8- and 16-bit keys by radix, in linear time.
        order = np.argsort(offsets.astype(np.min_scalar_type(offsets.max())), kind="stable")
        fixes, slots = fixes.take(order), slots[order]
    starts = np.flatnonzero(np.diff(slots, prepend=-1))
    return fixes, _Run(slots[starts], np.r_[starts, len(fixes)])


def _spill(fixes: Fixes, run: _Run, disk: BinaryIO) -> _Run:
    first_row = disk.tell() // FIX.itemsize
    try:
        fixes.tofile(disk)
    except OSError as error:
        raise BluewatchError(
            f"cannot sort the positions in {tempfile.gettempdir()}: {error}. "
            f"Set TMPDIR to a folder with {FIX.itemsize} bytes free for each."
        ) from error
    return _Run(run.slots, run.bounds + first_row)


def _load(disk: BinaryIO, start: int, stop: int) -> Fixes:
    disk.seek(start * FIX.itemsize)
    return np.frombuffer(disk.read((stop - start) * FIX.itemsize), FIX)


def _span_ends(runs: list[_Run]) -> list[int]:
    slots, which = np.unique(np.concatenate([run.slots for run in runs]), return_inverse=True)
    if not len(slots):
        return []
    sizes = np.bincount(which, np.concatenate([np.diff(run.bounds) for run in runs]))
    full = np.diff(np.cumsum(sizes) // SPAN_FIXES, prepend=0) > 0
    # The last slot reaches into one more window.
    return [*slots[:-1][full[:-1]].tolist(), int(slots[-1]) + 1]

"""Cutting tracks into windows on the clock: one per vessel and period.

A window also shows a few fixes on either side of its own. Without those before, a jump at the turn
of a window would belong to neither; without those after, its last fix could not be told from a
glitch. Further back lies its past, for what takes longer than a window to show. What a window holds
depends on the fixes alone, not on how they were grouped into spans.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from producers.ais.fixes import NO_FIXES, Fixes, Skipped, count, join, track_keys, track_order
from producers.base.arrays import Flags, Ints

CONTEXT_FIXES = 5
MAX_MARGIN_SECONDS = 180
PAST_SECONDS, PAST_FIXES, MEMORY_SECONDS = 900, 12, 6 * 3600
"""A window's past is the fixes of so many seconds, or the last so many that are still in memory."""
_BOUNDS = ("past", "low", "first", "stop", "high")


@dataclass(frozen=True, slots=True)
class Windowing:
    """How long a window is, and how many fixes it needs to be tested."""

    seconds: int = 900
    min_fixes: int = 5

    @property
    def margin(self) -> int:
        """How far a window looks past its end, and how late in it a track may begin."""
        return min(self.seconds // 3, MAX_MARGIN_SECONDS)

    def slots(self, fixes: Fixes) -> Ints:
        """For each fix, the number of the earliest window that has to wait for it."""
        return (fixes["time"].astype(np.int64) - self.margin) // self.seconds


@dataclass(frozen=True, slots=True)
class Span:
    """All remaining fixes of the slots up to `last_slot`, in any order."""

    fixes: Fixes
    last_slot: int


@dataclass(frozen=True, slots=True)
class Windows:
    """Windows by end, then by vessel. Window i shows `fixes[low[i]:high[i]]`, in time order, and
    `fixes[first[i]:stop[i]]` are its own. Its past begins at `past[i]`. Neighbouring windows share
    their context."""

    fixes: Fixes
    seconds: int
    vessel: Ints
    end: Ints
    full: Flags
    """Whether it has enough fixes to be scored. The others can still show a jump or a silence."""
    past: Ints
    low: Ints
    first: Ints
    stop: Ints
    high: Ints

    def __len__(self) -> int:
        return len(self.vessel)

    def select(self, which: Flags | Ints) -> "Windows":
        columns = {name: getattr(self, name)[which] for name in ("vessel", "end", "full", *_BOUNDS)}
        return replace(self, **columns)

    def with_copies(self, which: Flags) -> "Windows":
        """The same windows, of which these have fixes of their own that may be changed."""
        past, high = self.past[which], self.high[which]
        shift = np.zeros(len(self), np.int64)
        shift[which] = len(self.fixes) + np.cumsum(high - past) - high
        fixes = join([self.fixes, self.fixes.take(ranges(past, high))])
        return replace(self, fixes=fixes, **{name: getattr(self, name) + shift for name in _BOUNDS})

    def bounds(self) -> Ints:
        """A row of `low`, `first`, `stop` and `high` for each window."""
        return np.stack([self.low, self.first, self.stop, self.high], axis=1)


def cut(
    spans: Iterable[Span], windowing: Windowing, skipped: Skipped, untested: Skipped
) -> Iterator[Windows]:
    """Yield the windows that each span completes. `untested` counts those that are not full.

    Only the end of each track is kept between spans, and only for `MEMORY_SECONDS`.
    """
    carried = NO_FIXES
    finished: list[int] = []  # the numbers of the windows that are carried only as a past
    for span in spans:
        fixes = join([carried, span.fixes])
        fixes = fixes.take(track_order(fixes, skipped))
        if len(fixes):
            windows, carried, finished = _cut(fixes, span.last_slot, finished, windowing, untested)
            if len(windows):
                yield windows


def _cut(
    fixes: Fixes, last: int, finished: list[int], windowing: Windowing, untested: Skipped
) -> tuple[Windows, Fixes, list[int]]:
    """The new windows numbered up to `last`, the fixes that later ones need, and `finished`."""
    length, margin = windowing.seconds, windowing.margin
    keys = track_keys(fixes)
    groups = keys - fixes["time"] % np.uint32(length)
    first = np.flatnonzero(np.r_[True, groups[1:] != groups[:-1]])
    stop = np.r_[first[1:], len(fixes)]
    start_key = groups[first]
    number = (start_key & 0xFFFFFFFF) // length
    due = (number <= last) & ~np.isin(number, finished)

    memory = max(MEMORY_SECONDS, length)

    def past(start_key: Ints, first: Ints) -> Ints:
        recent, known = (np.searchsorted(keys, start_key - age) for age in (PAST_SECONDS, memory))
        return np.minimum(recent, np.maximum(known, first - PAST_FIXES))

    ends = stop[np.diff(start_key >> 32, append=-1) != 0]
    next_key = (keys[ends - 1] >> 32 << 32) + (last + 1) * length
    kept = ranges(past(next_key, np.searchsorted(keys, next_key)), ends)
    still = np.zeros(len(fixes), np.bool_)
    still[kept] = True
    finished = np.unique(number[still[stop - 1] & (due | np.isin(number, finished))]).tolist()

    follows = np.r_[False, np.diff(start_key) == length]
    low = np.where(follows, np.maximum(first - CONTEXT_FIXES, np.roll(first, 1)), first)
    high = np.minimum(stop + CONTEXT_FIXES, np.searchsorted(keys, start_key + length + margin))
    joined_late = ~follows & (keys[first] - start_key > margin)
    sparse = stop - first < windowing.min_fixes
    count(untested, "incomplete_first_window", np.count_nonzero(due & joined_late))
    count(untested, "too_few_fixes", np.count_nonzero(due & ~joined_late & sparse))
    full, bounds = ~joined_late & ~sparse, (first, low, first, stop, high)
    windows = Windows(fixes, length, start_key >> 32, (number + 1) * length, full, *bounds)
    # Searching in order of vessel is the faster, so the order of time comes last.
    windows = replace(windows.select(due), past=past(start_key[due], first[due]))
    return windows.select(np.argsort(windows.end, kind="stable")), fixes.take(kept), finished


def ranges(starts: Ints, stops: Ints) -> Ints:
    """The integers of each half-open range, one range after another."""
    sizes = stops - starts
    return np.arange(sizes.sum()) + np.repeat(stops - np.cumsum(sizes), sizes)

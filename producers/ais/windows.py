"""Cutting tracks into windows on the clock: one per vessel and period.

A window also shows a few fixes on either side of its own. Without those before, a jump at the turn
of a window would belong to neither; without those after, its last fix could not be told from a
glitch. What a window holds depends on the fixes alone, not on how they were grouped into spans.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from producers.ais.fixes import NO_FIXES, Fixes, Skipped, count, join, track_keys, track_order
from producers.base.arrays import Flags, Ints

CONTEXT_FIXES = 5
MAX_MARGIN_SECONDS = 180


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
    `fixes[first[i]:stop[i]]` are its own. Neighbouring windows share their context."""

    fixes: Fixes
    vessel: Ints
    end: Ints
    low: Ints
    first: Ints
    stop: Ints
    high: Ints

    def __len__(self) -> int:
        return len(self.vessel)

    def select(self, which: Flags | Ints) -> "Windows":
        columns = (self.vessel, self.end, self.low, self.first, self.stop, self.high)
        return Windows(self.fixes, *(column[which] for column in columns))

    def bounds(self) -> Ints:
        """A row of `low`, `first`, `stop` and `high` for each window."""
        return np.stack([self.low, self.first, self.stop, self.high], axis=1)


def cut(
    spans: Iterable[Span], windowing: Windowing, skipped: Skipped, untested: Skipped
) -> Iterator[Windows]:
    """Yield the windows that each span completes. `untested` counts windows that are left out.

    Only the end of each track is kept between spans, and only while the vessel is heard.
    """
    carried = NO_FIXES
    finished: list[int] = []  # windows whose ends are carried; several if a clock was set back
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

    kept_from = np.where(number == last, np.maximum(first, stop - CONTEXT_FIXES), first)
    carried = fixes.take(ranges(kept_from[number >= last], stop[number >= last]))
    finished = [later for later in finished if later > last] + [last] * (last in number)

    follows = np.r_[False, np.diff(start_key) == length]
    low = np.where(follows, np.maximum(first - CONTEXT_FIXES, np.roll(first, 1)), first)
    high = np.minimum(stop + CONTEXT_FIXES, np.searchsorted(keys, start_key + length + margin))
    joined_late = ~follows & (keys[first] - start_key > margin)
    sparse = stop - first < windowing.min_fixes
    count(untested, "incomplete_first_window", np.count_nonzero(due & joined_late))
    count(untested, "too_few_fixes", np.count_nonzero(due & ~joined_late & sparse))
    tested = np.flatnonzero(due & ~joined_late & ~sparse)
    tested = tested[np.argsort(number[tested], kind="stable")]
    windows = Windows(fixes, start_key >> 32, (number + 1) * length, low, first, stop, high)
    return windows.select(tested), carried, finished


def ranges(starts: Ints, stops: Ints) -> Ints:
    """The integers of each half-open range, one range after another."""
    sizes = stops - starts
    return np.arange(sizes.sum()) + np.repeat(stops - np.cumsum(sizes), sizes)

"""Exercises: planting suspect behaviour in real tracks, so that the truth is known."""

from dataclasses import dataclass

import numpy as np

from producers.ais import draws
from producers.ais.fixes import Fixes
from producers.ais.geometry import UNDER_WAY, travel, velocities
from producers.ais.windows import Windows, ranges
from producers.base.arrays import Flags, Ints


@dataclass(frozen=True)
class Exercise:
    """Each vessel is chosen with probability `share`."""

    share: float

    def heard(self, fixes: Fixes, seed: int) -> Fixes:
        """The fixes that are cut into windows."""
        return fixes

    def plant(self, windows: Windows, seed: int) -> tuple[Windows, Flags]:
        """The windows as the detectors see them, and which of them are suspect."""
        raise NotImplementedError

    def _chosen(self, vessels: Ints, seed: int) -> Flags:
        return draws.uniform(seed, draws.CHOICE, vessels) < self.share


@dataclass(frozen=True)
class Jumps(Exercise):
    """In every window the track moves by `km` in a random direction at a random fix, and stays
    moved. No window sees another's jump."""

    km: float = 50.0

    def plant(self, windows: Windows, seed: int) -> tuple[Windows, Flags]:
        chosen = self._chosen(windows.vessel, seed) & windows.full
        windows = windows.with_copies(chosen)
        ours, fixes = windows.select(chosen), windows.fixes
        steps = draws.uniform(seed, draws.JUMP_FIX, ours.vessel, ours.end)
        jump = ours.first + 1 + (steps * (ours.stop - ours.first - 1)).astype(np.int64)
        bearing = 2 * np.pi * draws.uniform(seed, draws.JUMP_BEARING, ours.vessel, ours.end)
        moved = ranges(jump, ours.high)
        fixes["lat"][moved], fixes["lon"][moved] = travel(
            fixes.take(moved), np.repeat(bearing, ours.high - jump), self.km
        )
        return windows, chosen


@dataclass(frozen=True)
class Silences(Exercise):
    """The transmitter is off for `seconds` in every `period`. The window in which a vessel is
    heard again is suspect, if it was under way when it fell silent."""

    seconds: int = 7200
    period: int = 14_400

    def heard(self, fixes: Fixes, seed: int) -> Fixes:
        vessels = fixes["vessel"].astype(np.int64)
        silent = self._clock(fixes, seed) % self.period < self.seconds
        return fixes.compress(~(silent & self._chosen(vessels, seed)))

    def plant(self, windows: Windows, seed: int) -> tuple[Windows, Flags]:
        earlier, before, after = (
            windows.fixes.take(np.maximum(windows.first - back, windows.past)) for back in (3, 1, 0)
        )
        cut = self._clock(before, seed) // self.period < self._clock(after, seed) // self.period
        under_way = np.abs(velocities(earlier, before)) >= UNDER_WAY
        return windows, cut & under_way & self._chosen(windows.vessel, seed)

    def _clock(self, fixes: Fixes, seed: int) -> Ints:
        phase = draws.uniform(seed, draws.PHASE, fixes["vessel"]) * self.period
        clock: Ints = fixes["time"] + phase.astype(np.int64)
        return clock


@dataclass(frozen=True)
class Misreports(Exercise):
    """The speed reported is `knots` too high, and the course is a right angle off."""

    knots: float = 5.0

    def plant(self, windows: Windows, seed: int) -> tuple[Windows, Flags]:
        chosen = self._chosen(windows.vessel, seed) & windows.full
        windows = windows.with_copies(chosen)
        fixes, rows = windows.fixes, ranges(windows.past[chosen], windows.high[chosen])
        fixes["speed"][rows] += self.knots
        fixes["course"][rows] = (fixes["course"][rows] + 90) % 360
        return windows, chosen


@dataclass(frozen=True)
class Loitering(Exercise):
    """In every window in which a vessel was under way, it circles where it was instead."""

    km: float = 0.1

    def plant(self, windows: Windows, seed: int) -> tuple[Windows, Flags]:
        made_good = velocities(*map(windows.fixes.take, (windows.first, windows.stop - 1)))
        chosen = self._chosen(windows.vessel, seed) & windows.full & (abs(made_good) >= UNDER_WAY)
        windows = windows.with_copies(chosen)
        ours, fixes = windows.select(chosen), windows.fixes
        rows = ranges(ours.past, ours.high)
        centres = fixes.take(np.repeat(ours.first, ours.high - ours.past))
        bearing = 2 * np.pi * (fixes["time"][rows] % 600) / 600
        fixes["lat"][rows], fixes["lon"][rows] = travel(centres, bearing, self.km)
        fixes["speed"][rows] = fixes["course"][rows] = np.nan
        return windows, chosen

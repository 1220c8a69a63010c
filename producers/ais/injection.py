"""Exercises: planting position jumps in real tracks, so that the truth is known."""

from dataclasses import dataclass

import numpy as np

from producers.ais import draws
from producers.ais.fixes import METRES_PER_DEGREE, Fixes, join
from producers.ais.windows import Windows, ranges
from producers.base.arrays import Flags, Floats


@dataclass(frozen=True, slots=True)
class Jumps:
    """Each vessel is chosen with probability `share`. In every window of a chosen vessel, the
    track moves by `km` in a random direction at a random fix, and stays moved."""

    share: float
    km: float

    def plant(self, windows: Windows, seed: int) -> tuple[Windows, Flags]:
        """The windows with jumps, and which they are. No window sees another's jump."""
        chosen = draws.uniform(seed, draws.CHOICE, windows.vessel) < self.share
        keys = windows.vessel[chosen], windows.end[chosen]
        bounds = windows.bounds().T
        low, _, _, high = bounds[:, chosen]
        fixes = join([windows.fixes, windows.fixes.take(ranges(low, high))])
        bounds[:, chosen] += len(windows.fixes) + np.cumsum(high - low) - high

        _, first, stop, high = bounds[:, chosen]
        steps = draws.uniform(seed, draws.JUMP_FIX, *keys) * (stop - first - 1)
        jump = first + 1 + steps.astype(np.int64)
        bearing = 2 * np.pi * draws.uniform(seed, draws.JUMP_BEARING, *keys)
        moved = ranges(jump, high)
        fixes["lat"][moved], fixes["lon"][moved] = _travel(
            fixes.take(moved), np.repeat(bearing, high - jump), self.km
        )
        return Windows(fixes, windows.vessel, windows.end, *bounds), chosen


def _travel(fixes: Fixes, bearing: Floats, km: float) -> tuple[Floats, Floats]:
    """Latitudes and longitudes after `km` along a great circle."""
    arc, lat = np.radians(1000 * km / METRES_PER_DEGREE), np.radians(fixes["lat"])
    sine = np.clip(np.sin(lat) * np.cos(arc) + np.cos(lat) * np.sin(arc) * np.cos(bearing), -1, 1)
    east = np.arctan2(np.sin(bearing) * np.sin(arc) * np.cos(lat), np.cos(arc) - np.sin(lat) * sine)
    return np.degrees(np.arcsin(sine)), (fixes["lon"] + np.degrees(east) + 180) % 360 - 180

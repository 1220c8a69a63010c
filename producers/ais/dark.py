"""Going dark: a vessel under way falls silent, in waters where others are heard meanwhile.

The score is the time, within the silence that a window ends, for which other vessels were heard
near the straight line from where it fell silent to where it came back. A vessel that is never heard
again, or not within `MEMORY_SECONDS`, cannot be told from one that has left, and is not tested.
"""

import numpy as np

from producers.ais.detector import Detector, Rating
from producers.ais.exercises import Silences
from producers.ais.geometry import KNOT, UNDER_WAY, cells, eastward, velocities
from producers.ais.windows import MEMORY_SECONDS, Windows, ranges
from producers.base.arrays import Floats, Ints

CELL_METRES = 10_000.0
_UNWITNESSED = 0.01  # what a second of silence counts for while nobody else is heard


class _Coverage:
    def __init__(self) -> None:
        self._heard: Ints = np.empty(0, np.int64)
        """The end of a window and a cell in which a vessel was heard then, in one number."""

    def __call__(self, windows: Windows) -> Rating:
        at = np.maximum(windows.first - 1, windows.past)
        earlier, before, after, last = map(
            windows.fixes.take,
            (np.maximum(at - 2, windows.past), at, windows.first, windows.stop - 1),
        )
        heard = windows.end << 31 | cells(last["lat"], last["lon"], CELL_METRES)
        oldest = windows.end.min() - max(MEMORY_SECONDS, windows.seconds) - windows.seconds
        ends = self._heard >> 31
        self._heard = np.union1d(self._heard[(ends >= oldest) & (ends < windows.end.min())], heard)

        # The vessel itself has no fix in the windows that lie wholly within its silence.
        since = before["time"].astype(np.int64)
        silence = (after["time"] - since).astype(np.float64)
        stop = windows.end // windows.seconds
        start = np.minimum(since // windows.seconds + 2, stop)
        whose = np.repeat(np.arange(len(windows)), stop - start)
        end = ranges(start, stop) * windows.seconds
        share = (end - since[whose]) / silence[whose]
        lat = before["lat"][whose] + share * (after["lat"] - before["lat"])[whose]
        lon = before["lon"][whose] + share * eastward(before, after)[whose]
        seen = np.isin(end << 31 | cells(lat, lon, CELL_METRES), self._heard)
        witnessed = np.bincount(whose[seen], minlength=len(windows)) * windows.seconds

        speed = np.abs(velocities(earlier, before))
        score: Floats = np.where(speed >= UNDER_WAY, witnessed + _UNWITNESSED * silence, np.nan)
        return Rating.of(score, at, silence, speed, witnessed.astype(np.float64))


def _reason(silence: float, speed: float, witnessed: float) -> str:
    if not witnessed:
        return f"unheard for {silence:.0f} s at {speed / KNOT:.0f} kn"
    return (
        f"silent for {silence / 60:.0f} min from {speed / KNOT:.0f} kn; "
        f"others were heard on its way for {witnessed / 60:.0f} min of that"
    )


DETECTOR = Detector("dark", "dark/1", _Coverage, _reason, Silences, gross=3600.0)

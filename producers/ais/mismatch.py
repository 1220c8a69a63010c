"""Reported speed or course at odds with the track.

Each step's velocity is set against the nearer of the two velocities reported at its ends, or their
mean. The gap is divided by a tolerance that grows with the speed, and a window scores its median
step, so that a turn or a few bad fixes count for nothing.
"""

import math
from typing import Any

import numpy as np

from producers.ais.detector import Detector, Rating
from producers.ais.exercises import Misreports
from producers.ais.fixes import Fixes
from producers.ais.geometry import KNOT, elapsed, kernel, move
from producers.ais.windows import Windows
from producers.base.arrays import Floats, Ints

TOLERANCE = 0.5  # m/s
SPEED_SHARE = 0.15
STEP_SECONDS = 20.0  # over less, the noise of fixes and stamps would pass for speed
MIN_STEPS = 2


def _rate(windows: Windows) -> Rating:
    stop = np.where(windows.full, windows.stop, windows.first + 1)
    rows = _median_steps(windows.fixes, windows.first, stop)
    at = windows.first + rows[:, 1].astype(np.int64)
    fixes = windows.fixes.take(at)
    return Rating.of(rows[:, 0], at, fixes["speed"], fixes["course"], rows[:, 2], rows[:, 3])


@kernel
def _median_steps(fixes: Fixes, first: Ints, stop: Ints) -> Floats:
    """Rows of the score, the fix that ends the step, and the speed and course made good."""
    rows = np.zeros((len(first), 4))
    steps = np.empty((len(fixes), 4))
    for window in range(len(first)):
        count, old = 0, fixes[first[window]]
        for index in range(first[window] + 1, stop[window]):
            new = fixes[index]
            seconds = elapsed(old, new)
            if seconds < STEP_SECONDS:
                continue
            if not math.isnan(old["speed"] + new["speed"]):
                made = move(old, new) * (1 / seconds)
                one, other = _reported(old, made), _reported(new, made)
                gap = min(abs(one - made), abs(other - made), abs((one + other) * 0.5 - made))
                score = gap / (TOLERANCE + SPEED_SHARE * min(abs(made), abs(other)))
                place = count  # an insertion sort, which compiles far sooner than NumPy's
                while place and steps[place - 1, 0] > score:
                    for column in range(4):
                        steps[place, column] = steps[place - 1, column]
                    place -= 1
                steps[place, 0], steps[place, 1] = score, index - first[window]
                steps[place, 2] = abs(made) / KNOT
                steps[place, 3] = math.degrees(math.atan2(made.real, made.imag)) % 360
                count += 1
            old = new
        rows[window, 0] = math.nan
        for column in range(4 if count >= MIN_STEPS else 0):
            rows[window, column] = steps[(count - 1) // 2, column]
    return rows


@kernel
def _reported(fix: Any, made: complex) -> complex:
    """A fix with no course is taken to head the way that the vessel went."""
    course = math.radians(fix["course"])
    angle = math.atan2(made.real, made.imag) if math.isnan(course) else course
    return complex(fix["speed"] * KNOT * math.sin(angle), fix["speed"] * KNOT * math.cos(angle))


def _reason(speed: float, course: float, made_speed: float, made_course: float) -> str:
    heading = "" if math.isnan(course) else f" on {course:03.0f}°"
    return f"reported {speed:.1f} kn{heading}; made {made_speed:.1f} kn on {made_course:03.0f}°"


DETECTOR = Detector("mismatch", "mismatch/1", lambda: _rate, _reason, Misreports, gross=3.0)

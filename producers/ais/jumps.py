"""The reference score: how far a vessel got from where its own motion could have taken it.

Each step between two fixes is set against dead reckoning, at any velocity between those of the
steps before and after it. The miss is divided by a tolerance that grows with the vessel's pace and
the step's duration, and a window scores its worst step. Receivers make far more glitches than
spoofers make jumps, so a step counts for little if the track soon comes back, and for nothing if
it comes back at the next fix.

Scores stop at `IMPOSSIBLE`. Real calibration tracks hold a few huge jumps. Were those to outrank a
lesser impossible jump, its p-value could never be small enough for a first discovery; as a tie,
it can.
"""

import math

import numpy as np
from numpy.typing import NDArray

from producers.ais.fixes import METRES_PER_DEGREE, Fixes
from producers.ais.windows import CONTEXT_FIXES, Windows
from producers.base.arrays import Floats, Ints
from producers.base.jit import Function, cached_jit

Points = NDArray[np.complex128]
"""Metres, or metres a second: east is real and north is imaginary."""

NAME = "jumps/1"
"""Saved calibrations hold this name. A change that moves any score needs a new one."""

IMPOSSIBLE = 5.0  # tolerances
TOP_SPEED = 35.0  # m/s, or 68 knots; a faster step says nothing about how the vessel moves
POSITION_ERROR = 200.0  # m
TIME_ERROR = 30.0  # s
ACCELERATION = 0.012  # m/s², sustained while unheard
PACE_STEPS = 3
MANOEUVRE = 0.3  # the share of the distance run that a turn or a change of speed may add
RETURN = 0.5  # a track is back once it has undone this share of the miss
EXCURSION_WEIGHT = 0.02  # for each fix of an excursion after its first
ERRATIC_WEIGHT = 0.3  # where the step before or after is impossible too
_SAME_LATITUDE = 0.01  # degrees, within which one cosine serves


def _compiled(function: Function) -> Function:
    return cached_jit(function, error_model="numpy")


def jump_scores(windows: Windows) -> Floats:
    return _scores(
        windows.fixes, windows.bounds(), int((windows.high - windows.low).max(initial=0))
    )


@_compiled
def _scores(fixes: Fixes, bounds: Ints, longest: int) -> Floats:
    scores = np.zeros(len(bounds))
    # Step i leads from the window's fix i to the next.
    seconds = np.empty(longest)
    moves = np.empty(longest, np.complex128)
    velocities = np.empty(longest, np.complex128)
    for window in range(len(bounds)):
        low, first, stop, high = bounds[window]
        steps = high - low - 1
        _measure(fixes[low:high], seconds, moves, velocities)
        worst = 0.0
        # A step belongs to the window of the fix that it reaches, and needs a step on each side.
        for step in range(max(first - low - 1, 1), min(stop - low - 1, steps - 1)):
            duration = seconds[step]
            miss = _miss(moves[step], duration, velocities[step - 1], velocities[step + 1])
            tolerance = POSITION_ERROR + ACCELERATION * duration * duration / 2
            if miss <= worst * tolerance:
                continue
            tolerance += MANOEUVRE * _pace(velocities[:steps], step) * (duration + TIME_ERROR)
            score = miss / tolerance
            if score > max(worst, 1.0):
                score *= _weight(seconds[:steps], moves, velocities, step, miss)
            worst = max(worst, score)
        scores[window] = min(worst, IMPOSSIBLE)
    return scores


@_compiled
def _measure(fixes: Fixes, seconds: Floats, moves: Points, velocities: Points) -> None:
    """Each step on a plane of its own, so that neither the date line nor latitude bends a track."""
    latitude, shrink = 0.0, 1.0
    for step in range(len(fixes) - 1):
        old, new = fixes[step], fixes[step + 1]
        middle = (old["lat"] + new["lat"]) / 2
        if abs(middle - latitude) > _SAME_LATITUDE:
            latitude, shrink = middle, math.cos(math.radians(middle))
        east = new["lon"] - old["lon"]
        if abs(east) > 180:
            east -= math.copysign(360, east)
        move = _scaled(complex(east * shrink, new["lat"] - old["lat"]), METRES_PER_DEGREE)
        seconds[step], moves[step] = new["time"] - old["time"], move
        velocity = _scaled(move, 1 / seconds[step])
        velocities[step] = velocity if _square(velocity) <= TOP_SPEED**2 else 0


@_compiled
def _pace(velocities: Points, step: int) -> float:
    """The vessel's highest speed in the steps around `step`."""
    square = 0.0
    for other in range(max(step - PACE_STEPS, 0), min(step + PACE_STEPS + 1, len(velocities))):
        if other != step:
            square = max(square, _square(velocities[other]))
    return math.sqrt(square)


@_compiled
def _weight(seconds: Floats, moves: Points, velocities: Points, step: int, miss: float) -> float:
    """1 for a clean, lasting jump; less for one that looks like a receiver's glitch."""
    steps = len(seconds)
    for away in range(1, CONTEXT_FIXES + 1):
        for out in range(max(step - away, 0), min(step + 1, steps - away)):
            end = out + away + 1
            before = velocities[out - 1 if out > 0 else min(end, steps - 1)]
            after = velocities[end] if end < steps else before
            if _miss(moves[out:end].sum(), seconds[out:end].sum(), before, after) < RETURN * miss:
                # Given minutes, a turn can hide a jump. A true return takes a second one.
                for other in range(out, end):
                    again = _miss(moves[other], seconds[other], before, after)
                    if other != step and again > RETURN * miss:
                        return EXCURSION_WEIGHT * (away - 1)
    for other in (step - 1, step + 1):
        if _square(moves[other]) > (TOP_SPEED * seconds[other] + POSITION_ERROR) ** 2:
            return ERRATIC_WEIGHT
    return 1.0


@_compiled
def _miss(move: complex, seconds: float, before: complex, after: complex) -> float:
    """How far `move` ends from dead reckoning, at the best velocity between the two given."""
    point, line = move - _scaled(before, seconds), _scaled(after - before, seconds)
    along = (point.real * line.real + point.imag * line.imag) / (_square(line) + 1e-9)
    return math.sqrt(_square(point - _scaled(line, min(max(along, 0.0), 1.0))))


@_compiled
def _scaled(point: complex, factor: float) -> complex:
    return complex(point.real * factor, point.imag * factor)


@_compiled
def _square(point: complex) -> float:
    return point.real * point.real + point.imag * point.imag

"""Jumps: how far a vessel got from where its own motion could have taken it.

Each step between two fixes is set against dead reckoning, at any velocity between those of the
steps before and after it. The miss is divided by a tolerance that grows with the vessel's pace and
the step's duration, and a window scores its worst step. Receivers make far more glitches than
spoofers make jumps, so a step counts for little if the track soon comes back, and for nothing if
it comes back at the next fix.

The name "jumps/1" is in released calibrations, which stay valid only while no score rises.

Scores stop at `CEILING`, and a window that reaches it never calibrates. Only `impossible` makes a
window certain.
"""

import math
from functools import lru_cache, partial

import numpy as np

from producers.ais.clocks import Clocks
from producers.ais.detector import Detector, Rating
from producers.ais.exercises import Jumps
from producers.ais.fixes import METRES_PER_DEGREE, Fixes
from producers.ais.geometry import TOP_SPEED, Points, kernel, velocities
from producers.ais.impossible import impossible_moves
from producers.ais.windows import CONTEXT_FIXES, Windows
from producers.base.arrays import Floats, Ints

CEILING, GROSS = 5.0, 2.5  # tolerances
CLASS_SPEEDS = (0.5, 5.0)  # m/s: moored, slow or fast, by the upper quartile of steps
POSITION_ERROR = 200.0  # m
TIME_ERROR = 30.0  # s
ACCELERATION = 0.012  # m/s², sustained while unheard
PACE_STEPS = 3
MANOEUVRE = 0.3  # the share of the distance run that a turn or a change of speed may add
RETURN = 0.5  # a track is back once it has undone this share of the miss
EXCURSION_WEIGHT = 0.02  # for each fix of an excursion after its first
ERRATIC_WEIGHT = 0.3  # where the step before or after is impossible too
GLITCH = 2.0  # the most that a passing fault scores
TWO_PLACES_STEPS = 5  # with so many impossible steps in one window, a fault is not passing
_SAME_LATITUDE = 0.01  # degrees, within which one cosine serves


def _rate(clocks: Clocks, windows: Windows) -> Rating:
    longest = int((windows.high - windows.low).max(initial=0))
    score, at, kind = _scores(windows.fixes, windows.bounds(), longest)
    landing = impossible_moves(windows)
    certain = (landing >= 0) & ~clocks.explain(windows, landing)
    score = np.where(certain, CEILING, np.where(windows.full, score, np.nan))
    at = np.where(certain, landing, at)
    earlier, old, new, later = (
        windows.fixes.take(np.clip(at + offset, windows.past, windows.high - 1))
        for offset in (-2, -1, 0, 1)
    )
    seconds = (new["time"] - old["time"]).astype(np.float64)
    before, speed, after = (
        np.abs(velocities(*step)) for step in ((earlier, old), (old, new), (new, later))
    )
    usual = (np.where(before > TOP_SPEED, 0, before) + np.where(after > TOP_SPEED, 0, after)) / 2
    moved, expected = (
        np.where(metres < 100, metres.round(), metres.round(-2))
        for metres in (speed * seconds, usual * seconds)
    )
    facts = np.stack([moved, seconds, expected, score, certain], axis=1)
    return Rating(score, at, facts, kind.astype(np.int8), certain)


def _reason(metres: float, seconds: float, expected: float, score: float, certain: float) -> str:
    words = f"moved {_distance(metres)} in {int(seconds)} s; {_distance(expected)} expected"
    if certain:
        return f"{words}. No vessel could, and the track went on from there"
    return f"{words}, and off its course" if score > 1 and metres < 2 * expected else words


@lru_cache(maxsize=1024)
def _distance(metres: float) -> str:
    return f"{metres / 1000:.1f} km" if metres >= 100 else f"{int(metres)} m"


@kernel
def _scores(fixes: Fixes, bounds: Ints, longest: int) -> tuple[Floats, Ints, Ints]:
    """Each window's score, the fix that ends its worst step, and its class."""
    scores = np.zeros(len(bounds))
    at, kinds = np.zeros(len(bounds), np.int64), np.zeros(len(bounds), np.int64)
    # Step i leads from the window's fix i to the next.
    seconds = np.empty(longest)
    moves = np.empty(longest, np.complex128)
    velocities = np.empty(longest, np.complex128)
    for window in range(len(bounds)):
        low, first, stop, high = bounds[window]
        steps = high - low - 1
        _measure(fixes[low:high], seconds, moves, velocities)
        worst, at[window], kinds[window] = 0.0, stop - 1, _kind(velocities[:steps])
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
                weight = _weight(seconds[:steps], moves, velocities, step, miss)
                score *= weight
                if weight < 1 and _leaps(seconds[:steps], moves) < TWO_PLACES_STEPS:
                    score = min(score, GLITCH)
            if score > worst:
                worst, at[window] = score, low + step + 1
        scores[window] = min(worst, CEILING)
    return scores, at, kinds


@kernel
def _kind(velocities: Points) -> int:
    kind = 0
    for speed in CLASS_SPEEDS:
        faster = 0
        for velocity in velocities:
            faster += _square(velocity) > speed * speed
        kind += 4 * faster > len(velocities)
    return kind


@kernel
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
        moved = _scaled(complex(east * shrink, new["lat"] - old["lat"]), METRES_PER_DEGREE)
        seconds[step], moves[step] = new["time"] - old["time"], moved
        velocity = _scaled(moved, 1 / seconds[step])
        velocities[step] = velocity if _square(velocity) <= TOP_SPEED**2 else 0


@kernel
def _pace(velocities: Points, step: int) -> float:
    """The vessel's highest speed in the steps around `step`."""
    square = 0.0
    for other in range(max(step - PACE_STEPS, 0), min(step + PACE_STEPS + 1, len(velocities))):
        if other != step:
            square = max(square, _square(velocities[other]))
    return math.sqrt(square)


@kernel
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


@kernel
def _leaps(seconds: Floats, moves: Points) -> int:
    count = 0
    for step in range(len(seconds)):
        count += _square(moves[step]) > (TOP_SPEED * seconds[step] + POSITION_ERROR) ** 2
    return count


@kernel
def _miss(move: complex, seconds: float, before: complex, after: complex) -> float:
    """How far `move` ends from dead reckoning, at the best velocity between the two given."""
    point, line = move - _scaled(before, seconds), _scaled(after - before, seconds)
    along = (point.real * line.real + point.imag * line.imag) / (_square(line) + 1e-9)
    return math.sqrt(_square(point - _scaled(line, min(max(along, 0.0), 1.0))))


@kernel
def _scaled(point: complex, factor: float) -> complex:
    return complex(point.real * factor, point.imag * factor)


@kernel
def _square(point: complex) -> float:
    return point.real * point.real + point.imag * point.imag


DETECTOR = Detector(
    "jumps", "jumps/1", lambda: partial(_rate, Clocks()), _reason, Jumps, GROSS, CEILING
)

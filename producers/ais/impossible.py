"""Moves that no vessel could make. They get p = 0, so every doubt counts for the vessel.

A step is impossible if it lies between two steady legs of track, if no craft could speed up from
the one, cover it and slow down to the other, and if no wrong stamp explains it. A wrong stamp only
slides a vessel along its own track, so what it explains grows with the vessel's own speed. The step
is reported once, in the window of the fix that completes the leg after it. `clocks` may yet excuse
it.
"""

import numpy as np

from producers.ais.fixes import METRES_PER_DEGREE, Fixes
from producers.ais.geometry import TOP_SPEED, UNDER_WAY, elapsed, kernel, move
from producers.ais.windows import Windows
from producers.base.arrays import Ints

ACCELERATION = 1.5  # m/s²: from rest to 58 knots in 20 s
SLACK = 300.0  # m, for the errors of two fixes
SHORTEST = 1852.0  # m
SILENCE = 600.0  # s; anything may happen in a longer step
LEG_FIXES, LEG_SECONDS = 4, 300.0
RETURN_SECONDS = 600.0  # a move that is seen to be undone sooner has not lasted
STAMP_ERROR = 300.0  # s, whichever way the vessel may have turned meanwhile
LAG = 900.0  # s, for a move in line with the vessel's course
ZONES = (1800.0, 3600.0, 7200.0)  # s, likewise: a clock that changes its time zone
IN_LINE = 0.96  # the cosine of 16 degrees
SPEED_MARGIN = 1.15
GRAINS = (3600, 900, 600, 300, 120, 60, 30, 10)  # s, to which a clock may have been rounded
_CHORD_SECONDS = 60.0  # over less, the noise of fixes and stamps would pass for speed


def impossible_moves(windows: Windows) -> Ints:
    """For each window, the fix on which an impossible move landed, or -1."""
    return _landings(windows.fixes, windows.past, windows.first, windows.stop, windows.high)


@kernel
def _landings(fixes: Fixes, past: Ints, first: Ints, stop: Ints, high: Ints) -> Ints:
    found = np.full(len(past), -1)
    for window in range(len(past)):
        track = fixes[past[window] : high[window]]
        own, end = first[window] - past[window], stop[window] - past[window]
        for landing in range(end - 1, 0, -1):
            if own - landing >= LEG_FIXES and elapsed(track[landing], track[own - 1]) > LEG_SECONDS:
                break  # an earlier window has judged the rest
            if leap(track, landing) and own <= _proof(track, landing) < end:
                found[window] = past[window] + landing
                break
    return found


@kernel
def _reach(seconds: float, before: float, after: float) -> float:
    """How far a craft gets at full power, from the one speed to the other."""
    before, after = min(before, TOP_SPEED), min(after, TOP_SPEED)
    peak = min(max((before + after + ACCELERATION * seconds) / 2, before, after), TOP_SPEED)
    lost = ((peak - before) ** 2 + (peak - after) ** 2) / (2 * ACCELERATION)
    return max(peak * seconds - lost, min(before, after) * seconds) + SLACK


@kernel
def _beyond(track: Fixes, landing: int, before: float, after: float) -> bool:
    old, new = track[landing - 1], track[landing]
    most = (abs(new["lat"] - old["lat"]) + abs(new["lon"] - old["lon"])) * METRES_PER_DEGREE
    if most < SHORTEST:
        return False  # nearly always, and without a cosine
    return abs(move(old, new)) > max(_reach(elapsed(old, new), before, after), SHORTEST)


@kernel
def leap(track: Fixes, landing: int) -> bool:
    """Whether the step to `landing` is too long for a craft that starts and ends at rest."""
    return _beyond(track, landing, 0.0, 0.0)


@kernel
def _too_fast(track: Fixes, landing: int) -> bool:
    return _beyond(track, landing, TOP_SPEED, TOP_SPEED)


@kernel
def _grain(track: Fixes) -> float:
    for grain in GRAINS:
        off = 0
        for fix in track:
            off += fix["time"] % grain
        if not off:
            return float(grain)
    return 1.0


@kernel
def _proof(track: Fixes, landing: int) -> int:
    """The fix that makes the step to `landing` certain, or -1."""
    old, new = track[landing - 1], track[landing]
    jump, seconds = move(old, new), elapsed(old, new) + _grain(track)
    length = abs(jump)
    if seconds > SILENCE:
        return -1
    start, end = _leg(track, landing - 1, -1, length), _leg(track, landing, 1, length)
    if start < 0 or end < 0:
        return -1
    # Two receivers' stamps, or a passing fault, make a track go to and fro.
    for other in range(1, len(track)):
        if other != landing and leap(track, other):
            there = move(track[other - 1], new) if other < landing else move(old, track[other])
            apart = abs(elapsed(track[other], new))
            if abs(there) < length / 2 and (other < landing or apart < RETURN_SECONDS):
                return -1
    before, after = _pace(track, landing - 1, start), _pace(track, landing, end)
    if length <= _reach(seconds, abs(before), abs(after)):
        return -1
    if before == 0 and abs(after) >= UNDER_WAY:
        return -1  # a frozen position has caught up
    error = max(STAMP_ERROR, elapsed(track[landing - 2], old), elapsed(new, track[landing + 1]))
    for step in range(start + 1, end + 1):
        taken = max(elapsed(track[step - 1], track[step]), _CHORD_SECONDS)
        speed = abs(move(track[step - 1], track[step])) / taken
        if step != landing and length < SPEED_MARGIN * speed * (seconds + error):
            return -1
    for velocity in (before, after):
        error = LAG if _in_line(jump, velocity) else STAMP_ERROR
        if length < SPEED_MARGIN * abs(velocity) * (seconds + error):
            return -1
    for zone in ZONES:
        off = max(abs(length / zone - abs(before)), abs(length / zone - abs(after))) / length
        if _in_line(jump, before) and _in_line(jump, after) and off * zone < 0.03 + seconds / zone:
            return -1
    return end


@kernel
def _in_line(jump: complex, velocity: complex) -> bool:
    along = velocity.real * jump.real + velocity.imag * jump.imag
    return abs(along) > IN_LINE * abs(velocity) * abs(jump)


@kernel
def _pace(track: Fixes, near: int, far: int) -> complex:
    """The fastest velocity from the fix `near` to one of those up to `far`."""
    fastest = 0j
    for other in range(min(near, far), max(near, far) + 1):
        seconds = abs(elapsed(track[near], track[other]))
        if seconds >= _CHORD_SECONDS:
            velocity = move(track[near], track[other]) * (1 / seconds)
            fastest = velocity if abs(velocity) > abs(fastest) else fastest
    return fastest


@kernel
def _leg(track: Fixes, near: int, way: int, length: float) -> int:
    """The far end of the shortest steady leg from the fix `near`, or -1 if there is none."""
    far = near + way
    while 0 <= far < len(track):
        later = max(far, far - way)
        old, new = track[later - 1], track[later]
        # The first fix after a silence is often a stale one.
        unseen = elapsed(old, new) > SILENCE and (way < 0 or abs(move(old, new)) > length / 2)
        if unseen or _too_fast(track, later):
            break
        lasted = abs(elapsed(track[near], track[far]))
        if abs(far - near) + 1 >= LEG_FIXES and lasted >= LEG_SECONDS:
            return far
        far += way
    return -1

"""The fix, a vessel's position at one second, and the rules that every reader shares."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from producers.base.arrays import Flags, Floats, Ints

FIX = np.dtype(
    [
        ("vessel", np.uint32),  # MMSI
        ("time", np.uint32),  # seconds since 1970, UTC
        ("lat", np.float64),
        ("lon", np.float64),
        ("speed", np.float32),  # knots over ground; NaN if not reported
        ("course", np.float32),  # degrees over ground; NaN if not reported
    ]
)
Fixes = NDArray[np.void]
NO_FIXES: Fixes = np.empty(0, FIX)

UNTIMED = 0
"""The time of a fix from a log that gives none."""
EARLIEST, LATEST = 631_152_000, 4_102_444_800
"""1990 and 2100. A time outside them comes from a clock that was never set."""
METRES_PER_DEGREE = 111_195.0

Skipped = Counter[str]
"""How many lines or rows were left out, by reason."""


def valid_fixes(
    vessel: Floats,
    time: Floats,
    lat: Floats,
    lon: Floats,
    speed: Floats,
    course: Floats,
    skipped: Skipped,
    other_station: Flags | bool = False,
) -> Fixes:
    """Keep the rows that place a vessel somewhere. NaN stands for a missing value."""
    faults = {
        "bad_mmsi": ~((vessel > 0) & (vessel < 1e9) & (vessel == np.floor(vessel))),
        "not_a_vessel": _reserved(vessel) | other_station,
        "no_position": ~((np.abs(lat) <= 90) & (np.abs(lon) <= 180)) | ((lat == 0) & (lon == 0)),
        "bad_time": ~(((time >= EARLIEST) & (time < LATEST)) | (time == UNTIMED)),
    }
    keep = np.ones(len(vessel), np.bool_)
    for reason, fault in faults.items():
        count(skipped, reason, np.count_nonzero(fault & keep))
        keep &= ~fault
    fixes = np.empty(len(vessel), FIX)
    with np.errstate(invalid="ignore", over="ignore"):  # only in rows that are dropped
        fixes["vessel"], fixes["time"], fixes["lat"], fixes["lon"] = vessel, time, lat, lon
        fixes["speed"] = _reading(speed, wraps_at=102.4, unavailable=102.3)
        fixes["course"] = _reading(course, wraps_at=409.6, unavailable=360)
    return fixes if keep.all() else fixes.compress(keep)


def _reserved(mmsi: Floats) -> Flags:
    """Aircraft, distress beacons and aids to navigation, by their number ranges."""
    return (
        ((mmsi >= 111.2e6) & (mmsi < 111.8e6))
        | ((mmsi >= 970e6) & (mmsi < 975e6))
        | (mmsi >= 990e6)
    )


def _reading(values: Floats, wraps_at: float, unavailable: float) -> Floats:
    """Older NOAA files hold these unsigned fields as if they had a sign."""
    if (values < 0).any():
        values = np.where(np.abs(values) < wraps_at, values % wraps_at, np.nan)
    return np.where(values < unavailable - 0.05, values, np.nan)


def count(skipped: Skipped, reason: str, number: int | np.integer) -> None:
    if number:
        skipped[reason] += int(number)


def join(parts: Sequence[Fixes]) -> Fixes:
    """Concatenate as bytes, since NumPy would copy field by field."""
    return np.concatenate([part.view(np.uint8) for part in (NO_FIXES, *parts)]).view(FIX)


def track_keys(fixes: Fixes) -> Ints:
    """Numbers that order fixes by vessel, then by time."""
    keys: Ints = (fixes["vessel"].astype(np.int64) << 32) | fixes["time"]
    return keys


def track_order(fixes: Fixes, skipped: Skipped) -> Ints:
    """The indices that sort `fixes` by vessel and time, with one fix per vessel and second.

    Among repeats that disagree the southernmost stays, so the order of the input has no say.
    """
    keys = track_keys(fixes)
    order = np.argsort(keys)
    keys = keys[order]
    repeats = np.flatnonzero(keys[1:] == keys[:-1])
    if not len(repeats):
        return order
    count(skipped, "duplicate", len(repeats))
    raw = fixes.view(np.int64).reshape(len(fixes), -1)
    differ = (raw.take(order[repeats], axis=0) != raw.take(order[repeats + 1], axis=0)).any(axis=1)
    disputed = np.flatnonzero(np.isin(keys, keys[repeats[differ]]))
    rivals = fixes.take(order[disputed])
    ranking = np.lexsort(
        [rivals[name] for name in ("course", "speed", "lon", "lat", "time", "vessel")]
    )
    order[disputed] = order[disputed[ranking]]
    return np.delete(order, repeats + 1)


def iso_time(seconds: int) -> str:
    return f"{np.datetime64(int(seconds), 's')}Z"

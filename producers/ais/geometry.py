"""Moves on the sea, as metres on a plane of their own: east is real and north is imaginary."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from producers.ais.fixes import METRES_PER_DEGREE, Fixes
from producers.base.arrays import Floats
from producers.base.jit import Function, cached_jit

Points = NDArray[np.complex128]
"""Metres, or metres a second."""

KNOT = 1852 / 3600  # m/s
TOP_SPEED = 35.0  # m/s, or 68 knots
UNDER_WAY = 1.0  # m/s


def kernel(function: Function) -> Function:
    return cached_jit(function, error_model="numpy")


@kernel
def move(old: Any, new: Any) -> complex:
    """From one fix to another."""
    east = new["lon"] - old["lon"]
    if abs(east) > 180:
        east -= math.copysign(360, east)
    east *= math.cos(math.radians(old["lat"] + new["lat"]) / 2)
    return complex(east * METRES_PER_DEGREE, (new["lat"] - old["lat"]) * METRES_PER_DEGREE)


@kernel
def elapsed(old: Any, new: Any) -> float:
    return float(new["time"]) - float(old["time"])


def velocities(old: Fixes, new: Fixes) -> Points:
    """From each of `old` to its partner in `new`; 0 where they are the same fix."""
    east = eastward(old, new) * np.cos(np.radians(old["lat"] + new["lat"]) / 2)
    seconds = np.maximum(new["time"].astype(np.int64) - old["time"], 1)
    found: Points = (east + 1j * (new["lat"] - old["lat"])) * METRES_PER_DEGREE / seconds
    return found


def eastward(old: Fixes, new: Fixes) -> Floats:
    """Degrees of longitude, the short way round."""
    degrees: Floats = (new["lon"] - old["lon"] + 180) % 360 - 180
    return degrees


def cells(lat: Floats, lon: Floats, metres: float) -> NDArray[np.int64]:
    """The numbers, under 2**31, of squares that are `metres` wide: 1,000 or more."""
    side = metres / METRES_PER_DEGREE
    row = np.floor((lat + 90) / side)
    column = np.floor((lon + 180) % 360 * np.cos(np.radians((row + 0.5) * side - 90)) / side)
    numbers: NDArray[np.int64] = (row * math.ceil(360 / side) + column).astype(np.int64)
    return numbers


def travel(fixes: Fixes, bearing: Floats, km: float) -> tuple[Floats, Floats]:
    """Latitudes and longitudes after `km` along a great circle."""
    arc, lat = np.radians(1000 * km / METRES_PER_DEGREE), np.radians(fixes["lat"])
    sine = np.clip(np.sin(lat) * np.cos(arc) + np.cos(lat) * np.sin(arc) * np.cos(bearing), -1, 1)
    east = np.arctan2(np.sin(bearing) * np.sin(arc) * np.cos(lat), np.cos(arc) - np.sin(lat) * sine)
    return np.degrees(np.arcsin(sine)), (fixes["lon"] + np.degrees(east) + 180) % 360 - 180

"""A user's function of one track, as a detector."""

import hashlib
import inspect
import math
import pkgutil
import runpy
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from producers.ais.detector import Detector, Rating
from producers.ais.fixes import iso_time
from producers.ais.windows import Windows
from producers.base.arrays import Floats
from producers.base.errors import BluewatchError


@dataclass(frozen=True, slots=True)
class Track:
    """One vessel's fixes in and around one window, in time order, at most one a second."""

    vessel: int
    time: Floats
    """Seconds since 1970."""
    lat: Floats
    lon: Floats
    speed: Floats
    """Knots, as reported; NaN where not."""
    course: Floats
    """Degrees, as reported; NaN where not."""
    own: slice
    """The window's own fixes. The few before and after them are context."""


TrackScore = Callable[[Track], float | None]
"""Larger is more suspect. None or NaN leaves the window untested."""


def track_score(function: TrackScore, name: str, version: str) -> Detector:
    def rate(windows: Windows) -> Rating:
        scores, bounds = np.full(len(windows), np.nan), windows.bounds().tolist()
        for index in np.flatnonzero(windows.full).tolist():
            low, first, stop, high = bounds[index]
            fixes, vessel = windows.fixes[low:high], int(windows.vessel[index])
            time, lat, lon, speed, course = (
                fixes[column].astype(np.float64)
                for column in ("time", "lat", "lon", "speed", "course")
            )
            track = Track(vessel, time, lat, lon, speed, course, slice(first - low, stop - low))
            try:
                score = function(track)
                scores[index] = math.nan if score is None else float(score)
            except Exception as error:
                raise BluewatchError(
                    f"the score failed on vessel {vessel}, in the window that ends at "
                    f"{iso_time(windows.end[index])}: {_described(error)}"
                ) from error
        return Rating.of(scores, windows.stop - 1, scores)

    return Detector(name, f"{name}/{version}", lambda: rate, lambda score: f"{name} is {score:.4g}")


def load_score(spec: str) -> Detector:
    """The score that FILE.py:FUNCTION or MODULE:FUNCTION names."""
    place, _, name = spec.rpartition(":")
    if not (place and name.isidentifier()):
        raise BluewatchError(f"--score: {spec!r} is not FILE.py:FUNCTION or MODULE:FUNCTION.")
    try:
        module = None if place.endswith(".py") else pkgutil.resolve_name(f"{place}:")
        members = vars(module) if module else runpy.run_path(place)
        source = Path(inspect.getfile(module) if module else place).read_bytes()
    except Exception as error:
        raise BluewatchError(f"--score: cannot load {place}: {_described(error)}") from error
    if not callable(members.get(name)):
        raise BluewatchError(f"--score: {place} has no function {name!r}.")
    digest = hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()
    return track_score(members[name], name, digest[:12])


def _described(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if frame.filename != __file__ and frame.line]
    where = f" ({theirs[0].filename}, line {theirs[0].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{where}"

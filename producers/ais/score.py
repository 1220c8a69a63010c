"""Scores: the reference one, or a user's function of one track."""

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


@dataclass(frozen=True, slots=True)
class Score:
    """`name` changes whenever the scores could, so that a calibration cannot outlive its score."""

    name: str
    rate: Callable[[Windows], Floats]
    ceiling: float = math.inf


def reference_score() -> Score:
    from producers.ais import jumps  # imports numba

    return Score(jumps.NAME, jumps.jump_scores, jumps.IMPOSSIBLE)


def track_score(function: TrackScore, name: str) -> Score:
    def rate(windows: Windows) -> Floats:
        scores = np.empty(len(windows))
        for index, (low, first, stop, high) in enumerate(windows.bounds().tolist()):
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
        return scores

    return Score(name, rate)


def load_score(spec: str | None) -> Score:
    """The score that FILE.py:FUNCTION or MODULE:FUNCTION names; the reference one for None."""
    if spec is None:
        return reference_score()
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
    return track_score(members[name], f"{name}/{digest[:12]}")


def _described(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if frame.filename != __file__ and frame.line]
    where = f" ({theirs[0].filename}, line {theirs[0].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{where}"

"""Ranked windows as observations: who, where and why."""

from collections.abc import Sequence
from itertools import starmap
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from producers.ais.detector import Detector, Rating
from producers.ais.fixes import iso_time
from producers.ais.names import Names
from producers.ais.windows import Windows, ranges
from producers.base.arrays import Codes, Floats, Ints
from producers.observation.batch import Batch
from producers.observation.columns import from_numpy, texts

DETAILED = 0.01
"""Observations carry their track if the p-value is at most this, or at its floor."""
TRACK_POINTS = 24


class Ranked(NamedTuple):
    """One detector's verdicts on some windows. A NaN p-value is not sent."""

    detector: Detector
    rating: Rating
    p_value: Floats
    p_floor: Floats
    truth: Codes


def observations(windows: Windows, ranked: Sequence[Ranked], names: Names) -> Batch:
    """In the order of the windows, and of the detectors within one."""
    parts = [_columns(windows, number, one) for number, one in enumerate(ranked)]
    order = np.argsort(np.concatenate([part["row"] for part in parts]), kind="stable")
    columns = {name: _gathered([part[name] for part in parts], order) for name in parts[0]}
    rows, at, number = (columns.pop(name) for name in ("row", "at", "number"))
    vessel, fixes = windows.vessel[rows], windows.fixes.take(at)
    ends, which = np.unique(windows.end[rows], return_inverse=True)
    vessel_id = from_numpy(vessel).cast(pa.string())
    time = _chosen([iso_time(end) for end in ends], which)
    sensor = _chosen([one.detector.sensor for one in ranked], number)
    small = columns["p_value"] <= np.fmax(columns["p_floor"], DETAILED)
    tracks = _tracks(windows.select(rows[small]), at[small])
    return Batch(
        **columns,
        vessel_id=vessel_id,
        time=time,
        id=pc.binary_join_element_wise(vessel_id, time, sensor, texts(["/"])[0]),
        sensor=sensor,
        name=names.of(vessel),
        lat=fixes["lat"].round(6),
        lon=fixes["lon"].round(6),
        details=texts(tracks).take(from_numpy(np.cumsum(small) - 1, small)),
    )


def _columns(windows: Windows, number: int, ranked: Ranked) -> dict[str, Any]:
    rows = np.flatnonzero(~np.isnan(ranked.p_value))
    facts = zip(*ranked.rating.facts[rows].T.tolist(), strict=True)
    return {
        "p_value": ranked.p_value[rows],
        "p_floor": ranked.p_floor[rows],
        "truth": ranked.truth[rows],
        "reason": texts(list(starmap(ranked.detector.reason, facts))),
        "row": rows,
        "at": ranked.rating.at[rows],
        "number": np.full(len(rows), number),
    }


def _gathered(parts: list[Any], order: Ints) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)[order]
    return pa.concat_arrays(parts).take(from_numpy(order))


def _chosen(values: list[str], which: Ints) -> pa.StringArray:
    return texts(values).take(from_numpy(which))


def _tracks(windows: Windows, at: Ints) -> list[str]:
    """Each window's fixes as JSON, evenly thinned but for those around the fix `at`."""
    start = np.maximum(np.minimum(windows.low, at - 4), windows.past)
    rows, sizes = ranges(start, windows.high), windows.high - start
    whose = np.repeat(np.arange(len(windows)), sizes)
    stride = -(-sizes // (TRACK_POINTS - 4))
    kept = ((rows - start[whose]) % stride[whose] == 0) | (abs(rows - at[whose]) <= 1)
    kept |= rows == windows.high[whose] - 1
    fixes = windows.fixes.take(rows[kept])
    times = np.datetime_as_string(fixes["time"].astype("datetime64[s]"), timezone="UTC").tolist()
    points = np.stack([fixes["lat"], fixes["lon"]], axis=1).round(5).tolist()
    stops = np.cumsum(np.bincount(whose[kept], minlength=len(windows))).tolist()
    return [
        msgspec.json.encode({"track": points[begin:stop], "times": times[begin:stop]}).decode()
        for begin, stop in zip([0, *stops], stops, strict=False)
    ]

"""The rule: a level for each report, and rewards that are partly poured back over past reports.

The proof in docs/evidence/alerts.md rests on three invariants:
- Budget: every charge comes out of the starting wealth, a reward or the allowance.
- Blindness: a p-value changes no level, its own vessel's or another's, until it flags its vessel.
- Discount: a report's level is its charge over (1 + exposure)^2, where the exposure is the most
  that it and its vessel's earlier reports can ever be charged.

A height is a charge for each unit of weight. The pots count in units of alpha. There is no fastmath
and no libm call, so every machine rounds alike. Stored states go on under these constants.
"""

import math
from typing import Any

import numba
import numpy as np

from pipeline.fdr.alerts.table import VESSEL, Index, Keys, Records, slot_of, warm
from pipeline.fdr.alerts.truth import count_alert, count_report
from producers.base.arrays import Codes, Floats, Ints
from producers.base.jit import compiled, entry_point

BASINS = 64
"""The look-back. A basin is a run of reports that share each rise of the water."""
_TO_BURST, _TO_STEADY, _TO_RESERVE, _POURED = 0.05, 0.39, 0.01, 0.55
_RELEASED = 0.4
"""The share of the reserve that joins the first reward."""
_BURST_PACE = 0.01
_STEADY_PACE, _STEADY_HASTE, _STEADY_YOUTH = 1.5, 2.0, 150.0
_RESERVE_PACE, _RESERVE_YOUTH = 0.33, 50.0
_RENEWAL = 0.97
_DEPTH, _REACH = 1.25, 30.0
_LEAST_WEIGHT = 0.05
_WATCHED = 50.0
"""About this many null reports of the look-back wait for the watchlist's sake."""
_NEGLIGIBLE = 1e-150
"""A smaller pot is emptied: a long silence would make it denormal, and those are slow."""
_CACHED, _AHEAD = 32_768, 128
"""With more vessels than the first, the second is how many are fetched from memory at a time."""

COUNTS = ["vessels", "remembered", "flagged", "late"]
COUNTS += ["suspects", "labelled", "true_alerts", "false_alerts"]
BOOKS = np.dtype(
    [(name, "<i8") for name in ("reports", "heard", "basin", "basin_end", "swept", "waiting")]
    + [(name, "<i8") for name in COUNTS]
    + [(name, "<f8") for name in ("burst", "steady", "reserve")]
    + [(name, "<f8") for name in ("age", "span", "look_back", "charged")]
)
"""`heard` counts the reports with a vessel. `age` is their weight, and `span` an age that every
alert shortens. `look_back` and `charged` are the weight and the charges in the basins."""
BASIN = np.dtype([(name, "<f8") for name in ("weight", "charged", "water", "least_need")])
WAITING = np.dtype(
    [("report", "<i8"), ("vessel", "<u4"), ("basin", "<u4")]
    + [(name, "<f8") for name in ("p", "scale", "height", "headroom", "water", "need")]
)
"""`water` is the basin's when the report came, and `need` the water at which it flags."""
ALERT = np.dtype([("report", "<i8"), ("level", "<f8"), ("late", "?"), ("row", "<i8")], align=True)


def starting_wealth(partitions: int) -> float:
    """Of all partitions together. Each pays the whole of it back out of its first reward."""
    return 0.9 if partitions == 1 else 0.7


@compiled
def offers(books: Any) -> tuple[float, float, float]:
    """What each pot pays for a unit of weight: never more than half of itself."""
    pace = (_STEADY_PACE + _STEADY_HASTE * books["steady"]) / (books["span"] + _STEADY_YOUTH)
    return (
        books["burst"] * _BURST_PACE,
        books["steady"] * min(pace, 0.5),
        books["reserve"] * (_RESERVE_PACE / (books["age"] + _RESERVE_YOUTH)),
    )


@compiled
def headroom_of(books: Any, alpha: float, reports: int) -> float:
    """The most that water can add to a height: what is usual now, and room for a run of alerts."""
    share = 1.0 / (books["look_back"] + 1.0)
    room: float = _DEPTH * books["charged"] * share + min(0.01 / reports, alpha * _REACH * share)
    return room


@compiled
def _pay(books: Any, weight: float) -> float:
    burst, steady, reserve = offers(books)
    books["burst"] = _flushed(books["burst"] - weight * burst)
    books["steady"] = _flushed(books["steady"] - weight * steady)
    books["reserve"] -= weight * reserve
    return burst + steady + reserve


@compiled
def _flushed(held: float) -> float:
    return held if held > _NEGLIGIBLE else 0.0


@compiled
def _open_basin(books: Any, basins: Records, largest: int) -> None:
    books["basin"] += 1
    books["basin_end"] += min(max(books["heard"] // 8, 8), largest)
    basin = basins[books["basin"] % BASINS]
    basin["weight"] = basin["charged"] = basin["water"] = 0.0
    basin["least_need"] = np.inf
    books["look_back"] = books["charged"] = 0.0
    for other in range(BASINS):
        books["look_back"] += basins[other]["weight"]
        books["charged"] += basins[other]["charged"]


@compiled
def _flag(books: Any, vessel: Any, first_reward: float) -> float:
    """Returns the part of the reward that is to be poured."""
    reward = 1.0
    if books["flagged"] == 0:
        reward = first_reward + _RELEASED * books["reserve"]
        books["reserve"] *= 1.0 - _RELEASED
    vessel["flagged"] = 1
    books["flagged"] += 1
    count_alert(books, vessel)
    books["burst"] += _TO_BURST * reward
    books["steady"] += _TO_STEADY * reward
    books["reserve"] += _TO_RESERVE * reward
    books["span"] *= _RENEWAL
    return _POURED * reward


@compiled
def _pour(basins: Records, used: int, amount: float) -> None:
    """Spend `amount` on raising the basins of least mean height to a common one."""
    surface = np.inf
    while True:
        weight, charged = 0.0, amount
        for number in range(used):
            if basins[number]["charged"] < surface * basins[number]["weight"]:
                weight += basins[number]["weight"]
                charged += basins[number]["charged"]
        if not charged / weight < surface:
            break
        surface = charged / weight
    for number in range(used):
        basin = basins[number]
        if basin["charged"] < surface * basin["weight"]:
            basin["water"] += max(surface - basin["charged"] / basin["weight"], 0.0)
            basin["charged"] = surface * basin["weight"]


@compiled
def _first_of(waiting: Records, end: int, basin: int) -> int:
    start = 0
    while start < end:
        middle = (start + end) // 2
        if waiting[middle]["basin"] < basin:
            start = middle + 1
        else:
            end = middle
    return start


@compiled
def _note(alert: Any, report: int, level: float, late: bool, row: int) -> None:
    alert["report"], alert["level"], alert["late"], alert["row"] = report, level, late, row


@compiled
def _flag_reached(
    books: Any,
    basins: Records,
    waiting: Records,
    vessels: Records,
    alerts: Records,
    raised: int,
    row: int,
) -> tuple[float, int]:
    """Raise the late alerts, oldest evidence first. Returns what to pour next, and `raised`."""
    poured = 0.0
    for number in range(max(books["basin"] + 1 - BASINS, 0), books["basin"] + 1):
        basin = basins[number % BASINS]
        if basin["water"] < basin["least_need"]:
            continue
        basin["least_need"] = np.inf
        for place in range(_first_of(waiting, books["waiting"], number), books["waiting"]):
            entry = waiting[place]
            if entry["basin"] != number:
                break
            if vessels[entry["vessel"]]["flagged"]:
                continue
            if basin["water"] < entry["need"]:
                basin["least_need"] = min(basin["least_need"], entry["need"])
                continue
            rise = min(basin["water"] - entry["water"], entry["headroom"])
            level = max(entry["scale"] * (entry["height"] + rise), entry["p"])  # despite rounding
            _note(alerts[raised], entry["report"], level, True, row)
            raised += 1
            books["late"] += 1
            poured += _flag(books, vessels[entry["vessel"]], 0.0)
    return poured, raised


def _run(
    ledger: Records,
    basins: Records,
    waiting: Records,
    vessels: Records,
    index: Index,
    alpha: float,
    first_reward: float,
    largest_basin: int,
    room: int,
    sweep: int,
    keys: Keys,
    p: Floats,
    truth: Codes,
    gifts: Floats,
    alerts: Records,
    fresh: Ints,
    heights: Floats,
    row: int,
    raised: int,
    new: int,
) -> tuple[int, int, int]:
    """Go on from `row`, and return the last three arguments as they then stand.

    It stops early when there is no more `room` for vessels, `waiting` is full or basin `sweep` is.
    A row of -1 - i says that `p[i]` is no p-value, and that nothing was done.
    """
    books = ledger[0]
    for i in range(len(p) if row == 0 else 0):
        if keys[i] and not 0.0 <= p[i] <= 1.0:
            return -1 - i, 0, 0
    start = row
    for row in range(start, len(p)):
        if row % _AHEAD == 0 and books["remembered"] > _CACHED:
            fresh[new] = warm(index, vessels, keys[row : row + _AHEAD])  # a place not yet in use
        heights[row] = np.nan
        if keys[row] == 0:
            books["reports"] += 1
            continue
        if books["remembered"] >= room or books["waiting"] == len(waiting):
            return row, raised, new
        if books["heard"] >= books["basin_end"]:
            if books["basin"] >= sweep:
                return row, raised, new
            _open_basin(books, basins, largest_basin)
        report = books["reports"]
        books["reports"] += 1
        books["heard"] += 1
        if len(gifts):
            books["steady"] += gifts[row]

        slot = slot_of(index, vessels, keys[row])
        if index[slot] < 0:
            index[slot] = books["remembered"]
            vessel = vessels[index[slot]]
            vessel["key"], vessel["exposure"] = keys[row], 0.0
            vessel["reports"] = vessel["flagged"] = vessel["truth"] = 0
            books["remembered"] += 1
            books["vessels"] += 1
            fresh[new] = row
            new += 1
        vessel = vessels[index[slot]]
        vessel["basin"] = books["basin"]
        count_report(books, vessel, truth[row])
        if vessel["flagged"]:
            continue

        vessel["reports"] += vessel["reports"] < 0xFFFF
        weight = max(1.0 / math.sqrt(float(vessel["reports"])), _LEAST_WEIGHT)
        height = heights[row] = alpha * _pay(books, weight)
        headroom = headroom_of(books, alpha, vessel["reports"])
        vessel["exposure"] += weight * (height + headroom)
        scale = weight / ((1.0 + vessel["exposure"]) * (1.0 + vessel["exposure"]))
        basin = basins[books["basin"] % BASINS]
        basin["weight"] += weight
        basin["charged"] += weight * height
        books["age"] += weight
        books["span"] += weight
        books["look_back"] += weight
        books["charged"] += weight * height

        if p[row] > scale * height:
            in_reach = p[row] <= scale * (height + headroom)
            if in_reach or p[row] * books["look_back"] <= _WATCHED * weight:
                entry = waiting[books["waiting"]]
                books["waiting"] += 1
                entry["report"], entry["vessel"] = report, index[slot]
                entry["basin"], entry["water"] = books["basin"], basin["water"]
                entry["p"], entry["scale"] = p[row], scale
                entry["height"], entry["headroom"] = height, headroom
                entry["need"] = basin["water"] + (p[row] / scale - height) if in_reach else np.inf
                basin["least_need"] = min(basin["least_need"], entry["need"])
            continue

        _note(alerts[raised], report, scale * height, False, row)
        raised += 1
        poured = _flag(books, vessel, first_reward)
        while poured > 0.0:
            _pour(basins, min(books["basin"] + 1, BASINS), alpha * poured)
            books["charged"] += alpha * poured
            poured, raised = _flag_reached(books, basins, waiting, vessels, alerts, raised, row)
    return len(p), raised, new


run = entry_point(
    _run,
    *(BOOKS, BASIN, WAITING, VESSEL, np.dtype("i4")),
    *[numba.float64] * 2,
    *[numba.intp] * 3,
    *(np.dtype("u8"), np.dtype("f8"), np.dtype("i1"), np.dtype("f8"), ALERT, np.dtype("i8")),
    np.dtype("f8"),
    *[numba.intp] * 3,
)

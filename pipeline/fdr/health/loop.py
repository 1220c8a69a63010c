"""The loop over records, which feeds each sensor's monitors."""

import numba
import numpy as np

from pipeline.fdr.alerts.table import Keys, Records
from pipeline.fdr.health.reach import LAYER, age, look, reach_floor
from pipeline.fdr.health.shape import (
    BINS,
    BLOCK,
    FIRST_BIN,
    LAG,
    LARGE,
    RING,
    SMALL,
    STATE,
    close_block,
)
from producers.base.arrays import Flags, Floats
from producers.base.jit import entry_point


def _observe_rows(
    states: Records,
    layers: Records,
    sent: Floats,
    level: Floats,
    rejected: Flags,
    alert_level: Floats,
    floors: Floats,
    ceilings: Floats,
    keys: Keys,
    marks: Flags,
    start: int,
    others: int,
) -> int:
    """Go on from `start`. Stops at an unknown key, unless `others` is a state to take those."""
    slot = 0
    for row in range(start, len(sent)):
        key = keys[row] if len(keys) else np.uint64(0)
        if slot == len(states) or states[slot]["key"] != key:
            slot = others
            for known in range(len(states)):
                slot = known if states[known]["key"] == key else slot
            if slot < 0:
                return row
        state, tests, alerts = states[slot], layers[2 * slot], layers[2 * slot + 1]
        raw = p = sent[row]
        floor, ceiling = floors[row] if len(floors) else 0.0, 1.0
        if len(ceilings) and ceilings[row] < 1.0:
            ceiling = ceilings[row]
            p = min(raw / ceiling, 1.0)
            state["scaled"] += 1
            state["above_ceiling"] += raw > ceiling
        marks[row] = state["symptom"] != 0
        small = rejected[row] | (p <= SMALL)
        state["tests"] += 1
        state["discoveries"] += rejected[row]
        state["marked"] += state["symptom"] != 0
        state["small"] += small
        state["recent_small"] += small
        state["ceiling"], state["block_top"] = ceiling, max(state["block_top"], raw)

        alerting = alert_level[row] if len(alert_level) else np.nan
        if floor > 0.0:
            look(tests, level[row], floor, ceiling)
            if alerting >= 0.0:
                look(alerts, alerting, floor, ceiling)
        bits = int(np.float64(p).view(np.int64))
        bin_ = min(max(((bits - 1) >> 50) - FIRST_BIN, 0), BINS - 1)
        tests["idle"] += 1
        alerts["idle"] += 1
        if raw <= tests["floor"]:
            missed = raw > floor and p > level[row] and not rejected[row]
            reach_floor(tests, raw, missed, level[row])
            bin_ *= raw > tests["floor"] or not tests["hits"]
        if raw <= alerts["floor"] and alerting >= 0.0:
            reach_floor(alerts, raw, raw > floor and p > alerting, alerting)
        state["counts"][np.uint64(bin_ * (raw > floor))] += 1  # a floor stands for anything under

        # Without branches: a small p-value is written to the ring too, and overwritten.
        recent, large = state["recent"], state["large"]
        older, previous = recent[(large - LAG) & RING], recent[(large - 1) & RING]
        recent[large & RING] = p
        nearer = abs(p - previous) < abs(p - older)
        state["nearer"] += (p > LARGE) & nearer
        state["farther"] += (p > LARGE) & (not nearer)
        state["large"] += p > LARGE
        state["filled"] += 1
        if state["filled"] == BLOCK:
            close_block(state)
            age(tests)
            age(alerts)
    return len(sent)


_F8, _FLAG = np.dtype("f8"), np.dtype("?")
observe = entry_point(
    _observe_rows,
    *(STATE, LAYER, _F8, _F8, _FLAG, _F8, _F8, _F8, np.dtype("u8"), _FLAG),
    *[numba.intp] * 2,
)

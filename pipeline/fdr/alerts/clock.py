"""Days gone by, read from times that may be wrong.

Each few times in a row give one reading, their median, so a wrong minority is never heard. A
reading up to a day past a clock that is being followed moves that clock on. One that a clock has
passed already counts for nothing. Any other starts a new clock, and the jump counts for nothing.
The days are those of the clock that has run most, and never more than all the readings span.
"""

from typing import Any

import numpy as np

from pipeline.fdr.alerts.table import Keys, Records
from producers.base.arrays import Floats
from producers.base.jit import compiled, entry_point

GROUP = 9
FOLLOWED = 4
_DAY = 86_400.0
_NO_TIME = 1e15
"""Seconds beyond this are as good as unknown."""

CLOCK = np.dtype(
    [
        ("times", "<f8", GROUP),  # since the last reading, sorted
        ("start", "<f8", FOLLOWED),  # the clock that last moved comes first
        ("end", "<f8", FOLLOWED),
        ("lag", "<f8", FOLLOWED),  # how much less it has run than has been counted
        ("earliest", "<f8"),
        ("latest", "<f8"),
        ("counted", "<f8"),
        ("held", "<u4"),
        ("followed", "<u4"),
    ]
)


@compiled
def _read(clock: Any, now: float) -> float:
    """The seconds that the reading `now` adds."""
    start, end, lag, followed = clock["start"], clock["end"], clock["lag"], int(clock["followed"])
    clock["earliest"] = min(clock["earliest"], now) if followed else now
    clock["latest"] = max(clock["latest"], now) if followed else now
    moved, since, lead = min(followed, FOLLOWED - 1), now, 0.0
    for other in range(followed - 1, -1, -1):
        if start[other] <= now <= end[other]:
            return 0.0
        if end[other] < now <= end[other] + _DAY:
            moved, since, lead = other, start[other], now - end[other] - lag[other]
    clock["followed"] = max(followed, moved + 1)
    gained: float = max(min(lead, clock["latest"] - clock["earliest"] - clock["counted"]), 0.0)
    for other in range(moved, 0, -1):
        start[other], end[other], lag[other] = start[other - 1], end[other - 1], lag[other - 1]
    for other in range(1, FOLLOWED):
        lag[other] = min(lag[other] + gained, _DAY)
    start[0], end[0], lag[0] = since, now, max(-lead, 0.0)
    clock["counted"] += gained
    return gained


def _advance(state: Records, keys: Keys, seconds: Floats, days: Floats) -> None:
    """Write to `days` what each row adds."""
    clock = state[0]
    times = clock["times"]
    for row in range(len(keys)):
        days[row] = 0.0
        if keys[row] == 0 or not abs(seconds[row]) < _NO_TIME:
            continue
        place = np.int64(clock["held"])
        while place > 0 and times[place - 1] > seconds[row]:
            times[place] = times[place - 1]
            place -= 1
        times[place] = seconds[row]
        clock["held"] = (clock["held"] + 1) % GROUP
        if clock["held"] == 0:
            days[row] = _read(clock, times[GROUP // 2]) / _DAY


advance = entry_point(_advance, CLOCK, np.dtype("u8"), np.dtype("f8"), np.dtype("f8"))

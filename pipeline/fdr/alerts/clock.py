"""Days gone by, read from times that may be wrong.

Each few times in a row give one reading, their median, so a wrong minority is never heard. A
reading more than a day from every clock that is being followed starts a new one, and the jump
counts for nothing. A clock only moves forward, and the days are those of the one that has run most.
"""

import numpy as np

from pipeline.fdr.alerts.table import Keys, Records, entry_point
from producers.base.arrays import Floats

_DAY = 86_400.0
_GROUP = 9
_FOLLOWED = 4

CLOCK = np.dtype(
    [
        ("times", "<f8", _GROUP),  # since the last reading, sorted
        ("latest", "<f8", _FOLLOWED),  # the clock that was last read comes first
        ("lag", "<f8", _FOLLOWED),  # how much less it has run than has been counted
        ("held", "<u4"),
        ("followed", "<u4"),
    ]
)


def _advance(state: Records, keys: Keys, seconds: Floats, days: Floats) -> None:
    """Write to `days` what each row adds."""
    clock = state[0]
    times, latest, lag = clock["times"], clock["latest"], clock["lag"]
    for row in range(len(keys)):
        days[row] = 0.0
        if keys[row] == 0 or not abs(seconds[row]) < np.inf:
            continue
        place = np.int64(clock["held"])
        while place > 0 and times[place - 1] > seconds[row]:
            times[place] = times[place - 1]
            place -= 1
        times[place] = seconds[row]
        clock["held"] = (clock["held"] + 1) % _GROUP
        if clock["held"]:
            continue
        now, near = times[_GROUP // 2], 0
        while near < clock["followed"] and abs(now - latest[near]) > _DAY:
            near += 1
        lead = 0.0
        if near < clock["followed"]:
            now = max(now, latest[near])
            lead = now - latest[near] - lag[near]
        elif near < _FOLLOWED:
            clock["followed"] += 1
        gained = max(lead, 0.0)
        for other in range(min(near, _FOLLOWED - 1), 0, -1):
            latest[other], lag[other] = latest[other - 1], lag[other - 1]
        for other in range(1, _FOLLOWED):
            lag[other] = min(lag[other] + gained, _DAY)
        latest[0], lag[0] = now, gained - lead
        days[row] = gained / _DAY


advance = entry_point(_advance, CLOCK, np.dtype("u8"), np.dtype("f8"), np.dtype("f8"))

"""The recording's times, for people: in UTC, in the tables and along the charts' axes.

Charts space records evenly, so a silence takes no room and a rush is spread out. Times only label
that axis, and only one for each stretch of the timeline is ever parsed.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from pipeline.replay.report.timeline import Timeline
from producers.base.arrays import Floats
from producers.observation.columns import texts
from producers.tables.times import epoch_seconds

_EARLIEST, _LATEST = 1e8, 1e11
"""1973 and 5138. A smaller number is more likely a count of steps than a date."""
_JITTER = 0.01
"""How far times may run backwards and still be in order, as a share of the whole span."""
_DAY, _MONTH, _YEAR = 86_400, 2_629_746, 31_556_952
_STEPS = [
    *(count * unit for unit in (1, 60) for count in (1, 2, 5, 10, 15, 30)),
    *(hours * 3600 for hours in (1, 2, 3, 6, 12, 24, 48, 168, 336)),
    *(months * _MONTH for months in (1, 2, 3, 6, 12, 24, 60, 120, 600, 12_000)),
]


def _read(times: Sequence[str | None]) -> Floats:
    seconds = epoch_seconds(texts(times), strict=False)
    return np.where((seconds >= _EARLIEST) & (seconds < _LATEST), seconds, np.nan)


def _spell(seconds: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return datetime.fromtimestamp(seconds // 1, UTC).strftime(form)


def in_utc(time: str | None) -> str | None:
    """None if the time cannot be read."""
    (seconds,) = _read([time])
    return None if np.isnan(seconds) else _spell(seconds)


class Clock(NamedTuple):
    """Some of the records' numbers, and their times, which never fall."""

    records: Floats
    seconds: Floats

    @classmethod
    def of(cls, timeline: Timeline) -> "Clock | None":
        """None unless nearly every stretch has a time that can be read, and they are in order."""
        stamps = timeline.stamps()
        if not stamps:
            return None
        seconds = _read(list(stamps.values()))
        readable = ~np.isnan(seconds)
        if readable.sum() < 0.9 * len(timeline):
            return None
        seconds = seconds[readable]
        rising, span = np.maximum.accumulate(seconds), seconds[-1] - seconds[0]
        if span < 1 or (rising - seconds).max() > _JITTER * span:
            return None
        return cls(np.array(list(stamps), np.float64)[readable], rising)

    def span(self) -> str:
        return f"{_spell(self.seconds[0])} to {_spell(self.seconds[-1])} UTC"

    def ticks(self, most: int) -> dict[float, str]:
        """Labels by record: at round times, unless the feed is too uneven for those to fit."""
        start, stop = self.seconds[[0, -1]]
        step = next(step for step in _STEPS if (stop - start) / step <= most)
        seconds, firsts = np.unique(self.seconds, return_index=True)
        room = self.records[-1] / most * 0.7
        ticks: dict[float, str] = {}
        for time in _round_times(start, stop, step):
            record = float(np.interp(time, seconds, self.records[firsts]))
            # Between samples, a time lies after the last that is earlier.
            record = max(record, self.records[max(np.searchsorted(self.seconds, time) - 1, 0)])
            if record - max(ticks, default=-room) >= room:
                ticks[record] = _spell(time, _form(step, time))
        if len(ticks) > most // 3:
            return ticks
        form = "%Y-%m-%d" if step > _DAY else "%d %b %H:%M" if step >= 60 else "%H:%M:%S"
        even = np.linspace(0, len(self.records) - 1, most + 1)[1:-1:2].astype(int).tolist()
        return {self.records[at]: _spell(self.seconds[at], form) for at in even}


def _round_times(start: float, stop: float, step: int) -> Floats:
    if step < _MONTH:
        return np.arange(np.ceil(start / step), stop // step + 1) * step
    months = np.arange(0, stop // _MONTH + 2, step // _MONTH).astype("datetime64[M]")
    times = months.astype("datetime64[s]").astype(np.float64)
    return times[(times >= start) & (times <= stop)]


def _form(step: int, time: float) -> str:
    if step >= _MONTH:
        return "%Y" if step >= _YEAR else "%b %Y"
    return "%H:%M:%S" if step < 60 else "%H:%M" if time % _DAY else "%d %b"

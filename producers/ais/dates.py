"""The time column of an AIS table, where one bad cell must cost no more than its row."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from producers.base.arrays import Floats
from producers.base.errors import BluewatchError
from producers.observation.columns import texts, to_list, to_numpy
from producers.recording.options import shown
from producers.tables.times import epoch_seconds

_YEAR_LAST = re.compile(r"\s*(\d\d?)[-/](\d\d?)[-/](\d{4})\b(.*)")
_SAMPLE = 100
_SERIAL_1970, _SERIAL_1990, _SERIAL_2100 = 25_569, 32_874, 73_051
"""Spreadsheets count days."""


class Dates:
    """Reads one file's times. `day_first` settles dates such as 01/02/2024.

    If it is None, the file's first such dates decide, and failing that `usually_day_first`.
    """

    def __init__(self, day_first: bool | None, usually_day_first: bool) -> None:
        self._day_first = day_first
        self._usually_day_first = usually_day_first
        self._readable = False

    def seconds(self, column: pa.StringArray) -> Floats:
        """Seconds since 1970; NaN where a cell is empty or unreadable."""
        encoded = column.dictionary_encode(null_encoding="encode")
        spelled = self._year_first(to_list(encoded.dictionary))
        if not self._readable:
            self._check([text for text in spelled if text and text.strip()][:_SAMPLE])
        seconds = _seconds(spelled)
        serial = (seconds > _SERIAL_1990) & (seconds < _SERIAL_2100)
        seconds[serial] = np.round((seconds[serial] - _SERIAL_1970) * 86_400)
        return seconds.take(to_numpy(encoded.indices, np.int32))

    def _check(self, sample: Sequence[str | None]) -> None:
        """Stop, with the reason, if the column is spelled in a way that cannot be read at all."""
        self._readable = not np.isnan(_seconds(sample)).all()
        if not self._readable:
            epoch_seconds(texts(sample))

    def _year_first(self, values: list[str | None]) -> list[str | None]:
        dates = {text: found for text in values if (found := _YEAR_LAST.match(text or ""))}
        if dates and self._day_first is None:
            self._day_first = self._order(list(dates.values()))
        template = "{2}-{1:0>2}-{0:0>2}{3}" if self._day_first else "{2}-{0:0>2}-{1:0>2}{3}"
        return [
            template.format(*dates[text].groups()) if text in dates else text for text in values
        ]

    def _order(self, dates: list[re.Match[str]]) -> bool:
        day_first, month_first = (any(int(date[part]) > 12 for date in dates) for part in (1, 2))
        if day_first != month_first:
            return day_first
        if self._usually_day_first:
            return True
        raise BluewatchError(
            f"the date in {shown(dates[0].string)} may have the day or the month first. "
            "Say which with --day-first or --month-first."
        )


def _seconds(values: Sequence[str | None]) -> Floats:
    """`epoch_seconds` refuses a whole column for one bad cell, so halve it until that is alone."""
    with suppress(BluewatchError):
        return epoch_seconds(texts(values))
    if len(values) == 1:
        return np.full(1, np.nan)
    half = len(values) // 2
    return np.concatenate([_seconds(values[:half]), _seconds(values[half:])])

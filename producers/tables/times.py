"""Reading the text of a time column as instants."""

import re
from contextlib import nullcontext, suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from producers.base.arrays import Floats
from producers.base.errors import BluewatchError
from producers.observation.columns import present, to_list, to_numpy

_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?(e[-+]?\d+)?", re.IGNORECASE)
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{6})?")
_DATE = re.compile(r"(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})(?:[T_, ]+|$)(.*)", re.IGNORECASE)
_CLOCK = re.compile(r"(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([AP]M)? ?(?:UTC|GMT)?(.*)")
_LATEST_SECONDS = 1e11
"""The year 5138. A larger number counts milliseconds, microseconds or nanoseconds."""


def epoch_seconds(time: pa.StringArray, *, strict: bool = True) -> Floats:
    """Seconds since 1970, NaN at the nulls and, unless `strict`, where there is no time to read.

    A time without a zone is UTC.
    """
    for zone in ("UTC", None):
        try:
            time[:1].cast(pa.timestamp("ns", zone))  # a cast that fails is slow to say so
            instants = time.cast(pa.timestamp("ns", zone))
        except pa.ArrowInvalid:
            continue
        microseconds = to_numpy(instants, np.int64) // 1000  # all that `_read` keeps
        return np.where(present(instants), microseconds / 1e6, np.nan)
    values = to_list(time)
    read = dict.fromkeys(values, np.nan)
    for text in filter(None, read):
        with nullcontext() if strict else suppress(BluewatchError):
            read[text] = _read(text)
    return np.array([read[text] for text in values], np.float64)


def _read(text: str) -> float:
    spelled = " ".join(text.upper().split())
    if _COMPACT.fullmatch(spelled):
        spelled = f"{spelled[:8]}T{spelled[8:] or '00'}"
    elif _NUMBER.fullmatch(spelled) and abs(number := float(spelled)) < _LATEST_SECONDS * 1e9:
        while abs(number) >= _LATEST_SECONDS:
            number /= 1000
        return number
    try:
        instant = datetime.fromisoformat(_iso(spelled))
    except ValueError as error:
        raise BluewatchError(
            f"cannot read the time {text!r}: {error}. Write times like 2020-06-30T01:00:00Z, "
            "or as seconds since 1970."
        ) from error
    return instant.replace(tzinfo=instant.tzinfo or UTC).timestamp()


def _iso(text: str) -> str:
    date = _DATE.fullmatch(text)
    if not date:
        return text
    first, separator, middle, last, clock = date.groups()
    if len(first) == 4:
        year, month, day = first, middle, last
    elif len(last) == 4 and separator == ".":
        year, month, day = last, middle, first
    else:
        # Even 30/06/2020 is refused: its feed would stop half way, on reaching 01/07/2020.
        raise ValueError("dates spelled so may have the day or the month first")
    if parts := _CLOCK.fullmatch(clock):
        hour, rest, half, zone = parts.groups()
        hours = int(hour) % 12 + 12 * (half == "PM") if half else int(hour)
        clock = f"{hours:02}{rest}{zone}"
    return f"{year}-{month:0>2}-{day:0>2}T{clock or '00'}"

"""NMEA 0183 logs. pyais decodes the messages; this module finds them, and their times.

An AIS message carries no date, so its time is the last one that the log gave: on its own line
(a tag block, or a stamp before or after the sentence) or on an earlier one ($PGHP, ZDA, RMC).
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np
from pyais.exceptions import AISBaseException
from pyais.messages import AISSentence

from producers.ais.fixes import NO_FIXES, UNTIMED, Fixes, Skipped, count, valid_fixes
from producers.ais.names import Names

LOOKS_LIKE_NMEA = re.compile(rb"[!$]..VD[MO],|^\$[A-Z]{4,5},", re.MULTILINE)

_SENTENCE = re.compile(rb"[!$]..VD[MO],[^*!]*\*[0-9A-Fa-f]{2}")
_TAG_TIME = re.compile(rb".*[\\,]c:(\d{10})(?:\d{3}){0,2}\b")
_ISO_TIME = re.compile(rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:[+-]\d\d:?\d\d)?")
_EPOCH_TIME = re.compile(rb"(?<![\w:.-])([12]\d{9})(?:\d{3})?\b")
_GATEHOUSE = re.compile(rb"\$PGHP,1,(\d{4}),(\d\d?),(\d\d?),(\d\d?),(\d\d?),(\d\d?),")
_ZDA = re.compile(rb"\$..ZDA,(\d\d)(\d\d)(\d\d)[.\d]*,(\d\d),(\d\d),(\d{4})")
_RMC = re.compile(rb"\$..RMC,(\d\d)(\d\d)(\d\d)[.\d]*,A,(?:[^,]*,){6}(\d\d)(\d\d)(\d\d),")

_POSITION_BITS = {1: 128, 2: 128, 3: 128, 18: 124, 19: 124, 27: 94}
"""The messages that place a vessel, and the bits that each needs to reach the end of its course."""
_NAME_BITS = {5: 232, 19: 263, 24: 160}
"""The messages that can name a vessel, and the bits that each needs to reach the name's end."""
_LONG_RANGE, _LONG_RANGE_NO_SPEED = 27, 63
_OTHER_STATIONS = (4, 9, 21)
_MAX_UNFINISHED = 256


class Decoder:
    """Turns lines into fixes. State runs on from one call to the next."""

    def __init__(self, skipped: Skipped, names: Names) -> None:
        self._skipped, self._names = skipped, names
        self._time: float = UNTIMED
        self._announced: float | None = None
        self._arrival: float | None = None
        self._unfinished: dict[tuple[object, ...], list[AISSentence]] = {}
        self._rows: list[tuple[Any, ...]] = []

    def arrived(self, now: float) -> None:
        """Tell a live feed's decoder the time of day. It stands in until the feed gives a time,
        and moves the feed's last time on until it gives another."""
        self._time += now - (self._arrival or 0)
        self._arrival = now

    def feed(self, lines: bytes) -> None:
        for line in lines.splitlines():
            if found := _SENTENCE.search(line):
                start, end = found.span()
                own = _stamp(line[:start] + b" " + line[end:]) if end - start < len(line) else None
                self._time, self._announced = own or self._announced or self._time, None
                self._sentence(found[0])
            else:
                self._other(line.rstrip())

    def take(self) -> Fixes:
        """The fixes decoded since the last call."""
        rows, self._rows = self._rows, []
        if not rows:
            return NO_FIXES
        vessel, time, lat, lon, speed, course = np.array(rows, np.float64).T
        return valid_fixes(vessel, time, lat, lon, speed, course, self._skipped)

    def finish(self) -> None:
        while self._unfinished:
            self._orphan(self._unfinished.popitem()[1])

    def _other(self, line: bytes) -> None:
        if b"VDM," in line or b"VDO," in line:
            self._skipped["malformed"] += 1
        elif found := _GATEHOUSE.search(line):
            self._announced = _instant(*found.groups())
        elif found := _ZDA.search(line) or _RMC.search(line):
            hour, minute, second, day, month, year = found.groups()
            self._time = _instant(b"20" + year[-2:], month, day, hour, minute, second) or self._time
        elif line.endswith(b"\\"):  # a tag block on a line of its own
            self._announced = _stamp(line) or self._announced
        elif line:
            self._skipped["other_sentence"] += 1

    def _sentence(self, raw: bytes) -> None:
        try:
            sentence = AISSentence(raw)
            if not sentence.is_valid:
                self._skipped["bad_checksum"] += 1
            elif sentence.frag_cnt == 1:
                self._message(sentence)
            else:
                self._fragment(sentence)
        except (AISBaseException, ValueError):
            self._skipped["malformed"] += 1

    def _fragment(self, part: AISSentence) -> None:
        key = (part.talker_id, part.channel, part.seq_id, part.frag_cnt)
        parts = self._unfinished.pop(key, [])
        if part.frag_num != len(parts) + 1:
            self._orphan(parts)
            parts = []
        parts.append(part)
        if part.frag_num != len(parts):
            self._orphan(parts)
        elif len(parts) == part.frag_cnt:
            self._message(AISSentence.assemble_from_iterable(parts))
        else:
            self._unfinished[key] = parts
            if len(self._unfinished) > _MAX_UNFINISHED:
                self._orphan(self._unfinished.pop(next(iter(self._unfinished))))

    def _orphan(self, parts: list[AISSentence]) -> None:
        count(self._skipped, "orphan_fragment", len(parts))

    def _message(self, sentence: AISSentence) -> None:
        kind = sentence.ais_id
        if kind in _NAME_BITS and len(sentence.bv) >= _NAME_BITS[kind]:
            with suppress(AISBaseException, ValueError):
                static: Any = sentence.decode()
                self._names.note(static.mmsi, getattr(static, "shipname", None) or "")
        if kind not in _POSITION_BITS:
            self._skipped["not_a_vessel" if kind in _OTHER_STATIONS else "other_message"] += 1
        elif len(sentence.bv) < _POSITION_BITS[kind]:
            self._skipped["malformed"] += 1
        else:
            report: Any = sentence.decode()
            speed = report.speed
            if kind == _LONG_RANGE and speed == _LONG_RANGE_NO_SPEED:
                speed = None
            self._rows.append(
                (report.mmsi, self._time, report.lat, report.lon, speed, report.course)
            )


def _stamp(text: bytes) -> float | None:
    """The time in what surrounds a sentence. Of several tag blocks, the innermost counts."""
    if found := _TAG_TIME.match(text):
        return float(found[1])
    if found := _ISO_TIME.search(text):
        with suppress(ValueError):
            instant = datetime.fromisoformat(found[0].decode())
            return instant.replace(tzinfo=instant.tzinfo or UTC).timestamp()
    numbers = _EPOCH_TIME.findall(text)
    return float(numbers[-1]) if numbers else None


@lru_cache(maxsize=64)
def _instant(*fields: bytes) -> float | None:
    year, month, day, hour, minute, second = map(int, fields)
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
    except ValueError:
        return None

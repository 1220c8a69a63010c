"""Tables of position reports: NOAA's layouts, the Danish Maritime Authority's, and their like.

Arrow converts a chunk in one pass if every row is regular. Any other chunk is read as text, so that
a bad cell or a ragged row costs only itself.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from producers.ais.dates import Dates
from producers.ais.fixes import UNTIMED, Fixes, Skipped, valid_fixes
from producers.ais.names import Names
from producers.base.arrays import Flags, Floats
from producers.observation.columns import from_numpy, present, texts, to_list, to_numpy
from producers.recording.cells import numbers
from producers.recording.layout import is_filler, split
from producers.recording.options import fold

NAMES = {
    "vessel": ("mmsi", "userid", "vesselid"),
    "time": (
        "basedatetime",
        "timestamp",
        "datetime",
        "timestamputc",
        "datetimeutc",
        "timeutc",
        "time",
    ),
    "lat": ("lat", "latitude"),
    "lon": ("lon", "longitude", "long", "lng"),
    "speed": ("sog", "speed", "speedoverground"),
    "course": ("cog", "course", "courseoverground"),
    "station": ("typeofmobile",),
    "name": ("vesselname", "shipname", "name"),
}
"""Each field's column names as `fold` gives them, the preferred one first."""
REQUIRED = ("vessel", "time", "lat", "lon")
_DELIMITERS = ",;\t|"
_NOT_VESSELS = ("basestation", "aton", "sar", "searchandrescue", "manoverboard", "emergency")
_GROUPED = r"^(\d{1,3})\D(\d{3})\D(\d{3})$"
"""An MMSI that a spreadsheet gave thousands separators."""
_TEXT = pa.string()
_CODED = pa.dictionary(pa.int32(), _TEXT)


@dataclass(frozen=True, slots=True)
class Header:
    line: int
    delimiter: str
    width: int
    columns: dict[str, int]

    @property
    def missing(self) -> list[str]:
        return [field for field in REQUIRED if field not in self.columns]


def best_header(lines: Sequence[str]) -> Header:
    """The first line that names all required columns, or else the most of them."""
    best = Header(0, ",", 0, {})
    for row, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            names = [fold(name) for name in split(line, delimiter)]
            columns = {
                field: names.index(found[0])
                for field, usual in NAMES.items()
                if (found := [name for name in usual if name in names])
            }
            header = Header(row, delimiter, len(names), columns)
            best = min(best, header, key=lambda candidate: len(candidate.missing))
        if not best.missing:
            break
    return best


def read_table(
    chunks: Iterable[bytes], header: Header, day_first: bool | None, skipped: Skipped, names: Names
) -> Iterator[Fixes]:
    """The fixes in `chunks`, which hold the whole lines below `header`."""
    table = _Table(header, day_first, skipped, names)
    return (table.read(chunk) for chunk in chunks if chunk)


class _Table:
    def __init__(
        self, header: Header, day_first: bool | None, skipped: Skipped, names: Names
    ) -> None:
        self._header, self._skipped, self._names = header, skipped, names
        self._dates = Dates(day_first, usually_day_first="station" in header.columns)

    def read(self, chunk: bytes) -> Fixes:
        cells = self._regular(chunk) or self._irregular(chunk)
        if all(cells[field].null_count for field in REQUIRED):  # there may be empty rows
            filled = np.any([present(cells[field]) for field in REQUIRED], axis=0)
            cells = {field: column.filter(from_numpy(filled)) for field, column in cells.items()}
        absent = np.full(len(cells["time"]), np.nan)
        vessel, lat, lon, speed, course = (
            numbers(cells[field]) if field in cells else absent
            for field in ("vessel", "lat", "lon", "speed", "course")
        )
        if "name" in cells:
            self._names.note_column(vessel, cells["name"])
        other = _other_stations(cells["station"]) if "station" in cells else False
        time = self._seconds(cells["time"])
        return valid_fixes(vessel, time, lat, lon, speed, course, self._skipped, other)

    def _seconds(self, column: pa.Array) -> Floats:
        if column.type == _TEXT:
            time = self._dates.seconds(column)
        else:
            time = to_numpy(column, np.int64) / 1000
        time[~present(column) | (time == UNTIMED)] = np.nan
        return time

    def _regular(self, chunk: bytes) -> dict[str, pa.Array] | None:
        first = chunk[: chunk.index(b"\n") + 1]
        for time in (pa.timestamp("ms"), pa.timestamp("ms", "UTC"), _TEXT):
            types = dict.fromkeys(NAMES, pa.float64()) | {"time": time, "station": _CODED}
            types["name"] = pa.binary()  # in whatever encoding
            with suppress(pa.ArrowInvalid):
                self._parse(first, types)  # a chunk that fails is slow to say so
                cells = self._parse(chunk, types)
                # A quote that is left open swallows the lines after it.
                if b'"' not in chunk or _quotes_close(chunk, len(cells["time"])):
                    return cells
        return None

    def _irregular(self, chunk: bytes) -> dict[str, pa.Array]:
        text = chunk.decode(errors="replace")
        if '"' in text:
            text = "\n".join(
                line.replace('"', "") if line.count('"') % 2 else line for line in text.split("\n")
            )
        ragged: list[str] = []

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            ragged.extend(row.text.split("\n"))
            return "skip"

        cells = self._parse(text.encode(), dict.fromkeys(NAMES, _TEXT), set_aside)
        cells["vessel"] = pc.replace_substring_regex(cells["vessel"], _GROUPED, r"\1\2\3")
        columns, rows = self._header.columns, []
        # A short row may have been cut inside its last cell, so that one must not be needed.
        needed = max(at for field, at in columns.items() if field != "name")
        enough = min(needed + 2, self._header.width)
        for line in ragged:
            if is_filler(line):
                continue
            if len(row := split(line, self._header.delimiter)) >= enough:
                whole = len(row) >= self._header.width
                rows.append(row if whole else [*row[:-1], *[""] * self._header.width])
            else:
                self._skipped["malformed"] += 1
        return {
            field: pa.concat_arrays([cells[field], texts([row[at] or None for row in rows])])
            for field, at in columns.items()
        }

    def _parse(
        self, chunk: bytes, types: dict[str, pa.DataType], on_ragged: Any = None
    ) -> dict[str, pa.Array]:
        header = self._header
        fields = {at: field for field, at in header.columns.items()}
        table = pyarrow.csv.read_csv(
            pa.py_buffer(chunk),
            pyarrow.csv.ReadOptions(
                column_names=[fields.get(at, "") for at in range(header.width)],
                use_threads=False,
                block_size=len(chunk) + 1,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=header.delimiter, ignore_empty_lines=False, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=list(header.columns),
                column_types=types,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return {field: table[field].chunk(0) for field in header.columns}


def _quotes_close(chunk: bytes, rows: int) -> bool:
    return rows == np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n"))


def _other_stations(column: pa.Array) -> Flags:
    """Where the Danish "Type of mobile" is a base station, a buoy, an aircraft or a beacon."""
    coded = column.dictionary_encode() if column.type == _TEXT else column
    kinds = [fold(kind or "").startswith(_NOT_VESSELS) for kind in to_list(coded.dictionary)]
    indices = to_numpy(coded.indices, np.int32)
    other: Flags = np.array([*kinds, False])[np.where(present(coded), indices, -1)]
    return other

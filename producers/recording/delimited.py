"""CSV, TSV and bare lists of numbers.

Arrow parses each chunk in which every line is one full row. It cannot say on which line a row
began, so a chunk with ragged rows or line breaks inside quotes is taken row by row instead.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.csv

from producers.base.errors import BluewatchError
from producers.observation.batch import InvalidRow
from producers.observation.columns import texts
from producers.observation.schema import BY_NAME, Kind
from producers.recording.cells import Cells
from producers.recording.layout import (
    HEAD_LINES,
    Layout,
    find_layout,
    is_filler,
    split,
    split_header,
)
from producers.recording.options import ReadOptions, fold
from producers.tables import spreadsheet

_MAX_QUOTED_LINES = 100
"""A quote that is still open after this many lines is taken for a stray one."""
_TOTALS = frozenset(("total", "totals", "grand total", "sum", "mean", "average"))
_ENDS_WITH_TOTALS = re.compile(
    rf'^"?({"|".join(_TOTALS)})\b'.encode(), re.IGNORECASE | re.MULTILINE
)
_ONE_LINE_LIST = re.compile(r"(?:[01]?\.\d+(?:e-?\d+)?|\d+e-\d+|[01])", re.IGNORECASE)
_MOJIBAKE = re.compile("[\udc80-\udcff]")
_NOT_UTF8 = (
    "is not UTF-8. Save the file as UTF-8, or name its --encoding "
    "(cp1252 is usual on Western Windows)"
)


def read_delimited(chunks: Iterator[bytes], options: ReadOptions) -> Iterator[Cells]:
    head, layout = b"", None
    while layout is None:
        chunk = next(chunks, b"")
        head += chunk
        lines = [line.decode(errors="replace") for line in head.split(b"\n", HEAD_LINES)[:-1]]
        if not chunk and (listed := _listed(lines, options)):
            yield listed
            return
        layout = find_layout(lines, options, final=not chunk or len(lines) == HEAD_LINES)
    table = _Table(layout)
    for chunk in chain([head.split(b"\n", layout.skip)[-1]], chunks):
        if chunk:
            yield table.read(chunk)
    if table.unfinished:
        yield table.read(b"")


def _listed(lines: Sequence[str], options: ReadOptions) -> Cells | None:
    """The whole recording, if it is one line of p-values such as "0.01, 0.2, 0.5"."""
    rows = [row for row, line in enumerate(lines) if not is_filler(line)]
    if len(rows) != 1 or options.asked("p_value") or "." not in lines[rows[0]]:
        return None
    values = re.split(r"[,;\s]+", lines[rows[0]].strip(",; \t"))
    if not all(map(_ONE_LINE_LIST.fullmatch, values)):
        return None
    return Cells({"p_value": texts(values)}, {}, np.full(len(values), rows[0] + 1))


class _Table:
    """Reads the chunks below the header, in order."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._names = {field: layout.names[column] for field, column in layout.columns.items()}
        self._header = [*filter(None, map(fold, layout.names))]
        self._p_name = fold(self._names["p_value"])
        self._next_line = layout.skip + 1
        self.unfinished = b""
        """The lines of a row whose quote was open at the end of the last chunk."""

    def read(self, chunk: bytes) -> Cells:
        """The rows that end in `chunk`; all that are left, if it is empty."""
        final = not chunk
        chunk, self.unfinished = self.unfinished + chunk, b""
        first_line = self._next_line
        text = cache(lambda: chunk.decode(errors="surrogateescape").split("\n")[:-1])

        def no_record(line: int) -> bool:
            return self._is_no_record(text()[line - first_line], line)

        cells = self._regular(chunk, no_record) or self._row_by_row(text(), final, no_record)
        for field, column in cells.fields.items():
            if BY_NAME[field].kind in (Kind.LABEL, Kind.TEXT):
                cells.fields[field] = spreadsheet.restore(column)
        return cells

    def _is_no_record(self, text: str, line: int) -> bool:
        """Whether an unusable line is filler, or the header again as in files joined together."""
        if is_filler(text):
            return True
        names = [*filter(None, map(fold, split_header(text, self._layout.delimiter)))]
        if names == self._header:
            return True
        if self._p_name in names and len({*names} & {*self._header}) > 1:
            raise BluewatchError(
                f"line {line} starts a table with other columns. Put it in a file of its own."
            )
        return False

    def _regular(self, chunk: bytes, no_record: Callable[[int], bool]) -> Cells | None:
        layout = self._layout
        quoted = b'"' in chunk
        padding = (b"  ", b" \n", b"\n ") if layout.delimiter == " " else (b' "',) * quoted
        if chunk.startswith(b" ") or (b" " in chunk and any(gap in chunk for gap in padding)):
            return None
        if _ENDS_WITH_TOTALS.search(chunk, max(0, len(chunk) - 1024)):
            return None
        wanted = [str(column) for column in set(layout.columns.values())]
        spare = [str(column) for column in range(len(layout.names), layout.width)]
        try:
            table = pyarrow.csv.read_csv(
                # The empty row added here goes missing if the last line leaves a quote open.
                pa.py_buffer(chunk + b"\n" if quoted else chunk),
                pyarrow.csv.ReadOptions(
                    column_names=[str(column) for column in range(layout.width)],
                    use_threads=False,
                    block_size=len(chunk) + 2,
                ),
                pyarrow.csv.ParseOptions(delimiter=layout.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    include_columns=wanted + spare,
                    column_types=dict.fromkeys(wanted, pa.string())
                    | dict.fromkeys(spare, pa.null()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        size = len(table) - quoted
        if quoted and size != np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")):
            return None
        fields = {
            field: table[str(column)].combine_chunks()[:size]
            for field, column in layout.columns.items()
        }
        lines = np.arange(self._next_line, self._next_line + size)
        self._next_line += size
        return Cells(fields, self._names, lines, no_record=no_record)

    def _row_by_row(self, text: list[str], final: bool, no_record: Callable[[int], bool]) -> Cells:
        layout = self._layout
        named = len(layout.names)
        needed = 1 + max(at for field, at in layout.columns.items() if not BY_NAME[field].describes)
        rows, lines, invalid = [], [], []
        for line, cells in self._split_rows(text, final):
            # A short row may lack a field in the middle, so it must reach every column that counts.
            if len(cells) < needed or (len(cells) > named and "".join(cells[named:]).strip()):
                reason = f"the row has {len(cells)} field(s) and the table has {named}"
                invalid.append(InvalidRow(line, reason))
            elif named > 1 and cells[0].casefold().rstrip(":") in _TOTALS:
                invalid.append(InvalidRow(line, "it is a row of totals"))
            else:
                rows.append(cells)
                lines.append(line)
        read = Cells({}, self._names, np.array(lines, np.int64), invalid, no_record)
        for field, column in layout.columns.items():
            values = [row[column] if column < len(row) else "" for row in rows]
            if _MOJIBAKE.search("".join(values)):
                line = next(n for n, v in zip(lines, values, strict=True) if _MOJIBAKE.search(v))
                if not BY_NAME[field].describes:
                    raise BluewatchError(f"line {line} {_NOT_UTF8}.")
                read.omit(field, line, _NOT_UTF8)
                values = [_MOJIBAKE.sub("\N{REPLACEMENT CHARACTER}", value) for value in values]
            read.fields[field] = texts(values)
        return read

    def _split_rows(self, text: list[str], final: bool) -> Iterator[tuple[int, list[str]]]:
        """Each row's first line and fields."""
        delimiter = self._layout.delimiter
        lines = [f"{line}\n" for line in (map(str.strip, text) if delimiter == " " else text)]
        at = 0

        def rest() -> Iterator[str]:
            """The lines from `at` on, while the row that is being read is not too long."""
            for line in range(at, len(lines)):
                if line >= at + _MAX_QUOTED_LINES:
                    return
                yield lines[line]

        while at < len(lines):
            start = at
            reader = csv.reader(rest(), delimiter=delimiter, skipinitialspace=True, strict=True)
            with suppress(csv.Error):
                for cells in reader:
                    yield self._next_line + at, cells
                    at = start + reader.line_num
            if at == len(lines):
                break
            if not final and start + reader.line_num == len(lines) <= at + _MAX_QUOTED_LINES:
                self.unfinished = "".join(lines[at:]).encode(errors="surrogateescape")
                break
            yield self._next_line + at, split(text[at], delimiter)  # it has a stray quote
            at += 1
        self._next_line += at

"""Finding the header, the separator and the columns in the first lines of delimited text.

A header is a line that names the p-values' column, and is borne out by a row below it that has a
p-value there. Whatever stands above it is a title.
"""

import csv
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from producers.base.errors import BluewatchError
from producers.recording.cells import MISSING, number
from producers.recording.options import ReadOptions, fold
from producers.tables.stream import MAX_LINE_BYTES

HEAD_LINES = 200
"""The header must be among this many lines."""
DELIMITERS = "\t;|, "
NO_DELIMITER = "\x1f"
"""Stands for the delimiter of a single column, whose commas are decimal marks."""

_DEFAULT_NAMES = ("x", "0", "v1", "value", "values", "column1")
"""What R, pandas and spreadsheets call a column that was given no name."""

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


@dataclass(frozen=True, slots=True)
class Layout:
    delimiter: str
    names: Sequence[str]
    columns: dict[str, int]
    skip: int
    """The lines before the first record."""
    width: int
    """The fields of a regular row: one for each name, and any after them that are empty."""


def split(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return line.split(None if delimiter == " " else delimiter)
    return next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))


def split_header(line: str, delimiter: str) -> list[str]:
    return [name.strip() for name in split(line.lstrip("\ufeff").removeprefix("# "), delimiter)]


def is_filler(line: str) -> bool:
    """Whether a line is an empty row, a comment, a code fence or a hint for Excel."""
    return line.startswith(("# ", "##", "```", "sep=")) or not line.strip(' \t,;|"#\xa0\x1a\ufeff')


def find_layout(lines: Sequence[str], options: ReadOptions, final: bool) -> Layout | None:
    """The layout, or None if it takes more lines to tell. `final` says that none will come."""
    records = [row for row, line in enumerate(lines) if not is_filler(line)]
    headers: list[tuple[int, str, list[str]]] = []
    for row, line in enumerate(lines):
        for above, delimiter, names in headers[:10] if row in records else ():
            rows = [lines[record] for record in records if record >= row][:2]
            if len(rows) + final > 1 and _has_row_names(names, rows, delimiter):
                names = ["", *names]
            if _fits(names, split(line, delimiter), delimiter, options):
                return _layout(delimiter, names, above + 1, line, options)
        headers[:0] = [(row, *reading) for reading in _as_header(line, options)]
    if len(records) > 1 and all(_usable(lines[row], options) for row in records[:2]):
        return _single_column(lines, records, options)
    if not final:
        return None
    if not records:
        what = "it is" if len(lines) < HEAD_LINES else f"its first {HEAD_LINES} lines are"
        raise BluewatchError(f"{what} empty{', or only comments' * any(lines)}.")
    if any("\0" in line for line in lines):
        raise BluewatchError("it is neither text nor Parquet. Save it as CSV.")
    delimiter = _delimiter([lines[row] for row in records[-20:]])
    if named := [header for header in headers if header[1] == delimiter]:
        above, _, names = named[0]
        return _layout(delimiter, names, above + 1, "", options)
    if delimiter == NO_DELIMITER:
        return _single_column(lines, records, options)
    return _unnamed_columns(lines, records, delimiter, options)


def _usable(cell: str, options: ReadOptions) -> bool:
    value = number(cell.strip('"'))
    return math.isfinite(value) if options.unbounded else 0 <= value <= 1


def _is_value(cell: str) -> bool:
    """Whether a cell is a number, a bound such as "<0.001" or a missing one; not a name."""
    return cell.strip().casefold() in MISSING or not math.isnan(number(cell.strip('"<>= ')))


def _as_header(line: str, options: ReadOptions) -> Iterator[tuple[str, list[str]]]:
    """Each way of splitting the line that names the p-values' column."""
    if options.position("p_value"):
        return
    inside = [delimiter for delimiter in DELIMITERS if delimiter in line.strip(" ")]
    for delimiter in inside if set(inside) - {" "} else NO_DELIMITER + DELIMITERS:
        names = split_header(line, delimiter)
        if options.matches("p_value", names):
            yield delimiter, names


def _has_row_names(names: list[str], rows: Sequence[str], delimiter: str) -> bool:
    """Whether the rows start with a name that the header has no field for, as R writes them."""
    for cells in (split(row, delimiter) for row in rows):
        if len(cells) != len(names) + 1 or not cells[-1].strip():
            return False
        if not cells[0].isdecimal() and not math.isnan(number(cells[0])):
            return False
    # Decimal commas between commas also give a field too many.
    return delimiter != "," or "." in rows[0]


def _fits(names: list[str], cells: list[str], delimiter: str, options: ReadOptions) -> bool:
    """Whether the cells are a row with a p-value under this header."""
    column = options.matches("p_value", names)[0]
    if len(cells) <= column or "".join(cells[len(names) :]).strip():
        return False
    is_title = len(cells) < len(names) and (len(cells) == 1 or delimiter == " ")
    return not is_title and _usable(cells[column], options)


def _layout(delimiter: str, names: list[str], skip: int, row: str, options: ReadOptions) -> Layout:
    """`row` is a regular row, if one is known."""
    width = len(split(row, delimiter)) if row else len(names)
    while len(names) > width and not names[-1]:
        names = names[:-1]
    named = [column for column, name in enumerate(names) if fold(name) not in ("", "unnamed0")]
    lone = named[0] if len(named) == 1 and fold(names[named[0]]) in _DEFAULT_NAMES else None
    return Layout(delimiter, names, options.locate(names, lone), skip, max(width, len(names)))


def _delimiter(rows: Sequence[str]) -> str:
    """The delimiter that most of the rows hold, unless most are single values."""
    if 2 * sum(map(_is_value, rows)) < len(rows):
        for delimiter in DELIMITERS:
            if 2 * sum(len(split(row, delimiter)) > 1 for row in rows) > len(rows):
                return delimiter
    return NO_DELIMITER


def _single_column(lines: Sequence[str], records: Sequence[int], options: ReadOptions) -> Layout:
    """A list of numbers: bare, under a title and an empty line, or under one name."""
    first = next((row for row in records if _is_value(lines[row])), records[-1] + 1)
    above = max((row for row in records if row < first), default=None)
    if above is not None and (above == first - 1 or " " not in lines[above].strip()):
        return _layout(NO_DELIMITER, split_header(lines[above], NO_DELIMITER), first, "", options)
    fractions = any("." in line for line in lines[first:])
    if lines[first] == "0" and fractions and not options.position("p_value"):
        raise BluewatchError(
            f"line {first + 1} is '0': a p-value, or the header that pandas writes? "
            "Give --p-column 1 if it is a p-value, or --p-column 0 if it is the header."
        )
    return Layout(NO_DELIMITER, [""], options.locate([""], 0), first, 1)


def _unnamed_columns(
    lines: Sequence[str], records: Sequence[int], delimiter: str, options: ReadOptions
) -> Layout:
    """A table in which no line names the p-values' column."""
    widths = [len(split(lines[row], delimiter)) for row in records]
    top = records[widths.index(max(reversed(widths), key=widths.count))]
    cells = split_header(lines[top], delimiter)
    if position := options.position("p_value"):
        headless = any(map(_is_value, cells[position - 1 : position]))
    else:
        headless = bool(cells[0]) and any(not math.isnan(number(cell)) for cell in cells)
    if not headless:
        return _layout(delimiter, cells, top + 1, "", options)
    if not position and any(cells[1:]):
        raise BluewatchError(
            f"it has {len(cells)} columns and no header. Give the number of the p-values' column "
            "with --p-column, or put one p-value on each line."
        )
    names = [""] * (len(cells) if position else 1)
    return Layout(delimiter, names, options.locate(names, 0), top, len(cells))

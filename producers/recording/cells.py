"""From a table's cells, whatever its format, to valid observations and invalid rows."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from producers.base.arrays import ALTERNATIVE, NULL, UNKNOWN, Codes, Flags, Floats, Ints
from producers.observation import columns
from producers.observation.batch import Batch, InvalidRow
from producers.recording.options import ReadOptions, fold, shown

MAX_TEXT_BYTES = 512
TEXT_FIELDS = ("vessel_id", "time", "id")

_NUMBER = r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]{1,4})?"
_SPELLED_NUMBER = re.compile(rf"'?(?P<number>{_NUMBER})\s*(?P<percent>%?)")
_UNREADABLE = -2
MISSING = ("", "na", "n/a", "#n/a", "nan", "none", "unknown", "-", "?", ".")
_TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "alternative", "anomaly", "h1"), ALTERNATIVE),
    **dict.fromkeys(("false", "f", "no", "n", "null", "normal", "h0"), NULL),
    **dict.fromkeys(MISSING, UNKNOWN),
}


@dataclass(frozen=True, slots=True)
class Cells:
    """A stretch of a table: the column of each field that it has, and each row's line.

    Columns are text, except that p-values may be doubles. `invalid` are rows already left out.
    """

    fields: dict[str, pa.Array]
    names: dict[str, str]
    lines: Ints
    invalid: list[InvalidRow] = field(default_factory=list)
    no_record: Callable[[int], bool] = lambda line: False
    """Whether a line that cannot be used was never meant as a record, and needs no report."""


def number(text: str) -> float:
    """A number as people type it, or NaN. A comma is a decimal mark: no p-value has thousands."""
    plain = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    spelled = _SPELLED_NUMBER.fullmatch(plain.strip())
    if not spelled:
        return math.nan
    digits = spelled["number"].replace(",", ".")
    return float(Decimal(digits).scaleb(-2)) if spelled["percent"] else float(digits)


def numbers(column: pa.Array) -> Floats:
    """`number` of each cell, at Arrow's speed for the plain spellings."""
    if column.type != pa.string():
        return columns.to_floats(column)
    offsets, data = columns.text_buffers(column)
    if b"," in data[offsets[0] : offsets[-1]].tobytes():
        column = pc.replace_substring(column, ",", ".")
    try:
        column[:16].cast(pa.float64())  # a cast that fails is slow to say so
        return columns.to_floats(column.cast(pa.float64()))
    except pa.ArrowInvalid:
        column = pc.ascii_trim_whitespace(column)
    plain = columns.to_flags(pc.match_substring_regex(column, f"^{_NUMBER}$"))
    values = np.empty(len(column))
    values[plain] = columns.to_floats(column.filter(columns.from_numpy(plain)).cast(pa.float64()))
    values[~plain] = [number(text or "") for text in _at(column, ~plain)]
    return values


def as_text(value: object) -> str | None:
    """A JSON or Parquet value as a CSV file would hold it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))  # pandas turns integer ids into floats when one is missing
    return str(value)


def _at(column: pa.Array, rows: Flags) -> list[str | None]:
    return [as_text(value) for value in column.filter(columns.from_numpy(rows)).to_pylist()]


def _truth_code(text: str | None) -> int:
    if text is None or text == "NULL":  # as databases write a missing value
        return UNKNOWN
    if (value := number(text)) in (ALTERNATIVE, NULL):
        return int(value)
    return _TRUTH.get(text.strip().casefold(), _UNREADABLE)


def _truth(column: pa.StringArray) -> Codes:
    encoded = column.dictionary_encode(null_encoding="encode")
    codes = np.array([_truth_code(text) for text in columns.to_list(encoded.dictionary)], np.int8)
    return codes.take(columns.to_numpy(encoded.indices, np.int32))


def _tidy(column: pa.StringArray) -> pa.StringArray:
    """Without spaces at either end, and null where that leaves nothing."""
    if column.null_count == len(column):
        return column
    offsets, data = columns.text_buffers(column)
    if len(data) and np.diff(offsets).all():
        ends = data.take(offsets[:-1]), data.take(offsets[1:] - 1)
        if all((end.view(np.int8) > ord(" ")).all() for end in ends):
            return column
    column = pc.utf8_trim_whitespace(column)
    filled = np.diff(columns.text_buffers(column)[0]) > 0
    return pc.if_else(columns.from_numpy(filled), column, columns.no_text(len(column)))


class Converter:
    """Turns one recording's cells into batches."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._label_is_truth: bool | None = None

    def batch(self, cells: Cells) -> Batch:
        size = len(cells.lines)
        valid = np.ones(size, np.bool_)
        invalid = list(cells.invalid)

        def refuse(field: str, rows: Flags, fault: str) -> None:
            if (rows := rows & valid).any():
                valid[rows] = False
                name = cells.names.get(field) or field
                values = _at(cells.fields[field], rows)
                for line, text in zip(cells.lines[rows].tolist(), values, strict=True):
                    what = f"{shown(text)} {fault}" if text else "is missing"
                    invalid.append(InvalidRow(line, f"{name} {what}"))

        p_value = numbers(cells.fields["p_value"])
        refuse("p_value", ~np.isfinite(p_value), "is not a number")
        if self._options.z_column:
            p_value = self._tail(p_value)
        refuse("p_value", (p_value < 0) | (p_value > 1), "is not between 0 and 1")
        p_value += 0.0  # -0.0 becomes 0.0
        truth = self._truth(cells, valid)
        refuse("truth", truth == _UNREADABLE, "is neither 1 nor 0 (see --truth-column)")
        text = []
        for name in TEXT_FIELDS:
            column = _tidy(cells.fields[name]) if name in cells.fields else columns.no_text(size)
            sizes = np.diff(columns.text_buffers(column)[0])
            refuse(name, sizes > MAX_TEXT_BYTES, f"is longer than {MAX_TEXT_BYTES} bytes")
            text.append(column)
        if not valid.all():
            p_value, truth = p_value[valid], truth[valid]
            text = [column.filter(columns.from_numpy(valid)) for column in text]
        invalid.sort(key=lambda row: row.line)
        reported = [row for row in invalid if not cells.no_record(row.line)]
        vessel_id, time, id_ = text
        return Batch(p_value, truth, vessel_id, time, id_, reported)

    def _tail(self, z: Floats) -> Floats:
        from scipy.special import ndtr

        if self._options.z_tail == "both":
            return np.asarray(2 * ndtr(-abs(z)))
        return np.asarray(ndtr(z if self._options.z_tail == "lower" else -z))

    def _truth(self, cells: Cells, valid: Flags) -> Codes:
        unknown = np.full(len(valid), UNKNOWN, np.int8)
        if "truth" not in cells.fields or self._label_is_truth is False:
            return unknown
        truth = _truth(cells.fields["truth"])
        if self._options.truth_column or fold(cells.names["truth"]) != "label":
            return truth
        # A column called "label" may as well hold names or classes. Its first rows tell.
        if self._label_is_truth is None and valid.any():
            self._label_is_truth = _UNREADABLE not in truth[valid]
        return np.maximum(truth, UNKNOWN) if self._label_is_truth else unknown

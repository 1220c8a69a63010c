"""From a table's cells, whatever its format, to valid observations and invalid rows."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from producers.base.arrays import ALTERNATIVE, NULL, UNKNOWN, Codes, Flags, Floats, Ints
from producers.base.errors import BluewatchError
from producers.calibration import Calibration
from producers.observation import columns
from producers.observation.batch import Batch, InvalidRow
from producers.observation.encoding import as_object, excess
from producers.observation.schema import BY_NAME, MAX_RECORD_BYTES, Kind
from producers.recording.options import ReadOptions, fold, shown

MAX_TEXT_BYTES = 512

_NUMBER = r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]{1,4})?"
_SPELLED_NUMBER = re.compile(rf"'?(?P<number>{_NUMBER})\s*(?P<percent>%?)")
_THOUSANDS = re.compile(r"\s*[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?\s*")
_UNREADABLE = -2
_TOO_LONG = f"takes the record past {MAX_RECORD_BYTES >> 10} KiB"
MISSING = ("", "na", "n/a", "#n/a", "nan", "none", "unknown", "-", "?", ".")
_TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "alternative", "anomaly", "h1"), ALTERNATIVE),
    **dict.fromkeys(("false", "f", "no", "n", "null", "normal", "h0"), NULL),
    **dict.fromkeys(MISSING, UNKNOWN),
}


@dataclass(frozen=True, slots=True)
class Cells:
    """A stretch of a table: the column of each field that it has, and each row's line.

    Columns are text, except that numbers may be doubles. `invalid` are rows already left out.
    """

    fields: dict[str, pa.Array]
    names: dict[str, str]
    lines: Ints
    invalid: list[InvalidRow] = field(default_factory=list)
    no_record: Callable[[int], bool] = lambda line: False
    """Whether a line that cannot be used was never meant as a record, and needs no report."""
    omitted: dict[str, InvalidRow] = field(default_factory=dict)

    def omit(self, name: str, line: int, fault: str) -> None:
        """Note the first value of a describing field that does not travel as it stands."""
        self.omitted.setdefault(name, InvalidRow(line, f"{self.names[name]} {fault}"))


def number(text: str) -> float:
    """A number as people type it, or NaN. A comma is a decimal mark: no p-value has thousands."""
    plain = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    spelled = _SPELLED_NUMBER.fullmatch(plain.strip())
    if not spelled:
        return math.nan
    digits = spelled["number"].replace(",", ".")
    return float(Decimal(digits).scaleb(-2)) if spelled["percent"] else float(digits)


def is_missing(text: str | None) -> bool:
    return (text or "").strip().casefold() in (*MISSING, "null")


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


def _refuse_thousands(cells: Cells) -> None:
    """Scores, unlike p-values, can be that large: beside 980, "1,250" may be either number."""
    column = cells.fields["p_value"]
    if column.type != pa.string():
        return
    commas = columns.to_flags(pc.match_substring(column, ","))
    if commas.any() and np.isfinite(numbers(column)[~commas]).any():
        texts = _at(column, commas)
        if all(_THOUSANDS.fullmatch(text or "") for text in texts):
            raise BluewatchError(
                f"line {cells.lines[commas][0]}: is the comma in {shown(texts[0])} a decimal mark? "
                "Write the scores with a decimal point, and with no mark for thousands."
            )


def _at(column: pa.Array, rows: Flags) -> list[str | None]:
    return [columns.as_text(value) for value in column.filter(columns.from_numpy(rows)).to_pylist()]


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
    """Without spaces at either end, null where that leaves nothing, and no bytes under a null."""
    if column.null_count == len(column):
        return column
    offsets, data = columns.text_buffers(column)
    if len(data) and not column.null_count and np.diff(offsets).all():
        ends = data.take(offsets[:-1]), data.take(offsets[1:] - 1)
        if all((end.view(np.int8) > ord(" ")).all() for end in ends):
            return column
    column = pc.utf8_trim_whitespace(column)
    return _only(column, _sizes(column) > 0)


def _sizes(column: pa.StringArray) -> Ints:
    return np.diff(columns.text_buffers(column)[0]).astype(np.int64)


def _only(column: pa.StringArray, kept: Flags) -> pa.StringArray:
    return pc.if_else(columns.from_numpy(kept), column, columns.no_text(len(column)))


def _objects(column: pa.StringArray) -> pa.StringArray:
    if column.null_count == len(column):
        return column
    return columns.texts([as_object(text) for text in columns.to_list(column)])


def _finite(cells: Cells, name: str, valid: Flags) -> Floats:
    """A describing column's numbers, with NaN for whatever else it holds."""
    column = cells.fields[name]
    if column.null_count == len(column):
        return np.full(len(column), np.nan)
    values = numbers(column)
    odd = ~np.isfinite(values)
    values[odd] = np.nan
    odd &= valid & columns.present(column)
    for line, text in zip(cells.lines[odd].tolist(), _at(column, odd), strict=True):
        if not is_missing(text):
            cells.omit(name, line, f"{shown(text)} is not a number")
            break
    return values


def _leave_out_excess(fields: dict[str, Any], cells: Cells, valid: Flags) -> None:
    """So that every valid row fits on a topic. JSON spends at most six bytes on one."""
    texts = [c for c in fields.values() if isinstance(c, pa.Array) and c.null_count < len(c)]
    long = valid & (sum(map(_sizes, texts)) > MAX_RECORD_BYTES // 7)
    if long.any():
        kept = {name: np.ones(len(valid), np.bool_) for name in fields}
        rows = np.flatnonzero(long)
        for row, record in zip(rows, Batch(**fields).take(rows).records, strict=True):
            for name in excess(record):
                kept[name][row] = False
                cells.omit(name, int(cells.lines[row]), _TOO_LONG)
        fields |= {name: _only(fields[name], rows) for name, rows in kept.items() if not rows.all()}


class Converter:
    """Turns one recording's cells into batches."""

    def __init__(self, options: ReadOptions, calibration: Calibration | None = None) -> None:
        self._options, self._calibration = options, calibration
        self._label_is_truth: bool | None = None

    def batch(self, cells: Cells) -> Batch:
        valid = np.ones(len(cells.lines), np.bool_)
        invalid = list(cells.invalid)

        def refuse(field: str, rows: Flags, fault: str) -> None:
            if (rows := rows & valid).any():
                valid[rows] = False
                name = cells.names.get(field) or field
                values = _at(cells.fields[field], rows)
                for line, text in zip(cells.lines[rows].tolist(), values, strict=True):
                    what = f"{shown(text)} {fault}" if text else "is missing"
                    invalid.append(InvalidRow(line, f"{name} {what}"))

        if self._options.unbounded and not self._options.z_column:
            _refuse_thousands(cells)
        p_value = numbers(cells.fields["p_value"])
        refuse("p_value", ~np.isfinite(p_value), "is not a number")
        if self._calibration:
            p_value = self._calibration.p_values(p_value)
        elif self._options.z_column:
            p_value = self._tail(p_value)
        elif not self._options.unbounded:
            refuse("p_value", (p_value < 0) | (p_value > 1), "is not between 0 and 1")
        p_value += 0.0  # -0.0 becomes 0.0
        truth = self._truth(cells, valid)
        refuse("truth", truth == _UNREADABLE, "is neither 1 nor 0 (see --truth-column)")
        fields = {"p_value": p_value, "truth": truth, "line": cells.lines}
        for name, column in cells.fields.items():
            kind = BY_NAME[name].kind
            if kind is Kind.NUMBER:
                fields[name] = _finite(cells, name, valid)
            elif kind in (Kind.LABEL, Kind.TEXT, Kind.OBJECT):
                fields[name] = _objects(_tidy(column)) if kind is Kind.OBJECT else _tidy(column)
            if kind is Kind.LABEL:
                too_long = _sizes(fields[name]) > MAX_TEXT_BYTES
                refuse(name, too_long, f"is longer than {MAX_TEXT_BYTES} bytes")
        if self._calibration:
            fields["p_floor"] = np.full(len(valid), self._calibration.p_floor)
        _leave_out_excess(fields, cells, valid)
        batch = Batch(**fields).where(valid)
        invalid.sort(key=lambda row: row.line)
        batch.invalid = [row for row in invalid if not cells.no_record(row.line)]
        batch.omitted = cells.omitted
        return batch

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
        if self._options.asked("truth") or fold(cells.names["truth"]) != "label":
            return truth
        # A column called "label" may as well hold names or classes. Its first rows tell.
        if self._label_is_truth is None and valid.any():
            self._label_is_truth = _UNREADABLE not in truth[valid]
        return np.maximum(truth, UNKNOWN) if self._label_is_truth else unknown

"""Records by the column: what every source yields, every stage takes, and every output is."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from producers.base.arrays import ALTERNATIVE, NULL, UNKNOWN, Codes, Flags, Floats, Ints
from producers.observation import columns
from producers.observation.schema import BY_NAME, FIELDS, NO_OBJECT, Field, Kind, Observation

_CODES = {True: ALTERNATIVE, False: NULL, None: UNKNOWN}
_CODE_BYTES = {truth: code % 256 for truth, code in _CODES.items()}
_TRUTHS = {code: truth for truth, code in _CODES.items()}
_DTYPES = {
    Kind.PROBABILITY: np.float64,
    Kind.NUMBER: np.float64,
    Kind.COUNT: np.int64,
    Kind.FLAG: np.bool_,
    Kind.ALARM: np.bool_,
}


@dataclass(frozen=True, slots=True)
class InvalidRow:
    """A row that is not tested. `line` counts the file's lines (a table's rows) from 1."""

    line: int
    reason: str

    def as_omission(self) -> str:
        return f"Line {self.line}: {self.reason}. Such rows are tested without that value."


class Batch:
    """Valid records in feed order. Each column is an attribute, and never changes.

    Text is an Arrow array, with nulls. The rest is numpy, with NaN or UNKNOWN where a record has
    no value. Stages `add` columns of their own, for which one int can stand in every row.

    The column `records` holds the same observations as objects, for JSON. It and the fields are
    made from each other, and a `take` is carried out, only for the columns that are asked for.
    """

    p_value: Floats
    truth: Codes
    records: list[Any]

    invalid: Sequence[InvalidRow] = ()
    """The rows that the source has refused since the batch before."""
    omitted: Mapping[str, InvalidRow] = {}
    """For each field, a row that is tested without its unusable value."""
    _parent: "Batch | None" = None
    _rows: Ints | slice

    def __init__(self, **columns: Any) -> None:
        self._size = len(next(iter(columns.values()), ()))
        vars(self).update(columns)

    def __len__(self) -> int:
        return self._size

    def __contains__(self, name: str) -> bool:
        return name in self.__dict__ or (self._parent is not None and name in self._parent)

    def __getattr__(self, name: str) -> Any:
        column: Any
        if self._parent is not None and name in self._parent:
            column = _take(getattr(self._parent, name), self._rows)
        elif name == "records":
            return list(map(Observation, *map(self.values, FIELDS)))
        elif name not in BY_NAME:
            raise AttributeError(f"the batch has no column {name}")
        elif "records" in self:
            column = column_of(self.records, BY_NAME[name])
        else:
            return self.column(BY_NAME[name])
        setattr(self, name, column)
        return column

    def has(self, name: str) -> bool:
        """Whether any row may have a value in this field. Quicker than making its column."""
        if name in self or "records" not in self:
            return name in self
        values = list(map(attrgetter(name), self.records))
        return values.count(None) < len(values)

    def add(self, **columns: Any) -> "Batch":
        """With more columns. To change a field of the observation, use `rewrite`."""
        return _made({**vars(self), **columns})

    def rewrite(self, name: str, rows: Ints, values: Floats) -> "Batch":
        changed = {name: getattr(self, name).copy()}
        changed[name][rows] = values
        if "records" in self:
            records = changed["records"] = self.records.copy()
            for row, value in zip(rows.tolist(), values.tolist(), strict=True):
                records[row] = msgspec.structs.replace(records[row], **{name: value})
        return self.add(**changed)

    def take(self, rows: Ints) -> "Batch":
        return _made({"_parent": self, "_rows": rows, "_size": len(rows)})

    def where(self, kept: Flags) -> "Batch":
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def slice(self, start: int, stop: int) -> "Batch":
        size = len(range(self._size)[start:stop])
        return _made({"_parent": self, "_rows": slice(start, stop), "_size": size})

    def column(self, field: Field) -> Any:
        """A value for each row, also where the batch has one for all, or none."""
        if field.name in self or (field.name in BY_NAME and "records" in self):
            column = getattr(self, field.name)
            return np.full(self._size, column) if isinstance(column, int) else column
        if field.kind is Kind.TRUTH:
            return np.full(self._size, UNKNOWN, np.int8)
        if dtype := _DTYPES.get(field.kind):
            return np.full(self._size, np.nan if dtype is np.float64 else 0, dtype)
        return columns.no_text(self._size)

    def values(self, field: Field) -> Iterable[Any]:
        """A column as the values of JSON records."""
        if field.name not in self and field.kind not in (Kind.FLAG, Kind.ALARM):
            return repeat(NO_OBJECT if field.kind is Kind.OBJECT else None, self._size)
        if isinstance(constant := getattr(self, field.name, False), int):
            return repeat(constant, self._size)
        column = self.column(field)
        if field.kind is Kind.TRUTH:
            return map(_TRUTHS.__getitem__, column.tolist())
        if field.kind is Kind.NUMBER and np.isnan(column).any():
            column = np.where(np.isnan(column), None, column)
        values: list[Any] = column.tolist()
        if field.kind is Kind.OBJECT:
            return [msgspec.Raw(text) if text else NO_OBJECT for text in values]
        return values


def _made(attributes: dict[str, Any]) -> Batch:
    batch = object.__new__(Batch)
    batch.__dict__ = attributes
    return batch


def column_of(records: Sequence[Any], field: Field) -> Any:
    values = map(attrgetter(field.name), records)
    if field.kind is Kind.TRUTH:
        return np.frombuffer(bytes(map(_CODE_BYTES.__getitem__, values)), np.int8)
    if dtype := _DTYPES.get(field.kind):
        return np.fromiter(values, dtype, len(records))
    if field.kind is Kind.OBJECT:
        return columns.texts([bytes(raw).decode() or None for raw in values])
    labels = list(values)
    try:
        return columns.texts(labels)
    except TypeError:  # some are numbers
        return columns.texts(list(map(columns.as_text, labels)))


def _take(column: Any, rows: Any) -> Any:
    if isinstance(column, int):
        return column
    if isinstance(rows, slice) or isinstance(column, np.ndarray):
        return column[rows]
    if isinstance(column, pa.Array):
        return column.take(columns.from_numpy(rows))
    return list(map(column.__getitem__, rows.tolist()))

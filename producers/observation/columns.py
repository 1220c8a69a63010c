"""Moving columns between Arrow, numpy and Python.

`pa.array`, `pa.scalar` and `to_numpy` import pandas wherever it is installed, which takes longer
than a short replay. These functions work on the buffers instead.
"""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from producers.base.arrays import Flags, Floats


def _bits(flags: Flags) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _flags(bits: pa.Buffer, column: pa.Array) -> Flags:
    unpacked = np.unpackbits(
        np.frombuffer(bits, np.uint8), count=column.offset + len(column), bitorder="little"
    )
    return unpacked[column.offset :].view(np.bool_)


def from_numpy(values: NDArray[Any], present: Flags | None = None) -> pa.Array:
    """Numbers or flags as an Arrow array, null where `present` is false."""
    data = _bits(values) if values.dtype == np.bool_ else pa.py_buffer(np.ascontiguousarray(values))
    validity = None if present is None else _bits(present)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def to_numpy(column: pa.Array, dtype: DTypeLike) -> NDArray[Any]:
    """A read-only view of a column that holds `dtype`. What stands at a null is arbitrary."""
    if not len(column):
        return np.empty(0, dtype)
    values = np.frombuffer(column.buffers()[1], dtype, column.offset + len(column))
    return values[column.offset :]


def present(column: pa.Array) -> Flags:
    """Where the column is not null."""
    if column.null_count in (0, len(column)):
        return np.full(len(column), not column.null_count)
    return _flags(column.buffers()[0], column)


def to_flags(column: pa.BooleanArray) -> Flags:
    """Where the column is true."""
    if not len(column):
        return np.empty(0, np.bool_)
    return _flags(column.buffers()[1], column) & present(column)


def to_floats(column: pa.DoubleArray) -> Floats:
    """A writable copy, with NaN at the nulls."""
    values = to_numpy(column, np.float64)
    return np.where(present(column), values, np.nan) if column.null_count else values.copy()


def as_text(value: object) -> str | None:
    """A JSON or Parquet value as a CSV file would hold it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, np.floating):
        value = float(value)
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))  # pandas turns integer ids into floats when one is missing
    if isinstance(value, bool | dict | list | tuple | np.ndarray):
        return msgspec.json.encode(value, enc_hook=_plain).decode()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def texts(values: Sequence[str | None]) -> pa.StringArray:
    known = None
    filled: Sequence[Any] = values
    try:
        joined = "".join(filled)
    except TypeError:
        if values.count(None) == len(values):
            return no_text(len(values))
        known = _bits(np.array([value is not None for value in values]))
        filled = ["" if value is None else value for value in values]
        joined = "".join(filled)
    sizes = map(len, filled if joined.isascii() else map(str.encode, filled))
    ends = np.zeros(len(values) + 1, np.int32)
    np.cumsum(np.fromiter(sizes, np.int32, len(values)), out=ends[1:])
    buffers = [known, pa.py_buffer(ends), pa.py_buffer(joined.encode())]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


def no_text(count: int) -> pa.StringArray:
    return pa.nulls(count, pa.string())


def to_list(column: pa.StringArray) -> list[str | None]:
    if column.null_count == len(column):
        return [None] * len(column)
    values: list[str | None] = column.to_pylist()
    return values


def text_buffers(column: pa.StringArray) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """`offsets` and `data`, where row i is the UTF-8 in `data[offsets[i]:offsets[i + 1]]`."""
    _, offsets, data = column.buffers()
    bounds = np.frombuffer(offsets, np.int32, column.offset + len(column) + 1)[column.offset :]
    text = np.frombuffer(data or b"", np.uint8)
    bounds.flags.writeable = text.flags.writeable = False  # or numba would compile for both kinds
    return bounds, text

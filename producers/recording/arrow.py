"""Parquet, and tables in memory. A row's number stands for its line."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from producers.base.errors import BluewatchError
from producers.observation.columns import as_text, texts
from producers.observation.schema import BY_NAME, Kind
from producers.recording.cells import Cells
from producers.recording.options import ReadOptions
from producers.tables.stream import Stream

_ROWS = 32_768
_NO_PYTHON_VALUE = (ValueError, LookupError, OverflowError, RecursionError, pa.ArrowException)
"""As for a date after the year 9999, an unknown time zone, or a struct with a name twice."""


def read_parquet(stream: Stream, options: ReadOptions) -> Iterator[Cells]:
    from pyarrow.parquet import ParquetFile

    with ExitStack() as stack:
        file: BinaryIO = stream.file
        if not file.seekable():  # the table of contents is at the end
            file = stack.enter_context(tempfile.TemporaryFile())
            file.write(stream.head)
            shutil.copyfileobj(stream.file, file)
        table = ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        header, row = table.schema_arrow.names, 1
        places = options.locate(header)
        names = {field: header[at] for field, at in places.items()}
        read = [at for at, name in enumerate(header) if name in names.values()]
        wanted = list(dict.fromkeys(header[at] for at in read))
        read.sort(key=lambda at: wanted.index(header[at]))  # a name brings all that bear it
        for batch in table.iter_batches(_ROWS, columns=wanted, use_threads=False):
            yield _stretch(batch.select([read.index(at) for at in places.values()]), names, row)
            row += len(batch)


def read_table(table: Any, options: ReadOptions) -> Iterator[Cells]:
    """A pandas or polars frame, or anything that offers an Arrow stream.

    Only the columns that are used are converted: the others may hold what Arrow has no type for.
    """
    if hasattr(table, "iloc"):
        index = table.index
        levels = [index.get_level_values(n) for n, name in enumerate(index.names) if name]
        columns = [*(series for _, series in table.items()), *levels]
        header, convert = [str(column.name) for column in columns], _from_pandas
    elif hasattr(table, "get_columns"):
        columns, header, convert = table.get_columns(), table.columns, _from_polars
    else:
        table = table if isinstance(table, pa.Table) else pa.table(table)
        columns, header, convert = table.columns, table.column_names, lambda series: series
    places, row = options.locate(header), 1
    names = {field: header[at] for field, at in places.items()}
    used = pa.table({field: convert(columns[at]) for field, at in places.items()})
    for batch in used.to_batches(_ROWS):
        yield _stretch(batch, names, row)
        row += len(batch)


def _from_pandas(series: Any) -> pa.Array:
    """A column of objects can mix numbers, text and dicts, and so is read as a CSV file's."""
    if not str(series.dtype).startswith(("object", "period")):
        with suppress(pa.ArrowException, UnicodeError):
            return pa.array(series, from_pandas=True)
    values = zip(series, series.isna(), strict=True)
    return texts([None if missing else _text(value) for value, missing in values])


def _from_polars(series: Any) -> pa.Array:
    if not series.dtype.is_object():  # Arrow would be given the objects' addresses
        with suppress(pa.ArrowException):
            return pa.chunked_array(series)
    return texts(list(map(_text, series.to_list())))


def _text(value: object) -> str | None:
    """Any Python or Arrow value. One that cannot be spelled must not stop a recording."""
    try:
        text = as_text(
            value.as_py(maps_as_pydicts="lossy") if isinstance(value, pa.Scalar) else value
        )
    except _NO_PYTHON_VALUE:
        return "\N{REPLACEMENT CHARACTER}"
    return text and text.encode(errors="backslashreplace").decode()


def _stretch(batch: pa.RecordBatch, names: dict[str, str], row: int) -> Cells:
    """`batch` has a column for each of `names`, in their order."""
    columns = zip(names.items(), batch.columns, strict=True)
    fields = {field: _cells(field, name, column) for (field, name), column in columns}
    return Cells(fields, names, np.arange(row, row + len(batch)))


def _cells(field: str, name: str, column: pa.Array) -> pa.Array:
    """A column of any type as `Cells` holds it."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary.cast(_plain(column.type.value_type)).take(column.indices)
    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    kind, numeric = column.type, BY_NAME[field].kind in (Kind.PROBABILITY, Kind.NUMBER)
    describes = BY_NAME[field].describes
    if pa.types.is_floating(kind):
        column = column.cast(pa.float64())
        return column if numeric else texts(list(map(as_text, column.to_pylist())))
    if describes and _plain(kind) == pa.string():
        try:
            column.validate(full=True)
        except pa.ArrowInvalid:  # it is not UTF-8
            return texts(list(map(_text, column.cast(pa.large_binary()))))
    elif isinstance(kind, pa.BaseExtensionType) or (describes and not pa.types.is_integer(kind)):
        return texts(list(map(_text, column)))
    if pa.types.is_nested(kind):
        raise BluewatchError(f"column {name!r} holds {kind}, not single values.")
    if pa.types.is_timestamp(kind):
        encoded = column.cast(pa.timestamp(kind.unit)).dictionary_encode()
        spelled = pc.replace_substring_regex(
            encoded.dictionary.cast(pa.string()),
            r"^(\S+) ([^.]+)(?:(\.\d*[1-9])0*|\.0+)?$",
            r"\1T\2\3Z" if kind.tz else r"\1T\2\3",
        )
        return spelled.take(encoded.indices)
    return column.cast(pa.string())


def _plain(kind: pa.DataType) -> pa.DataType:
    return pa.string() if kind in (pa.large_string(), pa.string_view()) else kind

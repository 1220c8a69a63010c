"""Parquet, and tables in memory. A row's number stands for its line."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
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


def read_parquet(stream: Stream, options: ReadOptions) -> Iterator[Cells]:
    from pyarrow.parquet import ParquetFile

    with ExitStack() as stack:
        file: BinaryIO = stream.file
        if not file.seekable():  # the table of contents is at the end
            file = stack.enter_context(tempfile.TemporaryFile())
            file.write(stream.head)
            shutil.copyfileobj(stream.file, file)
        table = ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        names = _locate(table.schema_arrow.names, options)
        wanted = [*{*names.values()}]
        yield from _read(table.iter_batches(_ROWS, columns=wanted, use_threads=False), names)


def read_table(table: Any, options: ReadOptions) -> Iterator[Cells]:
    """A pandas frame, or anything that offers an Arrow stream, as polars's and Arrow's do."""
    if hasattr(table, "iloc"):  # its other columns may hold what Arrow has no type for
        header = list(map(str, table.columns))
        wanted = {header[at]: table.iloc[:, at] for at in options.locate(header).values()}
        names = _locate(header, options)
        table = pa.table({name: _from_pandas(series) for name, series in wanted.items()})
    else:
        table = pa.table(table)
        names = _locate(table.column_names, options)
    return _read(table.select([*{*names.values()}]).to_batches(_ROWS), names)


def _from_pandas(series: Any) -> pa.Array:
    """A column of objects can mix numbers, text and dicts, and so is read as a CSV file's."""
    if series.dtype != object:
        return pa.array(series, from_pandas=True)
    return texts(list(map(as_text, series.where(series.notna(), None))))


def _locate(header: Sequence[str], options: ReadOptions) -> dict[str, str]:
    return {field: header[column] for field, column in options.locate(header).items()}


def _read(batches: Iterable[pa.RecordBatch], names: dict[str, str]) -> Iterator[Cells]:
    row = 1
    for batch in batches:
        fields = {field: _cells(field, name, batch[name]) for field, name in names.items()}
        yield Cells(fields, names, np.arange(row, row + len(batch)))
        row += len(batch)


def _cells(field: str, name: str, column: pa.Array) -> pa.Array:
    """A column of any type as `Cells` holds it."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary.cast(_plain(column.type.value_type)).take(column.indices)
    kind, numeric = column.type, BY_NAME[field].kind in (Kind.PROBABILITY, Kind.NUMBER)
    if pa.types.is_floating(kind):
        column = column.cast(pa.float64())
        return column if numeric else texts(list(map(as_text, column.to_pylist())))
    if BY_NAME[field].describes and _plain(kind) != pa.string() and not pa.types.is_integer(kind):
        return texts(list(map(as_text, column.to_pylist(maps_as_pydicts="lossy"))))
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

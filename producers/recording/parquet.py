"""Parquet. A row's number stands for its line."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from producers.base.errors import BluewatchError
from producers.observation.columns import texts
from producers.recording.cells import Cells, as_text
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
        header = table.schema_arrow.names
        names = {field: header[column] for field, column in options.locate(header).items()}
        row = 1
        for batch in table.iter_batches(_ROWS, columns=[*{*names.values()}], use_threads=False):
            fields = {field: _cells(field, name, batch[name]) for field, name in names.items()}
            yield Cells(fields, names, np.arange(row, row + len(batch)))
            row += len(batch)


def _cells(field: str, name: str, column: pa.Array) -> pa.Array:
    """A column of any type as `Cells` holds it."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_nested(kind):
        raise BluewatchError(f"column {name!r} holds {kind}, not single values.")
    if pa.types.is_floating(kind):
        column = column.cast(pa.float64())
        return column if field == "p_value" else texts(list(map(as_text, column.to_pylist())))
    if pa.types.is_timestamp(kind):
        encoded = column.cast(pa.timestamp(kind.unit)).dictionary_encode()
        spelled = pc.replace_substring_regex(
            encoded.dictionary.cast(pa.string()),
            r"^(\S+) ([^.]+)(?:(\.\d*[1-9])0*|\.0+)?$",
            r"\1T\2\3Z" if kind.tz else r"\1T\2\3",
        )
        return spelled.take(encoded.indices)
    return column.cast(pa.string())

"""Writing files: whole or not at all, never over an input, and safe to open in a spreadsheet."""

import gzip
import os
import secrets
import stat
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
import pyarrow as pa
import pyarrow.csv

from producers.base.arrays import UNKNOWN
from producers.base.errors import BluewatchError
from producers.observation.batch import Batch
from producers.observation.columns import from_numpy, texts
from producers.observation.encoding import json_lines
from producers.observation.schema import FIELDS, Field, Kind
from producers.tables import spreadsheet

Write = Callable[[Batch], object]
Fields = tuple[Field, ...]

_LEADING = 5
"""Added columns follow this many fields, so that a new field moves no other column."""
_BATCHES_AHEAD = 2
_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".json", ".zip", ".bz2", ".xz", ".zst", ".html")
"""Suffixes that promise another format than the CSV that they would get."""


def _refuse_inputs(path: str | Path, existing: os.stat_result, inputs: Sequence[str]) -> None:
    for source in inputs:
        with suppress(OSError):  # an input that cannot be found is the reader's to report
            read = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
            if os.path.samestat(read, existing):
                raise BluewatchError(f"{path} is also the input. Choose another output file.")


@contextmanager
def atomic_output(path: str | Path, inputs: Sequence[str]) -> Iterator[BinaryIO]:
    """A file that takes the name `path` only if the block ends well.

    Standard output ("-"), pipes and devices cannot be replaced, and are written directly.
    """
    if str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    existing = Path(path).stat() if Path(path).exists() else None
    if existing and not stat.S_ISREG(existing.st_mode):
        with _create(path, Path(path), "wb") as file:
            yield file
        return
    target = Path(path).resolve()
    if existing:
        _refuse_inputs(path, existing, inputs)
        if not os.access(target, os.W_OK):
            raise BluewatchError(f"cannot write {path}: it is read-only.")
    partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        with _create(path, partial, "xb") as file:
            if existing:
                partial.chmod(stat.S_IMODE(existing.st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        with suppress(OSError):
            partial.unlink()


def _create(path: str | Path, actual: Path, mode: str) -> BinaryIO:
    try:
        return cast(BinaryIO, actual.open(mode))
    except OSError as error:
        raise BluewatchError(f"cannot write {path}: {error.strerror}.") from error


def to_arrow(batch: Batch, added: Fields, flag: pa.DataType | None = None) -> pa.RecordBatch:
    """The observations and the `added` columns. Flags are 0 or 1, unless `flag` is another type."""
    arrays = {}
    for field in (*FIELDS[:_LEADING], *added, *FIELDS[_LEADING:]):
        column = batch.column(field)
        if field.kind in (Kind.TRUTH, Kind.FLAG, Kind.ALARM):
            column = from_numpy(column.view(np.int8), column != UNKNOWN)
            column = column.cast(flag) if flag else column
        elif field.kind is Kind.NUMBER:
            column = from_numpy(column, ~np.isnan(column))
        elif isinstance(column, np.ndarray):
            column = texts(column.tolist()) if field.kind is Kind.TEXT else from_numpy(column)
        arrays[field.name] = column
    return pa.RecordBatch.from_arrays(list(arrays.values()), names=list(arrays))


@contextmanager
def table_writer(path: str | Path, added: Fields, inputs: Sequence[str]) -> Iterator[Write]:
    """Write CSV or, by the suffix, TSV, JSON Lines or Parquet; gzipped if ".gz" follows.

    A thread writes while the caller makes the next batch, so an error may come from a later call.
    """
    name = str(path).lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in _NOT_WRITTEN:
        raise BluewatchError(f"cannot write {path}: use .csv, .tsv, .jsonl or .parquet.")
    with ExitStack() as stack:
        file = stack.enter_context(atomic_output(path, inputs))
        if name.endswith(".gz"):
            file = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 1, file, mtime=0)))
        if suffix == ".parquet":
            write = _parquet(file, added, stack)
        elif suffix in (".jsonl", ".ndjson"):
            write = _json_lines(file, added)
        else:
            write = _delimited(file, added, "\t" if suffix == ".tsv" else ",")
        thread = stack.enter_context(ThreadPoolExecutor(1))
        pending: deque[Future[object]] = deque()

        def submit(batch: Batch) -> None:
            pending.append(thread.submit(write, batch))
            if len(pending) > _BATCHES_AHEAD:
                pending.popleft().result()

        yield submit
        for future in pending:
            future.result()


def _parquet(file: BinaryIO, added: Fields, stack: ExitStack) -> Write:
    from pyarrow.parquet import ParquetWriter

    writer = stack.enter_context(ParquetWriter(file, to_arrow(Batch(), added).schema))
    return lambda batch: writer.write_batch(to_arrow(batch, added))


def _json_lines(file: BinaryIO, added: Fields) -> Write:
    shown = tuple(f._replace(kind=Kind.FLAG) if f.kind is Kind.ALARM else f for f in added)
    return lambda batch: file.write(json_lines(batch, shown))


def _delimited(file: BinaryIO, added: Fields, delimiter: str) -> Write:
    names = to_arrow(Batch(), added).schema.names
    file.write(f"{delimiter.join(names)}\n".encode())
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter, batch_size=4096)

    def write(batch: Batch) -> None:
        columns = [
            spreadsheet.defuse(column) if column.type == pa.string() else column
            for column in to_arrow(batch, added).columns
        ]
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(columns, names=names), text, options)
        file.write(text.getvalue())
        file.flush()

    return write


def write_recording(path: str | Path, batches: Iterable[Batch], inputs: Sequence[str]) -> int:
    """Write a file that `read_recording` reads back, and return its number of records."""
    records = 0
    with table_writer(path, (), inputs) as write:
        for batch in batches:
            write(batch)
            records += len(batch)
    return records

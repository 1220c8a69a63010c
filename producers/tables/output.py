"""Writing files: whole or not at all, never over an input, and safe to open in a spreadsheet."""

import gzip
import os
import secrets
import stat
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

import msgspec
import pyarrow as pa
import pyarrow.csv

from producers.base.arrays import UNKNOWN
from producers.base.errors import BluewatchError
from producers.observation.batch import Batch
from producers.observation.columns import from_numpy
from producers.tables import spreadsheet

Write = Callable[[pa.RecordBatch], None]

FLAG = pa.int8()
"""The type of a column that holds 0 or 1."""
RECORDING_SCHEMA = pa.schema(
    {
        "p_value": pa.float64(),
        "vessel_id": pa.string(),
        "time": pa.string(),
        "id": pa.string(),
        "truth": FLAG,
    }
)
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


class TableWriter:
    """Formats and writes in a thread, while the caller makes the next batch."""

    def __init__(self, write: Write, thread: Executor) -> None:
        self._write = write
        self._thread = thread
        self._pending: deque[Future[None]] = deque()

    def write(self, batch: pa.RecordBatch) -> None:
        """The batch's arrays must not change afterwards. An error may come from a later call."""
        self._pending.append(self._thread.submit(self._write, batch))
        self.wait(_BATCHES_AHEAD)

    def wait(self, unwritten: int = 0) -> None:
        while len(self._pending) > unwritten:
            self._pending.popleft().result()


@contextmanager
def table_writer(
    path: str | Path, schema: pa.Schema, inputs: Sequence[str]
) -> Iterator[TableWriter]:
    """Write CSV or, by the suffix, TSV, JSON Lines or Parquet; gzipped if ".gz" follows."""
    name = str(path).lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in _NOT_WRITTEN:
        raise BluewatchError(f"cannot write {path}: use .csv, .tsv, .jsonl or .parquet.")
    with ExitStack() as stack:
        file = stack.enter_context(atomic_output(path, inputs))
        if name.endswith(".gz"):
            file = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 1, file, mtime=0)))
        if suffix == ".parquet":
            from pyarrow.parquet import ParquetWriter

            write = stack.enter_context(ParquetWriter(file, schema)).write_batch
        elif suffix in (".jsonl", ".ndjson"):
            write = _json_lines(file, schema)
        else:
            write = _delimited(file, schema, "\t" if suffix == ".tsv" else ",")
        table = TableWriter(write, stack.enter_context(ThreadPoolExecutor(1)))
        yield table
        table.wait()


def _json_lines(file: BinaryIO, schema: pa.Schema) -> Write:
    """As on the topics: flags are true or false, and a field with no value is left out."""
    fields = [(name, object, None) for name in schema.names]
    record = msgspec.defstruct("Record", fields, omit_defaults=True, gc=False)
    encoder = msgspec.json.Encoder()

    def write(batch: pa.RecordBatch) -> None:
        columns = [c.cast(pa.bool_()) if c.type == FLAG else c for c in batch.columns]
        file.write(encoder.encode_lines(map(record, *(c.to_pylist() for c in columns))))

    return write


def _delimited(file: BinaryIO, schema: pa.Schema, delimiter: str) -> Write:
    file.write(f"{delimiter.join(schema.names)}\n".encode())
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter, batch_size=4096)

    def write(batch: pa.RecordBatch) -> None:
        columns = [
            spreadsheet.defuse(column) if column.type == pa.string() else column
            for column in batch.columns
        ]
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(columns, schema=schema), text, options)
        file.write(text.getvalue())
        file.flush()

    return write


def recording_columns(batch: Batch) -> list[pa.Array]:
    """The batch as the columns of `RECORDING_SCHEMA`."""
    truth = from_numpy(batch.truth, batch.truth != UNKNOWN)
    return [from_numpy(batch.p_value), batch.vessel_id, batch.time, batch.id, truth]


def write_recording(path: str | Path, batches: Iterable[Batch], inputs: Sequence[str]) -> int:
    """Write a file that `read_recording` reads back, and return its number of records."""
    records = 0
    with table_writer(path, RECORDING_SCHEMA, inputs) as table:
        for batch in batches:
            columns = recording_columns(batch)
            table.write(pa.RecordBatch.from_arrays(columns, schema=RECORDING_SCHEMA))
            records += len(batch)
    return records

"""Telling a recording's format from its content, and reading it in batches."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import Any

import numpy as np

from producers.base.arrays import ALTERNATIVE
from producers.base.errors import BluewatchError
from producers.calibration import Calibration
from producers.observation.batch import Batch, InvalidRow
from producers.recording.arrow import read_parquet, read_table
from producers.recording.cells import Cells, Converter
from producers.recording.delimited import read_delimited
from producers.recording.json_lines import read_json_array, read_json_lines
from producers.recording.options import ReadOptions
from producers.tables.stream import HEAD_BYTES, Stream, line_chunks, naming_errors, open_stream

MAX_BATCH_ROWS = 65_536
_JSON_ARRAY = re.compile(rb"\s*\[\s*(\{|[-\d.eE+]+\s*(,|\]\s*\Z)|\]|\Z)")
_JSON_LINES = re.compile(rb'(.*\n){0,10}?[ \t]*\{\s*["}]')
_ARCHIVES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\xfd7zXZ")
_DEFAULTS = ReadOptions()


def read_recording(source: Any, options: ReadOptions = _DEFAULTS) -> Iterator[Batch]:
    """The records of a file, of standard input for "-", or of a table in memory, in order.

    A batch may hold invalid rows only. A recording without one valid row is an error.
    """
    converter = Converter(options, _calibration(options))
    first_invalid: Sequence[InvalidRow] = []
    usable = False
    with naming_errors(source), ExitStack() as stack:
        if isinstance(source, str):
            cells = _cells(stack.enter_context(open_stream(source)), options)
        else:
            cells = read_table(source, options)
        for batch in map(converter.batch, cells):
            usable = usable or len(batch) > 0
            first_invalid = first_invalid or batch.invalid[:1]
            first = batch.slice(0, MAX_BATCH_ROWS)
            first.invalid, first.omitted = batch.invalid, batch.omitted
            if len(batch) or batch.invalid:
                yield first
            for start in range(MAX_BATCH_ROWS, len(batch), MAX_BATCH_ROWS):
                yield batch.slice(start, start + MAX_BATCH_ROWS)
        if not usable:
            why = "".join(f" Line {row.line}: {row.reason}." for row in first_invalid)
            raise BluewatchError(f"it holds no usable p-value.{why}")


def _calibration(options: ReadOptions) -> Calibration | None:
    """Rows that are known alternatives are not ordinary, and are left out."""
    path = options.calibration
    if not isinstance(path, str):
        return path
    try:
        batches = list(read_recording(path, options.for_calibration(options.asked("p_value"))))
    except BluewatchError as error:
        try:
            batches = list(read_recording(path, options.for_calibration(None)))
        except BluewatchError:
            raise error from None
    for row in (row for batch in batches for row in batch.invalid):
        raise BluewatchError(f"{path}, line {row.line}: {row.reason}. Take that row out.")
    ordinary = [batch.p_value[batch.truth != ALTERNATIVE] for batch in batches]
    return Calibration(np.concatenate(ordinary), options.score_tail)


def _cells(stream: Stream, options: ReadOptions) -> Iterator[Cells]:
    if stream.head.startswith(b"PAR1\x15"):
        return read_parquet(stream, options)
    if stream.head.startswith(_ARCHIVES):
        raise BluewatchError("it is a workbook or an archive. Save it as CSV, or unpack it.")
    chunks = line_chunks(stream, options.encoding)
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) > HEAD_BYTES and chunk.strip():
            break
    if _JSON_ARRAY.match(head):
        read = read_json_array
    else:
        read = read_json_lines if _JSON_LINES.match(head) else read_delimited
    return read(chain([head] if head else [], chunks), options)

"""JSON Lines, and JSON arrays.

Arrow's JSON reader gives a column one type, so it refuses ids that are now a number and now a
string, and rewrites text that looks like a time. msgspec keeps each value as it is.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from producers.base.errors import BluewatchError
from producers.observation.batch import InvalidRow
from producers.observation.columns import as_text, from_numpy, no_text, texts
from producers.observation.schema import BY_NAME, Kind
from producers.recording.cells import Cells
from producers.recording.layout import HEAD_LINES
from producers.recording.options import ReadOptions
from producers.tables.stream import MAX_LINE_BYTES

Record = dict[str, Any]

_decode_object = msgspec.json.Decoder(dict).decode
_FILLER = (b"#", b"//", b"```")


def read_json_lines(chunks: Iterator[bytes], options: ReadOptions) -> Iterator[Cells]:
    line = 1
    keys: dict[str, None] = {}
    for chunk in chunks:
        values = chunk.split(b"\n")[:-1]
        records, cells = _cells(values, range(line, line + len(values)), options)
        if line <= HEAD_LINES:
            keys.update((key, None) for record in records[:HEAD_LINES] for key in record)
        if line <= HEAD_LINES < line + len(values):
            _check_keys([*keys, *cells.names.values()], options)
        line += len(values)
        yield cells
    if line <= HEAD_LINES:
        _check_keys(list(keys), options)


def read_json_array(chunks: Iterator[bytes], options: ReadOptions) -> Iterator[Cells]:
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > MAX_LINE_BYTES:
            raise BluewatchError(
                f"it is one JSON array of over {MAX_LINE_BYTES >> 20} MiB. "
                "Write one record on each line, as `jq -c '.[]'` does."
            )
    try:
        values = [bytes(value) for value in msgspec.json.decode(content, type=list[msgspec.Raw])]
    except (ValueError, RecursionError) as error:
        raise BluewatchError(f"it is not a JSON array: {error}.") from error
    lines, line, at = [], 1, 0
    for value in values:
        start = content.index(value, at)
        lines.append(line := line + content.count(b"\n", at, start))
        line, at = line + value.count(b"\n"), start + len(value)
    records, cells = _cells(values, lines, options)
    _check_keys(list({key: None for record in records for key in record}), options)
    yield cells


def _check_keys(keys: Sequence[str], options: ReadOptions) -> None:
    """Refuse a recording whose first records all lack the p-value, or a key that was asked for."""
    for field in BY_NAME:
        if keys and options.requires(field) and not options.matches(field, keys):
            raise options.missing(field, list(dict.fromkeys(keys)))


def _cells(
    values: Sequence[bytes], lines: Sequence[int], options: ReadOptions
) -> tuple[list[Record], Cells]:
    invalid: list[InvalidRow] = []
    try:
        records = list(map(_decode_object, values))
    except (ValueError, RecursionError):
        records, lines, invalid = _one_by_one(values, lines, options)
    keys = sorted(set().union(*records))
    if len(options.matches("p_value", keys)) > 1:
        for shape in set(map(tuple, records)):
            options.p_column_among(shape)
    fields, names = {"p_value": no_text(len(records))}, {}
    nested = np.zeros(len(records), np.bool_)
    for field in BY_NAME:
        if found := [keys[column] for column in options.matches(field, keys)]:
            names[field], *others = sorted(found, key=lambda key: key != field)
            column = [record.get(names[field]) for record in records]
            for key in others:
                column = [
                    r.get(key) if v is None else v for r, v in zip(records, column, strict=True)
                ]
            kinds = set(map(type, column))
            if kinds & {list, dict} and not BY_NAME[field].describes:
                nested |= [isinstance(value, list | dict) for value in column]
                column = [None if isinstance(value, list | dict) else value for value in column]
            fields[field] = _column(field, column, kinds)
    numbers = np.array(lines, np.int64)
    if nested.any():
        reason = "a field holds a list or an object, not a single value"
        invalid += [InvalidRow(line, reason) for line in numbers[nested].tolist()]
        fields = {field: column.filter(from_numpy(~nested)) for field, column in fields.items()}
    return records, Cells(fields, names, numbers[~nested], invalid)


def _column(field: str, values: list[Any], kinds: set[type]) -> pa.Array:
    if kinds == {float} and BY_NAME[field].kind in (Kind.PROBABILITY, Kind.NUMBER):
        return from_numpy(np.array(values, np.float64))
    if kinds == {bool}:
        return from_numpy(np.array(values, np.bool_)).cast(pa.string())
    if kinds <= {str, type(None)}:
        return texts(values)
    return texts(list(map(str if kinds == {int} else as_text, values)))


def _one_by_one(
    values: Sequence[bytes], lines: Sequence[int], options: ReadOptions
) -> tuple[list[Record], list[int], list[InvalidRow]]:
    records, kept, invalid = [], [], []
    for line, value in zip(lines, values, strict=True):
        text = value.strip().removeprefix(b"\xef\xbb\xbf").removesuffix(b",")
        if not text or text.startswith(_FILLER):
            continue
        try:
            record = _decode(text)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", None) or getattr(error, "reason", "too deep or too long")
            invalid.append(InvalidRow(line, f"it is not one JSON value in UTF-8 ({cause})"))
            continue
        bare = not isinstance(record, dict)
        records.append({options.asked("p_value") or "p_value": record} if bare else record)
        kept.append(line)
    return records, kept, invalid


def _decode(text: bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        # Python writes NaN and Infinity, which are not JSON. Encoding refuses broken escapes.
        value = json.loads(text.decode())
        json.dumps(value, ensure_ascii=False).encode()
        return value

"""From fetched records to a batch, and the limits of a valid record."""

from collections.abc import Sequence
from math import isfinite
from operator import attrgetter
from typing import Any

import msgspec

from pipeline.kafka.fastpath import Record
from producers.observation.batch import Batch, InvalidRow, column_of
from producers.observation.encoding import as_object, too_deep
from producers.observation.schema import (
    FIELDS,
    MAX_DEPTH,
    MAX_RECORD_BYTES,
    NO_OBJECT,
    Field,
    Kind,
    record_type,
)
from producers.recording.cells import is_missing, number
from producers.recording.options import shown

MAX_OUTPUT_BYTES = 3 * MAX_RECORD_BYTES
"""For records that we wrote: an observation with fields added, and odd values made text."""
MAX_KEY_BYTES = 4 << 10
MAX_REASON = 300

_DESCRIBING = {f: msgspec.json.Decoder(record_type((f,))) for f in FIELDS if f.describes}
_OBJECTS = [field.name for field in FIELDS if field.kind is Kind.OBJECT]


class Reader:
    """Reads observations with the `added` fields. An invalid row's `line` is its offset."""

    def __init__(self, added: tuple[Field, ...] = (), max_bytes: int = MAX_OUTPUT_BYTES) -> None:
        self._columns = (*(f for f in FIELDS if f.kind in (Kind.PROBABILITY, Kind.TRUTH)), *added)
        self._type = record_type((*FIELDS, *added))
        self._decode = msgspec.json.Decoder(self._type).decode
        unread = (f._replace(kind=Kind.OBJECT) if f.describes else f for f in FIELDS)
        self._decode_loosely = msgspec.json.Decoder(record_type((*unread, *added))).decode
        self._max_bytes = max_bytes

    def read(self, records: Sequence[Record]) -> Batch:
        """The valid records, with their Kafka keys as the column `key`."""
        keys = list(map(attrgetter("key"), records))
        invalid: list[InvalidRow] = []
        omitted: dict[str, InvalidRow] = {}
        try:
            valid = self._all(keys, list(map(attrgetter("value"), records)))
        except (ValueError, TypeError, RecursionError):
            keys, valid = [], []
            for record in records:
                try:
                    valid.append(self._one(record, omitted))
                    keys.append(record.key)
                except ValueError as error:
                    invalid.append(InvalidRow(record.offset, str(error)[:MAX_REASON]))
        for name in _OBJECTS:
            for holder in filter(attrgetter(name), valid):
                raw = bytes(getattr(holder, name))
                if not raw.startswith(b"{") or b"\n" in raw or b"\r" in raw:
                    text = as_object(_text(raw))
                    setattr(holder, name, msgspec.Raw(text) if text else NO_OBJECT)
        columns = {field.name: column_of(valid, field) for field in self._columns}
        batch = Batch(records=valid, key=keys, **columns)
        batch.invalid, batch.omitted = invalid, omitted
        return batch

    def _all(self, keys: list[bytes | None], values: list[bytes]) -> list[Any]:
        """Raises unless every record is valid as it stands."""
        longest = max(map(len, values), default=0)
        if (
            longest > self._max_bytes
            or max(map(len, filter(None, keys)), default=0) > MAX_KEY_BYTES
        ):
            raise ValueError
        if longest > 2 * MAX_DEPTH and any(map(too_deep, values)):
            raise ValueError
        b"\n".join(values).decode()
        return list(map(self._decode, values))

    def _one(self, record: Record, omitted: dict[str, InvalidRow]) -> Any:
        value = record.value
        if not value:
            raise ValueError("the value is null" if value is None else "the value is empty")
        if len(value) > self._max_bytes:
            raise ValueError(f"the value has {len(value)} bytes; the limit is {self._max_bytes}")
        if record.key and len(record.key) > MAX_KEY_BYTES:
            raise ValueError(f"the key has {len(record.key)} bytes; the limit is {MAX_KEY_BYTES}")
        try:
            value.decode()
        except UnicodeDecodeError as error:
            raise ValueError(f"not UTF-8 (byte {error.start})") from None
        if too_deep(value):
            raise ValueError(f"nested more than {MAX_DEPTH} deep")
        try:
            return self._decode(value)
        except ValueError:
            fields = msgspec.structs.asdict(self._decode_loosely(value))
        # Only a describing field is amiss. It is read as a table's cell would be.
        for field, decoder in _DESCRIBING.items():
            if raw := bytes(fields.pop(field.name)):
                try:
                    alone = decoder.decode(b'{"%s":%s}' % (field.name.encode(), raw))
                    fields[field.name] = getattr(alone, field.name)
                except ValueError:
                    text = _text(raw)
                    if field.kind is Kind.TEXT:
                        fields[field.name] = text
                    elif isfinite(found := number(text)):
                        fields[field.name] = found
                    elif not is_missing(text):
                        fault = f"{field.name} {shown(text)} is not a number"
                        omitted.setdefault(field.name, InvalidRow(record.offset, fault))
        return self._type(**fields)


def _text(raw: bytes) -> str:
    """A JSON string's content, or any other value as it is written."""
    try:
        return msgspec.json.decode(raw, type=str)
    except ValueError:
        return raw.decode()

"""Whole record batches in and out of aiokafka. The only module that uses its private parts.

aiokafka builds a Python object for each record that it reads, and makes several Python calls for
each that it writes, which costs more than everything that we do with the record. Here its fetcher
still checks CRCs, drops aborted transactions and keeps positions, but hands over each batch whole;
and its producer is given batches that are written already. No other client is affected.
"""

import re
import struct
import time
from collections.abc import Iterator
from itertools import dropwhile
from types import FunctionType, MethodType
from typing import Any, Protocol, Self, cast

import google_crc32c
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.consumer import fetcher
from aiokafka.producer import sender
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords

from pipeline.kafka.outbox import Outbox, sealed

_LENGTH = struct.Struct(">8xi")
"""A batch's first bytes, which say how many follow."""
_CHECKSUM = struct.Struct(">16xbI")
_FORMAT, _ATTRIBUTES, _CODEC = 16, 22, 0b111
"""Two places in a batch, and the bits of the second that name its compression."""
_ESCAPE = re.compile("[\udc80-\udcff]")


class Record(Protocol):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]]


class RecordBatch:
    """One batch, still compressed. To aiokafka's fetcher it looks like a batch of one record."""

    def __init__(self, batch: Any, data: memoryview) -> None:
        self.raw = batch
        self.offset = batch.next_offset - 1
        self._data = data

    def __getattr__(self, name: str) -> Any:
        return getattr(self.raw, name)

    def __iter__(self) -> Iterator[Self]:
        yield self

    def validate_crc(self) -> bool:
        """Many times as fast as aiokafka's own. Older formats have another checksum."""
        version, crc = _CHECKSUM.unpack_from(self._data)
        if version < 2:
            return bool(self.raw.validate_crc())
        return bool(crc == google_crc32c.value(bytes(self._data[_CHECKSUM.size :])))

    @property
    def plain_size(self) -> int:
        """Its bytes, or 0 if it is compressed."""
        return 0 if self._data[_ATTRIBUTES] & _CODEC or self._data[_FORMAT] < 2 else len(self._data)

    def records(self, start: int) -> Iterator[Record]:
        """The records from offset `start` on. A batch can be read once.

        Those of a compressed one are made as they are taken, since they may be very many.
        """
        try:
            records = iter(list(self.raw)) if self.plain_size else self._unpack()
        except UnicodeDecodeError:
            records = _with_bad_headers(bytes(self._data))
        if self.raw.base_offset < start:
            return dropwhile(lambda record: record.offset < start, records)
        return records

    def _unpack(self) -> Iterator[Record]:
        try:
            yield from self.raw
        except UnicodeDecodeError:
            records = _with_bad_headers(bytes(self._data))
            yield from dropwhile(
                lambda r: not any(_ESCAPE.search(n) for n, _ in r.headers), records
            )


class _BadText(bytearray):
    """A buffer whose slices decode whatever they hold, to a text that no UTF-8 gives."""

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        return _BadText(part) if isinstance(key, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return super().decode(encoding, "surrogateescape")


def _with_bad_headers(data: bytes) -> Iterator[Record]:
    """Kafka accepts a header name that is not UTF-8, and aiokafka's compiled reader stops at it."""
    batch = iter(_DefaultRecordBatchPy(data))
    batch._buffer = _BadText(batch._buffer)
    return cast(Iterator[Record], batch)


class _Batches:
    """aiokafka's `MemoryRecords`, but giving each batch whole."""

    def __init__(self, fetched: bytes) -> None:
        records = MemoryRecords(fetched)
        self.has_next, self.size_in_bytes = records.has_next, records.size_in_bytes
        self._next, self._rest = records.next_batch, memoryview(fetched)

    def next_batch(self) -> RecordBatch:
        size = _LENGTH.size + _LENGTH.unpack_from(self._rest)[0]
        data, self._rest = self._rest[:size], self._rest[size:]
        return RecordBatch(self._next(), data)


class _PartitionBatches(fetcher.PartitionRecords):  # type: ignore[misc]
    def _consumer_record(self, tp: object, record: RecordBatch) -> RecordBatch:
        return record

    def _contains_abort_marker(self, next_batch: RecordBatch) -> bool:
        # Compaction can leave a control batch empty, on which aiokafka itself would raise.
        return any(ControlRecord.parse(record.key) == ABORT_MARKER for record in next_batch.raw)


def _rebound(function: Any, **names: object) -> Any:
    """A copy of one of aiokafka's functions that sees `names` in place of its module's own."""
    return FunctionType(function.__code__, function.__globals__ | names)


_fetch_batches = _rebound(
    fetcher.Fetcher._proc_fetch_request, MemoryRecords=_Batches, PartitionRecords=_PartitionBatches
)


class _AddPartitions(sender.AddPartitionsToTxnHandler):  # type: ignore[misc]
    # A transaction that follows another at once is told to retry until the broker has written the
    # earlier one's markers. That takes about a millisecond; aiokafka would wait twenty.
    handle_response = _rebound(
        sender.AddPartitionsToTxnHandler.handle_response, BACKOFF_OVERRIDE=0.002
    )


_add_partitions = _rebound(
    sender.Sender._do_add_partitions_to_txn, AddPartitionsToTxnHandler=_AddPartitions
)


class TransactionalProducer(AIOKafkaProducer):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._sender._do_add_partitions_to_txn = MethodType(_add_partitions, self._sender)


class BatchConsumer(AIOKafkaConsumer):  # type: ignore[misc]
    """A consumer of committed records whose `getmany` returns lists of `RecordBatch`.

    It commits nothing, and raises rather than jump when its position is not in the log.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="none",
            **options,
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_fetcher" and value is not None:  # made by `start`, and has not run yet
            value._proc_fetch_request = MethodType(_fetch_batches, value)
            # Read ahead by one fetch for each broker. aiokafka would go on until it held one for
            # each partition, which makes memory grow with their number.
            value._prefetch_backoff = 24 * 3600
        super().__setattr__(name, value)


class _Packed(BatchBuilder):  # type: ignore[misc]
    """A batch whose records are written already."""

    def __init__(self, records: bytes, count: int, time_ms: int, transactional: bool) -> None:
        self._closed, self._relative_offset, self._buffer = True, count, None
        self._unsealed = records, count, time_ms, transactional
        self._producer = -1, -1, -1

    def _set_producer_state(self, producer_id: int, epoch: int, sequence: int) -> None:
        self._producer = producer_id, epoch, sequence

    def _build(self) -> bytes:
        return sealed(*self._unsealed, self._producer)

    def release(self) -> None:
        """Free a delivered batch's bytes. Each producer holds on to the last ones that it sent."""
        del self._unsealed


def pack(producer: AIOKafkaProducer, outbox: Outbox) -> Iterator[_Packed]:
    """Batches for `producer.send_batch`, each within the producer's `max_batch_size`."""
    now, transactions = time.time_ns() // 1_000_000, producer._txn_manager
    transactional = transactions is not None and transactions.transactional_id is not None
    for count, records in outbox.batches(producer._message_accumulator._batch_size):
        yield _Packed(records, count, now, transactional)

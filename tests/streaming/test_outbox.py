"""Our batches, read by aiokafka's reader. Every test on the broker checks them against Kafka's."""

import numpy as np
from aiokafka.record.memory_records import MemoryRecords
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.kafka.fastpath import RecordBatch
from pipeline.kafka.outbox import Outbox, sealed

SIZED = st.sampled_from([0, 1, 63, 64, 8191, 8192, 1 << 20]).map(lambda size: b"x" * size)
BYTES = st.binary(max_size=80) | SIZED


@settings(max_examples=200)
@given(
    runs=st.lists(
        st.tuples(st.none() | BYTES, BYTES, st.booleans(), st.sampled_from([1, 70])), max_size=5
    ),
    header=st.none() | st.tuples(st.text(min_size=1), BYTES),
    limit=st.integers(1, 20_000),
)
def test_batches_hold_the_records_in_order_and_keep_the_limit(runs, header, limit):
    rows = [
        row
        for *row, count in runs
        for _ in range(count if len(row[1]) + len(row[0] or b"") < 9000 else 1)
    ]
    box = Outbox.of([row[0] for row in rows], [row[1] for row in rows])
    box = box.where(np.array([row[2] for row in rows], np.bool_))._replace(last_header=header)
    found = []
    for count, records in box.batches(limit):
        data = sealed(records, count, 1234, True, (7, 1, 40))
        assert len(data) <= limit or count == 1
        batch = MemoryRecords(data).next_batch()
        assert batch.validate_crc()
        assert RecordBatch(batch, memoryview(data)).validate_crc()
        assert not RecordBatch(batch, memoryview(data[:-1] + bytes([data[-1] ^ 1]))).validate_crc()
        assert (batch.is_transactional, batch.producer_id, batch.next_offset) == (True, 7, count)
        read = list(batch)
        assert [(r.offset, r.timestamp) for r in read] == [(n, 1234) for n in range(count)]
        found += read
    assert [(r.key, r.value) for r in found] == [(key, value) for key, value, kept in rows if kept]
    assert [h for record in found for h in record.headers] == ([header] if header and found else [])
    assert not any(record.headers for record in found[:-1])

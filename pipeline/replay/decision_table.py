"""Decisions as the table that `replay --out` writes."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from pipeline.replay.decided import Decided
from producers.observation.columns import from_numpy
from producers.tables.output import FLAG, RECORDING_SCHEMA, recording_columns

SCHEMA = pa.schema(
    [
        *RECORDING_SCHEMA,
        ("partition", pa.int64()),
        ("index", pa.int64()),
        ("level", pa.float64()),
        ("rejected", FLAG),
        ("tested_p", pa.float64()),
        ("miscalibrated", FLAG),
    ]
)


def to_record_batch(decided: Decided) -> pa.RecordBatch:
    """One row for each test. Stolen rows were never tested, and are left out."""
    columns = [
        *recording_columns(replace(decided.batch, p_value=decided.p_value)),
        from_numpy(decided.partition.astype(np.int64, copy=False)),
        from_numpy(decided.index.astype(np.int64, copy=False)),
        from_numpy(decided.level),
        from_numpy(decided.rejected.view(np.int8)),
        from_numpy(decided.tested_p, ~np.isnan(decided.tested_p)),
        from_numpy(decided.miscalibrated.view(np.int8)),
    ]
    table = pa.RecordBatch.from_arrays(columns, schema=SCHEMA)
    return table if decided.index.all() else table.filter(from_numpy(decided.index > 0))

"""Observations by the column: what every source yields, and what replay and publishing take."""

from dataclasses import dataclass, field

import pyarrow as pa

from producers.base.arrays import Codes, Floats


@dataclass(frozen=True, slots=True)
class InvalidRow:
    """A row that is not tested. `line` counts the file's lines (a Parquet file's rows) from 1."""

    line: int
    reason: str


@dataclass(frozen=True, slots=True)
class Batch:
    """Valid observations in feed order, and the invalid rows met since the batch before.

    The text columns are Arrow string arrays, null where a record lacks the field.
    """

    p_value: Floats
    truth: Codes
    vessel_id: pa.StringArray
    time: pa.StringArray
    id: pa.StringArray
    invalid: list[InvalidRow] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.p_value)

    def slice(self, start: int, stop: int) -> "Batch":
        """Rows `start` to `stop`, without the invalid ones."""
        rows = slice(start, stop)
        return Batch(
            self.p_value[rows],
            self.truth[rows],
            self.vessel_id[rows],
            self.time[rows],
            self.id[rows],
        )

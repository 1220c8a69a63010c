"""One value for each vessel, kept in Arrow: a Python object for each would cost far more."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from producers.base.arrays import Ints
from producers.observation.columns import from_numpy

LONGEST = 200
"""The characters of a text that are shown. One more is kept, to tell that it was cut."""
_SLACK = 100_000
_PIECE = 100
"""What a piece costs beyond its values, in values."""


class Cells:
    """Values are appended, and those that were replaced are dropped once they are a third."""

    def __init__(self, vessels: int) -> None:
        self.place = np.zeros(vessels, np.int32)
        """Where each vessel's value is among the pieces, from 1. With none it is 0."""
        self._pieces: list[pa.Array] = []
        self._size = self._vessels = 0

    def put(self, vessels: Ints, column: pa.Array, rows: Ints) -> None:
        """Give `vessels[row]` the value `column[row]`, for each of the rows. The last one stays."""
        if not len(rows) or (not self._pieces and column.null_count == len(column)):
            return
        values = column.take(from_numpy(rows))
        if pa.types.is_string(values.type):
            if (pc.max(pc.binary_length(values)).as_py() or 0) > LONGEST:
                values = pc.utf8_slice_codeunits(values, 0, LONGEST + 1)
            values = values.cast(pa.large_string())
        owners = vessels[rows]
        np.maximum.at(self.place, owners, np.arange(1, len(rows) + 1, dtype=np.int32) + self._size)
        self._pieces.append(values)
        self._size += len(rows)
        self._vessels = max(self._vessels, int(owners.max()) + 1)
        if self._size + _PIECE * len(self._pieces) > 1.5 * self._vessels + _SLACK:
            filled = np.flatnonzero(self.place[: self._vessels])
            self._pieces, self._size = [self._values(filled)], len(filled)
            self.place[filled] = np.arange(1, len(filled) + 1)
            pa.default_memory_pool().release_unused()

    def get(self, vessels: Ints) -> list[Any]:
        return self._values(vessels).to_pylist() if self._pieces else [None] * len(vessels)

    def _values(self, vessels: Ints) -> pa.Array:
        if len(self._pieces) > 1:
            self._pieces = [pa.concat_arrays(self._pieces)]
        place = self.place[vessels]
        return self._pieces[0].take(from_numpy(np.maximum(place - 1, 0), place > 0))

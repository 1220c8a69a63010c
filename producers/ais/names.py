"""Ships' names, as far as the feed has given them."""

import numpy as np
import pyarrow as pa

from producers.base.arrays import Floats, Ints
from producers.observation.columns import from_numpy, present, texts

MAX_NAMES = 200_000
_MAX_LETTERS = 64
_SLOTS = 1_048_573  # a prime


class Names:
    """When it is full, the vessel that was named longest ago is forgotten."""

    def __init__(self) -> None:
        self._names: dict[int, str] = {}
        self._noted = np.zeros(_SLOTS, np.uint32)
        """Vessels by their remainder, so that most rows of a table need no second look."""

    def note(self, vessel: int, name: str) -> None:
        name = "".join(filter(str.isprintable, name[:_MAX_LETTERS])).strip(" @")
        if not name or name.lower() == "unknown":
            return
        self._names.pop(vessel, None)
        self._names[vessel] = name
        self._noted[vessel % _SLOTS] = vessel
        if len(self._names) > MAX_NAMES:
            for old in list(self._names)[: MAX_NAMES // 8 + 1]:
                del self._names[old]
                self._noted[old % _SLOTS] = 0

    def note_column(self, vessels: Floats, names: pa.Array) -> None:
        """A table's rows. A vessel keeps the first name that it has there."""
        rows = np.flatnonzero(present(names) & (vessels > 0) & (vessels < 1e9))
        numbers = vessels[rows].astype(np.uint32)
        new = self._noted[numbers % _SLOTS] != numbers
        if new.any():
            spelled = names.take(from_numpy(rows[new])).cast(pa.binary()).to_pylist()
            for vessel, name in dict.fromkeys(zip(numbers[new].tolist(), spelled, strict=True)):
                if vessel not in self._names:
                    self.note(vessel, name.decode(errors="replace"))

    def of(self, vessels: Ints) -> pa.StringArray:
        distinct, which = np.unique(vessels, return_inverse=True)
        return texts(list(map(self._names.get, distinct.tolist()))).take(from_numpy(which))

"""What an Alerter stores, and the checks that keep a damaged state away from the kernels."""

from typing import NamedTuple

import msgspec
import numpy as np

from pipeline.fdr.alerts.clock import CLOCK, FOLLOWED, GROUP
from pipeline.fdr.alerts.rule import BASIN, BASINS, BOOKS, WAITING
from pipeline.fdr.alerts.table import VESSEL, Records
from pipeline.fdr.errors import DamagedSnapshot
from pipeline.fdr.parameters import whole

_LARGEST = 2**62


class Memory(msgspec.Struct, frozen=True):
    """How much one partition remembers."""

    basin: int = 2048
    """The most reports in a basin. The look-back is 64 basins."""
    absence: int = 4096
    """A vessel is forgotten after this many basins without a report, or up to a quarter more."""
    vessels: int = 1_500_000
    """When this many are remembered, the quarter that has been absent longest is forgotten."""

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            whole(name, getattr(self, name), 1 << 28)


class State(msgspec.Struct, frozen=True):
    """Each `bytes` is an array of little-endian records; `clock` is empty without an allowance."""

    alpha: float
    partitions: int
    memory: Memory
    books: bytes
    basins: bytes
    waiting: bytes
    vessels: bytes
    clock: bytes


class Arrays(NamedTuple):
    books: Records
    basins: Records
    waiting: Records
    vessels: Records
    clock: Records


def arrays_of(state: State) -> Arrays:
    """Read-only views of `state`. Raises DamagedSnapshot."""
    arrays = []
    for name, dtype in zip(Arrays._fields, (BOOKS, BASIN, WAITING, VESSEL, CLOCK), strict=True):
        _require(len(getattr(state, name)) % dtype.itemsize == 0, f"{name} are cut short")
        arrays.append(array := np.frombuffer(getattr(state, name), dtype))
        for field in dtype.names or ():
            values = array[field]
            least = -_LARGEST if name == "clock" else 0
            most = np.inf if field.endswith("need") else _LARGEST
            sound = field == "key" or np.all((least <= values) & (values <= most))
            _require(sound, f"{field} is out of range")
    ledger, basins, waiting, vessels, clock = arrays
    _require(len(ledger) == 1 and len(basins) == BASINS and len(clock) <= 1, "sizes are wrong")
    books = ledger[0]
    _require(books["waiting"] == len(waiting), "waiting reports are miscounted")
    _require(books["remembered"] == len(vessels) <= state.memory.vessels, "vessels are miscounted")
    _require(books["swept"] <= books["basin"] < 2**32, "basin is wrong")
    _require(np.all(waiting["vessel"] < len(vessels)), "waiting reports lack a vessel")
    _require(np.all((clock["held"] < GROUP) & (clock["followed"] <= FOLLOWED)), "clock is wrong")
    return Arrays(*arrays)


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise DamagedSnapshot(f"The state of the alerts is damaged: its {fault}.")

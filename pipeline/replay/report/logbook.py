"""What was heard of each vessel, from its first report on: any of them may yet be flagged.

The first `MAX_VESSELS` vessels are followed to the end. Later ones are not entered at all, so an
entry is never partial. A stolen report was not heard, and only tells that its vessel is a suspect.
"""

from typing import Any, NamedTuple

import numpy as np

from pipeline.fdr.alerts.table import Index, Keys, Records, slot_of
from pipeline.fdr.vessels import vessel_keys
from pipeline.replay.engine import Outcome
from pipeline.replay.report.cells import Cells
from producers.base.arrays import ALTERNATIVE, UNKNOWN, Ints
from producers.base.jit import cached_jit
from producers.observation.batch import Batch
from producers.observation.columns import from_numpy, present, text_buffers

MAX_VESSELS = 2_000_000
_NEVER = np.iinfo(np.int64).max
_MOMENTS = ["flagged", "labelled", "heard_suspect", "suspect"]
"""The record, from 1, at which the vessel first was so."""
_ENTRY = np.dtype(
    [("key", "u8"), ("p_value", "f8"), ("reports", "i8"), ("alerts", "i4"), ("late", "?")]
    + [(name, "i8") for name in _MOMENTS],
    align=True,
)
_BLANK = np.array((0, np.inf, 0, 0, False, *[_NEVER] * len(_MOMENTS)), _ENTRY)
_EVIDENCE = "time", "lat", "lon", "sensor", "reason"


class Scores(NamedTuple):
    """Running counts of vessels, as `VesselReading` has them at the end."""

    true_alerts: Ints
    false_alerts: Ints
    suspects: Ints


@cached_jit
def _enter(index: Index, entries: Records, size: int, keys: Keys, blank: Records) -> Ints:
    """Each key's entry, which is new if there is room. Otherwise, and for no vessel, -1."""
    found = np.full(len(keys), -1)
    for row, key in enumerate(keys):
        if key:
            slot = slot_of(index, entries, key)
            if index[slot] < 0 and size < len(entries):
                entries[size] = blank[0]
                entries[size]["key"], index[slot] = key, size
                size += 1
            found[row] = index[slot]
    return found


class Logbook:
    def __init__(self) -> None:
        self.unlisted = 0
        """The alerts of vessels for which there was no room."""
        self._records = self._size = 0
        self._entries = np.empty(MAX_VESSELS, _ENTRY)
        self._index = np.full(2 << MAX_VESSELS.bit_length(), -1, np.int32)
        names = "vessel_id", "name", "first", "last", "raised", *_EVIDENCE
        self._cells = {name: Cells(MAX_VESSELS) for name in names}

    def add(self, outcome: Outcome) -> None:
        batch = outcome.records
        if batch.vessel_id.null_count < len(batch):
            vessels = self._find(batch)
            heard = np.flatnonzero((vessels >= 0) & (batch.index > 0))
            np.add.at(self._entries["reports"], vessels[heard], 1)
            self._note_truth(batch, vessels, heard)
            self._note_texts(batch, vessels, heard)
            self._note_evidence(batch, vessels, heard)
            if outcome.alerts:
                self._note_alerts(batch, outcome.alerts)
        self._records += len(batch)

    def flagged(self, limit: int) -> list[dict[str, Any]]:
        """The smallest p-value first; among equals, the earliest alert."""
        entries = self._entries[: self._size]
        vessels = np.flatnonzero(entries["alerts"])
        order = np.lexsort((entries["flagged"][vessels], entries["p_value"][vessels]))
        vessels = vessels[order[:limit]]
        chosen = entries[vessels]
        columns = {name: cells.get(vessels) for name, cells in self._cells.items()}
        for name in ("p_value", "reports", "alerts", "late", "flagged"):
            columns[name] = chosen[name].tolist()
        columns["truth"] = list(map(_truth, chosen))
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def count_flagged(self) -> int:
        return int(np.count_nonzero(self._entries["alerts"][: self._size]))

    def scores(self, records: Ints) -> Scores:
        """As they stood after each of these rising numbers of records."""
        entries = self._entries[: self._size]

        def running(*moments: str) -> Ints:
            since = np.maximum.reduce([entries[name] for name in moments])
            return np.searchsorted(np.sort(since[since < _NEVER]), records, "right")

        true = running("flagged", "heard_suspect")
        return Scores(true, running("flagged", "labelled") - true, running("suspect"))

    def _find(self, batch: Batch) -> Ints:
        keys = vessel_keys(*text_buffers(batch.vessel_id))
        vessels = _enter(self._index, self._entries, self._size, keys, _BLANK[None])
        self._size = max(self._size, int(vessels.max()) + 1)
        return vessels

    def _mark(self, moment: str, vessels: Ints, rows: Ints) -> None:
        np.minimum.at(self._entries[moment], vessels, self._records + rows + 1)

    def _note_truth(self, batch: Batch, vessels: Ints, heard: Ints) -> None:
        for moment, rows in (
            ("labelled", heard[batch.truth[heard] != UNKNOWN]),
            ("heard_suspect", heard[batch.truth[heard] == ALTERNATIVE]),
            ("suspect", np.flatnonzero((vessels >= 0) & (batch.truth == ALTERNATIVE))),
        ):
            self._mark(moment, vessels[rows], rows)

    def _note_texts(self, batch: Batch, vessels: Ints, heard: Ints) -> None:
        first, timed = self._cells["first"], heard[present(batch.time)[heard]]
        first.put(vessels, batch.time, timed[first.place[vessels[timed]] == 0][::-1])
        self._cells["last"].put(vessels, batch.time, timed)
        self._cells["name"].put(vessels, batch.name, heard[present(batch.name)[heard]])

    def _note_evidence(self, batch: Batch, vessels: Ints, heard: Ints) -> None:
        """Of reports with equal p-values, the first is the evidence."""
        smallest = self._entries["p_value"]
        rows = heard[batch.p_value[heard] < smallest[vessels[heard]]]
        np.minimum.at(smallest, vessels[rows], batch.p_value[rows])
        rows = rows[batch.p_value[rows] == smallest[vessels[rows]]][::-1]
        for name in _EVIDENCE:
            column = getattr(batch, name)
            if isinstance(column, np.ndarray):
                column = from_numpy(column, np.isfinite(column))
            self._cells[name].put(vessels, column, rows)

    def _note_alerts(self, batch: Batch, alerts: Batch) -> None:
        """A vessel that was forgotten and is flagged anew keeps its first alert."""
        vessels, entries = self._find(alerts), self._entries
        self.unlisted += int(np.count_nonzero(vessels < 0))
        known, rows = np.unique(vessels, return_index=True)
        rows = rows[(known >= 0) & (entries["alerts"][known] == 0)]
        np.add.at(entries["alerts"], vessels[vessels >= 0], 1)
        self._mark("flagged", vessels[rows], alerts.row[rows])
        entries["late"][vessels[rows]] = alerts.late[rows]
        self._cells["vessel_id"].put(vessels, alerts.vessel_id, rows)
        self._cells["raised"].put(vessels, batch.take(alerts.row).time, rows)


def _truth(entry: Any) -> str | None:
    if entry["heard_suspect"] < _NEVER:
        return "suspect"
    if entry["labelled"] == _NEVER:
        return None
    return "innocent as heard" if entry["suspect"] < _NEVER else "innocent"

"""Discoveries counted by vessel.

The guarantee is about tests. A vessel is tested many times and is flagged by any one discovery,
so the share of innocents among flagged vessels can be far above the tests' FDP.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from producers.base.arrays import ALTERNATIVE, NULL, Flags, Floats, Ints
from producers.observation.batch import Batch
from producers.observation.columns import from_numpy, no_text, present, to_list, to_numpy

MAX_VESSELS = 500_000
"""With more distinct ids than this the tally gives up, which keeps memory bounded."""
_MERGE_AFTER = 200_000
"""The fewest entries worth merging. Waiting for as many as are merged keeps the cost linear."""
_RECORDS, _DISCOVERIES, _ALTERNATIVES, _NULLS = range(4)


@dataclass(frozen=True, slots=True)
class FlaggedVessel:
    """`suspect` says whether any of its records is an alternative; None without truth."""

    vessel_id: str
    records: int
    discoveries: int
    smallest_p: float
    suspect: bool | None


@dataclass(frozen=True, slots=True)
class _Counts:
    """One entry per distinct vessel. `smallest_p` is over its discoveries."""

    names: pa.StringArray
    counts: Ints
    smallest_p: Floats


_NOTHING = _Counts(no_text(0), np.zeros((4, 0), np.int64), np.zeros(0))


def _distinct(names: pa.StringArray) -> tuple[pa.StringArray, Ints]:
    encoded = names.dictionary_encode(null_encoding="encode")
    return encoded.dictionary, to_numpy(encoded.indices, np.int32).astype(np.int64)


def _smallest(vessel: Ints, p_value: Floats, vessels: int) -> Floats:
    smallest = np.full(vessels, np.inf)
    np.minimum.at(smallest, vessel, p_value)
    return smallest


class VesselTally:
    """Records without a vessel id are not counted. Stolen records are, as not discovered."""

    def __init__(self) -> None:
        self._parts = [_NOTHING]
        self._overflowed = False
        self._unmerged = 0

    def add(self, batch: Batch) -> None:
        if self._overflowed or batch.vessel_id.null_count == len(batch):
            return
        names, vessel = _distinct(batch.vessel_id)
        flagged = vessel[batch.rejected]
        groups = vessel, flagged, vessel[batch.truth == ALTERNATIVE], vessel[batch.truth == NULL]
        counts = np.stack([np.bincount(group, minlength=len(names)) for group in groups])
        smallest = _smallest(flagged, batch.p_value[batch.rejected], len(names))
        self._parts.append(_Counts(names, counts, smallest))
        self._unmerged += len(names) + 100  # a part's own overhead, in entries
        if self._unmerged > max(_MERGE_AFTER, len(self._parts[0].names)):
            self._merged()

    def _merged(self) -> _Counts:
        if len(self._parts) > 1:
            names, vessel = _distinct(pa.concat_arrays([part.names for part in self._parts]))
            counts = np.zeros((4, len(names)), np.int64)
            for row, total in enumerate(counts):
                np.add.at(total, vessel, np.concatenate([part.counts[row] for part in self._parts]))
            p_value = np.concatenate([part.smallest_p for part in self._parts])
            counts[:, ~present(names)] = 0
            self._parts = [_Counts(names, counts, _smallest(vessel, p_value, len(names)))]
            self._unmerged = 0
            if len(names) - names.null_count > MAX_VESSELS:
                self._parts, self._overflowed = [_NOTHING], True
        return self._parts[0]

    def summary(self) -> dict[str, int | float | None]:
        """`vessels`, `flagged`, and the `fdp` and `power` over vessels (None without truth).

        All are None past `MAX_VESSELS`.
        """
        seen, flagged, suspect, cleared = self._merged().counts > 0
        if self._overflowed:
            return dict.fromkeys(("vessels", "flagged", "fdp", "power"))
        judged = suspect | cleared

        def share(part: Flags, whole: Flags) -> float | None:
            return int((part & whole).sum()) / max(int(whole.sum()), 1) if judged.any() else None

        return {
            "vessels": int(seen.sum()),
            "flagged": int(flagged.sum()),
            "fdp": share(~suspect, flagged & judged),
            "power": share(flagged, suspect),
        }

    def flagged(self, limit: int) -> list[FlaggedVessel]:
        """The vessels with the most discoveries; among equals, the smallest p-value first."""
        tally = self._merged()
        rows = np.flatnonzero(tally.counts[_DISCOVERIES])
        rows = rows[np.lexsort((tally.smallest_p[rows], -tally.counts[_DISCOVERIES, rows]))][:limit]
        names = to_list(tally.names.take(from_numpy(rows)))
        return [
            FlaggedVessel(
                str(name),
                counts[_RECORDS],
                counts[_DISCOVERIES],
                float(tally.smallest_p[row]),
                counts[_ALTERNATIVES] > 0 if counts[_ALTERNATIVES] or counts[_NULLS] else None,
            )
            for name, row, counts in zip(names, rows, tally.counts[:, rows].T.tolist(), strict=True)
        ]

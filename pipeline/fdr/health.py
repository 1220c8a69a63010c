"""Noticing when a feed's p-values endanger the guarantee (miscalibrated) or the power (starved).

The state moves one record at a time, so how the input is cut into batches changes nothing.
Neither alarm feeds back into a decision. docs/health.md gives their measured rates.

Miscalibrated: CUSUMs gather evidence for three symptoms, none of which independent valid nulls
show, however conservative they are and whatever their share (unless it is next to nothing).

- A cliff. A valid null exceeds a cut t with chance at least 1 - t, and so it does among the
  p-values above t / 2. Alternatives lower that share, but gently. A long stretch with next to
  no p-value above 1/2 counts as a cliff too.
- A hump. P-values at or under t in excess of the share t must be alternatives, and at least a
  quarter of those lie under t / 4.
- Drift. Of independent large p-values, the previous one is no likelier to be near the newest than
  an older one is.

Starved: the monitor follows the smallest value that keeps recurring. It is a floor to report when
it comes much more often than nulls explain, and mostly goes undiscovered.
"""

import math
from decimal import ROUND_CEILING, Context

import numpy as np
from numpy.typing import NDArray

from producers.base.arrays import Flags, Floats, Ints
from producers.base.jit import cached_jit

SYMPTOMS = (
    "large p-values are far scarcer than valid nulls allow",
    "middling p-values pile up, without the small ones that true alternatives would bring",
    "each large p-value stays close to the one before, so the tests are not independent",
)

_ALARM = 14.0
"""The evidence, as a log likelihood ratio, that raises an alarm. Half as much keeps it up."""
_BLOCK = 64
"""Records between two weighings of the counts."""

# A p-value's bin comes from its exponent and two more bits. Bins are closed at the top, and the
# first also takes everything below it.
_OCTAVE = 4
_BINS = 16 * _OCTAVE
_FIRST_BIN = 1023 * _OCTAVE - _BINS
_CUTS = ((np.arange(_BINS) + _FIRST_BIN) << 50).view(np.float64)
"""The lower end of each bin."""

_CLIFF_TOLERATED, _CLIFF_ALARMING = 0.6 * (1 - _CUTS), 0.2 * (1 - _CUTS)
_ABOVE = np.log(_CLIFF_ALARMING / _CLIFF_TOLERATED)
_BELOW = np.log((1 - _CLIFF_ALARMING) / (1 - _CLIFF_TOLERATED))
_HALF_TOLERATED, _HALF_ALARMING = 0.015, 0.004
"""Shares of the whole feed above 1/2. A feed of 97% alternatives still has the first."""
_OVER_HALF = math.log(_HALF_ALARMING / _HALF_TOLERATED)
_UNDER_HALF = math.log((1 - _HALF_ALARMING) / (1 - _HALF_TOLERATED))
_HUMP_CUTS = 4 * _OCTAVE
"""Humps are sought at this many of the highest cuts, from 1/16 up."""
_HUMP_WEIGHT = 0.25
_LEAK = 0.004 * _BLOCK
"""Evidence that each block forgets, so that a trickle raises no alarm."""

_LARGE = 0.1
_LAG = 7
_RING = 7
"""The mask of an index into the ring of recent values."""
_DRIFT_TOLERATED, _DRIFT_ALARMING = 0.6, 0.8
_NEARER = math.log(_DRIFT_ALARMING / _DRIFT_TOLERATED)
_FARTHER = math.log((1 - _DRIFT_ALARMING) / (1 - _DRIFT_TOLERATED))

_HIGHEST_FLOOR = 0.5
_PILE = 10
"""The fewest undiscovered p-values at a floor that make a feed starved."""
_EXCESS = 1.5
"""A pile is significantly more than this many times the hits that nulls could give."""
_MEMORY = 256
"""Hits at the floor after which its counts are halved."""
_PATIENCE = 4096
"""Records without a hit after which a floor is forgotten, beyond eight of its usual gaps."""

_STATE = np.dtype(
    [
        ("declared_floor", "<f8"),
        # The smallest recurring value, and since it was first seen: the records up to its last
        # hit and after it, its hits, those of them not discovered, and the p-values under it.
        ("floor", "<f8"),
        ("records", "<i8"),
        ("idle", "<i8"),
        ("hits", "<i8"),
        ("missed", "<i8"),
        ("lower", "<i8"),
        # The last large p-values, in a ring, and how many there have been.
        ("recent", "<f8", _RING + 1),
        ("large", "<i8"),
        # The open block.
        ("filled", "<i8"),
        ("nearer", "<i8"),
        ("farther", "<i8"),
        ("counts", "u1", _BINS),
        # The evidence, and the symptom that stands (from 1; 0 for none).
        ("cliff", "<f4", _BINS),
        ("hump", "<f4", _HUMP_CUTS),
        ("drift", "<f8"),
        ("symptom", "<i8"),
    ]
)


@cached_jit
def _cusum(evidence: float, more: float) -> float:
    """Evidence is capped, so that an alarm ends soon after its cause."""
    return min(max(evidence + more - _LEAK, 0.0), 2 * _ALARM)


@cached_jit
def _close_block(state: np.void) -> None:
    counts, cliff, hump = state["counts"], state["cliff"], state["hump"]
    under, total = np.empty(_BINS, np.float32), 0
    for cut in range(_BINS):
        under[cut] = total
        total += counts[cut]
        counts[cut] = 0
    needed = _ALARM / 2 if state["symptom"] else _ALARM
    small = under[_BINS - _OCTAVE]  # the first slot, which has no cut, is for the feed as a whole
    cliff[0] = _cusum(cliff[0], (_BLOCK - small) * _OVER_HALF + small * _UNDER_HALF)
    cliffs, humps = int(cliff[0] >= needed), 0
    for cut in range(_OCTAVE + 1, _BINS):
        above, below = _BLOCK - under[cut], under[cut] - under[cut - _OCTAVE]
        cliff[cut] = _cusum(cliff[cut], above * _ABOVE[cut] + below * _BELOW[cut])
        cliffs += cliff[cut] >= needed
    for at in range(_HUMP_CUTS):
        cut = _BINS - _HUMP_CUTS + at
        excess = under[cut] - _BLOCK * _CUTS[cut] - 4 * under[cut - 2 * _OCTAVE]
        hump[at] = _cusum(hump[at], _HUMP_WEIGHT * excess)
        humps += hump[at] >= needed
    state["drift"] = _cusum(state["drift"], state["nearer"] * _NEARER + state["farther"] * _FARTHER)
    state["filled"] = state["nearer"] = state["farther"] = 0
    state["symptom"] = 3 if state["drift"] >= needed else 1 if cliffs else 2 if humps else 0

    usual_gap = state["records"] / max(state["hits"] - 1, 1)
    if state["idle"] > _PATIENCE + 8 * usual_gap:
        _follow(state, _HIGHEST_FLOOR)


@cached_jit
def _follow(state: np.void, floor: float) -> None:
    state["floor"] = floor
    state["records"] = state["idle"] = state["hits"] = state["missed"] = state["lower"] = 0


@cached_jit
def _reach_floor(state: np.void, p: float, missed: bool) -> None:
    """Count a p-value at or under the floor. An odd one under it does not unseat it."""
    if p < state["floor"]:
        state["lower"] += 1
        if 4 * state["lower"] > state["hits"]:
            _follow(state, p if missed else _HIGHEST_FLOOR)
    if p == state["floor"]:
        state["records"] += state["idle"]
        state["idle"] = 0
        state["hits"] += 1
        state["missed"] += missed
        if state["hits"] >= _MEMORY:
            state["records"] //= 2
            state["hits"] //= 2
            state["missed"] //= 2
            state["lower"] //= 2


@cached_jit
def _observe(
    states: NDArray[np.void], p_value: Floats, level: Floats, rejected: Flags, marks: Flags
) -> None:
    state = states[0]
    counts, recent, declared = state["counts"], state["recent"], state["declared_floor"]
    bits: Ints = p_value.view(np.int64)
    start = 0
    while start < len(p_value):
        stop = min(start + _BLOCK - state["filled"], len(p_value))
        marks[start:stop] = state["symptom"] != 0
        large, nearer, counted = state["large"], 0, start
        for row in range(start, stop):
            p = p_value[row]
            bin_ = min(max(((bits[row] - 1) >> 50) - _FIRST_BIN, 0), _BINS - 1)
            if p <= state["floor"]:
                state["idle"] += int(row) + 1 - counted
                counted = int(row) + 1
                _reach_floor(state, p, p > max(level[row], declared) and not rejected[row])
                bin_ *= p > state["floor"] or not state["hits"]
            counts[np.uint64(bin_ * (p > declared))] += 1  # a floor stands for any smaller value
            # Without branches: a small p-value is written to the ring too, and overwritten.
            older, previous = recent[(large - _LAG) & _RING], recent[(large - 1) & _RING]
            recent[large & _RING] = p
            nearer += (p > _LARGE) & (abs(p - previous) < abs(p - older))
            large += p > _LARGE
        state["nearer"] += nearer
        state["farther"] += large - state["large"] - nearer
        state["large"] = large
        state["idle"] += stop - counted
        state["filled"] += stop - start
        if state["filled"] == _BLOCK:
            _close_block(state)
        start = stop


class FeedHealth:
    """Watches one partition's feed. `p_floor` is the floor already declared, if any."""

    def __init__(self, p_floor: float | None) -> None:
        self._states = np.zeros(1, _STATE)
        self._states["declared_floor"] = p_floor or 0.0
        self._states["floor"] = _HIGHEST_FLOOR

    def observe(self, p_value: Floats, level: Floats, rejected: Flags) -> Flags:
        """Take in tests, with p-values as the feed sent them; say which to mark miscalibrated."""
        if not len(p_value) == len(level) == len(rejected):
            raise ValueError("each test needs a p-value, a level and a decision")
        marks = np.empty(len(p_value), np.bool_)
        _observe(self._states, np.ascontiguousarray(p_value, np.float64), level, rejected, marks)
        return marks

    @property
    def miscalibrated(self) -> bool:
        return self.symptom is not None

    @property
    def symptom(self) -> str | None:
        """While the feed is miscalibrated, what shows it: one of `SYMPTOMS`."""
        symptom = int(self._states[0]["symptom"])
        return SYMPTOMS[symptom - 1] if symptom else None

    @property
    def starved_floor(self) -> float | None:
        """While the feed is starved, the `--p-floor` to set: its floor, rounded up to 3 digits."""
        state = self._states[0]
        floor, hits, missed = (float(state[name]) for name in ("floor", "hits", "missed"))
        if missed < max(_PILE, hits / 2):
            return None
        expected = _EXCESS * floor * float(state["records"] + state["idle"])
        if hits <= expected or hits * math.log(hits / expected) - hits + expected < _ALARM:
            return None
        return float(Context(3, ROUND_CEILING).create_decimal(repr(floor)))

    def snapshot(self) -> bytes:
        return self._states.tobytes()

    @classmethod
    def restore(cls, state: bytes) -> "FeedHealth":
        if len(state) != _STATE.itemsize:
            raise ValueError("the feed's health is damaged")
        health = cls(None)
        health._states = np.frombuffer(state, _STATE).copy()
        return health

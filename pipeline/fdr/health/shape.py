"""The shape of one sensor's p-values.

Miscalibrated: CUSUMs gather evidence for three symptoms, none of which independent valid nulls
show, however conservative they are and whatever their share (unless it is next to nothing).

- A cliff. A valid null exceeds a cut t with chance at least 1 - t, and so it does among the
  p-values above t / 2. Alternatives lower that share, but gently. A long stretch with next to
  no p-value above 1/2 counts as a cliff too.
- A hump. P-values at or under t in excess of the share t must be alternatives, and at least a
  quarter of those lie under t / 4.
- Drift. Of independent large p-values, the previous one is no likelier to be near the newest than
  an older one is.

Mostly suspect: over half of the recent records are discovered, or have a small p-value.
"""

import math
from typing import Any

import numpy as np

from producers.base.jit import compiled

SYMPTOMS = (
    "large p-values are far scarcer than valid nulls allow",
    "middling p-values pile up, without the small ones that true alternatives would bring",
    "each large p-value stays close to the one before, so the tests are not independent",
)

ALARM = 14.0
"""The evidence, as a log likelihood ratio, that raises an alarm. Half as much keeps it up."""
BLOCK = 64
"""Records between two weighings of the counts."""

# A p-value's bin comes from its exponent and two more bits. Bins are closed at the top, and the
# first also takes everything below it.
_OCTAVE = 4
BINS = 16 * _OCTAVE
FIRST_BIN = 1023 * _OCTAVE - BINS
_CUTS = ((np.arange(BINS) + FIRST_BIN) << 50).view(np.float64)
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
_LEAK = 0.004 * BLOCK
"""Evidence that each block forgets, so that a trickle raises no alarm."""

LARGE = 0.1
LAG = 7
RING = 7
"""The mask of an index into the ring of recent values."""
_DRIFT_TOLERATED, _DRIFT_ALARMING = 0.6, 0.8
_NEARER = math.log(_DRIFT_ALARMING / _DRIFT_TOLERATED)
_FARTHER = math.log((1 - _DRIFT_ALARMING) / (1 - _DRIFT_TOLERATED))

SMALL = 0.05
_CROWD_MEMORY = 7 / 8
"""What each block keeps of the counts of small p-values."""

COUNTS = ["tests", "discoveries", "marked", "small", "crowded", "scaled", "above_ceiling"]
SHAPE = [
    # The last large p-values, in a ring, and how many there have been.
    ("recent", "<f8", RING + 1),
    ("large", "<i8"),
    # The open block.
    ("filled", "<i8"),
    ("nearer", "<i8"),
    ("farther", "<i8"),
    ("counts", "u1", BINS),
    # The evidence, and the symptom that stands (from 1; 0 for none).
    ("cliff", "<f4", BINS),
    ("hump", "<f4", _HUMP_CUTS),
    ("drift", "<f8"),
    ("symptom", "<i8"),
]
STATE = np.dtype(
    [("key", "<u8")]
    + [(name, "<i8") for name in (*COUNTS, "last_symptom", "mostly_suspect")]
    # The latest record's ceiling, and the largest p-values sent in this block and under a cliff.
    + [(name, "<f8") for name in ("ceiling", "block_top", "cliff_top")]
    + [(name, "<f8") for name in ("recent_tests", "recent_small")]
    + SHAPE
)


@compiled
def _cusum(evidence: float, more: float) -> float:
    """Evidence is capped, so that an alarm ends soon after its cause."""
    return min(max(evidence + more - _LEAK, 0.0), 2 * ALARM)


@compiled
def close_block(state: Any) -> None:
    under, cliff, hump = state["counts"], state["cliff"], state["hump"]
    total, peak_before, peak = np.int64(0), 0.0, 0.0
    for cut in range(BINS):
        under[cut], total = total, total + np.int64(under[cut])
        peak_before = max(peak_before, cliff[cut])
    needed = ALARM / 2 if state["symptom"] else ALARM
    small = float(under[BINS - _OCTAVE])  # the first slot, which has no cut, is for the whole feed
    cliff[0] = _cusum(cliff[0], (BLOCK - small) * _OVER_HALF + small * _UNDER_HALF)
    for cut in range(_OCTAVE + 1, BINS):
        above, below = BLOCK - float(under[cut]), float(under[cut]) - float(under[cut - _OCTAVE])
        cliff[cut] = _cusum(cliff[cut], above * _ABOVE[cut] + below * _BELOW[cut])
    humps = 0
    for at in range(_HUMP_CUTS):
        cut = BINS - _HUMP_CUTS + at
        excess = under[cut] - BLOCK * _CUTS[cut] - 4.0 * under[cut - 2 * _OCTAVE]
        hump[at] = _cusum(hump[at], _HUMP_WEIGHT * excess)
        humps += hump[at] >= needed
    for cut in range(BINS):
        under[cut] = 0
        peak = max(peak, cliff[cut])
    state["drift"] = _cusum(state["drift"], state["nearer"] * _NEARER + state["farther"] * _FARTHER)
    symptom = 3 if state["drift"] >= needed else 1 if peak >= needed else 2 if humps else 0
    if symptom == 1 and state["symptom"] != 1:
        state["cliff_top"] = state["block_top"]
    elif symptom == 1 and peak >= peak_before:
        state["cliff_top"] = max(state["cliff_top"], state["block_top"])
    state["symptom"], state["last_symptom"] = symptom, symptom or state["last_symptom"]
    state["filled"] = state["nearer"] = state["farther"] = 0
    state["block_top"] = 0.0

    state["recent_tests"] += BLOCK
    state["mostly_suspect"] = 2 * state["recent_small"] > state["recent_tests"]
    state["crowded"] += BLOCK * state["mostly_suspect"]
    state["recent_tests"] *= _CROWD_MEMORY
    state["recent_small"] = faded(state["recent_small"], _CROWD_MEMORY)


@compiled
def faded(total: float, kept: float) -> float:
    """Never a denormal number, since those are slow."""
    return total * kept if total > 1e-150 else 0.0

"""Noticing when a sensor's p-values endanger the guarantee or the power.

The state moves one record at a time, so how the input is cut into batches changes nothing.
No alarm feeds back into a decision. docs/evidence/health.md gives their measured rates.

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

The other two are judged for each layer, the tests and the alerts, since their levels differ.

Blind: a record at its stated floor passes a level with the chance level / floor. The mean of that
over recent records, whatever their p-values, is low.

Starved: no floor is stated, so the monitor follows the smallest value that keeps recurring. It is a
floor to report when it comes much more often than nulls explain, and mostly goes undiscovered.
"""

import math
from collections import namedtuple
from collections.abc import Callable
from decimal import ROUND_CEILING, Context
from typing import Any, NamedTuple

import msgspec
import numba
import numpy as np

from pipeline.fdr.alerts.table import Keys, Records, entry_point
from producers.base.arrays import Flags, Floats
from producers.base.jit import compiled

SYMPTOMS = (
    "large p-values are far scarcer than valid nulls allow",
    "middling p-values pile up, without the small ones that true alternatives would bring",
    "each large p-value stays close to the one before, so the tests are not independent",
)

LAYERS = ("tests", "alerts")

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

_SMALL = 0.05
_CROWD_MEMORY = 7 / 8
"""What each block keeps of the counts of small p-values."""
_SIGHT_MEMORY = 3 / 4
"""The same for the sums over records with a floor."""
_FEWEST = 16
"""Recent records with a floor, without which nothing is said."""
_BLIND, _SIGHTED = 1 / 4, 1 / 2
"""The chances under which blindness starts, and over which it ends."""
_NO_CHANCE = 1e-15
_HIGHEST_CEILING = 0.9

_COUNTS = ["tests", "discoveries", "marked", "small", "crowded", "scaled", "above_ceiling"]
_SHAPE = [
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
_STATE = np.dtype(
    [("key", "<u8")]
    + [(name, "<i8") for name in (*_COUNTS, "last_symptom", "mostly_suspect")]
    # The latest record's ceiling, and the largest p-values sent in this block and under a cliff.
    + [(name, "<f8") for name in ("ceiling", "block_top", "cliff_top")]
    + [(name, "<f8") for name in ("recent_tests", "recent_small")]
    + _SHAPE
)
_SHOWN = _STATE[["symptom", "last_symptom", "mostly_suspect", "ceiling", "cliff_top", *_COUNTS]]

# The smallest recurring value, and since it was first seen: the records up to its last hit and
# after it, its hits, those of them not discovered, and the p-values under it.
_PILE_FIELDS = [("floor", "<f8")]
_PILE_FIELDS += [(name, "<i8") for name in ("records", "idle", "hits", "missed", "lower")]
_LAYER = np.dtype(
    _PILE_FIELDS
    + [("missed_level", "<f8")]
    # Sums over recent records with a floor: of 1, the chance, the floor as it is tested, and the
    # floor that would have sufficed as it is sent. Then the means of the last three at their worst.
    + [(name, "<f8") for name in ("stated", "chance", "reach", "enough")]
    + [(name, "<f8") for name in ("worst_chance", "worst_reach", "worst_enough")]
    + [(name, "<i8") for name in ("blind", "judged", "judged_blind")]
)
_FORMAT_1 = np.dtype([("declared_floor", "<f8"), *_PILE_FIELDS, *_SHAPE])


@compiled
def _cusum(evidence: float, more: float) -> float:
    """Evidence is capped, so that an alarm ends soon after its cause."""
    return min(max(evidence + more - _LEAK, 0.0), 2 * _ALARM)


@compiled
def _close_block(state: Any) -> None:
    under, cliff, hump = state["counts"], state["cliff"], state["hump"]
    total, peak_before, peak = np.int64(0), 0.0, 0.0
    for cut in range(_BINS):
        under[cut], total = total, total + np.int64(under[cut])
        peak_before = max(peak_before, cliff[cut])
    needed = _ALARM / 2 if state["symptom"] else _ALARM
    small = float(under[_BINS - _OCTAVE])  # the first slot, which has no cut, is for the whole feed
    cliff[0] = _cusum(cliff[0], (_BLOCK - small) * _OVER_HALF + small * _UNDER_HALF)
    for cut in range(_OCTAVE + 1, _BINS):
        above, below = _BLOCK - float(under[cut]), float(under[cut]) - float(under[cut - _OCTAVE])
        cliff[cut] = _cusum(cliff[cut], above * _ABOVE[cut] + below * _BELOW[cut])
    humps = 0
    for at in range(_HUMP_CUTS):
        cut = _BINS - _HUMP_CUTS + at
        excess = under[cut] - _BLOCK * _CUTS[cut] - 4.0 * under[cut - 2 * _OCTAVE]
        hump[at] = _cusum(hump[at], _HUMP_WEIGHT * excess)
        humps += hump[at] >= needed
    for cut in range(_BINS):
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

    state["recent_tests"] += _BLOCK
    state["mostly_suspect"] = 2 * state["recent_small"] > state["recent_tests"]
    state["crowded"] += _BLOCK * state["mostly_suspect"]
    state["recent_tests"] *= _CROWD_MEMORY
    state["recent_small"] = _faded(state["recent_small"], _CROWD_MEMORY)


@compiled
def _faded(total: float, kept: float) -> float:
    """Never a denormal number, since those are slow."""
    return total * kept if total > 1e-150 else 0.0


@compiled
def _age(layer: Any) -> None:
    usual_gap = layer["records"] / max(layer["hits"] - 1, 1)
    if layer["idle"] > _PATIENCE + 8 * usual_gap:
        _follow(layer, _HIGHEST_FLOOR)
    layer["stated"] = _faded(layer["stated"], _SIGHT_MEMORY)
    layer["chance"] = _faded(layer["chance"], _SIGHT_MEMORY)
    layer["reach"] = _faded(layer["reach"], _SIGHT_MEMORY)
    layer["enough"] = _faded(layer["enough"], _SIGHT_MEMORY)
    layer["blind"] &= layer["stated"] >= 1


@compiled
def _follow(layer: Any, floor: float) -> None:
    layer["floor"] = floor
    layer["records"] = layer["idle"] = layer["hits"] = layer["missed"] = layer["lower"] = 0


@compiled
def _reach_floor(layer: Any, p: float, missed: bool, level: float) -> None:
    """Count a p-value at or under the floor. An odd one under it does not unseat it."""
    if p < layer["floor"]:
        layer["lower"] += 1
        if 4 * layer["lower"] > layer["hits"]:
            _follow(layer, p if missed else _HIGHEST_FLOOR)
    if p == layer["floor"]:
        layer["records"] += layer["idle"]
        layer["idle"] = 0
        layer["hits"] += 1
        layer["missed"] += missed
        if missed:
            layer["missed_level"] = level
        if layer["hits"] >= _MEMORY:
            layer["records"] //= 2
            layer["hits"] //= 2
            layer["missed"] //= 2
            layer["lower"] //= 2


@compiled
def _look(layer: Any, level: float, floor: float, ceiling: float) -> None:
    """Count a record whose sensor sends nothing under `floor`."""
    chance = max(min(level * ceiling / floor, 1.0), _NO_CHANCE)
    layer["stated"] += 1.0
    layer["chance"] += chance
    layer["reach"] += floor / ceiling
    layer["enough"] += chance * floor
    stated = layer["stated"]
    if layer["blind"] or stated >= _FEWEST:
        layer["blind"] = layer["chance"] < stated * (_SIGHTED if layer["blind"] else _BLIND)
    layer["judged"] += 1
    layer["judged_blind"] += layer["blind"]
    if layer["blind"] and layer["chance"] < stated * layer["worst_chance"]:
        layer["worst_chance"] = layer["chance"] / stated
        layer["worst_reach"] = layer["reach"] / stated
        layer["worst_enough"] = layer["enough"] / stated


def _observe_rows(
    states: Records,
    layers: Records,
    sent: Floats,
    level: Floats,
    rejected: Flags,
    alert_level: Floats,
    floors: Floats,
    ceilings: Floats,
    keys: Keys,
    marks: Flags,
    start: int,
    others: int,
) -> int:
    """Go on from `start`. Stops at an unknown key, unless `others` is a state to take those."""
    slot = 0
    for row in range(start, len(sent)):
        key = keys[row] if len(keys) else np.uint64(0)
        if slot == len(states) or states[slot]["key"] != key:
            slot = others
            for known in range(len(states)):
                slot = known if states[known]["key"] == key else slot
            if slot < 0:
                return row
        state, tests, alerts = states[slot], layers[2 * slot], layers[2 * slot + 1]
        raw = p = sent[row]
        floor, ceiling = floors[row] if len(floors) else 0.0, 1.0
        if len(ceilings) and ceilings[row] < 1.0:
            ceiling = ceilings[row]
            p = min(raw / ceiling, 1.0)
            state["scaled"] += 1
            state["above_ceiling"] += raw > ceiling
        marks[row] = state["symptom"] != 0
        small = rejected[row] | (p <= _SMALL)
        state["tests"] += 1
        state["discoveries"] += rejected[row]
        state["marked"] += state["symptom"] != 0
        state["small"] += small
        state["recent_small"] += small
        state["ceiling"], state["block_top"] = ceiling, max(state["block_top"], raw)

        alerting = alert_level[row] if len(alert_level) else np.nan
        if floor > 0.0:
            _look(tests, level[row], floor, ceiling)
            if alerting >= 0.0:
                _look(alerts, alerting, floor, ceiling)
        bits = int(np.float64(p).view(np.int64))
        bin_ = min(max(((bits - 1) >> 50) - _FIRST_BIN, 0), _BINS - 1)
        tests["idle"] += 1
        alerts["idle"] += 1
        if raw <= tests["floor"]:
            missed = raw > floor and p > level[row] and not rejected[row]
            _reach_floor(tests, raw, missed, level[row])
            bin_ *= raw > tests["floor"] or not tests["hits"]
        if raw <= alerts["floor"] and alerting >= 0.0:
            _reach_floor(alerts, raw, raw > floor and p > alerting, alerting)
        state["counts"][np.uint64(bin_ * (raw > floor))] += 1  # a floor stands for anything under

        # Without branches: a small p-value is written to the ring too, and overwritten.
        recent, large = state["recent"], state["large"]
        older, previous = recent[(large - _LAG) & _RING], recent[(large - 1) & _RING]
        recent[large & _RING] = p
        nearer = abs(p - previous) < abs(p - older)
        state["nearer"] += (p > _LARGE) & nearer
        state["farther"] += (p > _LARGE) & (not nearer)
        state["large"] += p > _LARGE
        state["filled"] += 1
        if state["filled"] == _BLOCK:
            _close_block(state)
            _age(tests)
            _age(alerts)
    return len(sent)


_F8, _FLAG = np.dtype("f8"), np.dtype("?")
_observe = entry_point(
    _observe_rows,
    *(_STATE, _LAYER, _F8, _F8, _FLAG, _F8, _F8, _F8, np.dtype("u8"), _FLAG),
    *[numba.intp] * 2,
)


class Blindness(msgspec.Struct, frozen=True):
    """How far a level is under a floor. Either of the last two would close the gap."""

    one_in: int
    """A report at the floor has a chance of one in this many."""
    calibration_size: int
    allowance: float | None
    """None for the tests, which get none, and where the records have no times."""


class Sight(msgspec.Struct, frozen=True):
    """Of one layer, over the records that it has judged and whose floor is known."""

    judged: int
    judged_blind: int
    now: Blindness | None
    worst: Blindness | None


class Starvation(msgspec.Struct, frozen=True):
    floor: float
    """The `--p-floor` to set, rounded up to 3 digits."""
    then: Blindness
    """What would be left with it."""


class Sensor(msgspec.Struct, frozen=True):
    """How one sensor's records have looked on one partition."""

    name: str
    symptom: str | None
    """While it is miscalibrated, what shows that: one of `SYMPTOMS`."""
    last_symptom: str | None
    cliff_at: float | None
    """If the last symptom is a cliff, about the largest p-value that came while it grew."""
    mostly_suspect: bool
    starved: Starvation | None
    sights: dict[str, Sight]
    """By layer."""
    tests: int
    discoveries: int
    marked: int
    small: int
    """Records that were discovered, or had a small p-value."""
    crowded: int
    """Records in the spells of being mostly suspect."""
    scaled: int
    """Records with a ceiling."""
    above_ceiling: int


_NO_FLOATS, _NO_KEYS = np.zeros(0), np.zeros(0, np.uint64)


class Tests(NamedTuple):
    """Columns for `FeedHealth`. Each of the last four is empty if no row has a value."""

    p_value: Floats
    """As the feed sent it."""
    level: Floats
    rejected: Flags
    alert_level: Floats = _NO_FLOATS
    floor: Floats = _NO_FLOATS
    """0 for none."""
    ceiling: Floats = _NO_FLOATS
    """1 for none."""
    sensor: Keys = _NO_KEYS
    """0 for none."""


class State(msgspec.Struct):
    names: list[str] = []
    sensors: bytes = b""
    layers: bytes = b""


MAX_SENSORS = 32
"""With a name and a monitor of their own, on each partition. The first to be heard get them."""
UNNAMED, OTHERS = "", "(others)"
_DTYPES = (_F8, _F8, _FLAG, _F8, _F8, _F8, np.dtype("u8"))


class FeedHealth:
    """Watches each sensor of one partition's feed."""

    def __init__(self, state: State | None = None) -> None:
        state = state or State()
        sizes = len(state.sensors) / _STATE.itemsize, len(state.layers) / _LAYER.itemsize / 2
        if sizes != (len(state.names),) * 2:
            raise ValueError("the feed's health is damaged")
        self._names = list(state.names)
        self._states = np.frombuffer(state.sensors, _STATE).copy()
        self._layers = np.frombuffer(state.layers, _LAYER).copy()

    def observe(self, tests: Tests, name_at: Callable[[int], str] = str) -> Flags:
        """Says which rows to mark miscalibrated. `name_at` is asked for a new sensor's row."""
        rows = len(tests.p_value)
        if {len(tests.level), len(tests.rejected), *filter(None, map(len, tests))} != {rows}:
            raise ValueError("each test needs a p-value, a level and a decision")
        marks = np.empty(rows, np.bool_)
        columns = *map(np.ascontiguousarray, tests, _DTYPES), marks
        names, row = self._names, 0
        while True:
            others = names.index(OTHERS) if OTHERS in names else -1
            if others >= 0 and UNNAMED not in names:
                self._add(UNNAMED, 0)
            if (row := _observe(self._states, self._layers, *columns, row, others)) == rows:
                return marks
            if not (key := int(tests.sensor[row]) if len(tests.sensor) else 0):
                self._add(UNNAMED, key)
            elif len(names) - (UNNAMED in names) < MAX_SENSORS:
                self._add(name_at(row), key)
            else:
                self._add(OTHERS, key)

    def _add(self, name: str, key: int) -> None:
        self._names.append(name)
        self._states = np.append(self._states, np.zeros(1, _STATE))
        self._layers = np.append(self._layers, np.zeros(2, _LAYER))
        self._states["key"][-1] = key
        self._layers["floor"][-2:] = _HIGHEST_FLOOR
        self._layers["worst_chance"][-2:] = 1.0

    def sensors(self, daily_weight: float = 0.0) -> list[Sensor]:
        """`daily_weight` is the weight of a day's reports on all partitions, if it is known."""
        layers = map(_Layer._make, self._layers.tolist())
        shown = zip(self._names, self._states.view(_SHOWN).tolist(), layers, layers, strict=True)
        return [_sensor(*each, daily_weight) for each in shown]

    def state(self) -> State:
        return State(self._names.copy(), self._states.tobytes(), self._layers.tobytes())


def from_format_1(monitor: bytes, tests: int, discoveries: int) -> State:
    """It had one monitor for the whole feed, of the tests alone."""
    (old,), health = np.frombuffer(monitor, _FORMAT_1), FeedHealth()
    health._add(UNNAMED, 0)
    state, layer = health._states[0], health._layers[0]
    for target, fields in ((state, _SHAPE), (layer, _PILE_FIELDS)):
        for name, *_ in fields:
            target[name] = old[name]
    state["tests"], state["discoveries"], state["ceiling"] = tests, discoveries, 1.0
    state["last_symptom"], state["cliff_top"], layer["missed_level"] = old["symptom"], 1.0, 1.0
    return health.state()


_Layer: Any = namedtuple("_Layer", _LAYER.names or ())  # type: ignore[misc]
_NAMED_SYMPTOMS = (None, *SYMPTOMS)


def _sensor(name: str, shown: tuple[Any, ...], tests: Any, alerts: Any, daily: float) -> Sensor:
    symptom, last, mostly_suspect, ceiling, top, *counts = shown
    sights = {
        layer_name: _sight(layer, weight)
        for layer_name, layer, weight in zip(LAYERS, (tests, alerts), (0.0, daily), strict=True)
        if layer.judged
    }
    return Sensor(
        name,
        _NAMED_SYMPTOMS[symptom],
        _NAMED_SYMPTOMS[last],
        float(f"{top:.2g}") if last == 1 and 0 < top <= _HIGHEST_CEILING * ceiling else None,
        bool(mostly_suspect),
        _starvation(alerts, ceiling) or _starvation(tests, ceiling),
        sights,
        *counts,
    )


def _sight(layer: Any, daily: float) -> Sight:
    now = worst = None
    if layer.blind:
        chance, reach, enough = (
            x / layer.stated for x in (layer.chance, layer.reach, layer.enough)
        )
        now = _blindness(chance, reach, enough, daily)
    if layer.judged_blind:
        worst = _blindness(layer.worst_chance, layer.worst_reach, layer.worst_enough, daily)
    return Sight(layer.judged, layer.judged_blind, now, worst)


def _starvation(layer: Any, ceiling: float) -> Starvation | None:
    floor, hits = layer.floor, layer.hits
    if layer.missed < max(_PILE, hits / 2):
        return None
    expected = _EXCESS * floor / ceiling * (layer.records + layer.idle)
    if hits <= expected or hits * math.log(hits / max(expected, 1e-300)) - hits + expected < _ALARM:
        return None
    chance = max(min(layer.missed_level * ceiling / floor, 1.0), _NO_CHANCE)
    then = _blindness(chance, floor / ceiling, chance * floor, 0.0)
    return Starvation(float(_THREE_DIGITS.create_decimal(repr(floor))), then)


_TWO_DIGITS, _THREE_DIGITS = Context(2, ROUND_CEILING), Context(3, ROUND_CEILING)


def _blindness(chance: float, reach: float, enough: float, daily: float) -> Blindness:
    """In a silence, the level of the alerts settles near the allowance over a day's weight."""
    size = _TWO_DIGITS.create_decimal(math.ceil(1 / max(enough, _NO_CHANCE)))
    allowance = float(_TWO_DIGITS.create_decimal(reach * daily)) if daily else None
    return Blindness(int(float(f"{1 / chance:.2g}") + 0.5), int(size), allowance)

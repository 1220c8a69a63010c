"""Each sensor of a partition, and what its monitors have found."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
import numpy as np

from pipeline.fdr.alerts.table import Keys
from pipeline.fdr.health.loop import observe
from pipeline.fdr.health.reach import (
    HIGHEST_FLOOR,
    LAYER,
    LAYERS,
    PILE_FIELDS,
    Layer,
    Sight,
    Starvation,
    sight,
    starvation,
)
from pipeline.fdr.health.shape import COUNTS, SHAPE, STATE, SYMPTOMS
from producers.base.arrays import Flags, Floats

_HIGHEST_CEILING = 0.9
_SHOWN = STATE[["symptom", "last_symptom", "mostly_suspect", "ceiling", "cliff_top", *COUNTS]]
_FORMAT_1 = np.dtype([("declared_floor", "<f8"), *PILE_FIELDS, *SHAPE])
_NAMED_SYMPTOMS = (None, *SYMPTOMS)
_F8, _FLAG = np.dtype("f8"), np.dtype("?")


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
        sizes = len(state.sensors) / STATE.itemsize, len(state.layers) / LAYER.itemsize / 2
        if sizes != (len(state.names),) * 2:
            raise ValueError("the feed's health is damaged")
        self._names = list(state.names)
        self._states = np.frombuffer(state.sensors, STATE).copy()
        self._layers = np.frombuffer(state.layers, LAYER).copy()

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
            if (row := observe(self._states, self._layers, *columns, row, others)) == rows:
                return marks
            if not (key := int(tests.sensor[row]) if len(tests.sensor) else 0):
                self._add(UNNAMED, key)
            elif len(names) - (UNNAMED in names) < MAX_SENSORS:
                self._add(name_at(row), key)
            else:
                self._add(OTHERS, key)

    def _add(self, name: str, key: int) -> None:
        self._names.append(name)
        self._states = np.append(self._states, np.zeros(1, STATE))
        self._layers = np.append(self._layers, np.zeros(2, LAYER))
        self._states["key"][-1] = key
        self._layers["floor"][-2:] = HIGHEST_FLOOR
        self._layers["worst_chance"][-2:] = 1.0

    def sensors(self, daily_weight: float = 0.0) -> list[Sensor]:
        """`daily_weight` is the weight of a day's reports on all partitions, if it is known."""
        layers = map(Layer._make, self._layers.tolist())
        shown = zip(self._names, self._states.view(_SHOWN).tolist(), layers, layers, strict=True)
        return [_sensor(*each, daily_weight) for each in shown]

    def state(self) -> State:
        return State(self._names.copy(), self._states.tobytes(), self._layers.tobytes())


def from_format_1(monitor: bytes, tests: int, discoveries: int) -> State:
    """It had one monitor for the whole feed, of the tests alone."""
    (old,), health = np.frombuffer(monitor, _FORMAT_1), FeedHealth()
    health._add(UNNAMED, 0)
    state, layer = health._states[0], health._layers[0]
    for target, fields in ((state, SHAPE), (layer, PILE_FIELDS)):
        for name, *_ in fields:
            target[name] = old[name]
    state["tests"], state["discoveries"], state["ceiling"] = tests, discoveries, 1.0
    state["last_symptom"], state["cliff_top"], layer["missed_level"] = old["symptom"], 1.0, 1.0
    return health.state()


def _sensor(name: str, shown: tuple[Any, ...], tests: Any, alerts: Any, daily: float) -> Sensor:
    symptom, last, mostly_suspect, ceiling, top, *counts = shown
    sights = {
        layer_name: sight(layer, weight)
        for layer_name, layer, weight in zip(LAYERS, (tests, alerts), (0.0, daily), strict=True)
        if layer.judged
    }
    return Sensor(
        name,
        _NAMED_SYMPTOMS[symptom],
        _NAMED_SYMPTOMS[last],
        float(f"{top:.2g}") if last == 1 and 0 < top <= _HIGHEST_CEILING * ceiling else None,
        bool(mostly_suspect),
        starvation(alerts, ceiling) or starvation(tests, ceiling),
        sights,
        *counts,
    )

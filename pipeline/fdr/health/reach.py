"""Whether a sensor can reach the level. That is judged for each layer, the tests and the alerts.

Blind: a record at its stated floor passes a level with the chance level / floor. The mean of that
over recent records, whatever their p-values, is low.

Starved: no floor is stated, so the monitor follows the smallest value that keeps recurring. It is a
floor to report when it comes much more often than nulls explain, and mostly goes undiscovered.
"""

import math
from collections import namedtuple
from decimal import ROUND_CEILING, Context
from typing import Any

import msgspec
import numpy as np

from pipeline.fdr.health.shape import ALARM, faded
from producers.base.jit import compiled

LAYERS = ("tests", "alerts")

HIGHEST_FLOOR = 0.5
_PILE = 10
"""The fewest undiscovered p-values at a floor that make a feed starved."""
_EXCESS = 1.5
"""A pile is significantly more than this many times the hits that nulls could give."""
_MEMORY = 256
"""Hits at the floor after which its counts are halved."""
_PATIENCE = 4096
"""Records without a hit after which a floor is forgotten, beyond eight of its usual gaps."""

_SIGHT_MEMORY = 3 / 4
"""The same for the sums over records with a floor."""
_FEWEST = 16
"""Recent records with a floor, without which nothing is said."""
_BLIND, _SIGHTED = 1 / 4, 1 / 2
"""The chances under which blindness starts, and over which it ends."""
_NO_CHANCE = 1e-15
_TWO_DIGITS, _THREE_DIGITS = Context(2, ROUND_CEILING), Context(3, ROUND_CEILING)

# The smallest recurring value, and since it was first seen: the records up to its last hit and
# after it, its hits, those of them not discovered, and the p-values under it.
PILE_FIELDS = [("floor", "<f8")]
PILE_FIELDS += [(name, "<i8") for name in ("records", "idle", "hits", "missed", "lower")]
LAYER = np.dtype(
    PILE_FIELDS
    + [("missed_level", "<f8")]
    # Sums over recent records with a floor: of 1, the chance, the floor as it is tested, and the
    # floor that would have sufficed as it is sent. Then the means of the last three at their worst.
    + [(name, "<f8") for name in ("stated", "chance", "reach", "enough")]
    + [(name, "<f8") for name in ("worst_chance", "worst_reach", "worst_enough")]
    + [(name, "<i8") for name in ("blind", "judged", "judged_blind")]
)
Layer: Any = namedtuple("Layer", LAYER.names or ())  # type: ignore[misc]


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


@compiled
def age(layer: Any) -> None:
    usual_gap = layer["records"] / max(layer["hits"] - 1, 1)
    if layer["idle"] > _PATIENCE + 8 * usual_gap:
        _follow(layer, HIGHEST_FLOOR)
    layer["stated"] = faded(layer["stated"], _SIGHT_MEMORY)
    layer["chance"] = faded(layer["chance"], _SIGHT_MEMORY)
    layer["reach"] = faded(layer["reach"], _SIGHT_MEMORY)
    layer["enough"] = faded(layer["enough"], _SIGHT_MEMORY)
    layer["blind"] &= layer["stated"] >= 1


@compiled
def _follow(layer: Any, floor: float) -> None:
    layer["floor"] = floor
    layer["records"] = layer["idle"] = layer["hits"] = layer["missed"] = layer["lower"] = 0


@compiled
def reach_floor(layer: Any, p: float, missed: bool, level: float) -> None:
    """Count a p-value at or under the floor. An odd one under it does not unseat it."""
    if p < layer["floor"]:
        layer["lower"] += 1
        if 4 * layer["lower"] > layer["hits"]:
            _follow(layer, p if missed else HIGHEST_FLOOR)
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
def look(layer: Any, level: float, floor: float, ceiling: float) -> None:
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


def sight(layer: Any, daily: float) -> Sight:
    now = worst = None
    if layer.blind:
        chance, reach, enough = (
            x / layer.stated for x in (layer.chance, layer.reach, layer.enough)
        )
        now = _blindness(chance, reach, enough, daily)
    if layer.judged_blind:
        worst = _blindness(layer.worst_chance, layer.worst_reach, layer.worst_enough, daily)
    return Sight(layer.judged, layer.judged_blind, now, worst)


def starvation(layer: Any, ceiling: float) -> Starvation | None:
    floor, hits = layer.floor, layer.hits
    if layer.missed < max(_PILE, hits / 2):
        return None
    expected = _EXCESS * floor / ceiling * (layer.records + layer.idle)
    if hits <= expected or hits * math.log(hits / max(expected, 1e-300)) - hits + expected < ALARM:
        return None
    chance = max(min(layer.missed_level * ceiling / floor, 1.0), _NO_CHANCE)
    then = _blindness(chance, floor / ceiling, chance * floor, 0.0)
    return Starvation(float(_THREE_DIGITS.create_decimal(repr(floor))), then)


def _blindness(chance: float, reach: float, enough: float, daily: float) -> Blindness:
    """In a silence, the level of the alerts settles near the allowance over a day's weight."""
    size = _TWO_DIGITS.create_decimal(math.ceil(1 / max(enough, _NO_CHANCE)))
    allowance = float(_TWO_DIGITS.create_decimal(reach * daily)) if daily else None
    return Blindness(int(float(f"{1 / chance:.2g}") + 0.5), int(size), allowance)

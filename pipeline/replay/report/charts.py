"""The report's three charts."""

import math

import numpy as np

from pipeline.replay.report.plot import Plot, count_label, round_ticks
from pipeline.replay.report.timeline import (
    DECADES,
    DISCOVERY,
    FALSE_DISCOVERY,
    PASSED,
    ROWS_PER_DECADE,
    STOLEN,
    TRUE_DISCOVERY,
    Timeline,
    depth,
)
from producers.base.arrays import Flags, Ints

_WIDE, _NARROW = (1040, 340), (510, 220)
_CROWD = 2000
_OUTCOMES = {
    PASSED: ("passed", "not suspect"),
    DISCOVERY: ("found", "discovery"),
    TRUE_DISCOVERY: ("found", "true discovery"),
    STOLEN: ("stolen", "stolen by Red"),
    FALSE_DISCOVERY: ("false", "false discovery"),
}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def _runs(filled: Flags) -> tuple[Ints, Ints, Ints]:
    """The row, start and stop of each run of true values along a row."""
    steps = np.diff(filled.astype(np.int8), prepend=0, append=0)
    rows, starts = np.nonzero(steps > 0)
    return rows, starts, np.nonzero(steps < 0)[1]


def _drawn(grid: Ints, outcome: int) -> Flags:
    """The cells to colour. A crowd of thefts or false discoveries would hide the true ones under
    it, so it takes only its share of the cells that it has in common with them."""
    counts = grid[:, outcome]
    if outcome not in (STOLEN, FALSE_DISCOVERY) or counts.sum() <= _CROWD:
        return counts > 0
    rivals = grid.sum(axis=1) - grid[:, PASSED]
    return np.asarray(counts > rivals * np.random.default_rng(outcome).random(counts.shape))


def p_values(timeline: Timeline) -> str:
    used, edges = len(timeline), timeline.edges
    middles = (edges[:-1] + edges[1:] + 1) / 2
    grid = timeline.grid[:used]
    low, high = depth(timeline.level_low[:used]), depth(timeline.level_high[:used])
    smallest = np.flatnonzero(grid.any(axis=(0, 1)))[-1] / ROWS_PER_DECADE
    decades = min(DECADES, math.floor(max(smallest, low.max(), 1)) + 1)
    ticks = [
        (decade, "10" + f"-{decade}".translate(_SUPERSCRIPTS) if decade else "1")
        for decade in range(0, decades + 1, 1 + (decades > 8))
    ]
    plot = Plot(_WIDE, timeline.records, decades, 0, ticks)
    legend = [("level", "level")]
    _, starts, stops = _runs(timeline.miscalibrated[None, :used] > 0)
    if len(starts):
        plot.shade("warned", edges[starts], edges[stops])
        legend.append(("warned", "feed miscalibrated"))
    for outcome, (style, label) in _OUTCOMES.items():
        if count := grid[:, outcome].sum():
            stretch, starts, stops = _runs(_drawn(grid, outcome))
            ends = (starts + 0.5) / ROWS_PER_DECADE, (stops - 0.5) / ROWS_PER_DECADE
            plot.strokes(style + " crowded" * int(count > _CROWD), middles[stretch], *ends)
            legend.append((style, label))
    plot.band("level", middles, low, high)
    plot.line("level", middles, depth(timeline.level_sum[:used] / np.diff(edges)))
    note = "Records in feed order"
    if timeline.first_time:
        note += f", from {timeline.first_time} to {timeline.last_time}"
    note += ". A p-value at or under its level is a discovery."
    if timeline.width > 1:
        note += (
            f" The line and band are the level's mean and range over {timeline.width:,} records."
        )
    if decades == DECADES:
        note += " Smaller values are drawn at the lower edge."
    return plot.figure("P-values against the level", legend, note)


def rates(timeline: Timeline, alpha: float) -> str:
    if not timeline.has_truth:
        return (
            "<figure><h2>Running FDP and power</h2><figcaption>This recording carries no truth, "
            "so neither can be measured.</figcaption></figure>"
        )
    true, false = timeline.running(TRUE_DISCOVERY), timeline.running(FALSE_DISCOVERY)
    alternatives = np.cumsum(timeline.alternatives[: len(timeline)])
    plot = Plot(_NARROW, timeline.records, 0, 1, [(n / 4, f"{n / 4:g}") for n in range(5)])
    plot.rule("alpha", alpha)
    plot.line("found", timeline.edges[1:], true / np.maximum(alternatives, 1))
    plot.line("false", timeline.edges[1:], false / np.maximum(true + false, 1))
    legend = [("found", "power"), ("false", "FDP"), ("alpha", f"alpha = {alpha:g}")]
    note = "Over all records so far. Alpha bounds the FDP's expectation; one run can exceed it."
    return plot.figure("Running FDP and power", legend, note)


def totals(timeline: Timeline) -> str:
    series = [
        ("found", "discoveries", timeline.running(DISCOVERY, TRUE_DISCOVERY, FALSE_DISCOVERY)),
        ("false", "false discoveries", timeline.running(FALSE_DISCOVERY)),
        ("stolen", "stolen", timeline.running(STOLEN)),
        ("altered", "masked or forged", np.cumsum(timeline.altered[: len(timeline)])),
    ]
    top = 1.05 * max(1, *(counts[-1] for _, _, counts in series))
    ticks = [(tick, count_label(tick)) for tick in round_ticks(top, 5, least_step=1)]
    plot = Plot(_NARROW, timeline.records, 0, top, ticks)
    legend = []
    for style, label, counts in series:
        if counts[-1] or style == "found":
            plot.line(style, timeline.edges, np.append(0, counts))
            legend.append((style, f"{label}: {counts[-1]:,}"))
    attacked = series[2][2][-1] or series[3][2][-1]
    note = "Running totals." + ("" if attacked else " Nothing was stolen or altered.")
    return plot.figure("Discoveries and thefts", legend, note)

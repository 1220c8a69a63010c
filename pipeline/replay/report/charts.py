"""The report's three charts. A style is a class in the style sheet, which gives it its colour.

Titles, legends and notes are the page's text, so nothing that a user wrote reaches matplotlib.
"""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import NDArray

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
from producers.base.arrays import Flags, Floats, Ints

_CROWD = 2000
_OUTCOMES = {
    PASSED: ("passed", "not suspect"),
    DISCOVERY: ("found", "discovery"),
    TRUE_DISCOVERY: ("found", "true discovery"),
    STOLEN: ("stolen", "stolen by Red"),
    FALSE_DISCOVERY: ("false", "false discovery"),
}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Chart:
    """Records run from left to right. With nothing in its legend, only the note is shown."""

    def __init__(self, title: str, note: str, timeline: Timeline, wide: bool = False) -> None:
        self.title, self.note, self.wide = title, note, wide
        self.legend: list[tuple[str, str]] = []
        width, height = (1040, 340) if wide else (510, 220)
        self.figure = Figure((width / 72, height / 72), frameon=False)
        margins = 50 / width, 26 / height, 1 - 72 / width, 1 - 38 / height
        self.axes = self.figure.add_axes(margins, frameon=False, axisbelow=True)
        self.axes.tick_params(left=False, bottom=False, gridOn=False, labelsize=12, pad=5)
        self.axes.grid(axis="y", gid="line grid", linewidth=1)
        _set_x_axis(self.axes, timeline, ticks=width // 110)

    def line(self, style: str, label: str, x: NDArray[Any], y: NDArray[Any]) -> None:
        self.axes.plot(x, y, gid=f"line {style}", linewidth=1.8, solid_capstyle="round")
        self.legend.append((style, label))


def charts(timeline: Timeline, alpha: float) -> list[Chart]:
    return (
        [_p_values(timeline), _rates(timeline, alpha), _totals(timeline)] if len(timeline) else []
    )


def _set_x_axis(axes: Axes, timeline: Timeline, ticks: int) -> None:
    """Every chart is drawn against the count of records; this alone says how that is labelled."""
    axes.set_xlim(0, timeline.records)
    _label_counts(axes.xaxis, ticks)


def _label_counts(axis: Axis, ticks: int) -> None:
    axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=True))
    axis.set_major_formatter(EngFormatter(sep=""))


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


def _dots(cells: Flags, middles: Floats, style: str, size: float) -> PathPatch:
    """One round-ended stroke for each upright run of cells: far smaller than a marker for each."""
    stretch, starts, stops = _runs(cells)
    ends = np.column_stack([starts + 0.49, stops - 0.49]).ravel() / ROWS_PER_DECADE
    codes = np.tile([Path.MOVETO, Path.LINETO], len(stretch))
    path = Path(np.column_stack([middles[stretch].repeat(2), ends]), codes)
    path.should_simplify = False
    return PathPatch(path, gid=f"dots {style}", fill=False, linewidth=size, capstyle="round")


def _p_values(timeline: Timeline) -> Chart:
    used, edges = len(timeline), timeline.edges
    middles = (edges[:-1] + edges[1:] + 1) / 2
    grid = timeline.grid[:used]
    low, high = depth(timeline.level_low[:used]), depth(timeline.level_high[:used])
    smallest = np.flatnonzero(grid.any(axis=(0, 1)))[-1] / ROWS_PER_DECADE
    decades = min(DECADES, math.floor(max(smallest, low.max(), 1)) + 1)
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

    chart = Chart("P-values against the level", note, timeline, wide=True)
    axes, ticks = chart.axes, range(0, decades + 1, 1 + (decades > 8))
    axes.set_yticks(ticks, ["10" + f"-{n}".translate(_SUPERSCRIPTS) if n else "1" for n in ticks])
    axes.set_ylim(decades, 0)
    chart.line("level", "level", middles, depth(timeline.level_sum[:used] / np.diff(edges)))
    _, starts, stops = _runs(timeline.miscalibrated[None, :used] > 0)
    for start, stop in zip(edges[starts], edges[stops], strict=True):
        axes.axvspan(start, stop, gid="area warned", linewidth=0)
    if len(starts):
        chart.legend.append(("warned", "feed miscalibrated"))
    for outcome, (style, label) in _OUTCOMES.items():
        if count := grid[:, outcome].sum():
            size = 3 if count > _CROWD else 4.5
            axes.add_artist(_dots(_drawn(grid, outcome), middles, style, size))
            chart.legend.append((style, label))
    there_and_back = np.append(middles, middles[::-1]), np.append(low, high[::-1])
    axes.fill(*there_and_back, gid="area level", linewidth=0)
    return chart


def _rates(timeline: Timeline, alpha: float) -> Chart:
    note = "Over all records so far. Alpha bounds the FDP's expectation; one run can exceed it."
    chart = Chart("Running FDP and power", note, timeline)
    if not timeline.has_truth:
        chart.note = "This recording carries no truth, so neither can be measured."
        return chart
    true, false = timeline.running(TRUE_DISCOVERY), timeline.running(FALSE_DISCOVERY)
    alternatives = np.cumsum(timeline.alternatives[: len(timeline)])
    chart.line("found", "power", timeline.edges[1:], true / np.maximum(alternatives, 1))
    chart.line("false", "FDP", timeline.edges[1:], false / np.maximum(true + false, 1))
    chart.axes.axhline(alpha, gid="line alpha", linewidth=1, dashes=(4, 4))
    chart.legend.append(("alpha", f"alpha = {alpha:g}"))
    chart.axes.set(ylim=(0, 1), yticks=np.linspace(0, 1, 5))
    return chart


def _totals(timeline: Timeline) -> Chart:
    found = timeline.running(DISCOVERY, TRUE_DISCOVERY, FALSE_DISCOVERY)
    stolen, altered = timeline.running(STOLEN), np.cumsum(timeline.altered[: len(timeline)])
    chart = Chart("Discoveries and thefts", "Running totals.", timeline)
    if not (stolen[-1] or altered[-1]):
        chart.note += " Nothing was stolen or altered."
    for style, label, counts in (
        ("found", "discoveries", found),
        ("false", "false discoveries", timeline.running(FALSE_DISCOVERY)),
        ("stolen", "stolen", stolen),
        ("altered", "masked or forged", altered),
    ):
        if counts[-1] or style == "found":
            chart.line(style, f"{label}: {counts[-1]:,}", timeline.edges, np.append(0, counts))
    chart.axes.set_ylim(0, 1.05 * max(1, found[-1], stolen[-1], altered[-1]))
    _label_counts(chart.axes.yaxis, 5)
    return chart

"""The report's charts. A style is a class in the style sheet, which gives it its colour.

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

from pipeline.replay.report.clock import Clock
from pipeline.replay.report.logbook import Logbook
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
from pipeline.stages.tally import VesselReading
from producers.base.arrays import Flags, Floats, Ints

_HALF, _STRIP, _FULL = (510, 220), (1040, 220), (1040, 340)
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

    def __init__(
        self,
        title: str,
        note: str,
        timeline: Timeline,
        clock: Clock | None,
        size: tuple[int, int] = _HALF,
    ) -> None:
        self.title, self.note, self.wide = title, note, size != _HALF
        self.legend: list[tuple[str, str]] = []
        width, height = size
        self.figure = Figure((width / 72, height / 72), frameon=False)
        margins = 50 / width, 26 / height, 1 - 80 / width, 1 - 38 / height
        self.axes = self.figure.add_axes(margins, frameon=False, axisbelow=True)
        self.axes.tick_params(left=False, bottom=False, gridOn=False, labelsize=12, pad=5)
        self.axes.grid(axis="y", gid="line grid", linewidth=1)
        _set_x_axis(self.axes, timeline, clock, ticks=width // 85)

    def line(self, style: str, label: str, x: NDArray[Any], y: NDArray[Any]) -> None:
        self.axes.plot(x, y, gid=f"line {style}", linewidth=1.8, solid_capstyle="round")
        self.legend.append((style, label))


def of_vessels(
    timeline: Timeline,
    clock: Clock | None,
    logbook: Logbook,
    alerts: VesselReading | None,
    alpha: float,
) -> list[Chart]:
    if not (alerts and alerts.flagged):
        return []
    if alerts.fdp is None:
        return [_flagged(timeline, clock, _STRIP)]
    note = "Over all vessels so far. Alpha is the aim on average; one run can exceed it."
    rates = Chart("FDP and power over vessels", note, timeline, clock)
    true, false, suspects = logbook.scores(timeline.edges[1:])
    ends = true[-1], false[-1], suspects[-1]
    if ends == (alerts.true_alerts, alerts.false_alerts, alerts.suspects):
        _draw_rates(rates, timeline, true, false, suspects, alpha)
    else:
        rates.note = "Not drawn: some vessels were forgotten, or were too many to follow."
    return [_flagged(timeline, clock, _HALF), rates]


def of_reports(timeline: Timeline, clock: Clock | None, alpha: float) -> list[Chart]:
    if not len(timeline):
        return []
    rates = [_rates(timeline, clock, alpha)] if timeline.has_truth else []
    return [_p_values(timeline, clock), *rates, _totals(timeline, clock)]


def _set_x_axis(axes: Axes, timeline: Timeline, clock: Clock | None, ticks: int) -> None:
    """Every chart is drawn against the count of records; this alone says how that is labelled."""
    if clock:
        labels = clock.ticks(ticks)
        axes.set_xticks(list(labels), list(labels.values()))
        axes.grid(axis="x", gid="line grid", linewidth=1)
    else:
        _label_counts(axes.xaxis, ticks)
    axes.set_xlim(0, timeline.records)


def _across(timeline: Timeline, clock: Clock | None) -> str:
    if clock:
        return "Times are UTC; records are evenly spaced."
    why = ", as their times are unreadable, all alike or out of order" if timeline.stamps() else ""
    return f"Records are numbered in file order{why}."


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


def _p_values(timeline: Timeline, clock: Clock | None) -> Chart:
    used, edges = len(timeline), timeline.edges
    middles = (edges[:-1] + edges[1:] + 1) / 2
    grid = timeline.grid[:used]
    low, high = depth(timeline.level_low[:used]), depth(timeline.level_high[:used])
    smallest = np.flatnonzero(grid.any(axis=(0, 1)))[-1] / ROWS_PER_DECADE
    decades = min(DECADES, math.floor(max(smallest, low.max(), 1)) + 1)
    note = f"{_across(timeline, clock)} A p-value at or under its level is a discovery."
    if timeline.width > 1:
        note += (
            f" The line and band are the level's mean and range over {timeline.width:,} records."
        )
    if decades == DECADES:
        note += " Smaller values are drawn at the lower edge."

    chart = Chart("P-values against the level", note, timeline, clock, _FULL)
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


def _flagged(timeline: Timeline, clock: Clock | None, size: tuple[int, int]) -> Chart:
    note = f"Running totals. {_across(timeline, clock)}"
    chart = Chart("Vessels flagged", note, timeline, clock, size)
    flagged, late = np.cumsum([timeline.alerts, timeline.late], axis=1)[:, : len(timeline)]
    _draw_totals(chart, timeline, ("found", "flagged", flagged), ("late", "of them late", late))
    return chart


def _rates(timeline: Timeline, clock: Clock | None, alpha: float) -> Chart:
    note = "Over all records so far. Alpha is the aim on average; one run can exceed it."
    chart = Chart("FDP and power over reports", note, timeline, clock)
    true, false = timeline.running(TRUE_DISCOVERY), timeline.running(FALSE_DISCOVERY)
    alternatives = np.cumsum(timeline.alternatives[: len(timeline)])
    _draw_rates(chart, timeline, true, false, alternatives, alpha)
    return chart


def _draw_rates(
    chart: Chart, timeline: Timeline, true: Ints, false: Ints, sought: Ints, alpha: float
) -> None:
    chart.line("found", "power", timeline.edges[1:], true / np.maximum(sought, 1))
    chart.line("false", "FDP", timeline.edges[1:], false / np.maximum(true + false, 1))
    chart.axes.axhline(alpha, gid="line alpha", linewidth=1, dashes=(4, 4))
    chart.legend.append(("alpha", f"alpha = {alpha:g}"))
    chart.axes.set(ylim=(0, 1), yticks=np.linspace(0, 1, 5))


def _totals(timeline: Timeline, clock: Clock | None) -> Chart:
    found = timeline.running(DISCOVERY, TRUE_DISCOVERY, FALSE_DISCOVERY)
    stolen, altered = timeline.running(STOLEN), np.cumsum(timeline.altered[: len(timeline)])
    title = "Discoveries and Red's strikes" if stolen[-1] or altered[-1] else "Discoveries"
    size = _HALF if timeline.has_truth else _STRIP
    chart = Chart(title, "Running totals.", timeline, clock, size)
    _draw_totals(
        chart,
        timeline,
        ("found", "discoveries", found),
        ("false", "false discoveries", timeline.running(FALSE_DISCOVERY)),
        ("stolen", "stolen", stolen),
        ("altered", "masked or forged", altered),
    )
    return chart


def _draw_totals(chart: Chart, timeline: Timeline, *lines: tuple[str, str, Ints]) -> None:
    """Each line is a style, a label and running counts."""
    for style, label, counts in lines:
        if counts[-1] or style == "found":
            chart.line(style, f"{label}: {counts[-1]:,}", timeline.edges, np.append(0, counts))
    chart.axes.set_ylim(0, 1.05 * max(1, *(counts[-1] for *_, counts in lines)))
    _label_counts(chart.axes.yaxis, 5)

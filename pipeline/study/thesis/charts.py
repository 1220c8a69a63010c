"""A figure as numbers, and as a picture."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Row = Mapping[str, Any]

_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")
_MARKERS = "osD^vP"
_PANELS_IN_A_ROW = 4
_Z_95 = 1.96


@dataclass(frozen=True)
class Curve:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    x_se: Sequence[float] | None = None
    y_se: Sequence[float] | None = None
    notes: Sequence[str] = ()
    """Text beside each point."""
    style: Literal["points", "line", "bars"] = "points"


@dataclass(frozen=True)
class Panel:
    x_label: str
    y_label: str
    curves: Sequence[Curve]
    title: str = ""
    log_x: bool = False
    log_y: bool = False
    bound: float | None = None
    """The promised FDR, drawn as a line."""


@dataclass(frozen=True)
class Chart:
    name: str
    """Its files' name, without a suffix."""
    title: str
    caption: str
    panels: Sequence[Panel]
    rows: Sequence[Row]


def as_csv(rows: Sequence[Row]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def rows_of(curves: Iterable[Curve], x: str, y: str) -> list[Row]:
    return [
        {"series": curve.label, x: curve.x[k], y: curve.y[k], "se": curve.y_se and curve.y_se[k]}
        for curve in curves
        for k in range(len(curve.x))
    ]


def draw(chart: Chart) -> Figure:
    """Error bars are 95% confidence intervals. The first panel's legend serves them all."""
    count = len(chart.panels)
    columns = min(count, _PANELS_IN_A_ROW)
    rows = -(-count // columns)
    size = (7.0, 4.6) if count == 1 else (11.5, 1 + 3.3 * rows)
    figure = Figure(size, dpi=110, layout="constrained")
    for index, panel in enumerate(chart.panels, 1):
        _draw_panel(figure.add_subplot(rows, columns, index), panel)
    figure.suptitle(chart.title, fontsize="medium", fontweight="bold")
    handles, labels = figure.axes[0].get_legend_handles_labels()
    across = len(labels) if sum(len(label) + 8 for label in labels) < 12 * size[0] else 2
    figure.legend(handles, labels, loc="outside lower center", ncols=across, frameon=False)
    return figure


def _draw_panel(axes: Axes, panel: Panel) -> None:
    for curve, colour, marker in zip(panel.curves, _COLOURS, _MARKERS, strict=False):
        if curve.style == "bars":
            width = curve.x[1] - curve.x[0]
            axes.bar(curve.x, curve.y, width, color=colour, label=curve.label)
            continue
        axes.errorbar(
            curve.x,
            curve.y,
            xerr=curve.x_se and _Z_95 * np.array(curve.x_se),
            yerr=curve.y_se and _Z_95 * np.array(curve.y_se),
            color=colour,
            marker=marker if curve.style == "points" else "",
            markersize=4,
            linewidth=1.2,
            label=curve.label,
        )
        for note, x, y in zip(curve.notes, curve.x, curve.y, strict=False):
            axes.annotate(note, (x, y), (-5, 5), textcoords="offset points", ha="right", size=8)
    if panel.bound is not None:
        axes.axhline(panel.bound, color="grey", linestyle="--", linewidth=1)
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label, xscale="log" if panel.log_x else "linear")
    axes.set_title(panel.title, fontsize="medium")
    if panel.log_y:
        axes.set_yscale("log")
    else:
        axes.set_ylim(0, 1.04 * axes.get_ylim()[1])
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)

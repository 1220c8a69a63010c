"""The kinds of panel that the views are made of."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.models import common as look
from grafana_foundation_sdk.models import dashboard as model

from grafana.queries import ALPHA

Panel = stat.Panel | timeseries.Panel
Kind = TypeVar("Kind", stat.Panel, timeseries.Panel)

DATASOURCE = look.DataSourceRef(type_val="prometheus", uid="${datasource}")
COUNT, SHARE, RATE, TINY = "short", "percentunit", "cps", "sci"
NO_WORKER = "No worker"
NO_ALERTS = "No worker, or alerts are off"


class Line(NamedTuple):
    """Only a line with a fixed legend can be given a colour or dashes."""

    legend: str
    query: str
    colour: str | None = None
    dashed: bool = False


ALPHA_LINE = Line("alpha", ALPHA, "orange", dashed=True)


def figure(
    title: str,
    description: str,
    query: str,
    unit: str = COUNT,
    *,
    empty: str = NO_WORKER,
    decimals: int | None = None,
) -> stat.Panel:
    """One number, as it stands at the end of the time range."""
    panel = _stat(title, description, Line(title, query), unit, empty)
    return panel if decimals is None else panel.decimals(decimals)


def words(title: str, description: str, query: str, label: str) -> stat.Panel:
    """The text of one label. Grafana would leave the panel blank if there were no series."""
    query += f' or on () label_replace(vector(0), "{label}", "{NO_WORKER}", "", "")'
    return (
        _stat(title, description, Line(f"{{{{{label}}}}}", query), "none", NO_WORKER)
        .text_mode(look.BigValueTextMode.NAME)
        .text(common.VizTextDisplayOptions().value_size(20))
    )


def alarm(
    title: str,
    description: str,
    query: str,
    unit: str = COUNT,
    *,
    well: str = "None",
    empty: str = NO_WORKER,
) -> stat.Panel:
    """Green at 0, and red above. No data is neither."""
    calm = model.ValueMap({"0": model.ValueMappingResult(well, "green")})
    unknown = model.SpecialValueMap(
        model.DashboardSpecialValueMapOptions(
            model.SpecialValueMatch.NULL, model.ValueMappingResult(empty, "text")
        )
    )
    return (
        _stat(title, description, Line(title, query), unit, empty)
        .color_mode(look.BigValueColorMode.VALUE)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.THRESHOLDS))
        .thresholds(
            dashboard.ThresholdsConfig()
            .mode(model.ThresholdsMode.ABSOLUTE)
            .steps([model.Threshold(None, "text"), model.Threshold(0, "red")])
        )
        .mappings([calm, unknown])
    )


def chart(
    title: str,
    description: str,
    lines: Sequence[Line],
    unit: str = COUNT,
    *,
    empty: str = NO_WORKER,
    log: bool = False,
) -> timeseries.Panel:
    panel = (
        _described(timeseries.Panel(), title, description, unit, empty)
        .height(8)
        .line_width(2)
        .show_points(look.VisibilityMode.NEVER)
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(look.LegendDisplayMode.LIST)
            .placement(look.LegendPlacement.BOTTOM)
        )
        .tooltip(
            common.VizTooltipOptions()
            .mode(look.TooltipDisplayMode.MULTI)
            .sort(look.SortOrder.DESCENDING)
        )
    )
    if log:
        scale = common.ScaleDistributionConfig().type(look.ScaleDistribution.LOG).log(10)
        panel.scale_distribution(scale)
    else:
        panel.axis_soft_min(0)
    for ref, line in zip("ABCDEF", lines, strict=False):
        panel.with_target(_target(ref, line).range())
        if style := _style(line):
            panel.with_override(model.MatcherConfig("byNames", {"names": [line.legend]}), style)
    return panel


def _stat(title: str, description: str, line: Line, unit: str, empty: str) -> stat.Panel:
    # An instant query: the last value of a range could be that of a worker long gone.
    return (
        _described(stat.Panel(), title, description, unit, empty)
        .height(4)
        .with_target(_target("A", line).instant())
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(look.BigValueGraphMode.NONE)
        .color_mode(look.BigValueColorMode.NONE)
    )


def _described(panel: Kind, title: str, description: str, unit: str, empty: str) -> Kind:
    return (
        panel.title(title)
        .description(description)
        .datasource(DATASOURCE)
        .unit(unit)
        .no_value(empty)
    )


def _target(ref: str, line: Line) -> prometheus.Dataquery:
    return (
        prometheus.Dataquery()
        .ref_id(ref)
        .datasource(DATASOURCE)
        .expr(line.query)
        .legend_format(line.legend)
    )


def _style(line: Line) -> list[model.DynamicConfigValue]:
    style = []
    if line.colour:
        style += [model.DynamicConfigValue("color", {"mode": "fixed", "fixedColor": line.colour})]
    if line.dashed:
        style += [model.DynamicConfigValue("custom.lineStyle", {"fill": "dash", "dash": [8, 8]})]
    return style

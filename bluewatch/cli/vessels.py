"""Alerts and the watchlist in a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from bluewatch.cli.terminal import one_line, print_table
from pipeline.stages.stage import NO_PROMISE

Report = Mapping[str, Any]
"""An alert, or an entry of the watchlist."""


def describe(report: Report) -> list[str]:
    """When, which vessel, how sure, where and why. What is not known is empty."""
    known = {name: value for name, value in report.items() if value is not None}
    text = {name: str(known.get(name, "")) for name in ("time", "vessel_id", "name", "sensor")}
    place = f"at {known['lat']:.4f}, {known['lon']:.4f}" if {"lat", "lon"} <= known.keys() else ""
    drawn = f" tested as {known['tested_p']:.1e}" if "tested_p" in known else ""
    cells = [
        text["time"],
        f"{text['vessel_id']} {text['name']}".strip(),
        f"p {known['p_value']:.1e}{drawn}",
        f"level {known.get('level', 0):.1e}",
        f"{known['shortfall']:,.1f} times too large" if "shortfall" in known else "",
        "late" if known.get("late") else "",
        f"run {known['run']}" if known.get("run", 1) > 1 else "",
        place,
        ": ".join(filter(None, (text["sensor"], str(known.get("reason", ""))))),
    ]
    return list(map(one_line, cells))


def table(reports: Iterable[Report]) -> list[Sequence[str]]:
    """Without the columns that are empty."""
    columns = filter(any, zip(*map(describe, reports), strict=True))
    return list(zip(*columns, strict=True))


def print_reports(title: str, reports: Sequence[Report], err: bool = False) -> None:
    if reports:
        click.echo(f"\n{title}", err=err)
        print_table([["", *row] for row in table(reports)], err=err)


def print_watchlist(watched: Sequence[Report], err: bool = False) -> None:
    print_reports(f"Watchlist. {NO_PROMISE}", watched, err)

"""Figures and users' text, as the page spells them."""

from collections.abc import Iterable, Mapping
from typing import Any

from pipeline.replay.report.cells import LONGEST
from pipeline.replay.report.clock import in_utc
from pipeline.stages.plan import Plan

_TIMES = "first", "last", "time", "raised"


def promise(plan: Plan) -> str:
    if plan.attack == "forge":
        return "No promise holds: Red forged p-values, so any number of alerts may be false."
    odds = round(1 / plan.alpha, 6)
    share = f"1 in {odds:,.0f}" if odds.is_integer() else f"{plan.alpha * 100:g}%"
    words = f"On average, at most {share} of the flagged vessels is a false alert"
    if plan.allowance:
        words += f", plus an allowance of {plan.allowance:g} a day"
    return words + "."


def table(vessels: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """The `rows`, with only the values that they have, and the names `filled` in any of them."""
    rows = list(map(_row, vessels))
    return {"rows": rows, "filled": {name for row in rows for name in row}}


def _row(vessel: Mapping[str, Any]) -> dict[str, Any]:
    row = {name: value for name, value in vessel.items() if value not in (None, "")}
    for name in row.keys() & _TIMES:
        if utc := in_utc(str(row[name])):
            row[name] = row["utc"] = utc
    for name, value in row.items():
        if isinstance(value, str) and len(value) > LONGEST:
            row[name] = value[:LONGEST] + "…"
    if "lat" in row and "lon" in row:
        row["position"] = f"{_degrees(row['lat'], 'NS')} {_degrees(row['lon'], 'EW')}"
    if shortfall := row.get("shortfall"):
        row["shortfall"] = format(shortfall, ",.0f" if 99.9 <= shortfall < 1e6 else "#.3g")
    return row


def _degrees(angle: float, sides: str) -> str:
    return f"{abs(angle):.4f}°{sides[angle < 0]}" if abs(angle) <= 360 else f"{angle:.4g}"

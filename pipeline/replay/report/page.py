"""The report's page. It has no script and loads nothing, and all text in it is escaped."""

from collections.abc import Sequence
from html import escape
from importlib.resources import files
from typing import BinaryIO

from pipeline.replay.decided import Decided
from pipeline.replay.report import charts
from pipeline.replay.report.timeline import Timeline
from pipeline.replay.vessels import MAX_VESSELS, FlaggedVessel, VesselTally

LISTED_VESSELS = 200
_TRUTH = {True: "<td>suspect</td>", False: '<td class="false">innocent</td>', None: "<td></td>"}


class Report:
    def __init__(self) -> None:
        self._timeline = Timeline()

    def add(self, decided: Decided) -> None:
        self._timeline.add(decided)

    def write(
        self,
        file: BinaryIO,
        title: str,
        facts: Sequence[tuple[str, str]],
        warnings: Sequence[str],
        alpha: float,
        vessels: VesselTally,
    ) -> None:
        """`facts` are the summary's lines, as names and values."""
        timeline = self._timeline
        style = files(__package__).joinpath("style.css").read_text(encoding="utf-8")
        parts = [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            '<meta http-equiv="Content-Security-Policy" '
            "content=\"default-src 'none'; style-src 'unsafe-inline'\">",
            f"<title>{escape(title)}</title><style>{style}</style>",
            f'<main><p class="product">bluewatch replay</p><h1>{escape(title)}</h1>',
            *(f'<p class="warning" role="alert">{escape(warning)}</p>' for warning in warnings),
            "<dl>",
            *(f"<dt>{escape(name)}</dt><dd>{escape(value)}</dd>" for name, value in facts),
            "</dl>",
        ]
        if timeline.records:
            pair = charts.rates(timeline, alpha) + charts.totals(timeline)
            parts += [charts.p_values(timeline), f'<div class="pair">{pair}</div>']
        parts += [f"<section><h2>Flagged vessels</h2>{_vessels(vessels)}</section></main></html>\n"]
        file.write("\n".join(parts).encode(errors="replace"))


def _vessels(vessels: VesselTally) -> str:
    summary, listed = vessels.summary(), vessels.flagged(LISTED_VESSELS)
    if not summary["vessels"]:
        named = "no vessels" if summary["vessels"] == 0 else f"over {MAX_VESSELS:,} vessels"
        return f"<p>None are listed: this recording names {named}.</p>"
    note = (
        f"{summary['flagged']:,} of {summary['vessels']:,} vessels have a discovery. The guarantee "
        "is about records, not vessels: one discovery among many records is weak evidence."
    )
    if len(listed) != summary["flagged"]:
        note += f" These {len(listed)} have the most; --out gives every decision."
    with_truth = summary["fdp"] is not None
    heads = ["Vessel", "Records", "Discoveries", "Smallest p-value", *["Truth"] * with_truth]
    head = "".join(f'<th scope="col">{name}</th>' for name in heads)
    body = "\n".join(_row(vessel, with_truth) for vessel in listed)
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" if listed else ""
    return f"<p>{note}</p>{table}"


def _row(vessel: FlaggedVessel, with_truth: bool) -> str:
    return (
        f"<tr><td><bdi>{escape(vessel.vessel_id)}</bdi></td><td>{vessel.records:,}</td>"
        f"<td>{vessel.discoveries:,}</td><td>{vessel.smallest_p:.2e}</td>"
        f"{_TRUTH[vessel.suspect] * with_truth}</tr>"
    )

"""The demo's live view."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from bluewatch.cli.terminal import progress
from bluewatch.cli.vessels import Report, table
from pipeline.replay.engine import Outcome
from pipeline.replay.summary import Summary
from pipeline.stages.outputs import ALERTS
from producers.observation.encoding import as_dicts

FRAME_SECONDS = 0.1
ALERTS_SHOWN = 6
WATCHED = 3


@contextmanager
def live_view(
    summary: Summary, where: str, total: int | None
) -> Iterator[Callable[[Outcome], None]]:
    """Yield the function that shows a decided batch. Without a terminal it logs progress."""
    console = Console(stderr=True, markup=False, highlight=False)
    if not console.is_terminal:
        with progress("records", total) as advance:
            yield lambda outcome: advance(len(outcome.records))
        return
    alerts: deque[Report] = deque(maxlen=ALERTS_SHOWN)
    due = 0.0
    with Live(console=console, auto_refresh=False, transient=True) as live:

        def show(outcome: Outcome) -> None:
            nonlocal due
            alerts.extend(
                as_dicts(outcome.alerts.slice(-ALERTS_SHOWN, len(outcome.alerts)), ALERTS.added)
            )
            if time.monotonic() >= due:
                due = time.monotonic() + FRAME_SECONDS
                live.update(_frame(summary, where, alerts), refresh=True)

        yield show


def _frame(summary: Summary, where: str, alerts: deque[Report]) -> Group:
    plan, tally = summary.plan, summary.main().tally
    facts = Table.grid(padding=(0, 2))
    for label, value in summary.vessel_facts():
        facts.add_row(label, value, style="bold" if label == "Alerts" else None)
    red = f"; Red ({plan.attack}) struck {tally.stolen + tally.altered:,} times"
    return Group(
        Text.assemble(("bluewatch", "bold blue"), f"  {where}"),
        facts,
        _vessels("Latest alerts", list(reversed(alerts))),
        _vessels("Watchlist: nearest to an alert, and no promise", summary.watchlist()[:WATCHED]),
        Text(f"Single reports: {tally.tests:,} tests{red if plan.attack else ''}", "bold"),
        _reports(summary),
        Text("Ctrl-C stops and cleans up.", "dim"),
    )


def _vessels(title: str, reports: Sequence[Report]) -> Group:
    lines = Table.grid(padding=(0, 2))
    for report, cells in zip(reports, table(reports), strict=True):
        verdict = Text("suspect", "green") if report.get("truth") else Text("innocent", "yellow")
        lines.add_row(*cells[1:], verdict)
    return Group(Text(title, "bold"), Padding(lines, (0, 1))) if reports else Group()


def _reports(summary: Summary) -> Table:
    name, main = summary.plan.procedure, summary.main()
    readings = {name: main} | {f"{n} (shadow)": each for n, each in summary.shadows().items()}
    if unattacked := summary.unattacked():
        readings[f"{name}, no Red"] = unattacked
    figures = Table("", "found", "level", "FDP", "power", "", box=None, header_style="dim")
    for column in figures.columns[1:]:
        column.justify = "right"
    for name, reading in readings.items():
        fdp, power = reading.tally.fdp or 0, reading.tally.power or 0
        figures.add_row(
            name,
            f"{reading.tally.discoveries:,}",
            f"{reading.level:.1e}",
            f"{fdp:.3f}",
            f"{power:.3f}",
            ProgressBar(1, power, width=24, complete_style="blue"),
        )
    return figures

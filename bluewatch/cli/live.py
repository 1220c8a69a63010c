"""The demo's live view."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from bluewatch.cli.terminal import progress
from pipeline.replay.engine import Outcome
from pipeline.replay.summary import Summary
from pipeline.stages.tally import Reading

FRAME_SECONDS = 0.1
EVENTS_SHOWN = 8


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
    events: deque[Text] = deque(maxlen=EVENTS_SHOWN)
    due = 0.0
    with Live(console=console, auto_refresh=False, transient=True) as live:

        def show(outcome: Outcome) -> None:
            nonlocal due
            events.extend(_events(outcome))
            if time.monotonic() >= due:
                due = time.monotonic() + FRAME_SECONDS
                live.update(_frame(summary, where, events), refresh=True)

        yield show


def _events(outcome: Outcome) -> Iterator[Text]:
    batch = outcome.records
    stolen = batch.index == 0
    for row in np.flatnonzero(batch.rejected | stolen)[-EVENTS_SHOWN:].tolist():
        if stolen[row]:
            verdict = ("stolen by Red", "red")
        else:
            verdict = ("suspect", "green") if batch.truth[row] else ("false alarm", "yellow")
        numbers = f"p {batch.p_value[row]:.1e}  level {batch.level[row]:.1e}"
        yield Text.assemble(f" {batch.vessel_id[row]}  {numbers}  ", verdict)


def _frame(summary: Summary, where: str, events: deque[Text]) -> Group:
    plan, main = summary.plan, summary.main()
    readings: dict[str, Reading] = {plan.procedure: main}
    readings |= {f"{name} (shadow)": reading for name, reading in summary.shadows().items()}
    if unattacked := summary.unattacked():
        readings[f"{plan.procedure}, no Red"] = unattacked
    table = Table("", "found", "level", "FDP", "power", "", box=None, header_style="dim")
    for column in table.columns[1:]:
        column.justify = "right"
    for name, reading in readings.items():
        fdp, power = reading.tally.fdp or 0, reading.tally.power or 0
        table.add_row(
            name,
            f"{reading.tally.discoveries:,}",
            f"{reading.level:.1e}",
            f"{fdp:.3f}",
            f"{power:.3f}",
            ProgressBar(1, power, width=24, complete_style="blue"),
            style="bold" if reading is main else None,
        )
    red = f"; Red ({plan.attack}) struck {main.tally.stolen + main.tally.altered:,} times"
    return Group(
        Text.assemble(("bluewatch", "bold blue"), f"  {where}"),
        f"{main.tally.tests:,} tests{red if plan.attack else ''}",
        f"Guarantee: {summary.guarantee}",
        "",
        table,
        "",
        *events,
        "",
        Text("Ctrl-C stops and cleans up.", "dim"),
    )

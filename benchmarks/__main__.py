"""`make bench`: run the benchmarks and write their tables into docs/evidence/performance.md."""

import importlib
import statistics
from collections.abc import Sequence
from pathlib import Path

import click

from benchmarks.table import Row
from bluewatch.cli.logs import quiet_libraries
from bluewatch.cli.terminal import say

SUITES = ("worker", "latency", "procedures", "replay", "ais")
PAGE = Path(__file__).parent.parent / "docs" / "evidence" / "performance.md"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(samples: Sequence[float]) -> str:
    median = number(statistics.median(samples))
    low, high = number(min(samples)), number(max(samples))
    return median if low == high else f"{median} ({low} to {high})"


def table(rows: list[Row]) -> str:
    lines = ["| Case | Unit | bluewatch | Compared with | Its figure | Ratio | Target |"]
    lines.append("|---|---|---|---|---|---|---|")
    for row in rows:
        target = ""
        if row.target is not None:
            target = number(row.target) + ("" if row.ratio >= row.target else ", **missed**")
        cells = row.case, row.unit, spread(row.ours), row.peer_name, spread(row.peer)
        lines.append(f"| {' | '.join(cells)} | {number(row.ratio)} | {target} |")
    return "\n".join(lines)


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("--quick", is_flag=True, help="Small inputs, and the page is left as it is.")
def main(suites: Sequence[str], quick: bool) -> None:
    """Measure bluewatch beside its peers. Run it on a machine that is otherwise idle."""
    quiet_libraries()
    for suite in suites or SUITES:
        say(f"Running {suite}")
        text = table(importlib.import_module(f"benchmarks.{suite}").run(quick))
        click.echo(text)
        if not quick:
            before, marker, rest = PAGE.read_text("utf-8").partition(f"<!-- {suite} -->\n")
            PAGE.write_text(
                f"{before}{marker}{text}\n{rest[rest.index('<!-- end -->') :]}", "utf-8"
            )


if __name__ == "__main__":
    main()

"""What commands show: messages and progress on standard error, results on standard output."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_SECONDS = 1.0
LOG_SECONDS = 10.0


def plain(text: str) -> str:
    """Escape control characters, so that users' text cannot steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def one_line(text: str) -> str:
    """Nor can it pass for the next line."""
    return plain(text).replace("\n", "\\n")


def say(message: str) -> None:
    click.echo(plain(message), err=True)


def print_json(result: Mapping[str, object]) -> None:
    click.echo(json.dumps(result, allow_nan=False))


def print_table(
    rows: Iterable[Sequence[str]], header: Sequence[str] = (), numbers: int = 0, err: bool = False
) -> None:
    """The `numbers` columns after the first are set to the right. No cell is ever cut."""
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=None, show_header=bool(header), pad_edge=False)
    for row in rows:
        table.add_row(*map(one_line, row))
    for column in table.columns[1 : 1 + numbers]:
        column.justify = "right"
    console = Console(width=100_000, stderr=err, markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(map(str.rstrip, captured.get().splitlines())), err=err)


@contextmanager
def progress(unit: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function that adds to the count of `unit` done. Short work shows nothing."""
    terminal = sys.stderr.isatty()
    started = time.monotonic()
    due = started + (QUIET_SECONDS if terminal else LOG_SECONDS)
    done, bar = 0, None

    def advance(count: int) -> None:
        nonlocal done, due, bar
        done += count
        if (now := time.monotonic()) >= due:
            share = f" of {total:,}" if total else ""
            line = f"{done:,}{share} {unit}, {done / (now - started):,.0f} a second"
            if terminal:
                bar = bar or stack.enter_context(_bar(total))
                bar.update(bar.task_ids[0], completed=done, description=line)
            else:
                say(line)
                due = now + LOG_SECONDS

    with ExitStack() as stack:
        yield advance


def _bar(total: int | None) -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=total)
    return bar

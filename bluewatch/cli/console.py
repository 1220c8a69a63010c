"""What commands show: messages and progress on standard error, results on standard output."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import click

QUIET_SECONDS = 1.0
LOG_SECONDS = 10.0


def plain(text: str) -> str:
    """Escape control characters, so that users' text cannot steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def say(message: str) -> None:
    click.echo(plain(message), err=True)


def print_json(result: Mapping[str, object]) -> None:
    click.echo(json.dumps(result, allow_nan=False))


@contextmanager
def progress(unit: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function that adds to the count of `unit` done. Short work shows nothing."""
    terminal = sys.stderr.isatty()
    started = time.monotonic()
    due = started + (QUIET_SECONDS if terminal else LOG_SECONDS)
    done = 0

    def advance(count: int) -> None:
        nonlocal done, due
        done += count
        now = time.monotonic()
        if now >= due:
            share = f" of {total:,}" if total else ""
            line = f"{done:,}{share} {unit}, {done / (now - started):,.0f} a second"
            click.echo(f"\x1b[K{line}\r" if terminal else line, err=True, nl=not terminal)
            due = now + (0.2 if terminal else LOG_SECONDS)

    try:
        yield advance
    finally:
        if terminal:
            click.echo("\x1b[K", err=True, nl=False)

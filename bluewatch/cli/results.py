"""Showing a run's summary."""

import click

from bluewatch.cli.console import plain, print_json, say
from pipeline.replay.summary import Summary


def show_summary(summary: Summary, as_json: bool, *, err: bool = False) -> None:
    if as_json:
        print_json(summary.result())
    else:
        facts = summary.facts()
        width = max(len(label) for label, _ in facts)
        for label, value in facts:
            click.echo(plain(f"{label:<{width}}  {value}"), err=err)
    for warning in summary.warnings():
        say(f"Warning: {warning}")

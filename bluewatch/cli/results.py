"""Showing a run's summary."""

import click

from bluewatch.cli.terminal import print_json, print_table, say
from bluewatch.cli.vessels import print_reports, print_watchlist
from pipeline.replay.summary import STRONGEST, Summary


def show_summary(summary: Summary, as_json: bool, *, err: bool = False) -> None:
    if as_json:
        print_json(summary.result())
    else:
        print_table(summary.vessel_facts(), err=err)
        print_reports("The strongest alerts:", summary.strongest, err)
        print_watchlist(summary.watchlist()[:STRONGEST], err)
        click.echo(err=err)
        print_table(summary.report_facts(), err=err)
    for warning in summary.warnings():
        say(f"Warning: {warning}")

"""Showing a run's summary."""

from bluewatch.cli.terminal import print_json, print_table, say
from pipeline.replay.summary import Summary


def show_summary(summary: Summary, as_json: bool, *, err: bool = False) -> None:
    if as_json:
        print_json(summary.result())
    else:
        print_table(summary.vessel_facts() + summary.report_facts(), err=err)
    for warning in summary.warnings():
        say(f"Warning: {warning}")

"""`bluewatch replay`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from bluewatch.cli import kafka_options
from bluewatch.cli import options as shared
from bluewatch.cli.recording_options import recording_options
from bluewatch.cli.terminal import progress
from pipeline.stages.plan import Plan
from pipeline.topics.deployment import Deployment

if TYPE_CHECKING:
    from pipeline.replay.run import Files
    from producers.recording import ReadOptions


def _files(**paths: str | None) -> "Files":
    from pipeline.replay.run import Files

    named: dict[Path, str] = {}
    for option, path in paths.items():
        if path and (other := named.setdefault(Path(path).resolve(), option)) != option:
            raise click.UsageError(f"--{other} and --{option} name the same file.")
    return Files(**paths)


_file_options = shared.bundle(
    "files",
    _files,
    out=click.option(
        "--out", metavar="FILE", help="Write the decisions here: .csv, .tsv, .jsonl or .parquet."
    ),
    alerts=click.option("--alerts", metavar="FILE", help="Write the alerts here, likewise."),
    report=click.option("--report", metavar="FILE", help="Write a self-contained HTML page here."),
)


def replay_options(function: shared.Command) -> shared.Command:
    """Those of the command, and of `bluewatch.replay`."""
    function = recording_options(kafka_options.optional_deployment(function))
    return _file_options(shared.config(shared.plan_with_shadows(function)))


@click.command()
@click.argument("file")
@shared.as_json
@replay_options
def command(
    file: str,
    as_json: bool,
    files: "Files",
    plan: Plan,
    options: "ReadOptions",
    deployment: Deployment | None,
) -> None:
    """Test a recording of p-values, in file order. FILE may be - for standard input.

    Runs in this process, or with --broker through Kafka and the Faust agents, with the same
    decisions. It then uses scratch topics, and never those of a running deployment.
    """
    from bluewatch.cli.results import show_summary
    from bluewatch.cli.sources import open_recording
    from pipeline.replay.run import replay
    from producers.tables.stream import source_name

    if as_json and "-" in files:
        raise click.UsageError("--json needs standard output for itself.")
    with progress("rows") as advance:
        summary = replay(
            Path(source_name(file)).name,
            options.files(file),
            lambda: open_recording(file, options),
            plan,
            deployment,
            files,
            lambda outcome: advance(len(outcome.records)),
        )
    show_summary(summary, as_json, err="-" in files)

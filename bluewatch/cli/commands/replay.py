"""`bluewatch replay`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bluewatch.cli import kafka_options
from bluewatch.cli import options as shared
from bluewatch.cli.console import progress
from bluewatch.cli.recording_options import recording_options
from pipeline.stages.plan import Plan
from pipeline.topics.deployment import Deployment

if TYPE_CHECKING:
    from producers.recording import ReadOptions


@click.command()
@click.argument("file")
@click.option(
    "--out", metavar="FILE", help="Write the decisions here: .csv, .tsv, .jsonl or .parquet."
)
@click.option("--report", metavar="FILE", help="Write a self-contained HTML page here.")
@shared.as_json
@shared.config
@shared.plan_with_shadows
@recording_options
@kafka_options.optional_deployment
def command(
    file: str,
    out: str | None,
    report: str | None,
    as_json: bool,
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
    from pipeline.replay.decision_table import SCHEMA, to_record_batch
    from pipeline.replay.engine import Engine, LocalEngine
    from pipeline.replay.summary import Summary
    from producers.tables.output import atomic_output, table_writer

    if out and report and Path(out).resolve() == Path(report).resolve():
        raise click.UsageError("--out and --report name the same file.")
    if as_json and "-" in (out, report):
        raise click.UsageError("--json needs standard output for itself.")
    engine: Engine = LocalEngine(plan)
    with ExitStack() as stack:
        table = stack.enter_context(table_writer(out, SCHEMA, [file])) if out else None
        if report:
            from pipeline.replay.report import Report

            page, page_file = Report(), stack.enter_context(atomic_output(report, [file]))
        batches = open_recording(file, options)
        if deployment is not None:
            from pipeline.replay.kafka_engine import kafka_engine

            engine = stack.enter_context(kafka_engine(deployment, plan))
        summary = Summary(plan, engine)
        advance = stack.enter_context(progress("rows"))
        for batch in batches:
            decided = engine.decide(batch)
            summary.add(decided)
            if table:
                table.write(to_record_batch(decided))
            if report:
                page.add(decided)
            advance(len(batch))
        if report:
            title = "standard input" if file == "-" else Path(file).name
            page.write(
                page_file, title, summary.facts(), summary.warnings(), plan.alpha, summary.vessels
            )
    show_summary(summary, as_json, err="-" in (out, report))

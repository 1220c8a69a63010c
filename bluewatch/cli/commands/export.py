"""`bluewatch export`."""

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

import click

from bluewatch.cli import kafka_options, options
from bluewatch.cli.terminal import progress, say
from pipeline.topics.deployment import Deployment

if TYPE_CHECKING:
    from producers.observation.batch import Batch


@click.command()
@click.option(
    "--out", metavar="FILE", required=True, help="The recording: .csv, .tsv, .jsonl or .parquet."
)
@options.config
@kafka_options.deployment
def command(deployment: Deployment, out: str) -> None:
    """Save what a deployment has tested as a recording, to replay it under other settings."""
    from pipeline.topics.export import read_decisions
    from producers.tables.output import write_recording

    with progress("records") as advance, closing(read_decisions(deployment)) as decisions:

        def reported() -> Iterator["Batch"]:
            for batch in decisions:
                for row in batch.invalid:
                    say(f"Left out the record at offset {row.line}: {row.reason}")
                advance(len(batch))
                yield batch

        records = write_recording(out, reported(), inputs=[])
    say(f"Wrote {records:,} records to {out}.")

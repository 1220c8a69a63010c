"""`bluewatch export`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from bluewatch.cli import kafka_options, options
from bluewatch.cli.terminal import progress, say
from pipeline.topics.deployment import Deployment, Topic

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
    from pipeline.topics.history import open_history
    from pipeline.topics.reading import Reader
    from producers.tables.output import write_recording

    with progress("records") as advance, open_history(deployment) as history:

        def reported() -> Iterator["Batch"]:
            for batch in map(Reader().read, history.read(Topic.DECISIONS)):
                for row in batch.invalid:
                    say(f"Left out the record at offset {row.line}: {row.reason}")
                advance(len(batch))
                yield batch

        records = write_recording(out, reported(), inputs=[])
    say(f"Wrote {records:,} records to {out}.")

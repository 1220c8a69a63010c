"""`bluewatch broker`."""

from contextlib import suppress
from pathlib import Path

import click

from bluewatch.cli.terminal import say


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=9092, help="Port on 127.0.0.1.")
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    show_default="bluewatch/broker in the user's data folder",
    help="Where topics are kept between runs.",
)
def command(port: int, data_dir: Path | None) -> None:
    """Run a single-node Apache Kafka on loopback, until Ctrl-C.

    Needs Java 17 or later, and Maven the first time, to fetch Kafka.
    """
    from platformdirs import user_data_path

    from pipeline.kafka.broker.native import NativeBroker

    data_dir = data_dir or user_data_path("bluewatch") / "broker"
    with suppress(KeyboardInterrupt), NativeBroker(port, data_dir, say) as broker:
        say(f"Kafka is ready on {broker.address}, with its data in {data_dir}. Ctrl-C stops it.")
        broker.wait()
        raise broker.failure("stopped by itself")

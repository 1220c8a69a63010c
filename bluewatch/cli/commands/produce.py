"""`bluewatch produce`."""

from typing import TYPE_CHECKING

import click

from bluewatch.cli import kafka_options
from bluewatch.cli import options as shared
from bluewatch.cli.recording_options import recording_options
from bluewatch.cli.simulator_options import feed_options
from bluewatch.cli.terminal import print_json, progress, say
from pipeline.topics.deployment import Deployment, Topic

if TYPE_CHECKING:
    from producers.recording import ReadOptions
    from producers.simulator import Fleet, Scenario

SIMULATED_RATE = 1000.0


@click.command()
@click.argument("file", required=False)
@shared.records
@click.option("--rate", type=shared.POSITIVE, help="Records a second.")
@click.option("--speed", type=shared.POSITIVE, help="Follow the records' times, this much faster.")
@shared.as_json
@shared.config
@shared.partitions
@shared.p_ceiling
@shared.seed
@recording_options
@feed_options()
@kafka_options.deployment
def command(
    file: str | None,
    records: int | None,
    rate: float | None,
    speed: float | None,
    as_json: bool,
    partitions: int,
    p_ceiling: float | None,
    seed: int,
    options: "ReadOptions",
    model: "Scenario | Fleet",
    deployment: Deployment,
) -> None:
    """Publish a recording (- for standard input) or, with no FILE, simulated vessels.

    Goes flat out unless --rate or --speed is given; only an endless simulation, which would fill
    the broker's disk, keeps to 1,000 records a second by itself. --partitions applies if the
    topic has to be created. With --reports, the simulated vessels are a fleet that comes and goes.
    --p-ceiling is written into each record that has none, and holds no record back.
    """
    from bluewatch.cli.sources import open_recording
    from pipeline.stages.floor import with_ceiling
    from pipeline.topics.feed import publish_feed
    from producers import pacing
    from producers.simulator import Fleet, simulate_vessels

    if rate and speed:
        raise click.UsageError("Give --rate or --speed, not both.")
    if file is None:
        batches = simulate_vessels(model, seed, records)
        if not (records or rate or speed):
            rate = SIMULATED_RATE
    elif isinstance(model, Fleet):
        raise click.UsageError("Give FILE or the options of a simulated fleet, not both.")
    else:
        batches = open_recording(file, options, omissions=True)
        if records:
            batches = pacing.first(batches, records)
    if p_ceiling:
        batches = (with_ceiling(batch, p_ceiling) for batch in batches)
    if rate:
        batches = pacing.at_rate(batches, rate)
    elif speed:
        batches = pacing.at_speed(batches, speed)

    topic = deployment.topic(Topic.OBSERVATIONS)
    with progress("records", records) as advance:
        published = publish_feed(deployment, batches, partitions, advance)
    if as_json:
        print_json({"published": published, "topic": topic})
    else:
        say(f"Published {published:,} records to {topic}.")

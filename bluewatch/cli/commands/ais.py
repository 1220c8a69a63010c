"""`bluewatch ais`."""

import click

from bluewatch.cli import ais_options, kafka_options
from bluewatch.cli import options as shared
from bluewatch.cli.terminal import print_json, progress, say
from pipeline.topics.deployment import Deployment, Topic

JUMP_KM = 50.0


@click.command()
@click.argument("source", metavar="FILE")
@click.option(
    "--calibration",
    "calibration_files",
    metavar="FILE",
    multiple=True,
    required=True,
    help="Ordinary tracks, or a calibration saved by ais-calibrate. May be repeated.",
)
@click.option("--out", metavar="FILE", help="Write a recording; - is standard output.")
@click.option(
    "--conditional",
    type=shared.Number(0, 1, min_open=True, max_open=True),
    metavar="[DELTA]",
    is_flag=False,
    flag_value=0.1,
    help="Give p-values that hold for this very calibration, but for a risk DELTA (0.1).",
)
@click.option(
    "--inject-jumps",
    type=shared.Number(0, 1),
    metavar="FRACTION",
    help="An exercise: plant position jumps in this share of vessels, and write truth.",
)
@click.option(
    "--jump-km",
    type=shared.Number(0, 20_000, min_open=True),
    metavar="KM",
    help=f"The length of planted jumps ({JUMP_KM:g}).",
)
@ais_options.scoring
@ais_options.reading
@shared.as_json
@shared.config
@shared.alpha
@shared.partitions
@shared.seed
@kafka_options.optional_deployment
def command(
    source: str,
    calibration_files: tuple[str, ...],
    out: str | None,
    conditional: float | None,
    inject_jumps: float | None,
    jump_km: float | None,
    scoring: ais_options.Scoring,
    reading: ais_options.Reading,
    as_json: bool,
    alpha: float,
    partitions: int,
    seed: int,
    deployment: Deployment | None,
) -> None:
    """Turn AIS tracks into p-values, one per vessel and time window.

    FILE is a NOAA or Danish table, an NMEA log, - for standard input, or a receiver:
    tcp://HOST:PORT or udp://:PORT. --out writes the p-values to a file; otherwise --broker
    publishes them.
    """
    from producers.ais.classifier import Classifier
    from producers.ais.injection import Jumps

    if out is None and deployment is None:
        raise click.UsageError("Give --out FILE, or --broker to publish.")
    if out is not None and _typed("broker"):
        raise click.UsageError("Give --out or --broker, not both.")
    if out == "-" and as_json:
        raise click.UsageError("--json and --out - both need standard output.")
    if jump_km is not None and inject_jumps is None:
        raise click.UsageError("--jump-km needs --inject-jumps.")
    jumps = None if inject_jumps is None else Jumps(inject_jumps, jump_km or JUMP_KM)

    with progress("positions") as advance:
        tracks = [reading.source(name, advance) for name in calibration_files]
        if any(track.live for track in tracks):
            raise click.UsageError("Record a calibration from a receiver with ais-calibrate first.")
        calibration = scoring.calibrate(tracks)
    figures, sentence = ais_options.describe(calibration, alpha, conditional)
    say(sentence)

    with progress("positions") as advance:
        feed = reading.source(source, advance)
        batches = Classifier(calibration, scoring.score, seed, conditional, jumps).classify(feed)
        with reading.until_stopped([feed]):
            if out is not None:
                from producers.tables.output import write_recording

                inputs = [source, *calibration_files]
                tests = write_recording(out, batches, inputs)
                done = f"Wrote {tests:,} p-values to {'standard output' if out == '-' else out}."
            else:
                from pipeline.topics.feed import publish_feed

                assert deployment
                tests = publish_feed(deployment, batches, partitions)
                done = f"Published {tests:,} p-values to {deployment.topic(Topic.OBSERVATIONS)}."
    say(done)
    say(ais_options.losses([feed]))
    if as_json:
        counts = {"untested": feed.untested, "skipped": feed.skipped}
        print_json({"windows": tests, **counts, "calibration": figures})


def _typed(option: str) -> bool:
    """Whether an option is on the command line, and not a standing setting."""
    origin = click.get_current_context().get_parameter_source(option)
    return origin is click.core.ParameterSource.COMMANDLINE

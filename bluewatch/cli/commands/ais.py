"""`bluewatch ais`."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from bluewatch.cli import ais_options, kafka_options
from bluewatch.cli import options as shared
from bluewatch.cli.terminal import print_json, progress, say
from pipeline.topics.deployment import Deployment, Topic
from producers.ais import catalogue

if TYPE_CHECKING:
    from producers.ais.exercises import Exercise

JUMP_KM = 50.0


@click.command()
@click.argument("source", metavar="FILE")
@click.option(
    "--calibration",
    "calibration_files",
    metavar="FILE",
    multiple=True,
    help="Start from ordinary tracks, or a saved calibration, with no warm-up. May be repeated.",
)
@click.option("--frozen", is_flag=True, help="Rank among the --calibration alone: learn nothing.")
@click.option("--save-calibration", metavar="FILE", help="At the end, save what has been learned.")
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
@click.option(
    "--inject",
    type=(click.Choice(catalogue.NAMES), shared.Number(0, 1)),
    metavar="DETECTOR FRACTION",
    help="An exercise: plant what this detector looks for in a share of vessels, and write truth.",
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
    frozen: bool,
    save_calibration: str | None,
    out: str | None,
    conditional: float | None,
    inject_jumps: float | None,
    jump_km: float | None,
    inject: tuple[str, float] | None,
    scoring: ais_options.Scoring,
    reading: ais_options.Reading,
    as_json: bool,
    alpha: float,
    partitions: int,
    seed: int,
    deployment: Deployment | None,
) -> None:
    """Turn AIS tracks into p-values, one per vessel, time window and detector.

    FILE is a NOAA or Danish table, an NMEA log, - for standard input, or a receiver:
    tcp://HOST:PORT or udp://:PORT. --out writes the p-values to a file; otherwise --broker
    publishes them. Each window is ranked among other vessels' windows, which are learned from the
    feed. A move that no vessel could make gets p = 0.
    """
    from producers.ais import saved
    from producers.ais.classifier import Classifier
    from producers.tables.output import atomic_output, write_recording

    if out is None and deployment is None:
        raise click.UsageError("Give --out FILE, or --broker to publish.")
    if out is not None and _typed("broker"):
        raise click.UsageError("Give --out or --broker, not both.")
    if out == "-" and as_json:
        raise click.UsageError("--json and --out - both need standard output.")
    if frozen and not calibration_files:
        raise click.UsageError("--frozen needs --calibration.")
    if save_calibration is not None and save_calibration in ("-", out):
        raise click.UsageError("--save-calibration needs a file of its own.")
    exercise, target = _exercise(inject, inject_jumps, jump_km)
    sensors = [detector.sensor for detector in scoring.detectors]
    if inject and target not in sensors:
        raise click.UsageError(f"--inject {target} needs --detector {target}.")
    if exercise and save_calibration:
        raise click.UsageError("An exercise would spoil the calibration. Save it in another run.")

    with progress("positions") as advance:
        tracks = [reading.source(name, advance) for name in calibration_files]
        if any(track.live for track in tracks):
            raise click.UsageError("Record a calibration from a receiver with ais-calibrate first.")
        calibration = scoring.calibrate(tracks)
    first = scoring.detectors[0]
    figures, sentence = ais_options.describe(calibration.of(first), alpha, conditional)
    if tracks:
        say(sentence)
    target = target if target in sensors else None
    classifier = Classifier(
        calibration, scoring.detectors, seed, conditional, exercise, target, not frozen, say
    )

    with ExitStack() as stack:
        if save_calibration is not None:  # opened first, so that a long run cannot end in vain
            raw = [name for name in calibration_files if not saved.is_saved(name)]
            file = stack.enter_context(atomic_output(save_calibration, [source, *raw]))
        feed = reading.source(source, stack.enter_context(progress("positions")))
        batches = classifier.classify(feed)
        with reading.until_stopped([feed]):
            if out is not None:
                tests = write_recording(out, batches, [source, *calibration_files])
                done = f"Wrote {tests:,} p-values to {'standard output' if out == '-' else out}."
            else:
                from pipeline.topics.feed import publish_feed

                assert deployment
                tests = publish_feed(deployment, batches, partitions)
                done = f"Published {tests:,} p-values to {deployment.topic(Topic.OBSERVATIONS)}."
        learned = classifier.learned()
        if save_calibration is not None:
            saved.save(learned, file)
    say(done + f" Impossible moves: {classifier.impossible:,}." * ("jumps" in sensors))
    grown, sentence = ais_options.describe(learned.of(first), alpha, conditional)
    if save_calibration or not frozen:
        say(sentence + (f" Saved as {save_calibration}." if save_calibration else ""))
    say(ais_options.losses([feed]))
    if as_json:
        print_json(
            {
                "windows": classifier.sent[first.sensor],
                "sensors": classifier.sent,
                "impossible": classifier.impossible,
                "untested": feed.untested,
                "skipped": feed.skipped,
                "calibration": figures,
                "learned": grown,
                "warnings": classifier.warnings,
            }
        )


def _exercise(
    inject: tuple[str, float] | None, inject_jumps: float | None, jump_km: float | None
) -> tuple["Exercise | None", str | None]:
    """What to plant, and the detector that it is for."""
    from producers.ais.exercises import Jumps

    if inject and inject_jumps is not None:
        raise click.UsageError("Give --inject or --inject-jumps, not both.")
    target, share = inject or ("jumps", inject_jumps)
    if jump_km is not None and (share is None or target != "jumps"):
        raise click.UsageError("--jump-km needs --inject-jumps.")
    if share is None:
        return None, None
    if target == "jumps":
        return Jumps(share, jump_km or JUMP_KM), target
    (detector,) = catalogue.detectors([target])
    assert detector.exercise
    return detector.exercise(share), target


def _typed(option: str) -> bool:
    """Whether an option is on the command line, and not a standing setting."""
    origin = click.get_current_context().get_parameter_source(option)
    return origin is click.core.ParameterSource.COMMANDLINE

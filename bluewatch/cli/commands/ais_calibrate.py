"""`bluewatch ais-calibrate`."""

import click

from bluewatch.cli import ais_options
from bluewatch.cli import options as shared
from bluewatch.cli.terminal import print_json, progress, say


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--out", metavar="FILE", required=True, help="Where to save the calibration.")
@ais_options.scoring
@ais_options.reading
@shared.as_json
@shared.config
@shared.alpha
def command(
    files: tuple[str, ...],
    out: str,
    scoring: ais_options.Scoring,
    reading: ais_options.Reading,
    as_json: bool,
    alpha: float,
) -> None:
    """Score ordinary AIS tracks once, and save the calibration for `ais`.

    Each FILE is anything that `ais` reads, or a saved calibration to merge in.
    """
    from producers.ais import saved
    from producers.tables.output import atomic_output

    if out == "-":
        raise click.UsageError("--out needs a file's name.")
    with atomic_output(out, files) as file, progress("positions") as advance:
        sources = [reading.source(name, advance) for name in files]
        if sum(source.live for source in sources) > 1:
            raise click.UsageError("Record one receiver at a time, then merge the calibrations.")
        with reading.until_stopped(sources):
            calibration = scoring.calibrate(sources)
        saved.save(calibration, file)
    figures, sentence = ais_options.describe(calibration.of(scoring.detectors[0]), alpha)
    say(f"{sentence} Saved as {out}.")
    say(ais_options.losses(sources))
    if as_json:
        print_json(figures)

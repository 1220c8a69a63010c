"""`bluewatch ais-positions`."""

import click

from bluewatch.cli import ais_options
from bluewatch.cli import options as shared
from bluewatch.cli.terminal import print_json, progress


@click.command()
@click.argument("source", metavar="FILE")
@ais_options.reading
@shared.as_json
def command(source: str, reading: ais_options.Reading, as_json: bool) -> None:
    """Summarise what an AIS file or receiver holds, and what is skipped.

    FILE is anything that `ais` reads.
    """
    from producers.ais.source import in_words

    with progress("positions") as advance:
        feed = reading.source(source, advance)
        with reading.until_stopped([feed]):
            survey = feed.survey()
    if as_json:
        print_json(survey._asdict())
        return
    period = f", from {survey.first} to {survey.last}" if survey.first else ""
    click.echo(f"{survey.positions:,} positions of {survey.vessels:,} vessels{period}.")
    if survey.untimed:
        click.echo(f"{survey.untimed:,} of them have no time, and cannot be tested.")
    click.echo(f"Skipped: {in_words(survey.skipped)}.")

"""`bluewatch study`."""

import os
from pathlib import Path

import click

from bluewatch.cli import options, terminal
from producers.base.errors import BluewatchError


@click.command()
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The directory for the page, the pictures and the numbers.",
)
@click.option(
    "--scale",
    type=options.Number(0, 100, min_open=True),
    default=1.0,
    help="Multiplies the thesis's replication counts.",
)
@options.seed
@options.config
def command(out: Path, scale: float, seed: int) -> None:
    """Draw the figures of the thesis (Alves 2024) again, and ours.

    Writes index.html, which stands alone, and a CSV and a PNG file for each figure.
    """
    from pipeline.study.simulation import simulate
    from pipeline.study.thesis.files import cases, files
    from pipeline.study.thesis.sweeps import Effort
    from producers.tables.output import atomic_output

    out.mkdir(parents=True, exist_ok=True)
    if not os.access(out, os.W_OK):
        raise BluewatchError(f"cannot write in {out}: it is read-only.")
    effort = Effort(seed, scale)
    needed = cases(effort)
    with terminal.progress("tests", sum(case.n * case.reps for case in needed)) as advance:
        outcomes = simulate(needed, advance=advance)
    terminal.say("Drawing the figures.")
    for name, content in files(effort, outcomes).items():
        with atomic_output(out / name, ()) as file:
            file.write(content)
    terminal.say(f"Open {out / 'index.html'}")

"""The options that say how to read a recording."""

from typing import TYPE_CHECKING, Any

import click

from bluewatch.cli.options import Decorator, bundle

if TYPE_CHECKING:
    from producers.recording import ReadOptions


def _options(**fields: Any) -> "ReadOptions":
    from producers.recording import ReadOptions

    return ReadOptions(**fields)


def _column(flag: str, help: str) -> Decorator:
    return click.option(flag, metavar="NAME", help=help)


recording_options = bundle(
    "options",
    _options,
    p_column=_column("--p-column", "The column of p-values, by name or by number from 1."),
    z_column=_column("--z-column", "A column of z-scores to turn into p-values."),
    z_tail=click.option(
        "--z-tail",
        type=click.Choice(["upper", "lower", "both"]),
        default="upper",
        help="Which z-scores are suspect.",
    ),
    vessel_column=_column("--vessel-column", "The column of vessel ids, or 'none'."),
    time_column=_column("--time-column", "The column of times, or 'none'."),
    id_column=_column("--id-column", "The column of record ids, or 'none'."),
    truth_column=_column("--truth-column", "The column of truth (1 = alternative), or 'none'."),
    encoding=click.option(
        "--encoding", metavar="NAME", help="The file's encoding, if not Unicode: cp1252, say."
    ),
)

"""The options that say how to read a recording."""

from typing import TYPE_CHECKING, Any

import click

from bluewatch.cli.options import Decorator, bundle
from producers.observation.schema import FIELDS

if TYPE_CHECKING:
    from producers.recording import ReadOptions


def _options(**fields: Any) -> "ReadOptions":
    from producers.recording import ReadOptions

    return ReadOptions(**fields)


def _column(option: str, what: str) -> Decorator:
    return click.option(
        f"--{option.replace('_', '-')}-column", metavar="NAME", help=f"The column of {what}."
    )


recording_options = bundle(
    "options",
    _options,
    p_column=_column("p", "p-values, by name or by number from 1"),
    z_column=_column("z", "z-scores to turn into p-values"),
    z_tail=click.option(
        "--z-tail",
        type=click.Choice(["upper", "lower", "both"]),
        default="upper",
        help="Which z-scores are suspect.",
    ),
    score_column=_column("score", "a classifier's scores, to turn into p-values"),
    calibration=click.option(
        "--calibration",
        metavar="FILE",
        help="Its scores on ordinary traffic: a table with the same column, or a list.",
    ),
    score_tail=click.option(
        "--score-tail",
        type=click.Choice(["upper", "lower"]),
        default="upper",
        help="Whether high or low scores are suspect.",
    ),
    **{f"{f.option}_column": _column(f.option, f"`{f.name}`, or 'none'") for f in FIELDS[1:]},
    encoding=click.option(
        "--encoding", metavar="NAME", help="The file's encoding, if not Unicode: cp1252, say."
    ),
)

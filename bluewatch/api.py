"""`bluewatch.replay`."""

import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa

from bluewatch.cli.commands.replay import replay_options
from pipeline.replay import run
from pipeline.replay.engine import Outcome
from pipeline.stages.outputs import ALERTS, DECISIONS, Output
from producers.base.arrays import Ints
from producers.base.errors import BluewatchError
from producers.calibration import Calibration
from producers.observation.batch import Batch
from producers.recording import read_recording
from producers.tables.output import to_arrow
from producers.tables.stream import source_name

_DEFAULTS = ("--alerts", "--no-no-alerts")
"""What `alerts=True` and `no_alerts=False` would spell."""


class OptionError(BluewatchError, ValueError):
    """An argument that `replay` does not take."""


@dataclass(frozen=True)
class Result:
    """The tables are of the kind that was given, and Arrow's for a path."""

    decisions: Any
    """A row for each test, as `--out` writes it. A pandas frame keeps the input's index."""
    alerts: Any
    """A row for each flagged vessel, as `--alerts` writes it."""
    summary: dict[str, Any]
    """The object that `--json` prints."""
    rows: Ints
    """Each decision's row in the input, from 0. For a text file, its line less 1."""


def replay(source: Any, /, **options: Any) -> Result:
    """Test a recording in order: a path, or a pandas, polars or Arrow table.

    The keywords are the options of `bluewatch replay`, such as `p_floor` for `--p-floor`. A row
    with no usable p-value is not tested. That and the summary's warnings are also warned of.

    >>> import bluewatch, polars
    >>> feed = polars.DataFrame({"mmsi": [219000606, 219000607], "p": [0.00001, 0.4]})
    >>> result = bluewatch.replay(feed, procedure="lord", param={"w0": 0.01})
    >>> result.decisions["rejected"].to_list(), result.summary["discoveries"]
    ([True, False], 1)
    """
    path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    if path is None and not (hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns")):
        kind = type(source).__name__
        raise OptionError(f"Give a path, or a pandas, polars or Arrow table, not a {kind}.")
    calibration = _calibration(options)
    if calibration:
        options["calibration"] = "given"
    if hasattr(source, "iterrows"):
        options |= _labelled(source, options)
    try:
        given = _parser.main(list(_arguments(options)), "replay", standalone_mode=False)
    except click.ClickException as error:
        raise OptionError(error.format_message()) from None
    outcomes: list[Outcome] = []
    reading = given.pop("options")
    reading.calibration = calibration or reading.calibration
    summary = run.replay(
        Path(source_name(path)).name,
        reading.files(path),
        lambda: read_recording(path or source, reading),
        each=outcomes.append,
        **given,
    ).result()
    for warning in _warnings(summary):
        warnings.warn(warning, stacklevel=2)
    decisions = [outcome.decisions for outcome in outcomes]
    rows = np.concatenate([batch.line for batch in decisions]) - 1
    table = _like(source, DECISIONS, decisions)
    if hasattr(source, "iterrows"):
        table.index = source.index[rows]
    alerts = _like(source, ALERTS, [outcome.alerts for outcome in outcomes])
    return Result(table, alerts, summary, rows)


@click.command(add_help_option=False)
@replay_options
def _parser(**arguments: Any) -> dict[str, Any]:
    return arguments


for _option in _parser.params:
    _option.envvar = None  # a call means the same in any shell


def _calibration(options: Mapping[str, Any]) -> Calibration | None:
    """The one that is given as an object or as its scores, and not as a file."""
    given, tail = options.get("calibration"), options.get("score_tail")
    if isinstance(given, str | os.PathLike | None):
        return None
    if not isinstance(given, Calibration):
        return Calibration(given, tail or "upper")
    if tail:
        raise OptionError("A Calibration has its own tail. Leave score_tail out.")
    return given


def _labelled(frame: Any, options: Mapping[str, Any]) -> dict[str, int]:
    """pandas labels columns with numbers and tuples too. Such a label goes before a position."""
    labels = list(frame.columns)
    return {
        name: labels.index(label) + 1
        for name, label in options.items()
        if name.endswith("_column") and not isinstance(label, str) and label in labels
    }


def _arguments(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        flag = name.replace("_", "-")
        if isinstance(value, Mapping):
            value = [f"{key}={item}" for key, item in value.items()]
        if isinstance(value, bool | np.bool_):
            if (switch := f"--{flag}" if value else f"--no-{flag}") not in _DEFAULTS:
                yield switch
        elif value is not None:
            for item in value if isinstance(value, list | tuple) else [value]:
                yield f"--{flag}={item}"


def _warnings(summary: dict[str, Any]) -> Iterator[str]:
    for first in summary["invalid_rows"][:1]:
        count = summary["invalid"]
        yield f"{count:,} row(s) were not tested. Line {first['line']}: {first['reason']}."
    yield from summary["warnings"]


def _like(source: Any, output: Output, batches: list[Batch]) -> Any:
    table = pa.Table.from_batches([to_arrow(b, output.added, pa.bool_()) for b in batches])
    if hasattr(source, "iterrows"):
        return table.to_pandas()
    if type(source).__module__.startswith("polars."):
        import polars

        return polars.from_arrow(table)
    return table

"""`bluewatch compare`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click
import msgspec

from bluewatch.cli import console, options
from bluewatch.cli.extras import require
from bluewatch.cli.recording_options import recording_options
from pipeline.stages.plan import Plan

if TYPE_CHECKING:
    from pipeline.study.comparison import Score
    from producers.observation.batch import Batch
    from producers.recording import ReadOptions

_SHOWN_INVALID = 10
_COLUMNS = {
    "discoveries": ("discoveries", ","),
    "true": ("true_discoveries", ","),
    "false": ("false_discoveries", ","),
    "missed": ("missed", ","),
    "cleared": ("true_negatives", ","),
    "FDP": ("fdp", ".3f"),
    "power": ("power", ".3f"),
    "type I": ("false_positive_rate", ".5f"),
    "type II": ("false_negative_rate", ".3f"),
}


@click.command()
@click.argument("file")
@options.alpha
@options.partitions
@options.p_floor
@options.seed
@recording_options
@options.as_json
@options.config
def command(
    file: str,
    alpha: float,
    partitions: int,
    p_floor: float | None,
    seed: int,
    options: "ReadOptions",
    as_json: bool,
) -> None:
    """Run every procedure, online and offline, on one recording.

    FILE is a recording, or - for standard input. Where it has truth, the table shows true and
    false discoveries, missed alternatives, cleared nulls, and their rates.
    """
    require("statsmodels", "study")
    from pipeline.study.comparison import compare, gather
    from producers.recording import read_recording

    invalid = 0

    def batches() -> Iterator["Batch"]:
        nonlocal invalid
        with console.progress("records") as advance:
            for batch in read_recording(file, options):
                for row in batch.invalid[: max(_SHOWN_INVALID - invalid, 0)]:
                    console.say(f"Line {row.line} is not tested: {row.reason}.")
                invalid += len(batch.invalid)
                advance(len(batch))
                yield batch

    plan = Plan(alpha=alpha, partitions=partitions, p_floor=p_floor, seed=seed)
    feed, scores = gather(batches(), plan), []
    with console.progress("procedures") as advance:
        for score in compare(feed, plan):
            scores.append(score)
            advance(1)
    if as_json:
        procedures = msgspec.to_builtins(scores)
        console.print_json({"tests": len(feed.p), "invalid": invalid, "procedures": procedures})
    else:
        click.echo(f"{len(feed.p):,} tests, {invalid:,} invalid rows")
        click.echo("\n".join(_table(scores)))


def _table(scores: list["Score"]) -> Iterator[str]:
    columns = [
        [title, *("-" if value is None else format(value, style) for value in values)]
        for title, (field, style) in _COLUMNS.items()
        if (values := [getattr(score, field) for score in scores]).count(None) < len(scores)
    ]
    widths = [max(map(len, column)) for column in columns]
    heading, *rows = ("  ".join(map(str.rjust, row, widths)) for row in zip(*columns, strict=True))
    for online, title in ((True, "online"), (False, "offline")):
        yield f"\n{title:20}{heading}  guarantee"
        for score, row in zip(scores, rows, strict=True):
            if score.online == online:
                note = f"not run: {score.skipped}" if score.skipped else score.guarantee
                yield f"{score.procedure:20}{row}  {note}"

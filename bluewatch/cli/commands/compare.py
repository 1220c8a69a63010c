"""`bluewatch compare`."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

import click
import msgspec

from bluewatch.cli import options, terminal
from bluewatch.cli.recording_options import recording_options
from pipeline.stages.plan import Plan
from producers.base.errors import BluewatchError

if TYPE_CHECKING:
    from pipeline.study.comparison import Score
    from producers.recording import ReadOptions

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
@options.p_ceiling
@options.seed
@recording_options
@options.as_json
@options.config
def command(
    file: str,
    alpha: float,
    partitions: int,
    p_floor: float | None,
    p_ceiling: float | None,
    seed: int,
    options: "ReadOptions",
    as_json: bool,
) -> None:
    """Run every procedure, online and offline, on one recording.

    FILE is a recording, or - for standard input. Where it has truth, the table shows true and
    false discoveries, missed alternatives, cleared nulls, and their rates.
    """
    if find_spec("statsmodels") is None:
        raise BluewatchError(
            "this command needs statsmodels, which comes with bluewatch's `study` extra. "
            "Install it with: pip install statsmodels"
        )
    from bluewatch.cli.sources import open_recording
    from pipeline.study.comparison import compare, gather

    plan = Plan(alpha=alpha, partitions=partitions, p_floor=p_floor, p_ceiling=p_ceiling, seed=seed)
    scores = []
    with terminal.progress("records") as advance:
        feed = gather(open_recording(file, options), plan, advance)
    with terminal.progress("procedures") as advance:
        for score in compare(feed, plan):
            scores.append(score)
            advance(1)
    if as_json:
        procedures = msgspec.to_builtins(scores)
        terminal.print_json(
            {"tests": len(feed.p), "invalid": feed.invalid, "procedures": procedures}
        )
    else:
        click.echo(f"{len(feed.p):,} tests, {feed.invalid:,} invalid rows")
        _print_table(scores)


def _print_table(scores: list["Score"]) -> None:
    columns = {
        title: ["-" if value is None else format(value, style) for value in values]
        for title, (field, style) in _COLUMNS.items()
        if (values := [getattr(score, field) for score in scores]).count(None) < len(scores)
    }
    rows: list[list[str]] = []
    for online, title in ((True, "online"), (False, "offline")):
        rows += [[], [title, *columns, "guarantee"]]
        rows += [
            [
                score.procedure,
                *cells,
                f"not run: {score.skipped}" if score.skipped else score.guarantee,
            ]
            for score, *cells in zip(scores, *columns.values(), strict=True)
            if score.online == online
        ]
    terminal.print_table(rows, numbers=len(columns))

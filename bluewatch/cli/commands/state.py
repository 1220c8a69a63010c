"""`bluewatch state`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from bluewatch.cli import kafka_options, options
from bluewatch.cli.terminal import plain, print_json, print_table, say
from pipeline.stages.plan import MAX_PARTITIONS
from pipeline.topics.deployment import Deployment

if TYPE_CHECKING:
    from pipeline.checkpoints.repair import Checkpoints
    from pipeline.kafka.background import Background

COLUMNS = (
    "stage",
    "partition",
    "run",
    "offset",
    "tests",
    "discoveries",
    "alerts",
    "level",
    "wealth",
    "written",
)

_yes = click.option("--yes", "-y", is_flag=True, help="Do not ask.")


@click.group()
def command() -> None:
    """Look at a deployment's checkpoints, or deliberately change them."""


@contextmanager
def _open(deployment: Deployment) -> Iterator[tuple["Background", "Checkpoints"]]:
    from pipeline.checkpoints.repair import open_checkpoints
    from pipeline.kafka.background import Background

    with (
        Background(deployment.connection) as kafka,
        kafka.enter(open_checkpoints(deployment)) as state,
    ):
        yield kafka, state


@command.command()
@options.as_json
@options.config
@kafka_options.deployment
def show(deployment: Deployment, as_json: bool) -> None:
    """Show the newest checkpoint of each partition, and the settings that it pins."""
    with _open(deployment) as (kafka, state):
        rows: list[dict[str, Any]] = kafka.run(state.show())
    if as_json:
        print_json({"checkpoints": rows})
        return
    print_table(([_cell(row.get(name)) for name in COLUMNS] for row in rows), COLUMNS, len(COLUMNS))
    for note in dict.fromkeys(
        _note(row) for row in rows if row["stage"] == "tester" or "problem" in row
    ):
        click.echo(plain(note))


@command.command()
@click.option(
    "--from",
    "origin",
    type=click.Choice(["undecided", "unread", "start", "end"]),
    default="undecided",
    help="Where the new testers start: at the first record with no decision; at the first that "
    "Red has not read either; at the oldest that is kept; or after the newest.",
)
@click.option(
    "--partitions", type=click.IntRange(1, MAX_PARTITIONS), help="Grow the topics to this many."
)
@_yes
@options.config
@kafka_options.deployment
def reset(deployment: Deployment, origin: str, partitions: int | None, yes: bool) -> None:
    """Discard the testers' state, so that workers can start with any settings.

    The guarantee starts anew. Decisions already made stay on their topic.
    """
    with _open(deployment) as (kafka, state):
        kafka.run(state.require_idle())
        say(
            f"This discards the wealth and counts of {deployment.prefix}. "
            "The guarantee starts anew: it covers the decisions from here on, "
            "and not these together with earlier ones."
        )
        if partitions and partitions > len(state.partitions):
            say(
                f"The topics grow from {len(state.partitions)} to {partitions} partitions for good."
            )
        if not yes:
            click.confirm("Reset?", abort=True, err=True)
        offsets = kafka.run(state.reset(origin, partitions))
    places = ", ".join(
        f"partition {partition} at {offset}" for partition, offset in offsets.items()
    )
    say(f"Reset. The next worker starts on the observations of {places}.")


@command.command()
@click.option(
    "--from",
    "origin",
    type=click.Choice(["start", "end"]),
    help="Go on at the oldest record that is kept, or after the newest. It must be given if the "
    "topic was recreated or cut short; after retention, it is start.",
)
@_yes
@options.config
@kafka_options.deployment
def skip(deployment: Deployment, origin: str | None, yes: bool) -> None:
    """Go on although the feed has lost records. The state is kept."""
    with _open(deployment) as (kafka, state):
        kafka.run(state.require_idle())
        losses = kafka.run(state.losses())
        if not losses:
            say("No unread input is missing.")
            return
        for loss in losses.values():
            say(loss.message)
        if not yes:
            click.confirm("Go on without them?", abort=True, err=True)
        kafka.run(state.skip(origin))
    say("Skipped. Workers can start again.")


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)


def _note(row: dict[str, Any]) -> str:
    if "problem" in row:
        return str(row["problem"])
    if row["settings"] is None:
        return "Reset: the next worker's settings will be pinned."
    return "Settings: " + ", ".join(f"{name} {value}" for name, value in row["settings"].items())

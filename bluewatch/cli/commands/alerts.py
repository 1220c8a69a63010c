"""`bluewatch alerts`."""

import json
import re
from contextlib import suppress
from typing import Any

import click
import msgspec

from bluewatch.cli import kafka_options, options
from bluewatch.cli.terminal import say
from pipeline.topics.deployment import Deployment, Topic


class _Watchlist(msgspec.Struct):
    vessels: list[dict[str, Any]]


@click.command()
@click.option("--follow", "-f", is_flag=True, help="Go on printing new alerts, until Ctrl-C.")
@options.as_json
@options.config
@kafka_options.deployment
def command(deployment: Deployment, follow: bool, as_json: bool) -> None:
    """Print the vessels that a deployment has flagged, oldest first, and its watchlist.

    With both --follow and --json, each alert is one JSON object on a line of its own.
    """
    from bluewatch.cli.vessels import describe, print_watchlist
    from pipeline.stages.alerts import nearest
    from pipeline.stages.outputs import ALERTS
    from pipeline.topics.history import open_history
    from pipeline.topics.reading import Reader

    listed: list[object] = []
    with open_history(deployment) as history, suppress(*[KeyboardInterrupt] * follow):
        if follow:
            say(f"Following {deployment.topic(Topic.ALERTS)}. Ctrl-C stops.")
        for batch in map(Reader(ALERTS.added).read, history.read(Topic.ALERTS, follow=follow)):
            for row in batch.invalid:
                say(f"Left out the record at offset {row.line}: {row.reason}")
            for alert in batch.records:
                if not as_json:
                    click.echo("  ".join(filter(None, describe(msgspec.structs.asdict(alert)))))
                elif follow:
                    _print_json(alert)
            listed += [] if follow else batch.records
        watched = nearest(_vessels(record.value) for record in history.newest(Topic.WATCHLIST))
        if as_json:
            _print_json({"alerts": listed, "watchlist": watched})
        else:
            say(f"{len(listed):,} alerts on {deployment.topic(Topic.ALERTS)}.")
            print_watchlist(watched)


def _vessels(watchlist: bytes | None) -> list[dict[str, Any]]:
    try:
        return msgspec.json.decode(watchlist or b"", type=_Watchlist).vessels
    except ValueError as error:
        say(f"Left out a record that is no watchlist: {error}")
        return []


def _print_json(value: object) -> None:
    """In ASCII, since Unicode has further characters that steer a terminal."""
    text = msgspec.json.encode(value).decode()
    click.echo(re.sub("[^\0-~]+", lambda others: json.dumps(others[0])[1:-1], text))

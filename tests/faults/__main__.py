"""The long run: `make faults`."""

import sys
import tempfile
import time
from pathlib import Path

import click

from bluewatch.cli.logs import quiet_libraries
from bluewatch.cli.terminal import say
from pipeline.kafka.broker.native import NativeBroker
from pipeline.kafka.broker.settings import free_port
from tests.faults.harness import run, shuffled_faults


@click.command(context_settings={"show_default": True})
@click.option("--faults", default=112, help="In all: half without Red, half with.")
@click.option("--seed", default=1)
def main(faults, seed):
    """Hurt workers and their broker, and check that nothing is lost, doubled or changed."""
    quiet_libraries()
    failed = False
    with tempfile.TemporaryDirectory() as data, NativeBroker(free_port(), Path(data)) as broker:
        for number, attack in enumerate([None, "blind"], seed):
            started = time.monotonic()
            outcome = run(broker, shuffled_faults(faults // 2, number), number, attack, say=say)
            print(f"Red {attack or 'off'}, {time.monotonic() - started:.0f} s: {outcome}")
            failed |= bool(outcome.differences)
    sys.exit(failed)


if __name__ == "__main__":
    main()

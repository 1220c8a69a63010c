"""The entry point: finds the commands, reads the TOML file, and turns errors into messages."""

import atexit
import gc
import signal
from typing import Any

import click

from bluewatch.cli import commands
from bluewatch.cli.logs import quiet_libraries
from bluewatch.cli.terminal import say
from producers.base.errors import BluewatchError

INTERRUPTED = 130


class Commands(click.Group):
    """The modules of `bluewatch.cli.commands`, each loaded when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return commands.NAMES

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return commands.load(cmd_name) if cmd_name in commands.NAMES else None

    def invoke(self, ctx: click.Context) -> Any:
        # These end a command as Ctrl-C does, so that it cleans up. `nohup` is respected.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
            signal.signal(signal.SIGHUP, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (BluewatchError, OSError) as error:
            _report(f"Error: {error}", error)
            ctx.exit(error.exit_code if isinstance(error, BluewatchError) else 1)
        except KeyboardInterrupt as interrupt:
            _report("Interrupted.", interrupt)
            ctx.exit(INTERRUPTED)


def _report(message: str, error: BaseException) -> None:
    say("\n".join([message, *getattr(error, "__notes__", ())]))


@click.group(
    cls=Commands,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "show_default": True,
        "max_content_width": 110,
    },
)
@click.version_option(package_name="bluewatch")
def main() -> None:
    """Call each p-value of a stream suspect or not, at once, with a bound on false alarms.

    Start with `bluewatch demo`, or `bluewatch replay FILE` for a recording of your own.
    """
    quiet_libraries()
    # Imports and batches make many objects and few cycles, so looking for those often is waste.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)

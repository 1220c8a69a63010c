"""One module per command, each exposing `command`.

`--help` imports them all, so each imports its machinery inside the command's body.
"""

import importlib
import pkgutil

import click

NAMES = [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]


def load(name: str) -> click.Command:
    command: click.Command = importlib.import_module(f".{name.replace('-', '_')}", __name__).command
    return command

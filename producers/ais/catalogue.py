"""The built-in detectors by name. Each is the `DETECTOR` of a module, loaded only if it is used."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from producers.ais.detector import Detector

NAMES = ("jumps", "dark", "mismatch", "place")
DEFAULT = ("jumps",)


def detectors(names: Sequence[str] = (), score: str | None = None) -> list["Detector"]:
    """A user's `score` comes first, and stands in for the default detectors."""
    from producers.ais.score import load_score

    chosen = names or (() if score else DEFAULT)
    built_in = [import_module(f"producers.ais.{name}").DETECTOR for name in NAMES if name in chosen]
    return [load_score(score), *built_in] if score else built_in

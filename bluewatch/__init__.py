"""Online false-discovery-rate control for streams of p-values.

`replay` tests a recording, and `Calibration` makes p-values of a classifier's scores.
`pipeline.fdr` has the procedures themselves.
"""

from typing import TYPE_CHECKING, Any

from producers.base.errors import BluewatchError

if TYPE_CHECKING:
    from bluewatch.api import Result, replay
    from producers.calibration import Calibration

__all__ = ["BluewatchError", "Calibration", "Result", "replay"]


def __getattr__(name: str) -> Any:
    """The command starts faster for not loading the API."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from bluewatch import api

    return getattr(api, name)

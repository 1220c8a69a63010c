"""Every procedure's name, and the module whose function of that name builds its rule."""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from pipeline.fdr.errors import FdrError

if TYPE_CHECKING:
    from pipeline.fdr.kernel import Rule
    from pipeline.fdr.parameters import Parameters

_MODULES = {
    "paced": "paced",
    "lord": "investing",
    "saffron": "investing",
    "addis": "investing",
    "alpha-investing": "investing",
    "lord-recent": "investing",
    "foster-stine": "foster_stine",
    "lond": "spending",
    "lond-dependent": "spending",
    "alpha-spending": "spending",
    "online-fallback": "spending",
    "addis-spending": "spending",
    "lord-boost": "defences",
    "lord-milestones": "defences",
    "online-bh": "defences",
    "lord-bh": "defences",
}

NAMES = tuple(_MODULES)
NEED_HORIZON = ("online-bh", "lord-bh")
"""These keep every p-value, so they must be told how many will come."""
MAX_KEPT = 50_000
"""Their largest horizon: a test moves up to that many numbers, and a checkpoint holds them."""


def builder(name: str) -> Callable[[float, int, "Parameters"], "Rule"]:
    if name not in NAMES:
        raise FdrError(f"There is no procedure {name!r}. The procedures are: {', '.join(NAMES)}.")
    module = importlib.import_module(f"{__package__}.{_MODULES[name]}")
    build: Callable[[float, int, Parameters], Rule] = getattr(module, name.replace("-", "_"))
    return build

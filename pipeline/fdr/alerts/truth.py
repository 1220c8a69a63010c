"""Counts of vessels by their truth. Nothing here is read by the rule."""

from typing import Any

from producers.base.arrays import ALTERNATIVE, NULL
from producers.base.jit import compiled

_UNLABELLED, _INNOCENT, _SUSPECT = range(3)


@compiled
def count_report(books: Any, vessel: Any, truth: int) -> None:
    """A vessel is innocent from its first null, and a suspect from its first alternative."""
    was = vessel["truth"]
    now = _SUSPECT if truth == ALTERNATIVE else _INNOCENT if truth == NULL else _UNLABELLED
    if now > was:
        vessel["truth"] = now
        books["labelled"] += was == _UNLABELLED
        books["suspects"] += now == _SUSPECT
        if vessel["flagged"]:
            books["false_alerts"] -= was == _INNOCENT
            count_alert(books, vessel)


@compiled
def count_alert(books: Any, vessel: Any) -> None:
    books["true_alerts"] += vessel["truth"] == _SUSPECT
    books["false_alerts"] += vessel["truth"] == _INNOCENT

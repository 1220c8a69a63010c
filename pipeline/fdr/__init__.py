"""Online procedures: p-values in, levels and decisions out. No clocks, files or Kafka.

>>> from pipeline import fdr
>>> tester = fdr.create("lord", alpha=0.05)
>>> levels, rejected = tester.test_many([0.0001, 0.7, 0.0003])
>>> rejected.tolist()
[True, False, True]
>>> fdr.restore(tester.snapshot()).test(0.001) == tester.test(0.001)
True

Importing this package loads neither numpy nor numba; `create` loads the one kernel that it needs.
"""

from typing import TYPE_CHECKING, Any

from pipeline.fdr.errors import DamagedSnapshot, FdrError, NewerSnapshot
from pipeline.fdr.guarantee import Guarantee
from pipeline.fdr.registry import MAX_KEPT, NAMES, NEED_HORIZON

if TYPE_CHECKING:
    from pipeline.fdr.tester import Decision, Tester

__all__ = [
    "MAX_KEPT",
    "NAMES",
    "NEED_HORIZON",
    "DamagedSnapshot",
    "Decision",
    "FdrError",
    "Guarantee",
    "NewerSnapshot",
    "Tester",
    "create",
    "restore",
]


def create(
    name: str = "paced", /, alpha: float = 0.05, partitions: int = 1, **params: float | str
) -> "Tester":
    """A fresh tester: one of `partitions` that keep the bound `alpha` on their merged output.

    `params` are the procedure's own (docs/reference/procedures.md). `lambda_` stands for `lambda`.
    """
    from pipeline.fdr.tester import Tester

    return Tester(name, alpha, partitions, params)


def restore(snapshot: bytes) -> "Tester":
    """The tester that wrote `snapshot`. Raises DamagedSnapshot or NewerSnapshot."""
    from pipeline.fdr.tester import Tester

    return Tester.restore(snapshot)


def __getattr__(name: str) -> Any:
    if name in ("Decision", "Tester"):
        from pipeline.fdr import tester

        return getattr(tester, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

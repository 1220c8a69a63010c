"""What to test with, and what Red does: the settings that decisions depend on."""

from collections.abc import Iterable
from functools import lru_cache

import msgspec

from pipeline import fdr
from pipeline.fdr.guarantee import UNDER_A_CEILING
from producers.base.errors import BluewatchError

ATTACKS = ("single", "informed", "blind", "mask", "forge")
MAX_PARTITIONS = 256
MAX_SHADOWS = 8


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """Equal plans give equal decisions on equal input, in-process and through Kafka."""

    procedure: str = "paced"
    alpha: float = 0.05
    params: dict[str, float | str] = {}
    partitions: int = 1
    p_floor: float | None = None
    p_ceiling: float | None = None
    attack: str | None = None
    zeta: float = 0.1
    seed: int = 0
    shadows: tuple[str, ...] = ()
    """Procedures run for comparison only, each as NAME or NAME,PARAM=VALUE,..."""
    alerts: bool = True
    allowance: float = 0.0
    """False alerts a day that the operator accepts on top of alpha's share."""
    overt: bool = False
    """Whether Blue is shown Red's thefts, which only a simulation can do."""

    def tester(self) -> "fdr.Tester":
        """A fresh tester for one of the plan's partitions."""
        return self._create(self.procedure, self.params)

    def guarantee(self, scaled: bool = False) -> str:
        """`scaled` says that records have come with a ceiling of their own."""
        return self.tester().guarantee.describe(self.attack, scaled or bool(self.p_ceiling))

    def alert_guarantee(self, scaled: bool = False) -> str | None:
        if not self.alerts:
            return None
        if self.attack == "forge":
            return "none: forged p-values break every bound"
        extra = f", plus {self.allowance:g} false alerts a day" if self.allowance else ""
        caveat = "; under this attack, proven only in part" if self.attack else ""
        if scaled or self.p_ceiling:
            caveat = UNDER_A_CEILING + caveat
        return f"mFDR <= {self.alpha:g} over vessels{extra}, with independent vessels{caveat}"

    def shadow(self, shadow: str) -> "fdr.Tester":
        name, *pairs = shadow.split(",")
        return self._create(name, parse_params(pairs))

    def _create(self, procedure: str, params: dict[str, float | str]) -> "fdr.Tester":
        return _fresh(procedure, self.alpha, self.partitions, **params).copy()


@lru_cache(maxsize=32)
def _fresh(procedure: str, alpha: float, partitions: int, /, **params: float | str) -> "fdr.Tester":
    return fdr.create(procedure, alpha=alpha, partitions=partitions, **params)


def parse_params(pairs: Iterable[str]) -> dict[str, float | str]:
    """Turn NAME=VALUE pairs into a procedure's parameters."""
    params: dict[str, float | str] = {}
    for pair in pairs:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not (name and equals):
            raise BluewatchError(f"The parameter {pair!r} is not NAME=VALUE.")
        if name in ("alpha", "partitions"):
            raise BluewatchError(f"Set {name} with --{name}, not as a parameter.")
        try:
            params[name] = float(value)
        except ValueError:
            params[name] = value
    return params

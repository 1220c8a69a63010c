"""What a procedure promises, with and without Red. Proofs: docs/evidence/procedures.md."""

from dataclasses import dataclass

INDEPENDENT = "independent nulls"
CONSERVATIVE = "independent, uniformly conservative nulls"
POSITIVE = "positively dependent p-values"
ANY = "any dependence"
UNDER_A_CEILING = "; under a ceiling, with independent reports and uniformly conservative nulls"
"""Given that it was forwarded, p / T is valid if the null is uniformly conservative. If reports
depend on each other, the fact that others were forwarded says that it is smaller still."""


@dataclass(frozen=True, slots=True)
class Guarantee:
    """`rate` is at most `alpha` at every fixed time, given `assumption`."""

    rate: str | None
    """None where nothing is proven."""
    alpha: float
    assumption: str = INDEPENDENT
    rate_under_theft: str = "mFDR"

    @property
    def proven(self) -> bool:
        return self.rate is not None

    def describe(self, attack: str | None = None, ceiling: bool = False) -> str:
        """One line for a summary.

        >>> Guarantee("FDR", 0.05).describe("blind")
        'mFDR <= 0.05 under theft, with independent nulls'
        """
        if not self.proven:
            return "none: this procedure has no proven bound"
        more = UNDER_A_CEILING if ceiling else ""
        if attack is None:
            return f"{self.rate} <= {self.alpha:g} at every time, with {self.assumption}{more}"
        if attack == "forge":
            return "none: forgery breaks every procedure's bound"
        # Red's strikes make Blue's clock depend on the data, so dependence is no longer allowed.
        assumption = CONSERVATIVE if self.assumption == CONSERVATIVE else INDEPENDENT
        harm = "masking" if attack == "mask" else "theft"
        return f"{self.rate_under_theft} <= {self.alpha:g} under {harm}, with {assumption}{more}"

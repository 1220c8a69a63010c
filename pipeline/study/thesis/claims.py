"""The numbers that the thesis states, beside ours."""

from typing import NamedTuple

from pipeline.study.simulation import Case
from pipeline.study.thesis.charts import Row
from pipeline.study.thesis.sweeps import Effort, Outcomes, case

TOLERANCE = 0.02


class Claim(NamedTuple):
    figure: str
    what: str
    case: Case
    measure: str
    stated: float

    def row(self, effort: Effort, outcomes: Outcomes) -> Row:
        ours = getattr(outcomes[effort.applied(self.case)], self.measure)
        return {
            "figure": self.figure,
            "case": self.what,
            "measure": self.measure,
            "thesis": self.stated,
            "ours": round(ours.mean, 3),
            "se": round(ours.se, 3),
            "verdict": "agrees" if abs(ours.mean - self.stated) <= TOLERANCE else "differs",
        }


def _milestones(m: int, measure: str, stated: float) -> Claim:
    what = f"lord-milestones, m = {m}, informed 0.1"
    return Claim("4.9", what, case("lord-milestones", "informed", m=m), measure, stated)


CLAIMS = (
    Claim("4.2", "lord", case(), "power", 0.28),
    Claim("4.2", "lord, single", case("lord", "single"), "power", 0.20),
    Claim("4.5", "lord-boost, single", case("lord-boost", "single"), "power", 0.26),
    Claim("4.8", "lord", case(), "power", 0.29),
    Claim("4.8", "lord, informed 0.1", case("lord", "informed"), "power", 0.23),
    _milestones(1000, "fdr", 0.013),
    _milestones(1, "fdr", 0.34),
    _milestones(1000, "power", 0.26),
    _milestones(100, "power", 0.28),
    _milestones(1, "power", 0.9),
    Claim(
        "4.14", "lord-bh, blind 0.5", case("lord-bh", "blind", zeta=0.5, reps=2000), "power", 0.28
    ),
)

"""Figures as plans for simulation: which cases to run, and what to plot of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from pipeline.stages.plan import Plan
from pipeline.study.simulation import Case, Outcome
from pipeline.study.thesis.charts import Chart, Curve, Panel, Row

ALPHA = Plan().alpha
Outcomes = Mapping[Case, Outcome]
Series = Mapping[str, Sequence[Case]]

_LABELS = {
    "pi1": "share of alternatives",
    "mu": "mean of the alternatives",
    "n": "tests",
    "fdr": "FDR",
}
_FEWEST_REPS = 20


def case(procedure: str = "lord", attack: str | None = None, **settings: Any) -> Case:
    """The thesis's stream: 1,000 tests, 10% of them alternatives of mean 3, and no alerts."""
    return vary(Case(Plan(procedure=procedure, attack=attack, alerts=False)), **settings)


def vary(base: Case, **settings: Any) -> Case:
    """`base` with other values for its own fields, its plan's, or its procedure's parameters."""
    for name, value in settings.items():
        if hasattr(base, name):
            base = replace(base, **{name: value})
        else:
            change = {name: value}
            if not hasattr(base.plan, name):
                change = {"params": base.plan.params | change}
            base = replace(base, plan=msgspec.structs.replace(base.plan, **change))
    return base


@dataclass(frozen=True)
class Effort:
    """The seed, and the share of the full replication counts to run."""

    seed: int = 0
    scale: float = 1.0

    def applied(self, full: Case) -> Case:
        return vary(full, seed=self.seed, reps=max(round(full.reps * self.scale), _FEWEST_REPS))


@dataclass(frozen=True)
class View:
    """One panel, with a curve for each series. `x` and `y` name columns of the figure's numbers."""

    x: str
    y: str
    series: Series
    title: str = ""
    noted: Sequence[int] = ()
    """The values of m to write beside their points."""

    def panel(self, effort: Effort, outcomes: Outcomes) -> Panel:
        x, y, curves = self.x, self.y, []
        for label, cases in self.series.items():
            rows = [_row(label, effort.applied(case), outcomes) for case in cases]
            table = {name: [row[name] for row in rows] for name in rows[0]}
            errors = table.get(f"{x}_se"), table[f"{y}_se"]
            notes = [str(m) if m in self.noted else "" for m in table["m"]]
            curves.append(Curve(label, table[x], table[y], *errors, notes))
        labels = _LABELS.get(x, x), _LABELS.get(y, y)
        bound = ALPHA if y == "fdr" else None
        return Panel(*labels, curves, self.title, log_x=x == "n", bound=bound)


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    caption: str
    views: Sequence[View]

    def cases(self, effort: Effort) -> list[tuple[str, Case]]:
        series = [item for view in self.views for item in view.series.items()]
        return [(label, effort.applied(case)) for label, cases in series for case in cases]

    def chart(self, effort: Effort, outcomes: Outcomes) -> Chart:
        labelled = dict.fromkeys(self.cases(effort))
        reps = max(case.reps for _, case in labelled)
        return Chart(
            self.name,
            self.title,
            f"{self.caption} {reps:,} streams a point.",
            [view.panel(effort, outcomes) for view in self.views],
            [_row(label, case, outcomes) for label, case in labelled],
        )


def _row(label: str, case: Case, outcomes: Outcomes) -> Row:
    plan, outcome = case.plan, outcomes[case]
    return {
        "series": label,
        "procedure": plan.procedure,
        "m": plan.params.get("m"),
        "attack": plan.attack,
        "zeta": None if plan.attack in (None, "single") else plan.zeta,
        "n": case.n,
        "pi1": case.pi1,
        "mu": case.mu,
        "reps": case.reps,
        "power": outcome.power.mean,
        "power_se": outcome.power.se,
        "fdr": outcome.fdr.mean,
        "fdr_se": outcome.fdr.se,
        "mfdr": outcome.mfdr,
    }

"""Figures as plans for simulation: which cases to run, and what to plot of each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from pipeline.stages.plan import Plan
from pipeline.study.simulation import Case, Outcome
from pipeline.study.thesis.charts import Chart, Curve, Panel, Row

ALPHA = Plan().alpha
Outcomes = Mapping[Case, Outcome]

_LABELS = {
    "pi1": "share of alternatives",
    "mu": "mean of the alternatives",
    "zeta": "zeta",
    "n": "tests",
    "power": "power",
    "fdr": "FDR",
}
_FEWEST_REPS = 20


def case(procedure: str = "lord", attack: str | None = None, **settings: Any) -> Case:
    """The thesis's stream: 1,000 tests, 10% of them alternatives of mean 3."""
    return vary(Case(Plan(procedure=procedure, attack=attack)), **settings)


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
class Sweep:
    """One curve: `base` with `setting` at each of `values`. By default, `base` alone."""

    label: str
    base: Case
    setting: str = "pi1"
    values: Sequence[float] = (0.1,)
    noted: Sequence[float] = ()
    """The values to write beside their points."""

    def cases(self, effort: Effort) -> list[Case]:
        return [effort.applied(vary(self.base, **{self.setting: v})) for v in self.values]

    def curve(self, x: str, y: str, effort: Effort, outcomes: Outcomes) -> Curve:
        def estimates(measure: str) -> tuple[Sequence[float], Sequence[float] | None]:
            if measure == self.setting:
                return self.values, None
            found = [getattr(outcomes[case], measure) for case in self.cases(effort)]
            return [estimate.mean for estimate in found], [estimate.se for estimate in found]

        (xs, x_se), (ys, y_se) = estimates(x), estimates(y)
        notes = [f"{value:g}" if value in self.noted else "" for value in self.values]
        return Curve(self.label, xs, ys, x_se, y_se, notes)


@dataclass(frozen=True)
class View:
    """One panel. `x` and `y` are each "power", "fdr" or the sweeps' setting."""

    x: str
    y: str
    sweeps: Sequence[Sweep]
    title: str = ""

    def panel(self, effort: Effort, outcomes: Outcomes) -> Panel:
        return Panel(
            _LABELS[self.x],
            _LABELS[self.y],
            [sweep.curve(self.x, self.y, effort, outcomes) for sweep in self.sweeps],
            self.title,
            log_x=self.x == "n",
            bound=ALPHA if self.y == "fdr" else None,
        )


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    caption: str
    views: Sequence[View]

    def cases(self, effort: Effort) -> Iterator[tuple[str, Case]]:
        for view in self.views:
            for sweep in view.sweeps:
                yield from ((sweep.label, case) for case in sweep.cases(effort))

    def chart(self, effort: Effort, outcomes: Outcomes) -> Chart:
        labelled = dict.fromkeys(self.cases(effort))
        reps = max(case.reps for _, case in labelled)
        return Chart(
            self.name,
            self.title,
            f"{self.caption} {reps:,} streams a point.",
            [view.panel(effort, outcomes) for view in self.views],
            [_row(label, case, outcomes[case]) for label, case in labelled],
        )


def _row(label: str, case: Case, outcome: Outcome) -> Row:
    plan = case.plan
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

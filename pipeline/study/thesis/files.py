"""Runs the study's parts and turns them into files."""

from base64 import b64encode

from pipeline.pages import as_png, render
from pipeline.study.simulation import Case
from pipeline.study.thesis import cascade, illustrations
from pipeline.study.thesis.charts import Chart, as_csv, draw
from pipeline.study.thesis.claims import CLAIMS, TOLERANCE
from pipeline.study.thesis.experiments import OURS, THESIS
from pipeline.study.thesis.sweeps import ALPHA, Effort, Outcomes


def cases(effort: Effort) -> list[Case]:
    """All that must be simulated, once each."""
    drawn = [case for experiment in (*THESIS, *OURS) for _, case in experiment.cases(effort)]
    return list(dict.fromkeys(drawn + [effort.applied(claim.case) for claim in CLAIMS]))


def files(effort: Effort, outcomes: Outcomes) -> dict[str, bytes]:
    """Each file's name and content."""
    thesis = [experiment.chart(effort, outcomes) for experiment in THESIS]
    thesis += [illustrations.histogram(effort.seed), illustrations.sequences()]
    thesis.sort(key=_number)
    ours = [cascade.chart(effort), *(experiment.chart(effort, outcomes) for experiment in OURS)]
    claims = [claim.row(effort, outcomes) for claim in CLAIMS]
    made = {"claims.csv": as_csv(claims)}
    for chart in thesis + ours:
        made[f"{chart.name}.csv"] = as_csv(chart.rows)
        made[f"{chart.name}.png"] = as_png(draw(chart))
    made["index.html"] = render(
        "study/thesis/page.html",
        title="Online testing with corrupted data",
        seed=effort.seed,
        alpha=ALPHA,
        tolerance=TOLERANCE,
        claims=claims,
        sections={"The thesis's figures": thesis, "Beyond the thesis": ours},
        base64={name: b64encode(content).decode() for name, content in made.items()},
    )
    return made


def _number(chart: Chart) -> list[int]:
    return [int(part) for part in chart.name.removeprefix("figure-").split(".")]

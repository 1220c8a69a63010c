"""Runs the study's parts and turns them into files."""

from pipeline.study.simulation import Case
from pipeline.study.thesis import cascade, illustrations
from pipeline.study.thesis.charts import Chart, as_csv, as_png
from pipeline.study.thesis.claims import CLAIMS
from pipeline.study.thesis.experiments import OURS, THESIS
from pipeline.study.thesis.page import page
from pipeline.study.thesis.sweeps import Effort, Outcomes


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
    pictures = {chart.name: as_png(chart) for chart in thesis + ours}
    claims = [claim.row(effort, outcomes) for claim in CLAIMS]
    sections = {"The thesis's figures": thesis, "Beyond the thesis": ours}
    return {
        **{f"{chart.name}.csv": as_csv(chart.rows) for chart in thesis + ours},
        **{f"{name}.png": picture for name, picture in pictures.items()},
        "claims.csv": as_csv(claims),
        "index.html": page(sections, pictures, claims, effort),
    }


def _number(chart: Chart) -> list[int]:
    return [int(part) for part in chart.name.removeprefix("figure-").split(".")]

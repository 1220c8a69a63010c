"""Gathers a replay's decisions, and fills in page.html."""

from typing import BinaryIO

from pipeline.pages import render
from pipeline.replay.engine import Outcome
from pipeline.replay.report.charts import charts
from pipeline.replay.report.timeline import Timeline
from pipeline.replay.summary import Summary
from pipeline.replay.vessels import MAX_VESSELS, VesselTally

LISTED_VESSELS = 200


class Report:
    def __init__(self) -> None:
        self._timeline = Timeline()
        self._vessels = VesselTally()

    def add(self, outcome: Outcome) -> None:
        self._timeline.add(outcome.records)
        self._vessels.add(outcome.records)

    def write(self, file: BinaryIO, title: str, summary: Summary) -> None:
        page = render(
            "replay/report/page.html",
            title=title,
            facts=summary.vessel_facts() + summary.report_facts(),
            warnings=summary.warnings(),
            charts=charts(self._timeline, summary.plan.alpha),
            tally=self._vessels.summary(),
            listed=self._vessels.flagged(LISTED_VESSELS),
            max_vessels=MAX_VESSELS,
        )
        file.write(page)

"""Gathers a replay's decisions, and fills in page.html."""

from collections.abc import Sequence
from typing import BinaryIO

from pipeline.pages import render
from pipeline.replay.report.charts import charts
from pipeline.replay.report.timeline import Timeline
from pipeline.replay.vessels import MAX_VESSELS, VesselTally
from producers.observation.batch import Batch

LISTED_VESSELS = 200


class Report:
    def __init__(self) -> None:
        self._timeline = Timeline()

    def add(self, records: Batch) -> None:
        self._timeline.add(records)

    def write(
        self,
        file: BinaryIO,
        title: str,
        facts: Sequence[tuple[str, str]],
        warnings: Sequence[str],
        alpha: float,
        vessels: VesselTally,
    ) -> None:
        """`facts` are the summary's lines, as names and values."""
        page = render(
            "replay/report/page.html",
            title=title,
            facts=facts,
            warnings=warnings,
            charts=charts(self._timeline, alpha),
            tally=vessels.summary(),
            listed=vessels.flagged(LISTED_VESSELS),
            max_vessels=MAX_VESSELS,
        )
        file.write(page)

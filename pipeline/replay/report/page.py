"""Gathers a replay's alerts and decisions, and fills in page.html."""

from typing import BinaryIO

from pipeline.pages import render
from pipeline.replay.engine import Outcome
from pipeline.replay.report import charts, wording
from pipeline.replay.report.clock import Clock
from pipeline.replay.report.logbook import MAX_VESSELS, Logbook
from pipeline.replay.report.timeline import Timeline
from pipeline.replay.summary import Summary
from pipeline.stages.stage import NO_PROMISE

LISTED_VESSELS = 200


class Report:
    def __init__(self) -> None:
        self._timeline = Timeline()
        self._logbook = Logbook()

    def add(self, outcome: Outcome) -> None:
        self._timeline.add(outcome)
        self._logbook.add(outcome)

    def write(self, file: BinaryIO, title: str, summary: Summary) -> None:
        timeline, logbook, plan = self._timeline, self._logbook, summary.plan
        alerts, clock = summary.alerts(), Clock.of(timeline)
        page = render(
            "replay/report/page.html",
            title=title,
            records=timeline.records,
            invalid=summary.result()["invalid"],
            clock=clock,
            warnings=summary.warnings(),
            plan=plan,
            alerts=alerts,
            calm=summary.alerts("unattacked_alerts"),
            promise=wording.promise(plan),
            flagged=wording.table(logbook.flagged(LISTED_VESSELS)),
            listable=logbook.count_flagged(),
            unlisted=logbook.unlisted,
            max_vessels=MAX_VESSELS,
            watchlist=wording.table(summary.watchlist()),
            no_promise=NO_PROMISE,
            vessel_charts=charts.of_vessels(timeline, clock, logbook, alerts, plan.alpha),
            facts=summary.report_facts(),
            report_charts=charts.of_reports(timeline, clock, plan.alpha),
        )
        file.write(page)

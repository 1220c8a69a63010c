"""Fill numba's cache, by running every procedure, Red, the alerts and the AIS detectors once."""

from collections import Counter

import numpy as np

from pipeline.fdr.registry import NAMES, NEED_HORIZON
from pipeline.replay.engine import LocalEngine
from pipeline.replay.report import Report
from pipeline.stages.outputs import ALERTS, DECISIONS
from pipeline.stages.plan import Plan
from pipeline.topics.wire import outbox
from producers.ais import catalogue
from producers.ais.fixes import FIX
from producers.ais.windows import Span, Windowing, cut
from producers.observation.encoding import json_lines
from producers.simulator import Fleet, Scenario, simulate_vessels

RECORDS = 100


def compile_procedures() -> None:
    (batch,) = simulate_vessels(Scenario(), 0, RECORDS)
    for name in NAMES:
        params: dict[str, float | str] = {"horizon": RECORDS} if name in NEED_HORIZON else {}
        plan = Plan(procedure=name, params=params, partitions=2, p_floor=0.01, attack="blind")
        json_lines(LocalEngine(plan).decide(batch).decisions, DECISIONS.added)


def compile_alerts() -> None:
    (batch,) = simulate_vessels(Fleet(reports=2), 0, RECORDS)
    for allowance in (0.0, 1.0):
        outcome = LocalEngine(Plan(allowance=allowance)).decide(batch)
        list(outbox(outcome.alerts, ALERTS.added).batches(1))
        Report().add(outcome)


def compile_detectors() -> None:
    fixes = np.zeros(RECORDS, FIX)
    fixes["time"] = np.arange(RECORDS)
    (windows,) = cut([Span(fixes, 0)], Windowing(), Counter(), Counter())
    for detector in catalogue.detectors(catalogue.NAMES):
        detector.start()(windows)


if __name__ == "__main__":
    compile_procedures()
    compile_alerts()
    compile_detectors()

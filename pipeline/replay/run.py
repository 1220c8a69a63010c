"""One replay, from its batches to its files."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from pipeline.replay.engine import Engine, LocalEngine, Outcome
from pipeline.replay.summary import Summary
from pipeline.stages.outputs import ALERTS, DECISIONS
from pipeline.stages.plan import Plan
from pipeline.topics.deployment import Deployment
from producers.observation.batch import Batch
from producers.tables.output import atomic_output, table_writer


class Files(NamedTuple):
    out: str | None = None
    alerts: str | None = None
    report: str | None = None


def replay(
    title: str,
    inputs: Sequence[str],
    read: Callable[[], Iterable[Batch]],
    plan: Plan,
    deployment: Deployment | None,
    files: Files,
    each: Callable[[Outcome], None],
) -> Summary:
    """`inputs` are the files that `read` opens. What can fail early, does."""
    engine: Engine = LocalEngine(plan)
    with ExitStack() as stack:
        if files.out:
            write = stack.enter_context(table_writer(files.out, DECISIONS.added, inputs))
        if files.alerts:
            alert = stack.enter_context(table_writer(files.alerts, ALERTS.added, inputs))
        if files.report:
            from pipeline.replay.report import Report

            report, page = Report(), stack.enter_context(atomic_output(files.report, inputs))
        batches = read()
        if deployment is not None:
            from pipeline.replay.kafka_engine import kafka_engine

            engine = stack.enter_context(kafka_engine(deployment, plan))
        summary = Summary(plan, engine)
        for outcome in map(summary.decide, batches):
            if files.out:
                write(outcome.decisions)
            if files.alerts and outcome.alerts:
                alert(outcome.alerts)
            if files.report:
                report.add(outcome)
            each(outcome)
        if files.report:
            report.write(page, title, summary)
    return summary

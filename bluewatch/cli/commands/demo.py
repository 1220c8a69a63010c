"""`bluewatch demo`."""

import sys
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from bluewatch.cli import kafka_options, options
from bluewatch.cli.simulator_options import feed_options
from bluewatch.cli.terminal import say
from pipeline.stages.plan import Plan

if TYPE_CHECKING:
    from pipeline.replay.engine import Engine
    from producers.simulator import Fleet, Scenario

WATCHABLE_RATE = 200
SHOW_SECONDS = 10


@click.command()
@options.records
@click.option("--rate", type=options.POSITIVE, help="Records a second.")
@click.option("--no-red", is_flag=True, help="Leave the feed unattacked.")
@click.option("--in-process", is_flag=True, help="Run the same stages without Kafka.")
@options.as_json
@options.config
@options.plan_with_shadows
@kafka_options.metrics_port
@feed_options(in_range=100, reports=10, rho=0.5, turn=True)
def command(
    records: int | None,
    rate: float | None,
    no_red: bool,
    in_process: bool,
    as_json: bool,
    plan: Plan,
    metrics_port: int | None,
    model: "Scenario | Fleet",
) -> None:
    """Watch it all at work: Kafka, simulated vessels, Red and the tester.

    Unless told otherwise vessels come and go and some turn suspect, Red steals blindly, and LORD
    runs beside the tester for comparison.
    """
    from bluewatch.cli.live import live_view
    from bluewatch.cli.results import show_summary
    from pipeline.replay.engine import LocalEngine
    from pipeline.replay.summary import Summary
    from producers.pacing import at_rate
    from producers.simulator import simulate_vessels

    rival = "paced" if plan.procedure == "lord" else "lord"
    attack = None if no_red else plan.attack or "blind"
    plan = replace(plan, attack=attack, shadows=plan.shadows or (rival,))
    batches = simulate_vessels(model, plan.seed, records)
    if rate or not records or sys.stderr.isatty():
        batches = at_rate(batches, rate or max(WATCHABLE_RATE, (records or 0) / SHOW_SECONDS), 0.1)

    engine: Engine = LocalEngine(plan)
    where = "in-process, without Kafka"
    with ExitStack() as stack:
        if not in_process and (started := _start_kafka(stack, plan, metrics_port)):
            engine, where = started
        say(f"Running {where}")
        summary = Summary(plan, engine)
        with suppress(KeyboardInterrupt), live_view(summary, where, records) as show:
            for batch in batches:
                show(summary.decide(batch))
    show_summary(summary, as_json)


def _start_kafka(stack: ExitStack, plan: Plan, port: int | None) -> "tuple[Engine, str] | None":
    from pipeline.kafka.broker.jars import NoBrokerError
    from pipeline.kafka.broker.settings import LOOPBACK
    from pipeline.kafka.broker.temporary import temporary_broker
    from pipeline.kafka.connection import Connection
    from pipeline.replay.kafka_engine import kafka_engine
    from pipeline.topics.deployment import Deployment
    from pipeline.worker.endpoints import listen, url

    listener = stack.enter_context(listen(LOOPBACK, port))
    try:
        broker = stack.enter_context(temporary_broker(say))
    except NoBrokerError as error:
        say(f"Docker is not at hand. {error}")
        return None
    engine = stack.enter_context(
        kafka_engine(Deployment(Connection(broker), "demo"), plan, listener)
    )
    return engine, f"on Kafka at {broker}, metrics at {url(listener)}"

"""`bluewatch worker`."""

from contextlib import suppress

import click

from bluewatch.cli import kafka_options, options
from bluewatch.cli.logs import log_as_json
from pipeline.stages.plan import Plan
from pipeline.topics.deployment import Deployment
from pipeline.topics.refusal import RefusedError


@click.command()
@options.config
@options.plan_with_shadows
@options.setting(
    "--allow-unproven", is_flag=True, help="Allow a procedure that has no FDR guarantee."
)
@kafka_options.metrics_port
@options.setting(
    "--metrics-host", metavar="ADDRESS", default="127.0.0.1", help="Where the endpoints listen."
)
@options.setting(
    "--session-timeout",
    type=options.Number(1, 20),
    default=10.0,
    help="Seconds of silence after which other workers take over this one's partitions.",
)
@options.setting(
    "--log-level",
    type=click.Choice(["debug", "info", "warning"], case_sensitive=False),
    default="info",
    help="`debug` adds the Kafka client's messages.",
)
@kafka_options.deployment
def command(
    deployment: Deployment,
    plan: Plan,
    allow_unproven: bool,
    metrics_host: str,
    metrics_port: int | None,
    session_timeout: float,
    log_level: str,
) -> None:
    """Decide every observation on a topic, exactly once, until stopped.

    Creates the topics that are missing and goes on from its checkpoints. Start several with the
    same options to share the partitions. Exits with 3 when going on could void the guarantee.
    """
    with suppress(KeyboardInterrupt):  # a stop that comes while it loads is a clean one too
        from pipeline.worker.endpoints import listen
        from pipeline.worker.process import serve

        if not (plan.tester().guarantee.proven or allow_unproven):
            raise RefusedError(
                f"{plan.procedure} has no guarantee: its false discovery rate can exceed alpha. "
                "Choose another --procedure, or pass --allow-unproven."
            )
        log_as_json(log_level)
        with listen(metrics_host, metrics_port) as listener:
            serve(deployment, plan, listener, session_timeout)

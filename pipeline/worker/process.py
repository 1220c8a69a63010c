"""A worker as a process: its endpoints, its signals and its end."""

import asyncio
import logging
import signal
import socket

import uvloop

from pipeline.kafka.clients import explained
from pipeline.stages.plan import Plan
from pipeline.topics.deployment import Deployment
from pipeline.worker.endpoints import serving, url
from pipeline.worker.worker import running_worker

log = logging.getLogger(__name__)


def serve(
    deployment: Deployment, plan: Plan, listener: socket.socket, session_seconds: float
) -> None:
    """Run until SIGTERM or Ctrl-C, either of which lets open transactions finish."""
    # Not asyncio.run, which would wait for clients that cannot close while the broker is down.
    loop = uvloop.new_event_loop()
    asyncio.set_event_loop(loop)
    with explained(deployment.connection):
        loop.run_until_complete(_serve(deployment, plan, listener, session_seconds))
    log.info("worker stopped")


async def _serve(
    deployment: Deployment, plan: Plan, listener: socket.socket, session_seconds: float
) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with (
        running_worker(deployment, plan, session_seconds) as worker,
        serving(worker, listener),
    ):
        fields = {
            "deployment": deployment.prefix,
            "procedure": plan.procedure,
            "guarantee": plan.guarantee(),
            "attack": plan.attack,
            "metrics": url(listener),
        }
        log.info("worker started", extra=fields)
        ends = [asyncio.create_task(stop.wait()), *(each.task for each in worker.supervisors)]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        worker.check()

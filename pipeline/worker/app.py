"""The Faust app: the pipeline's two agents.

    observations -> [injector -> delivered] -> tester -> decisions, discoveries, metrics

Faust's own consumer and producer stay off. Its exactly-once mode can commit an event apart from
its outputs, and its machinery costs about 100 microseconds an event. So an event is a partition's
whole fetch, and an agent writes through that partition's own transactions.
"""

import asyncio
import logging
from collections.abc import AsyncIterable

import faust
from faust.app.base import BootStrategy
from faust.types import ChannelT

from pipeline.stages.outputs import DECISIONS
from pipeline.stages.plan import MAX_PARTITIONS
from pipeline.topics import wire
from pipeline.topics.deployment import Topic
from pipeline.topics.roles import RED, TESTER
from pipeline.worker.fetch import Fetch

OPEN_TRANSACTIONS = 8
"""For each agent. With the sizes of a fetch and a step, it bounds the memory in use."""


async def injector(fetches: AsyncIterable[Fetch]) -> None:
    """Red: strikes some of the observations, and delivers what is left."""
    async for fetch in fetches:
        with fetch as partition:
            for step in fetch.steps():
                flow = partition.chain.process(partition.read(step))
                outputs = {Topic.DELIVERED: wire.delivered(flow), **wire.emitted(flow)}
                del flow  # only bytes wait for the broker
                await partition.commit(step, outputs)


async def tester(fetches: AsyncIterable[Fetch]) -> None:
    """Blue: decides each observation, or each that Red has delivered."""
    async for fetch in fetches:
        with fetch as partition:
            for step in fetch.steps():
                flow = partition.chain.process(partition.read(step))
                decisions = wire.outbox(flow.batch, DECISIONS.added)
                outputs = {
                    Topic.DECISIONS: decisions,
                    Topic.DISCOVERIES: decisions.where(flow.batch.rejected),
                    **wire.emitted(flow),
                }
                del flow, decisions
                await partition.commit(step, outputs)


AGENTS = {RED.name: injector, TESTER.name: tester}


class AgentsOnly(BootStrategy):
    enable_kafka = False
    enable_web = False
    enable_sensors = False


class App(faust.App):
    BootStrategy = AgentsOnly
    logger = logging.getLogger("faust.app")

    def __init__(self) -> None:
        super().__init__("bluewatch", loop=asyncio.get_running_loop())

    async def on_first_start(self) -> None:
        """There are no tables, so no folders are made. No rebalance will open the channels."""
        self.flow_control.resume()

    def add_agent(self, role: str) -> ChannelT[Fetch]:
        """Returns the channel that feeds it."""
        channel = self.channel(maxsize=MAX_PARTITIONS)
        self.agent(channel, concurrency=OPEN_TRANSACTIONS)(AGENTS[role])
        return channel

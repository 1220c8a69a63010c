"""The Faust app: an agent for the tester and, if asked for, one for Red.

Faust's own consumer and producer stay off. Its exactly-once mode can commit an event apart from
its outputs, and its machinery costs about 100 microseconds an event. So each agent reads a channel
whose events are whole fetches, and writes through transactions of its own.
"""

import asyncio
import logging
from collections.abc import AsyncIterable
from dataclasses import dataclass

import faust
from faust.app.base import BootStrategy

from pipeline.worker.membership import Dispatch, Fetched, Session


@dataclass(frozen=True)
class Round:
    """One fetch, of every partition that had records."""

    session: Session
    work: list[Fetched]
    done: asyncio.Future[Exception | None]


class AgentsOnly(BootStrategy):
    enable_kafka = False
    enable_web = False
    enable_sensors = False


class App(faust.App):
    BootStrategy = AgentsOnly
    logger = logging.getLogger("faust.app")

    async def on_first_start(self) -> None:
        """There are no tables, so no folders are made. No rebalance will open the channels."""
        self.flow_control.resume()

    def add_stage(self, name: str) -> Dispatch:
        """Define a stage's agent, and return the function that feeds it."""
        channel = self.channel(maxsize=1)

        @self.agent(channel, name=name)
        async def agent(rounds: AsyncIterable[Round]) -> None:
            async for round_ in rounds:
                # The error goes back to the session. Faust would restart the agent and go on.
                try:
                    await round_.session.process(round_.work)
                except Exception as error:
                    round_.done.set_result(error)
                else:
                    round_.done.set_result(None)
                round_.work.clear()

        async def dispatch(session: Session, work: list[Fetched]) -> None:
            round_ = Round(session, work, asyncio.get_running_loop().create_future())
            await channel.send(value=round_)
            if error := await asyncio.shield(round_.done):
                raise error

        return dispatch

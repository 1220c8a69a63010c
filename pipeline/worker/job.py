"""One agent's job in this process, and how it is going."""

import time
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from faust.types import ChannelT

from pipeline.checkpoints.format import Settings
from pipeline.stages.plan import Plan
from pipeline.topics.deployment import Deployment
from pipeline.topics.roles import Role

LATENCY_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class LoopCounters:
    """Unlike a tally, these are not checkpointed."""

    def __init__(self) -> None:
        self.transactions = 0
        self.aborted = 0
        self.failing = False
        """A transaction has failed, and no round has gone through since."""
        self.recoveries = 0
        self.restarts = 0
        self.latency_counts = [0] * (len(LATENCY_BUCKETS) + 1)
        self.latency_sum = 0.0
        self._ticked = time.monotonic()

    def tick(self) -> None:
        """The processing loop has come round."""
        self._ticked = time.monotonic()

    @property
    def silence(self) -> float:
        return time.monotonic() - self._ticked

    def committed(self, arrivals: Iterable[tuple[int, int]]) -> None:
        self.tick()
        self.transactions += 1
        now = time.time()
        for timestamp_ms, count in arrivals:
            seconds = max(0.0, now - timestamp_ms / 1000)
            self.latency_counts[bisect_left(LATENCY_BUCKETS, seconds)] += count
            self.latency_sum += seconds * count


@dataclass(frozen=True)
class Job:
    deployment: Deployment
    role: Role
    plan: Plan
    settings: Settings
    batch_bytes: int
    session_seconds: float
    channel: ChannelT[Any]
    """To the Faust agent."""
    counters: LoopCounters = field(default_factory=LoopCounters)

"""How one stage is doing in this process. Unlike a tally, this is not checkpointed."""

import time
from bisect import bisect_left
from collections.abc import Iterable

LATENCY_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Vitals:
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

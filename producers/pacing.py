"""Letting a feed out over time: at a set rate, or at a recording's own pace."""

import time
from collections.abc import Iterable, Iterator

import numpy as np

from producers.base.arrays import Floats
from producers.base.errors import BluewatchError
from producers.observation.batch import Batch
from producers.tables.times import epoch_seconds

TICK_SECONDS = 0.005


def first(batches: Iterable[Batch], records: int) -> Iterator[Batch]:
    for batch in batches:
        yield batch.slice(0, records)
        records -= len(batch)
        if records <= 0:
            return


def at_rate(batches: Iterable[Batch], rate: float, tick: float = TICK_SECONDS) -> Iterator[Batch]:
    """`rate` records a second, in slices at least `tick` seconds apart."""

    def schedule() -> Iterator[tuple[Batch, Floats]]:
        done = 0
        for batch in batches:
            yield batch, np.arange(done, done + len(batch)) / rate
            done += len(batch)

    return _release(schedule(), tick)


def at_speed(batches: Iterable[Batch], speed: float) -> Iterator[Batch]:
    """As the records' times say, `speed` times as fast.

    Order is kept: a record with no time, or an earlier one, goes with the record before it.
    """

    def schedule() -> Iterator[tuple[Batch, Floats]]:
        origin, latest = np.nan, 0.0
        for batch in filter(len, batches):
            times = epoch_seconds(batch.time)
            if np.isnan(origin):
                known = times[~np.isnan(times)]
                if not len(known):
                    raise BluewatchError(
                        "--speed needs times, and the recording starts with none. "
                        "Name the column with --time-column, or use --rate."
                    )
                origin = known[0]
            due = np.fmax.accumulate(np.fmax((times - origin) / speed, latest))
            latest = due[-1]
            yield batch, due

    return _release(schedule(), TICK_SECONDS)


def _release(schedule: Iterable[tuple[Batch, Floats]], tick: float) -> Iterator[Batch]:
    """Each record is due its number of seconds after the first, so delays do not add up."""
    started = None
    for batch, due in schedule:
        started = started or time.monotonic()
        done = 0
        while done < len(batch):
            elapsed = time.monotonic() - started
            ready = int(np.searchsorted(due, elapsed, side="right"))
            if ready > done:
                yield batch.slice(done, ready)
                done = ready
            if done < len(batch):
                wake = max(due[done], elapsed + tick)
                time.sleep(float(np.clip(started + wake - time.monotonic(), 0, 3600)))

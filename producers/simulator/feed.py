"""Simulated reports as observations, with names, ids and times."""

from collections.abc import Iterator
from itertools import count

import numpy as np
import pyarrow as pa

from producers.base.arrays import Ints
from producers.observation.batch import Batch
from producers.observation.columns import from_numpy, texts
from producers.simulator.fleet import Fleet
from producers.simulator.scenario import Scenario

BLOCK = 16_384
"""Records drawn at a time. Changing it changes what every seed gives."""
START = np.datetime64("2024-01-01T00:00:00")
RECORDS_PER_SECOND = 100
_FLEET_DIGITS = 6
"""Names have at least these many, and grow longer when they must."""


def simulate_vessels(model: Scenario | Fleet, seed: int, records: int | None) -> Iterator[Batch]:
    """The first `records` records of the seed's endless feed, or all of it."""
    digits = _FLEET_DIGITS if isinstance(model, Fleet) else len(str(model.vessels))
    starts = count(0, BLOCK) if records is None else range(0, records, BLOCK)
    for start, block in zip(starts, model.blocks(np.random.default_rng(seed), BLOCK), strict=False):
        batch = Batch(
            p_value=block.p_value,
            truth=block.truth,
            vessel_id=_names(block.vessel, digits),
            time=times(start, BLOCK),
            id=from_numpy(np.arange(start + 1, start + BLOCK + 1)).cast(pa.string()),
        )
        yield batch if records is None else batch.slice(0, records - start)


def times(start: int, records: int) -> pa.StringArray:
    """The simulated clock at `records` records in a row, after `start` others."""
    second = np.arange(start, start + records) // RECORDS_PER_SECOND
    clock = np.datetime_as_string(START + np.arange(second[0], second[-1] + 1), timezone="UTC")
    return texts(clock.tolist()).take(from_numpy(second - second[0]))


def _names(vessel: Ints, digits: int) -> pa.StringArray:
    import pyarrow.compute as pc  # slow to import, and a Monte Carlo run names no vessel

    padded = pc.ascii_lpad(from_numpy(vessel + 1).cast(pa.string()), digits, "0")
    return pc.binary_replace_slice(padded, 0, 0, "SIM")

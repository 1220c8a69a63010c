"""Fill numba's cache, by running every procedure, Red, the alerts and the AIS score once."""

from itertools import product

import numpy as np
import pyarrow as pa

from pipeline.fdr.registry import NAMES, NEED_HORIZON
from pipeline.fdr.vessels import vessel_keys
from pipeline.replay.engine import LocalEngine
from pipeline.stages.outputs import ALERTS, DECISIONS
from pipeline.stages.plan import Plan
from pipeline.stages.routing import route
from producers.ais.fixes import FIX
from producers.ais.jumps import jump_scores
from producers.ais.windows import Windows
from producers.observation.batch import Batch
from producers.observation.columns import text_buffers
from producers.observation.encoding import json_lines
from producers.simulator import Scenario, simulate_vessels

RECORDS = 100


def compile_procedures() -> None:
    (batch,) = simulate_vessels(Scenario(), 0, RECORDS)
    for name in NAMES:
        params: dict[str, float | str] = {"horizon": RECORDS} if name in NEED_HORIZON else {}
        plan = Plan(procedure=name, params=params, partitions=2, p_floor=0.01, attack="blind")
        json_lines(LocalEngine(plan).decide(batch).decisions, DECISIONS.added)


def compile_alerts() -> None:
    (batch,) = simulate_vessels(Scenario(), 0, RECORDS)
    for allowance in (0.0, 1.0):
        json_lines(LocalEngine(Plan(allowance=allowance)).decide(batch).alerts, ALERTS.added)


def compile_hashes() -> None:
    """numba compiles anew for a read-only array, and which are depends on where ids came from."""
    for kinds in product((bytes, bytearray), repeat=2):
        contents = np.array([0, 1], np.int32).tobytes(), b"a"
        buffers = [pa.py_buffer(kind(data)) for kind, data in zip(kinds, contents, strict=True)]
        ids = pa.StringArray.from_buffers(1, *buffers)
        vessel_keys(*text_buffers(ids))
        route(Batch(p_value=np.zeros(1), vessel_id=ids), 2, 0)


def compile_score() -> None:
    fixes = np.zeros(RECORDS, FIX)
    fixes["time"] = np.arange(RECORDS)
    start, stop = np.array([0]), np.array([RECORDS])
    jump_scores(Windows(fixes, start, stop, low=start, first=start, stop=stop, high=stop))


if __name__ == "__main__":
    compile_procedures()
    compile_alerts()
    compile_hashes()
    compile_score()

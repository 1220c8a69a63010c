"""`bluewatch replay` beside Arrow alone, each as a whole process."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.table import Row
from producers.simulator import Scenario, simulate_vessels
from producers.tables.output import write_recording

PYTHON = [sys.executable, "-c"]
BLUEWATCH = [sys.executable, "-m", "bluewatch"]

# The peer's own defaults: all cores, and the whole table in memory. Text stays text, as ours does.
READ = """
import sys, pyarrow, pyarrow.csv as csv
text = dict.fromkeys(["vessel_id", "time", "id"], pyarrow.string())
table = csv.read_csv(sys.argv[1], convert_options=csv.ConvertOptions(column_types=text))
"""
WRITE = "csv.write_csv(table, sys.argv[2])"
# Columns of the same types as a decision's, which cost the peer nothing to compute.
WIDEN = """
like = dict(partition="truth", index="id", level="p_value", rejected="truth", miscalibrated="truth")
like["run"] = "truth"
for name, source in like.items():
    table = table.append_column(name, table[source])
table = table.append_column("tested_p", pyarrow.nulls(len(table), pyarrow.float64()))
"""


# A child's peak memory starts at its parent's, so a small process stands between.
METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure(*command: str | Path) -> tuple[float, float]:
    """A process's seconds by the clock, and its peak memory in MB."""
    seconds, peak = map(float, subprocess.check_output([*PYTHON, METER, *command]).split())
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def interleaved(repeats: int, *commands: list[str | Path]) -> list[tuple[list[float], list[float]]]:
    """Each command's times and memory peaks. Taking turns spreads the machine's noise evenly."""
    rounds = [[measure(*command) for command in commands] for _ in range(repeats)]
    return [([s for s, _ in runs], [mb for _, mb in runs]) for runs in zip(*rounds, strict=True)]


def run(quick: bool) -> list[Row]:
    rows = 2_000_000 if quick else 10_000_000
    with tempfile.TemporaryDirectory() as folder:
        tiny, small, large, out, page = (
            Path(folder, name) for name in ("15.csv", "small.csv", "large.csv", "out.csv", "r.html")
        )
        for path, records in ((tiny, 15), (small, rows // 10), (large, rows)):
            write_recording(path, simulate_vessels(Scenario(), 7, records), [])
        measure(*BLUEWATCH, "replay", tiny)  # compiles the kernels
        short, help_, imports = interleaved(
            3 if quick else 7,
            [*BLUEWATCH, "replay", tiny],
            [*BLUEWATCH, "--help"],
            [*PYTHON, "import numba, pyarrow.csv"],
        )
        ours, tenth, peer, copy, plain, reported = interleaved(
            1 if quick else 3,
            [*BLUEWATCH, "replay", large, "--out", out],
            [*BLUEWATCH, "replay", small, "--out", out],
            [*PYTHON, READ + WIDEN + WRITE, large, out],
            [*PYTHON, READ + WRITE, large, out],
            [*BLUEWATCH, "replay", large],
            [*BLUEWATCH, "replay", large, "--report", page],
        )
    case = f"`replay --out`, {rows:,} rows"
    importing = "importing numba and pyarrow.csv"
    return [
        Row(case, "s", ours[0], "pyarrow reading them and writing as wide a table", peer[0], 0.5),
        Row(case, "s", ours[0], "pyarrow copying the narrower input", copy[0], None),
        Row(f"{case}, memory", "MB", ours[1], "the same on a tenth of the rows", tenth[1], 0.9),
        Row(f"`replay --report`, {rows:,} rows", "s", reported[0], "no report", plain[0], None),
        Row("`replay`, 15 rows", "s", short[0], importing, imports[0], 0.5),
        Row("`--help`", "s", help_[0], importing, imports[0], 0.5),
    ]

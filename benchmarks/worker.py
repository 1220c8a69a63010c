"""The worker's cost per record and its memory, and `produce`, on the real broker."""

import re
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.rig import Contestant, Running, bench_broker, peer, running, worker
from benchmarks.table import Row
from pipeline.kafka.connection import Connection
from pipeline.topics.feed import publish_feed
from producers.pacing import at_rate
from producers.simulator import Scenario, simulate_vessels
from producers.tables.output import write_recording

UNIT = "CPU µs a record"
VESSELS = 1_000_000
MEMORY_LIMIT = [400.0]
# Each contestant, its share of the records, and the target ratio.
OURS = {
    "worker": (worker(), 1, None),
    "worker, no alerts": (worker("--no-alerts"), 1, None),
    "worker with Red": (worker("--attack blind"), 1, 0.45),
    "worker, 1 partition": (worker(partitions=1), 1, 1 / 1.5),
    "worker, 64 partitions": (worker(partitions=64), 1, 1 / 1.5),
    "2 workers": (worker(processes=2), 1, 1 / 1.5),
}
PEERS = {
    "plain Faust agent": (peer("plain_faust"), 0.02, 100),
    "Quix Streams": (peer("quix", 5), 0.2, 5),
    "aiokafka copy loop": (peer("bare_aiokafka"), 1, 0.75),
}


def drain(run: Running, records: int) -> float:
    """The cost of working off a backlog, which is laid down while the contestant is frozen."""
    for process in run.processes:
        process.suspend()
    run.publish(records)
    written, spent = run.written(), run.cpu_seconds()
    for process in run.processes:
        process.resume()
    done = run.await_written(written + 0.99 * records) - written  # Red steals under 1%
    cost = (run.cpu_seconds() - spent) / done * 1e6
    time.sleep(0.5)
    return cost


def costs(connection: Connection, records: int, runs: int) -> dict[str, list[float]]:
    """The contestants take turns, so that the machine's changes of pace hit them alike."""
    with ExitStack() as stack:
        started = {
            name: (stack.enter_context(running(connection, contestant)), int(records * share))
            for name, (contestant, share, _) in (OURS | PEERS).items()
        }
        rounds = [{name: drain(*job) for name, job in started.items()} for _ in range(runs)]
    return {name: [cost[name] for cost in rounds] for name in started}


def peak_megabytes(
    connection: Connection, contestant: Contestant, backlog: int, work: int
) -> float:
    """The process's peak, once it has decided `work` records of the backlog."""
    with running(connection, contestant) as run:
        [process] = run.processes
        process.suspend()
        run.publish(backlog)
        process.resume()
        run.await_written(0.99 * work)
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


def produce_costs(connection: Connection, records: int, runs: int, *file: Path) -> list[float]:
    """Less the cost of starting, which a run of one record measures."""

    def cpu_seconds(prefix: str, count: int) -> float:
        command = [sys.executable, "-m", "bluewatch", "produce", *file, "--records", str(count)]
        command += ["--broker", connection.broker, "--prefix", prefix]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(command, check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    with running(connection, worker()) as run:
        run.processes[0].kill()
        prefix = run.deployment.prefix
        return [
            (cpu_seconds(prefix, records) - cpu_seconds(prefix, 1)) / records * 1e6
            for _ in range(runs)
        ]


def many_vessels(connection: Connection, runs: int) -> list[Row]:
    """One partition that knows a million vessels: what alerts cost, and a takeover."""
    feed = partial(simulate_vessels, Scenario(vessels=VESSELS + VESSELS // 10), 1)
    with (
        running(connection, worker(partitions=1), feed) as ours,
        running(connection, worker("--no-alerts", partitions=1), feed) as plain,
    ):
        drain(ours, 3 * VESSELS)
        costs = [(drain(ours, VESSELS), drain(plain, VESSELS)) for _ in range(runs)]
        seconds = [takeover_seconds(ours) for _ in range(runs)]
    with_alerts, without = zip(*costs, strict=True)
    case = f"{VESSELS:,} vessels"
    return [
        Row(f"worker, {case}", UNIT, with_alerts, "the same, no alerts", without, 0.8),
        Row(
            f"from a new worker's start to its first decision, {case}",
            "s",
            seconds,
            "the limit",
            [10],
            1,
        ),
    ]


def takeover_seconds(run: Running) -> float:
    """After a light feed, whose many small transactions make the slowest journal to read."""
    publish_feed(run.deployment, at_rate(run.feed(20_000), 1000))
    run.processes[0].terminate()
    run.processes[0].wait()
    run.publish(1000)
    written, started = run.written(), time.monotonic()
    run.processes[0] = run.start()
    run.await_written(written + 1000)
    return time.monotonic() - started


def run(quick: bool) -> list[Row]:
    records, runs = 1_500_000, 1 if quick else 5
    with bench_broker() as connection, tempfile.TemporaryDirectory() as folder:
        cost = costs(connection, records, runs)
        ours = cost["worker"]
        rows = [Row("worker", UNIT, ours, name, cost[name], PEERS[name][2]) for name in PEERS]
        rows += [Row(name, UNIT, cost[name], "worker", ours, OURS[name][2]) for name in OURS][2:]
        rows.append(
            Row("worker", UNIT, ours, "the same, no alerts", cost["worker, no alerts"], 0.8)
        )
        rows += many_vessels(connection, runs)

        recording = Path(folder, "feed.csv")
        write_recording(recording, simulate_vessels(Scenario(), 1, records), [])
        for case, file in [("`produce`, simulated", []), ("`produce`, from CSV", [recording])]:
            produced = produce_costs(connection, records, runs, *file)
            rows.append(Row(case, UNIT, produced, "worker", ours, 1))

        backlog = 2_000_000 if quick else 10_000_000
        hardest = {"options": "--attack blind --shadow lord", "partitions": 64}
        for case, contestant, work in [
            ("backlog", worker(), backlog),
            ("backlog, Red, a shadow, 64 partitions", worker(**hardest), backlog),
            (
                "the same with slow output",
                worker(module="benchmarks.peers.slow_worker", **hardest),
                backlog // 10,
            ),
        ]:
            peak = peak_megabytes(connection, contestant, backlog, work)
            label = f"worker, {backlog:,} records of {case}" if "backlog" in case else case
            rows.append(Row(label, "peak MB", [peak], "the limit", MEMORY_LIMIT, 1))
    return rows

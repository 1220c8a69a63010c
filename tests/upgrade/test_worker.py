"""Release 0.1.0's own worker is stopped, and this one goes on from its topics."""

import json
import subprocess
import sys

import pytest

from producers.simulator import Scenario, simulate_vessels
from producers.tables.output import write_recording
from tests.kafka_support import Worker, read_json, run
from tests.support import ROOT, eventually, unavailable

RELEASE = "f48e889"
RECORDS = 6000


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The command of the release, from the repository's history."""
    folder = tmp_path_factory.mktemp("release")
    command = ["git", "-C", ROOT, "archive", RELEASE, "pipeline", "producers"]
    archive = subprocess.run(command, capture_output=True, check=False)
    if archive.returncode:
        unavailable(f"git has no commit {RELEASE}")
    subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
    return ["env", f"PYTHONPATH={folder}", sys.executable, "-P", "-m", "pipeline"]


def settled(worker):
    return sum(worker.metric(f"bluewatch_{name}_total") or 0 for name in ("tests", "stolen"))


@pytest.mark.parametrize(
    "options",
    ["--vessel-column id", "--procedure saffron --attack blind --shadow lord"],
    ids=["tester", "red"],
)
def test_no_decision_differs(deployment, tmp_path, released, options):
    """`paced` heeds a vessel's repeats, which it did not then. So it gets a feed with none."""
    reading = options.split() if "column" in options else []
    plan = ["--partitions", "2", "--p-floor", "1e-4", *([] if reading else options.split())]
    [feed] = simulate_vessels(Scenario(), 4, RECORDS)
    for name, start, stop in [("all", 0, RECORDS), ("old", 0, 4000), ("new", 4000, RECORDS)]:
        write_recording(tmp_path / f"{name}.csv", [feed.slice(start, stop)], [])
    unbroken = [*released, "replay", tmp_path / "all.csv", "--out", tmp_path / "all.jsonl"]
    subprocess.run([*unbroken, *plan, *reading], check=True, capture_output=True)

    with Worker(deployment, *plan, command=released) as worker:
        assert run(deployment, "produce", tmp_path / "old.csv", *reading).returncode == 0
        eventually(lambda: settled(worker) == 4000)
    assert read_json(deployment, "checkpoints")[-1]["format"] == 1
    shown = json.loads(run(deployment, "state", "show", "--json").stdout)["checkpoints"]
    assert sum(row.get("tests", 0) for row in shown) == len(read_json(deployment, "decisions"))
    with Worker(deployment, *plan) as worker:
        assert run(deployment, "produce", tmp_path / "new.csv", *reading).returncode == 0
        eventually(lambda: settled(worker) == RECORDS)

    expected = list(map(json.loads, (tmp_path / "all.jsonl").read_text().splitlines()))
    decisions = [{"miscalibrated": False} | d for d in read_json(deployment, "decisions")]
    assert {d.pop("run", None) for d in decisions} == {None, 1}
    assert decisions == sorted(expected, key=lambda decision: decision["partition"])
    later = {(d["partition"], d["index"]) for d in read_json(deployment, "decisions") if "run" in d}
    alerts = {(alert["partition"], alert["index"]) for alert in read_json(deployment, "alerts")}
    assert len(alerts) > 20
    assert alerts <= later
    back = Worker(deployment, *plan, command=released)
    assert back.process.wait(60) == 3
    assert "upgrade bluewatch" in back.log

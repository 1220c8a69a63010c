import csv
import json
import os
import stat
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from producers.base.errors import BluewatchError
from producers.observation.batch import Batch
from producers.observation.columns import texts
from producers.simulator import Scenario, simulate_vessels
from producers.tables.output import atomic_output, write_recording
from tests.recording.support import gather, read
from tests.support import ROOT, bluewatch

SUFFIXES = ["csv", "tsv", "jsonl", "parquet", "csv.gz", "jsonl.gz"]
TEXT = st.text("=+-@' \t\n\",;a0é", min_size=1, max_size=8).filter(
    lambda text: text == text.strip()
)


def batch_of(names, p_value=None):
    size = len(names)
    p_value = np.array(p_value or [0.5] * size)
    truth = (np.arange(size) % 3 - 1).astype(np.int8)
    return Batch(p_value=p_value, truth=truth, vessel_id=texts(names), id=texts(names))


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(rows=st.lists(st.tuples(st.none() | TEXT, st.floats(0, 1)), min_size=1, max_size=10))
def test_what_is_written_reads_back_exactly(tmp_path_factory, suffix, rows):
    path = tmp_path_factory.getbasetemp() / f"written.{suffix}"
    batch = batch_of(*zip(*rows, strict=True))
    assert write_recording(path, [batch, batch.slice(1, 3)], []) == len(rows) + len(rows[1:3])
    assert read(path) == gather([batch, batch.slice(1, 3)])


def test_no_cell_starts_a_formula(tmp_path):
    names = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1"]
    write_recording(tmp_path / "out.csv", [batch_of([*names, "a=b"])], [])
    with (tmp_path / "out.csv").open(newline="") as file:
        written = [row["vessel_id"] for row in csv.DictReader(file)]
    assert written == [*(f"'{name}" for name in names), "a=b"]


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")

    def interrupted():
        yield batch_of(["a"])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_recording(path, interrupted(), [])
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_failure_of_the_writing_thread_is_raised(tmp_path):
    script = f"""
import resource
from producers.tables.output import write_recording
from producers.simulator import Scenario, simulate_vessels
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
write_recording({str(tmp_path / "out.csv")!r}, simulate_vessels(Scenario(), 0, 500), [])
"""
    run = subprocess.run([sys.executable, "-B", "-c", script], cwd=ROOT, capture_output=True)
    assert b"File too large" in run.stderr
    assert not list(tmp_path.iterdir())


def test_a_replaced_file_keeps_its_permissions_and_its_link(tmp_path):
    path, link = tmp_path / "private", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with atomic_output(link, []) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o600)


@pytest.mark.parametrize("alias", ["same", "symlink", "hard link", "standard input"])
def test_an_input_is_never_overwritten(tmp_path, monkeypatch, alias):
    source = out = tmp_path / "in.csv"
    source.write_text("0.5\n")
    if alias.endswith("link"):
        (os.symlink if alias == "symlink" else os.link)(source, out := tmp_path / "out.csv")
    with source.open() as stdin, pytest.raises(BluewatchError, match="also the input"):
        monkeypatch.setattr("sys.stdin", stdin)
        write_recording(out, [], ["-" if alias == "standard input" else str(source)])
    assert source.read_text() == "0.5\n"


@pytest.mark.parametrize("name", ["absent/out.csv", ".", "out.xlsx"])
def test_a_bad_path_is_refused_before_any_work(tmp_path, name):
    endless = simulate_vessels(Scenario(), 0, None)
    with pytest.raises(BluewatchError, match="cannot write"):
        write_recording(tmp_path / name, endless, [])


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_decisions_replay_to_the_same_decisions(tmp_path, suffix):
    feed, first, second = (tmp_path / f"{name}.{suffix}" for name in ("feed", "first", "second"))
    write_recording(feed, simulate_vessels(Scenario(), 1, 2000), [])
    for source, out in ((feed, first), (first, second)):
        run = bluewatch("replay", source, "--out", out, "--p-floor", 1e-4, "--partitions", 2)
        assert run.returncode == 0, run.stderr
    assert first.read_bytes() == second.read_bytes()
    with first.open() as file:
        rows = list(csv.DictReader(file) if suffix == "csv" else map(json.loads, file))
    assert len(rows) == 2000
    for row in rows:
        tested = float(row.get("tested_p") or row["p_value"])
        assert int(row["rejected"]) == (tested <= float(row["level"]))
        assert bool(row.get("tested_p")) == (float(row["p_value"]) <= 1e-4)

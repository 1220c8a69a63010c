"""JSON, Parquet, compression, pipes and real files."""

import bz2
import gzip
import io
import os
import threading
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from producers.base.errors import BluewatchError
from producers.recording import read_recording
from producers.recording.reader import MAX_BATCH_ROWS
from producers.tables import stream
from tests.recording.support import gather, read
from tests.support import shared


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


FORMATS = {
    "csv": b"mmsi,p\n007,0.25\n8,1\n",
    "json lines": b'{"mmsi": "007", "p": 0.25}\n{"p": 1, "mmsi": 8}\n',
    "json array": b'[\n {"mmsi": "007", "p": 0.25},\n {"mmsi": 8, "p": 1}\n]',
    "parquet": parquet(MMSI=["007", "8"], p=[0.25, 1]),
}
PACKINGS = {
    "plain": bytes,
    "gzip": gzip.compress,
    "two gzip members": lambda data: gzip.compress(data[:11]) + gzip.compress(data[11:]),
    "bzip2": lambda data: bz2.compress(data, 5),
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.fixture
def pipe(monkeypatch):
    """The writing end of a pipe that stands as standard input."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as file:
        monkeypatch.setattr("sys.stdin", stdin)
        yield file


@pytest.mark.parametrize("pack", PACKINGS.values(), ids=PACKINGS)
@pytest.mark.parametrize("content", FORMATS.values(), ids=FORMATS)
def test_every_format_from_a_file_and_from_a_pipe(recorded, pipe, content, pack):
    found = recorded(pack(content))
    assert (found.p, found.vessel_id, found.invalid) == ([0.25, 1], ["007", "8"], [])
    pipe.write(pack(content))
    pipe.close()
    assert read("-") == found


@pytest.mark.parametrize(
    ("start", "more"), [(b"id,p\na,0.5\n", b"b,0.25\n"), (b'{"p":0.5}\n', b'{"p":0.25}\n')]
)
def test_a_live_pipe_is_read_as_it_comes(pipe, start, more):
    give_up = threading.Timer(30, pipe.close)
    give_up.start()
    pipe.write(start)
    batches = read_recording("-")
    assert gather([next(batches)]).p == [0.5]
    pipe.write(more)
    assert gather([next(batches)]).p == [0.25]
    give_up.cancel()
    assert not pipe.closed


def test_json_lines_keep_good_records_among_bad_ones(recorded):
    lines = [
        b'{"p_value": 0.1}',
        b"",
        b'{"p_value": 0.2, "vessel_id": 219000606.0, "truth": true, "score": NaN}',
        b'{"p_value": 0.3',
        b'{"p_value": null}',
        b'{"P": "0,4", "time": "2020-06-30 01:00:00", "truth": 0, "more": {"a": [1]}}',
        b'{"p_value": true}',
        b'{"p_value": 0.5, "id": [1]}',
        b"[" * 100_000,
        b'{"p_value": 0.5, "id": "\xff"}',
        b'{"p_value": 0.5, "id": "\\ud800"}',
        b'{"p_value": NaN}',
        b"0.6",
    ]
    found = recorded(b"\n".join(lines))
    assert (found.p, found.truth) == ([0.1, 0.2, 0.4, 0.6], [-1, 1, 0, -1])
    assert found.vessel_id == [None, "219000606", None, None]
    assert found.time == [None, None, "2020-06-30 01:00:00", None]
    assert found.lines == [4, 5, 7, 8, 9, 10, 11, 12]


def test_a_json_array_of_numbers(recorded):
    found = recorded("[0.5,\n 0.5,\n 7,\n 0.5]")
    assert (found.p, found.lines) == ([0.5] * 3, [3])


def test_parquet_types(recorded):
    noon = datetime(2020, 6, 30, 12, tzinfo=UTC)
    found = recorded(
        parquet(
            pval=pa.array([0.5, None, 0.25], pa.float32()),
            mmsi=[219000606.0, 1.0, float("nan")],
            timestamp=pa.array([noon, None, noon.replace(microsecond=500_000)]),
            id=pa.array(["a", "b", "a"]).dictionary_encode(),
            truth=[True, False, None],
        )
    )
    assert (found.p, found.truth, found.lines) == ([0.5, 0.25], [1, -1], [2])
    assert (found.vessel_id, found.id) == (["219000606", None], ["a", "a"])
    assert found.time == ["2020-06-30T12:00:00Z", "2020-06-30T12:00:00.5Z"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"score": 0.5}\n', "among: 'score'"),
        (b'{"score": 0.5}\n' * 500, "among: 'score'"),
        (b'{"p": 0.5, "pval": 0.1}\n', "could each hold"),
        (b'{\n  "p": 0.5\n}\n', "Line 1: it is not one JSON value"),
        (b'[{"p": 0.5},', "not a JSON array"),
        (parquet(p=[[0.5]]), "not single values"),
        (parquet(p=[0.5])[:-9], "damaged or cut short"),
        (gzip.compress(b"0.5\n" * 1000)[:-12], "damaged or cut short"),
    ],
    ids=range(8),
)
def test_what_cannot_be_read_names_the_cause(recorded, content, message):
    with pytest.raises(BluewatchError, match=message):
        recorded(content)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(BluewatchError, match=r"cannot read .*absent: No such file"):
        read(tmp_path / "absent")
    with pytest.raises(BluewatchError, match="Is a directory"):
        read(tmp_path)


def test_an_endless_line_is_refused(recorded):
    with pytest.raises(BluewatchError, match="longer than 16 MiB"):
        recorded(gzip.compress(b"0" * (stream.MAX_LINE_BYTES + 1), 1))


def test_batches_are_bounded_and_lines_count_on(tmp_path):
    path = tmp_path / "long.txt"
    path.write_text("0.5\n" * 400_000 + "NA\n")
    batches = list(read_recording(str(path)))
    assert max(map(len, batches)) == MAX_BATCH_ROWS
    assert sum(map(len, batches)) == 400_000
    assert [row.line for batch in batches for row in batch.invalid] == [400_001]


@pytest.mark.parametrize(
    ("name", "rows", "alternatives"),
    [
        ("ais_injected_jumps", 2826, 295),
        ("ais_injected_jumps_50km", 2826, 305),
        ("hedenfalk", 3170, 0),
        ("nab_nyc_taxi", 10320, 1035),
        ("onlinefdr_vignette", 15, 0),
    ],
)
def test_real_recordings_need_no_options(name, rows, alternatives):
    found = read(shared(f"pvalues/pvalues_{name}.csv"))
    assert (len(found.p), found.truth.count(1), found.invalid) == (rows, alternatives, [])

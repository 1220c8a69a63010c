"""The fields that describe an observation travel with it, and never keep it from its test."""

import csv
import json
import shutil
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.stages.plan import Plan
from pipeline.topics import wire
from pipeline.topics.deployment import Topic
from producers.observation.schema import MAX_DEPTH, MAX_RECORD_BYTES
from producers.recording import ReadOptions, read_recording
from producers.tables.output import write_recording
from tests.kafka_support import read_json, run, send
from tests.streaming.helpers import records, values, work_until
from tests.streaming.test_agents import through
from tests.streaming.test_wire import JSON
from tests.support import ROOT, bluewatch

FULL = {
    "p_value": 1e-9,
    "vessel_id": "219000606",
    "truth": True,
    "sensor": "=jumps",
    "name": 'Ærø, "the" ferry',
    "lat": -55.25,
    "lon": 12.0,
    "reason": "moved 6.1 km\nin 95 s",
    "details": {"track": [[55.1, 12.0]], "note": "a}\n{b"},
}
ROWS = [FULL, {"p_value": 0.5}]


def loaded(path, **options):
    batches = list(read_recording(str(path), ReadOptions(**options)))
    rows = [json.loads(value) for batch in batches for value in values(wire.outbox(batch))]
    return rows, {name: row for batch in batches for name, row in batch.omitted.items()}


def save(path, rows):
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, FULL)
            writer.writeheader()
            writer.writerows(row | {"details": json.dumps(row.get("details"))} for row in rows)
    else:
        lines = [json.dumps(rows)] if path.suffix == ".json" else map(json.dumps, rows)
        path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize("written", ["csv", "tsv", "jsonl", "parquet"])
@pytest.mark.parametrize("given_as", ["csv", "jsonl", "json", "parquet"])
def test_from_every_kind_of_recording_to_every_kind(tmp_path, given_as, written):
    source, copy = save(tmp_path / f"in.{given_as}", ROWS), tmp_path / f"out.{written}"
    write_recording(copy, read_recording(str(source)), [])
    assert loaded(source) == loaded(copy) == (ROWS, {})


def test_a_replay_keeps_the_released_columns_in_their_places(tmp_path):
    result = bluewatch("replay", save(tmp_path / "in.jsonl", ROWS), "--out", "-")
    assert result.stdout.splitlines()[0] == (
        "p_value,vessel_id,time,id,truth,partition,index,level,rejected,tested_p,miscalibrated,"
        "run,sensor,name,lat,lon,reason,details,p_floor,p_ceiling"
    )
    (tmp_path / "out.csv").write_text(result.stdout)
    assert loaded(tmp_path / "out.csv")[0] == ROWS


@pytest.mark.parametrize("attack", ["single", "mask"])
def test_through_kafka_to_every_topic_and_the_export(deployment, tmp_path, attack):
    assert run(deployment, "produce", save(tmp_path / "in.csv", [FULL] * 20)).returncode == 0
    send(deployment, [json.dumps(FULL, indent=2).encode()] * 20)
    work_until(deployment, Plan(attack=attack, zeta=0.5, p_floor=1e-6), 40)
    assert run(deployment, "export", "--out", tmp_path / "past.parquet").returncode == 0
    topics = [
        read_json(deployment, name)
        for name in ("decisions", "discoveries", "corruptions", "alerts")
    ]
    for found in (*topics, loaded(tmp_path / "past.parquet")[0]):
        described = [{name: record[name] for name in FULL} | {"p_value": 1e-9} for record in found]
        assert described == [FULL] * max(len(found), 1)
    assert {record["run"] for found in topics for record in found} == {1}


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        ("name", ["a", "b"], '["a","b"]'),
        ("reason", {"code": 7}, '{"code":7}'),
        ("reason", True, "true"),
        ("lat", "55,5", 55.5),
        ("lat", 55, 55.0),
        ("lat", "NA", None),
        ("lon", "12°30'E", None),
        ("lon", [1], None),
        ("details", None, None),
        ("details", "drifting", {"value": "drifting"}),
        ("details", [1, 2], {"value": [1, 2]}),
        ("details", '{"a": 1}', {"a": 1}),
    ],
)
def test_an_odd_value_is_read_alike_from_a_file_and_a_topic(tmp_path, field, value, expected):
    path = tmp_path / "odd.jsonl"
    path.write_text(json.dumps({"p_value": 0.5, field: value}, separators=(",", ":")))
    batch = wire.read(Topic.OBSERVATIONS, records([path.read_bytes()])).batch
    from_topic = list(map(json.loads, values(wire.outbox(batch)))), batch.omitted
    for [row], omitted in (loaded(path), from_topic):
        assert row.get(field) == expected
        assert (field in omitted) == (expected is None and value not in (None, "NA"))


@given(st.dictionaries(st.sampled_from(list(FULL)[3:]), JSON), st.sampled_from([None, 1]))
def test_no_value_of_theirs_makes_a_record_invalid(tmp_path_factory, fields, indent):
    record = json.loads(json.dumps({"p_value": 0.5, **fields}), parse_constant=str)
    batch = wire.read(Topic.OBSERVATIONS, records([json.dumps(record, indent=indent).encode()]))
    [written] = values(wire.outbox(batch.batch))
    assert isinstance(json.loads(written).get("details", {}), dict)
    assert len(loaded(save(tmp_path_factory.getbasetemp() / "any.jsonl", [record]))[0]) == 1


def test_a_table_is_tested_whatever_these_columns_hold(tmp_path):
    path = tmp_path / "old.csv"
    path.write_bytes(
        b"p,Latitude,VesselName,reason\n0.1,north,\xc6r\xf8,\n0.2\n0.3,1,a," + b"x" * 70_000
    )
    rows, omitted = loaded(path, vessel_column="none")
    assert rows == [
        {"p_value": 0.1, "name": "\ufffdr\ufffd"},
        {"p_value": 0.2},
        {"p_value": 0.3, "name": "a", "lat": 1},
    ]
    assert {name: row.line for name, row in omitted.items()} == {"lat": 2, "name": 2, "reason": 4}
    warnings = bluewatch("replay", path, "--vessel-column", "none").stderr
    for words in ("Latitude 'north' is not a number", "--encoding", "past 64 KiB"):
        assert words in warnings


@pytest.mark.parametrize(
    "column",
    [
        pa.array([b"\xff"]).view(pa.string()),
        pa.array([2**30], pa.date32()),
        pa.array([0], pa.timestamp("ms", "Mars/Base")),
        pa.StructArray.from_arrays([[1], [2]], ["a", "a"]),
    ],
    ids=["not UTF-8", "far date", "unknown zone", "a name twice"],
)
def test_parquet_is_tested_whatever_these_columns_hold(tmp_path, column):
    table = pa.table([column, [0.5], ["second"]], names=["reason", "p", "reason"])
    pyarrow.parquet.write_table(table, tmp_path / "odd.parquet")
    assert loaded(tmp_path / "odd.parquet", name_column="3")[0] == [
        {"p_value": 0.5, "name": "second", "reason": "\ufffd"}
    ]


@pytest.mark.parametrize(
    "field",
    [
        b'"reason":["' + b'\\"' * (MAX_RECORD_BYTES // 2 - 30) + b'"]',
        b'"details":' + b"[" * (MAX_DEPTH - 1) + b"]" * (MAX_DEPTH - 1),
        b'"details":"' + b'{\\"a\\":' * MAX_DEPTH + b"1" + b"}" * MAX_DEPTH + b'"',
    ],
    ids=["doubles in size", "deep list", "deep object in a string"],
)
def test_a_record_at_the_limits_gets_past_red(field):
    topics = through(Plan(attack="blind", zeta=0), [b'{"p_value":0,"vessel_id":1,%s}' % field])
    assert (len(topics[Topic.ALERTS]), topics[Topic.DEAD_LETTERS]) == (1, [])


@pytest.mark.parametrize("line_end", [b"\n", b"\r"])
def test_details_go_on_one_line(line_end):
    record = b'{"p_value":0.5,"details":{%s"a":1}}' % line_end
    batch = wire.read(Topic.OBSERVATIONS, records([record])).batch
    assert values(wire.outbox(batch)) == [record.replace(line_end, b"")]


def test_columns_with_other_names(tmp_path):
    (tmp_path / "in.csv").write_text("p,y,name,why\n0.5,55.5,a,b\n")
    options = {"lat_column": "y", "reason_column": "why", "name_column": "none"}
    assert loaded(tmp_path / "in.csv", **options)[0] == [
        {"p_value": 0.5, "lat": 55.5, "reason": "b"}
    ]


NEW_FIELD = """
import sys
from types import SimpleNamespace
import bluewatch
from pipeline.topics import wire
from pipeline.topics.deployment import Topic
print(bluewatch.replay(sys.argv[1], draught_column="metres").decisions["draught"][0])
record = SimpleNamespace(key=None, value=b'{"p_value":1,"draught":7.5}')
print(wire.outbox(wire.read(Topic.OBSERVATIONS, [record]).batch).data.tobytes().decode())
"""


def test_a_new_field_takes_one_line(tmp_path):
    for package in ("bluewatch", "pipeline", "producers"):
        shutil.copytree(ROOT / package, tmp_path / package)
    schema = tmp_path / "producers" / "observation" / "schema.py"
    line = 'Field("draught", Kind.NUMBER, "draught", "draught")'
    schema.write_text(schema.read_text().replace(")\nBY_NAME", f"{line},\n)\nBY_NAME"))
    (tmp_path / "in.csv").write_text("p,metres\n0.5,7.5\n")
    printed = subprocess.check_output([sys.executable, "-c", NEW_FIELD, "in.csv"], cwd=tmp_path)
    assert printed.split() == [b"7.5", b'{"p_value":1.0,"draught":7.5}']

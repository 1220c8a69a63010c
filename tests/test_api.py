import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

import bluewatch
from bluewatch.api import _parser
from bluewatch.cli.commands.replay import command
from pipeline import fdr
from producers.simulator import Scenario, simulate_vessels
from producers.tables.output import write_recording
from tests import support

KINDS = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}
every_kind = pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)


def column(table, name):
    return pa.table(table)[name].to_pylist()


@pytest.mark.parametrize(
    "read", [str, pd.read_parquet, pl.read_parquet, pyarrow.parquet.read_table]
)
@pytest.mark.filterwarnings("ignore:Blind", "ignore:Discoveries are out of reach")
def test_it_gives_what_the_command_gives(tmp_path, read):
    feed, out = tmp_path / "feed.parquet", tmp_path / "out.parquet"
    write_recording(feed, simulate_vessels(Scenario(), 2, 40_000), [])
    options = "--p-floor 1e-4 --partitions 3 --attack blind --seed 5 --param w0=0.02 --shadow lord"
    files = ["--out", out, "--alerts", tmp_path / "alerts.parquet"]
    printed = support.bluewatch("replay", feed, "--json", *files, *options.split()).stdout
    source = read(feed)
    result = bluewatch.replay(
        source,
        p_floor=1e-4,
        partitions=3,
        attack="blind",
        seed=5,
        param={"w0": 0.02},
        shadow="lord",
    )
    assert result.summary == json.loads(printed)
    assert type(result.decisions) is (pa.Table if read is str else type(source))
    expected = pyarrow.parquet.read_table(out)
    for name in expected.column_names:
        assert column(result.decisions, name) == column(expected, name)
    assert type(result.alerts) is type(result.decisions)
    expected = pyarrow.parquet.read_table(tmp_path / "alerts.parquet")
    assert len(expected) == result.summary["per_vessel"]["flagged"] > 0
    for name in expected.column_names:
        assert column(result.alerts, name) == column(expected, name)
    assert column(result.decisions, "id") == [str(row + 1) for row in result.rows]


@every_kind
def test_a_missing_p_value_is_an_invalid_row(make):
    table = make({"MMSI": [219000606, 2, 3, None, 5], "pval": [1e-9, None, np.nan, 0.5, 7.0]})
    with pytest.warns(UserWarning, match="3 row.s. were not tested. Line 2: pval is missing"):
        result = bluewatch.replay(table)
    assert (result.summary["tests"], result.summary["invalid"]) == (2, 3)
    assert result.rows.tolist() == [0, 3]
    assert column(result.decisions, "vessel_id") == ["219000606", None]
    assert column(result.decisions, "level") == fdr.create().test_many([1e-9, 0.5])[0].tolist()


@pytest.mark.filterwarnings("ignore:1 row")
def test_a_frame_keeps_its_index_and_may_hold_anything():
    frame = pd.DataFrame(
        {
            "p": [1e-9, pd.NA, "0.5"],
            "ship": [7, "b", "c"],
            "time": pd.to_datetime(["2020-06-30 01:00", None, "2020-06-30 02:00"], utc=True),
            "sensor": pd.Categorical(["a", "b", None]),
            "details": [{"n": np.float32(1.5)}, None, {"track": np.arange(2)}],
            0: [object(), {1}, 1j],
        },
        index=["x", "y", "z"],
    )
    decisions = bluewatch.replay(frame).decisions
    assert decisions[decisions.rejected].index.tolist() == ["x"]
    assert decisions.loc["x", ["vessel_id", "time", "sensor"]].tolist() == [
        "7",
        "2020-06-30T01:00:00Z",
        "a",
    ]
    assert decisions["details"].to_dict() == {"x": '{"n":1.5}', "z": '{"track":[0,1]}'}


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (pd.DataFrame([[0.7, 0.25, 7]]), {"p_column": 1, "vessel_column": 2}),
        (pd.DataFrame([[0.25, 7]], columns=["x", "x"]), {"p_column": 1, "vessel_column": 2}),
        (pd.DataFrame({("b", "p"): [0.25], ("mmsi", ""): [7]}), {"p_column": ("b", "p")}),
        (pd.DataFrame({"p": [0.25], "n": [1], "mmsi": [7]}).set_index(["n", "mmsi"]), {}),
        (pd.DataFrame({"p": pd.arrays.SparseArray([0.25]), "mmsi": [7], "lat": [1j]}), {}),
        (pd.DataFrame({"p": [0.25], "mmsi": pd.Categorical([7], [7, "a"])}), {}),
        (pd.DataFrame({"p": [0.25], "mmsi": [np.float32(7)], "name": [{"\udcc6"}]}, dtype="O"), {}),
        (pl.DataFrame({"p": [0.25], "mmsi": pl.Series([7], dtype=pl.Int128)}), {}),
        (pl.DataFrame({"p": [0.25], "mmsi": pl.Series([7], dtype=pl.Object)}), {}),
        (pa.table([[0.25], [7], [8]], names=["p", "mmsi", "mmsi"]), {}),
        (pa.table({"p": [0.25], "mmsi": pa.RunEndEncodedArray.from_arrays([1], ["7"])}), {}),
    ],
)
@pytest.mark.filterwarnings("ignore:Line 1. lat")
def test_odd_columns_and_labels(table, options):
    decisions = pa.table(bluewatch.replay(table, **options).decisions)
    assert (column(decisions, "p_value"), column(decisions, "vessel_id")) == ([0.25], ["7"])


def test_the_bytes_under_a_null_are_no_vessel():
    _, *text = pa.array(["a", "b"]).buffers()
    vessels = pa.Array.from_buffers(pa.string(), 2, [pa.py_buffer(bytes([0b10])), *text])
    alerts = bluewatch.replay(pa.table({"p": [0.0, 0.0], "mmsi": vessels})).alerts
    assert column(alerts, "vessel_id") == ["b"]


def test_polars_types():
    frame = pl.DataFrame(
        {"z": [5.0], "vessel": ["a"], "truth": [True], "details": [{"n": 1, "s": "x"}]},
        schema_overrides={"z": pl.Float32, "vessel": pl.Categorical},
    )
    [row] = bluewatch.replay(frame, z_column="z").decisions.to_dicts()
    assert (row["vessel_id"], row["truth"], row["rejected"]) == ("a", True, True)
    assert json.loads(row["details"]) == {"n": 1, "s": "x"}


def test_it_takes_every_option_of_the_command_and_none_from_the_shell(tmp_path, monkeypatch):
    names = [{param.name for param in each.params} for each in (command, _parser)]
    assert names[0] - names[1] == {"file", "as_json"}
    monkeypatch.setenv("BLUEWATCH_PROCEDURE", "lord")
    (tmp_path / "watch.toml").write_text("alpha = 0.2\nlog_level = 'debug'")
    files = {"out": tmp_path / "out.csv", "report": tmp_path / "report.html"}
    result = bluewatch.replay(pa.table({"p": [0.5]}), config=tmp_path / "watch.toml", **files)
    assert result.summary["procedure"] == "paced"
    assert "<= 0.2" in result.summary["guarantee"]
    assert all(path.stat().st_size for path in files.values())


@every_kind
def test_alerts_can_be_switched_off(make):
    table = make({"p": [1e-9], "mmsi": [1]})
    for options, flagged in [
        ({}, 1),
        ({"alerts": True}, 1),
        ({"no_alerts": False}, 1),
        ({"alerts": False}, None),
        ({"alerts": np.False_}, None),
        ({"no_alerts": True}, None),
    ]:
        result = bluewatch.replay(table, **options)
        assert result.summary["per_vessel"]["flagged"] == flagged
        assert column(result.alerts, "vessel_id") == ["1"] * (flagged or 0)


def test_through_kafka(deployment):
    table = pa.table({"p": [1e-9, 0.5], "mmsi": [1, 2]})
    where = {"broker": deployment.connection.broker, "prefix": deployment.prefix}
    assert bluewatch.replay(table, **where).decisions == bluewatch.replay(table).decisions


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ([0.1], {}, "Give a path"),
        ("nowhere.csv", {}, "cannot read nowhere.csv"),
        (pa.table({"score": [0.1]}), {}, "the table: found no column of p-values"),
        (pd.DataFrame({"p": []}), {}, "no usable p-value"),
        (pd.Series([0.1]), {}, "Give a path"),
        (pa.table({"p": [0.1]}), {"alpha": 2}, "--alpha"),
        (pa.table({"p": [0.1]}), {"alfa": 0.1}, "--alpha"),
        (pa.table({"p": [0.1]}), {"procedure": "lady"}, "no procedure 'lady'"),
    ],
)
def test_every_mistake_has_the_one_root(source, options, words):
    with pytest.raises(bluewatch.BluewatchError, match=words):
        bluewatch.replay(source, **options)


UNTOUCHED = """
import sys
import aiokafka, aiokafka.admin, faust

def contents():
    modules = [module for name, module in sys.modules.items() if name.startswith("aiokafka")]
    classes = [v for module in modules for v in vars(module).values() if isinstance(v, type)]
    return {(id(holder), k): id(v) for holder in modules + classes for k, v in vars(holder).items()}

before = contents()
import bluewatch.api, pipeline.replay.kafka_engine, pipeline.worker.process
assert before.items() <= contents().items()
"""


def test_importing_changes_nothing_in_aiokafka():
    subprocess.run([sys.executable, "-c", UNTOUCHED], check=True)

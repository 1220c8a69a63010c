import csv
import io
import json
import signal
import subprocess

import pyais
import pyarrow as pa
import pytest

from producers.ais.score import load_score
from tests.ais.support import as_nmea, as_table, fleet, invoke, moved, report, serving
from tests.support import COMMAND, ROOT, bluewatch

EXAMPLE = f"{ROOT}/examples/speed_mismatch.py:score"


def p_values(source, calibration, *options):
    result = invoke("ais", source, "--calibration", calibration, "--out", "-", *options)
    assert result.exit_code == 0, result.stderr
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_each_vessel_and_window_gets_one_p_value(today, ordinary, tmp_path):
    out = tmp_path / "p.csv"
    result = invoke("ais", today, "--calibration", ordinary, "--out", out, "--json")
    assert json.loads(result.stdout) == {
        "windows": 60,
        "sensors": {"jumps": 60},
        "impossible": 0,
        "warnings": [],
        "learned": {"windows": 1060, "vessels": 120, "rarest_share": pytest.approx(80 / 1061)},
        "untested": {},
        "skipped": {},
        "calibration": {"windows": 1000, "vessels": 100, "rarest_share": pytest.approx(80 / 1001)},
    }
    assert "suspects that make up 8% of windows or more" in result.stderr
    rows = list(csv.DictReader(io.StringIO(out.read_text())))
    assert [(row["time"], row["vessel_id"], row["truth"]) for row in rows] == [
        (f"2020-06-30T00:{minute}:00Z", str(219000001 + n), "")
        for minute in (15, 30, 45)
        for n in range(20)
    ]


def test_saved_merged_and_raw_calibrations_agree(today, ordinary, tmp_path):
    saved = tmp_path / "saved"
    assert invoke("ais-calibrate", ordinary, "--out", saved, "--window", 10).exit_code == 0
    assert p_values(today, saved) == p_values(today, ordinary, "--window", 10)
    assert p_values(today, saved) != p_values(today, saved, "--seed", 1)
    merged = invoke("ais-calibrate", saved, today, "--out", tmp_path / "merged", "--json")
    assert json.loads(merged.stdout)["windows"] == 1500 + 100


def test_one_jump_late_in_a_quiet_feed_is_the_only_alert_with_where_and_why(tmp_path):
    fixes = fleet(30, 3000)
    theirs = fixes["vessel"] == 219000004
    fixes = moved(fixes, theirs & (theirs.cumsum() > 2900), 8)
    header, *lines = as_table(fixes).splitlines()
    tracks, p, alerts = (tmp_path / name for name in ("tracks.csv", "p.csv", "alerts.csv"))
    tracks.write_text("\n".join([f"{header},VesselName", *(f"{x},SHIP {x[7:9]}" for x in lines)]))
    assert "Warmed up at" in invoke("ais", tracks, "--out", p).stderr
    invoke("replay", p, "--alerts", alerts)
    (alert,) = csv.DictReader(io.StringIO(alerts.read_text()))
    assert (alert["vessel_id"], alert["name"], alert["p_value"]) == ("219000004", "SHIP 04", "0")
    assert alert["reason"].startswith("moved 7.9 km in 68 s; ")
    landing = fixes[theirs][2900][["lat", "lon"]].tolist()
    assert (float(alert["lat"]), float(alert["lon"])) == pytest.approx(landing, abs=1e-6)
    assert [round(degrees, 5) for degrees in landing] in json.loads(alert["details"])["track"]
    rows = list(csv.DictReader(io.StringIO(p.read_text())))
    assert len({row["id"] for row in rows}) == len(rows) == 6000
    assert not any(row["details"] for row in rows if float(row["p_value"]) > 0.05)


@pytest.mark.parametrize(
    "message", [{"type": 5}, {"type": 24, "partno": 0}, {"type": 19, "lat": 55, "lon": 11}]
)
def test_a_log_names_its_vessels(ordinary, tmp_path, message):
    sentences = pyais.encode_dict({"mmsi": 219000002, "shipname": "ALBA", **message})
    (tmp_path / "log").write_bytes("\n".join([*sentences, ""]).encode() + as_nmea(fleet(2, 15)))
    assert [row["name"] for row in p_values(tmp_path / "log", ordinary)] == ["", "ALBA"]


def test_what_was_learned_is_saved_over_the_calibration_it_grew_from(today, ordinary, tmp_path):
    saved, options = tmp_path / "saved", ["--out", tmp_path / "p.csv", "--json"]
    options += ["--detector", "all", "--save-calibration", saved]
    invoke("ais", ordinary, *options)
    invoke("ais", today, "--calibration", saved, *options)
    last = json.loads(invoke("ais", today, "--calibration", saved, *options).stdout)
    assert last["calibration"]["windows"] == 1060
    assert last["sensors"]["mismatch"] == 60


def test_format_1_serves_a_score_of_ones_own(today, tmp_path):
    name = load_score(EXAMPLE).score_name
    assert name.startswith("score/")
    settings = json.dumps({"score": name, "window_seconds": 900, "min_fixes": 5})
    schema = pa.schema(
        {"score": "float64", "vessel": "uint32"}, {"bluewatch.calibration": settings}
    )
    with pa.ipc.new_file(tmp_path / "old", schema) as file:
        file.write_batch(pa.record_batch([range(99), range(99)], schema=schema))
    rows = p_values(today, tmp_path / "old", "--score", EXAMPLE, "--frozen")
    assert [float(row["p_floor"]) for row in rows] == [0.01] * 60


def test_conditional_p_values_are_larger(today, ordinary):
    pairs = zip(p_values(today, ordinary), p_values(today, ordinary, "--conditional"), strict=True)
    assert all(float(one["p_value"]) < float(other["p_value"]) for one, other in pairs)


def test_planted_jumps_are_marked_and_leave_other_vessels_alone(today, ordinary):
    plain = p_values(today, ordinary, "--frozen")
    planted = p_values(today, ordinary, "--frozen", "--inject-jumps", 0.5)
    assert {row["truth"] for row in planted} == {"0", "1"}
    for before, after in zip(plain, planted, strict=True):
        assert after["truth"] == "1" or before["p_value"] == after["p_value"]
    assert sum(float(row["p_value"]) < 0.001 for row in planted if row["truth"] == "1") >= 15


def test_the_example_score_finds_a_vessel_that_misreports_its_speed(ordinary, tmp_path):
    fixes = fleet()
    fixes["speed"][fixes["vessel"] == 219000007] += 6
    fixes["speed"][fixes["vessel"] == 219000008] = 102.3
    (tmp_path / "today").write_text(as_table(fixes))
    rows = p_values(tmp_path / "today", ordinary, "--score", EXAMPLE)
    assert len(rows) == 57
    assert [row["vessel_id"] for row in rows if float(row["p_value"]) < 0.001] == ["219000007"] * 3


def test_the_manual_shows_the_example_as_it_is():
    function = (ROOT / "examples/speed_mismatch.py").read_text().split("\n\n\n")[-1]
    assert function in (ROOT / "docs/feeds.md").read_text()


def test_a_calibration_is_refused_once_its_score_is_edited(today, ordinary, tmp_path):
    plugin, saved = tmp_path / "mine.py", tmp_path / "saved"
    plugin.write_text("def score(track):\n    return track.lat.std()\n")
    invoke("ais-calibrate", ordinary, "--out", saved, "--score", f"{plugin}:score")
    assert len(p_values(today, saved, "--score", f"{plugin}:score")) == 60
    plugin.write_text("def score(track):\n    return track.lon.std()\n")
    for options in ([], ["--score", f"{plugin}:score"]):
        result = invoke("ais", today, "--calibration", saved, "--out", "-", *options)
        assert result.exit_code == 1
        assert "was built with the score" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("{today} --calibration {ordinary}", "Give --out FILE, or --broker"),
        ("{today} --out {out} --frozen", "needs --calibration"),
        ("{today} --out {out} --inject dark 0.1", "needs --detector dark"),
        ("{today} --out {out} --save-calibration {today}", "is also the input"),
        ("{today} --out {out} --save-calibration {out}", "a file of its own"),
        ("{today} --out {out} --save-calibration {out}.c --inject-jumps 1", "would spoil"),
        ("{today} --calibration {ordinary} --out {today}", "is also the input"),
        ("{today} --calibration {today} --out {out} --jump-km 2", "needs --inject-jumps"),
        ("{today} --calibration {today} --out {out} --min-fixes 99", "fill no window"),
        ("{today} --calibration {saved} --out {out} --window 30", "windows of 15 minutes"),
        ("{today} --calibration {today} --out {out} --score {plugin}", "is not FILE.py:FUNCTION"),
        ("{today} --calibration {today} --out {out} --score {plugin}:no", "has no function 'no'"),
        ("{today} --calibration {today} --out {out} --score {plugin}:score", "mine.py, line 2"),
        ("{today} --calibration {today} --out {out} --score {out}.py:f", "cannot load"),
        ("{untimed} --calibration {today} --out {out}", "Have the logger stamp each line"),
        ("{out}.gone --calibration {today} --out {out}", "No such file"),
    ],
)
def test_mistakes_are_explained_and_leave_no_output(today, ordinary, tmp_path, arguments, message):
    paths = {"out": tmp_path / "p.csv", "plugin": tmp_path / "mine.py", "untimed": tmp_path / "log"}
    paths["plugin"].write_text("def score(track):\n    return 1 / 0\n")
    paths["untimed"].write_text(report())
    paths |= {"today": today, "ordinary": ordinary}
    paths["saved"] = ROOT / "tests/ais/fixtures/calibration-v1.arrow"
    result = invoke("ais", *(word.format(**paths) for word in arguments.split()))
    assert result.exit_code != 0
    assert message in result.stderr
    assert not paths["out"].exists()


def test_positions_from_a_pipe():
    log = f"{report(219000009)}\n".encode() + as_nmea(fleet(2, 3)) * 2 + b"$GPXXX,1\n"
    result = bluewatch("ais-positions", "-", "--json", input=log.decode())
    survey = json.loads(result.stdout)
    assert (survey["positions"], survey["vessels"], survey["untimed"]) == (7, 3, 1)
    assert survey["skipped"] == {"duplicate": 6, "other_sentence": 1}


def test_a_calibration_is_recorded_from_a_receiver(tmp_path):
    with serving(as_nmea(fleet())) as url:
        result = invoke("ais-calibrate", url, "--duration", 2, "--out", tmp_path / "c", "--json")
    assert json.loads(result.stdout)["windows"] == 60


def test_a_live_run_streams_its_output_and_ends_cleanly_on_sigterm(ordinary):
    with serving(as_nmea(fleet())) as url:
        command = [*COMMAND, "ais", url, "--calibration", ordinary, "--out", "-"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                early = [process.stdout.readline() for _ in range(41)]
            finally:
                process.send_signal(signal.SIGTERM)
            assert "00:30:00" in early[-1]
            assert len(process.stdout.readlines()) == 20
    assert process.returncode == 0

import csv
import gzip
import signal
import subprocess

import numpy as np
import pytest

from benchmarks.ais_power import outcome
from producers.ais.calibrating import calibrate
from producers.ais.classifier import Classifier
from producers.ais.exercises import Jumps
from producers.ais.jumps import DETECTOR
from producers.ais.source import Source
from tests.ais.support import invoke, serving
from tests.kafka_support import Worker, read_json, where
from tests.support import COMMAND, shared


@pytest.mark.parametrize(
    ("name", "positions", "vessels", "some_skipped"),
    [
        ("noaa_2023-01-11_1000_vessels.csv.gz", 1000, 1000, {}),
        ("noaa_nyharbor_2020-06-30_first_hour.csv.gz", 8687, 295, {"duplicate": 2}),
        ("dma_2026-04-26_first_97s.csv.gz", 10880, 1667, {"not_a_vessel": 1570}),
        ("nmea_dma_2013-11-12_5min.nmea.gz", 24635, 1438, {}),
        ("nmea_kystverket_2019-08-07.nmea.gz", 742, 742, {"no_position": 5}),
        (
            "nmea_amsa_mixed.nmea.gz",
            17780,
            1615,
            {"bad_checksum": 3, "malformed": 13, "no_position": 320},
        ),
    ],
)
def test_what_the_real_files_hold(name, positions, vessels, some_skipped):
    survey = Source(str(shared(f"ais/{name}"))).survey()
    assert (survey.positions, survey.vessels) == (positions, vessels)
    assert some_skipped.items() <= survey.skipped.items()


@pytest.fixture(scope="module", params=["self-calibrated", "calibrated"])
def classify(request):
    tracks = [
        Source(str(shared(f"ais/noaa_tracks_2020-06-30_{half}.csv.gz")))
        for half in ("calibration", "test")
    ]
    calibration = calibrate(tracks[: request.param == "calibrated"], [DETECTOR])
    windows = list(tracks[1].windows(calibration.windowing))

    def batches(seed, jumps=None):
        return Classifier(calibration, [DETECTOR], seed, exercise=jumps).test(windows)

    return batches


@pytest.mark.parametrize(("level", "excess"), [(0.001, 1.8), (0.01, 1.3), (0.05, 1.1)])
def test_null_p_values_are_near_uniform_or_a_little_large(classify, level, excess):
    p_values = np.concatenate([batch.p_value for batch in classify(0)])
    assert 0.5 * level < (p_values <= level).mean() < excess * level


def test_nothing_in_the_untouched_tracks_is_certain(classify):
    assert min(batch.p_value.min() for batch in classify(0)) > 0


@pytest.mark.parametrize("km", [50, 2])
def test_alerts_find_jumps_in_a_tenth_of_the_vessels(classify, km):
    runs = [outcome(classify(seed, Jumps(0.1, km)), seed) for seed in range(20)]
    power, fdp, *_ = np.mean(runs, axis=0)
    assert power > 0.9
    assert fdp < 0.12  # one fixed split, in which the same few real tracks stand out


def test_a_real_log_over_tcp_is_decided_through_kafka(deployment, tmp_path):
    log = shared("ais/nmea_dma_2013-11-12_5min.nmea.gz")
    saved, recorded, decided = (tmp_path / name for name in ("saved", "p.csv", "decisions.csv"))
    options = ["--calibration", saved, "--inject-jumps", 0.1]
    invoke("ais-calibrate", log, "--window", 1, "--out", saved)
    invoke("ais", log, *options, "--out", recorded)
    invoke("replay", recorded, "--out", decided)
    with decided.open() as file:
        expected = [
            (row["vessel_id"], row["time"], float(row["p_value"]), row["rejected"] == "1")
            for row in csv.DictReader(file)
        ]
    complete = sum(time <= "2013-11-12T12:04:00Z" for _, time, *_ in expected)

    content = gzip.decompress(log.read_bytes())
    cut = content.index(b"\n\\", len(content) // 2) + 1
    with Worker(deployment), serving(content[:cut], content[cut:]) as url:
        command = [*COMMAND, *map(str, ["ais", url, *options, *where(deployment)])]
        with subprocess.Popen(command) as classifier:
            try:
                assert len(read_json(deployment, "decisions", complete, seconds=120)) >= complete
            finally:
                classifier.send_signal(signal.SIGTERM)
        assert classifier.returncode == 0
        decisions = read_json(deployment, "decisions", len(expected))
    assert [(d["vessel_id"], d["time"], d["p_value"], d["rejected"]) for d in decisions] == expected
    found = [decision["rejected"] for decision in decisions if decision["truth"]]
    assert len(found) > 100
    assert np.mean(found) > 0.5

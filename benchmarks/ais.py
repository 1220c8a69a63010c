"""`bluewatch ais` beside its readers alone: pyarrow for tables, pyais for NMEA.

The input is a seeded fleet, written in each format as the agencies write it. Both sides run in this
process, on one thread, and are timed by CPU. Ours is the whole command: it loads a saved
calibration, reads, sorts, scores and writes p-values.
"""

import contextlib
import io
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyais
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.table import Row, seconds
from bluewatch.cli.main import main

START = 1_593_475_200


def fleet(vessels: int, minutes: float, interval: int, seed: int) -> dict[str, np.ndarray]:
    """Wandering vessels that report about every `interval` seconds, in order of time."""
    rng = np.random.default_rng(seed)
    shape = (vessels, int(minutes * 60 / interval))
    steps = rng.integers(interval // 2, interval * 3 // 2 + 1, shape)
    course = np.radians(rng.uniform(0, 360, (vessels, 1)) + rng.normal(0, 5, shape).cumsum(1))
    knots = np.broadcast_to(rng.exponential(5, (vessels, 1)).clip(0, 35), shape)
    degrees = knots * steps / 3600 / 60
    lat = rng.uniform(25, 55, (vessels, 1)) + (degrees * np.cos(course)).cumsum(1)
    lon = rng.uniform(-120, -70, (vessels, 1)) + (degrees * np.sin(course)).cumsum(1)
    columns = {
        "mmsi": np.broadcast_to(rng.integers(201e6, 775e6, (vessels, 1)), shape),
        "time": START + steps.cumsum(1),
        "lat": lat.round(5),
        "lon": lon.round(5),
        "sog": knots.round(1),
        "cog": (np.degrees(course) % 360).round(1),
    }
    order = np.argsort(columns["time"], axis=None, kind="stable")
    return {name: column.ravel()[order] for name, column in columns.items()}


def _write_table(path: Path, header: str, rows: np.ndarray, columns: list) -> None:
    """A column is an array, of which `rows` are written, or the text that all rows have."""
    arrays = [
        pa.repeat(column, len(rows)) if isinstance(column, str) else pa.array(column).take(rows)
        for column in columns
    ]
    with path.open("wb") as file:
        file.write(f"{header}\n".encode())
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        pyarrow.csv.write_csv(pa.table(arrays, header.split(",")), file, options)


def _spelled(times: np.ndarray, pattern: str) -> pa.Array:
    distinct, which = np.unique(times, return_inverse=True)
    return pc.strftime(pa.array(distinct.astype("datetime64[s]")), pattern).take(which)


def write_noaa(path: Path, positions: int, seed: int = 1) -> None:
    """In no order at all, which is the worst of NOAA's day files."""
    fixes = fleet(positions // 300, 400, 80, seed)
    header = (
        "MMSI,BaseDateTime,LAT,LON,SOG,COG,Heading,VesselName,IMO,CallSign,VesselType,Status,"
        "Length,Width,Draft,Cargo,TransceiverClass"
    )
    columns = [fixes["mmsi"], _spelled(fixes["time"], "%Y-%m-%dT%H:%M:%S")]
    columns += [fixes[name] for name in ("lat", "lon", "sog", "cog")]
    columns += ["511.0", "NORTHERN STAR", "IMO9000001", "WDA1234", "70", "0", "208", "30", "8.0"]
    rows = np.random.default_rng(seed).permutation(len(fixes["mmsi"]))
    _write_table(path, header, rows, [*columns, "70", "A"])


def write_tracks(path: Path, positions: int, seed: int = 2) -> None:
    """Only the four columns that we need, so the reader alone has least to do."""
    fixes = fleet(positions // 300, 400, 80, seed)
    times = _spelled(fixes["time"], "%Y-%m-%dT%H:%M:%S")
    columns = [fixes["mmsi"], times, fixes["lat"], fixes["lon"]]
    _write_table(path, "MMSI,BaseDateTime,LAT,LON", np.arange(len(times)), columns)


def write_danish(path: Path, positions: int, seed: int = 3) -> None:
    """Two rows in five are repeats."""
    fixes = fleet(positions // 1200, 120, 10, seed)
    header = (
        "# Timestamp,Type of mobile,MMSI,Latitude,Longitude,Navigational status,ROT,SOG,COG,"
        "Heading,IMO,Callsign,Name,Ship type,Cargo type,Width,Length,"
        "Type of position fixing device,Draught,Destination,ETA,Data source type,A,B,C,D"
    )
    columns = [_spelled(fixes["time"], "%d/%m/%Y %H:%M:%S"), "Class A"]
    columns += [fixes["mmsi"], fixes["lat"], fixes["lon"], "Under way using engine", "0.0"]
    columns += [fixes["sog"], fixes["cog"], "62", "9000001", "OXAB2", "NORDSTJERNEN", "Cargo", ""]
    columns += ["16", "90", "GPS", "5.2", "DKAAR", "", "AIS", "78", "12", "8", "8"]
    size = len(fixes["mmsi"])
    _write_table(path, header, np.arange(size * 5 // 3) * 3 // 5, columns)


def write_nmea(path: Path, positions: int, seed: int = 4) -> None:
    """With a tag block on each line."""
    fixes = fleet(positions // 360, 60, 10, seed)
    with path.open("w") as file:
        for mmsi, when, lat, lon, sog, cog in zip(
            *map(np.ndarray.tolist, fixes.values()), strict=True
        ):
            report = {"type": 1, "mmsi": mmsi, "lat": lat, "lon": lon, "speed": sog, "course": cog}
            (sentence,) = pyais.encode_dict(report, sentence_type="VDM")
            tag = pyais.TagBlock.create_str(source_station="2573535", receiver_timestamp=when)
            file.write(f"\\{tag}\\{sentence}\r\n")


def _bluewatch(*arguments: object) -> None:
    with contextlib.redirect_stderr(io.StringIO()) as messages:
        if main([*map(str, arguments)], standalone_mode=False):
            raise RuntimeError(messages.getvalue())


def _pyarrow_alone(path: Path) -> None:
    """Batch by batch, which is faster than keeping the whole table."""
    for _ in pyarrow.csv.open_csv(path, pyarrow.csv.ReadOptions(use_threads=False)):
        pass


def _pyais_alone(path: Path) -> None:
    with pyais.FileReaderStream(path) as messages:
        for message in messages:
            message.decode()


CASES = (
    ("NOAA table, unsorted", write_noaa, 2_400_000, "pyarrow", _pyarrow_alone),
    ("four-column table", write_tracks, 2_400_000, "pyarrow", _pyarrow_alone),
    ("Danish table", write_danish, 2_400_000, "pyarrow", _pyarrow_alone),
    ("NMEA log", write_nmea, 108_000, "pyais", _pyais_alone),
)


def run(quick: bool) -> list[Row]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        source, calibration, out = (Path(folder, name) for name in ("in", "saved", "out.csv"))
        write_tracks(source, 120_000, seed=0)
        _bluewatch("ais-calibrate", source, "--out", calibration)
        ours = partial(_bluewatch, "ais", source, "--calibration", calibration, "--out", out)
        ours()
        for case, write, positions, peer_name, read in CASES:
            positions //= 10 if quick else 1
            write(source, positions)
            pairs = [
                [
                    seconds(work, time.process_time) * 1e9 / positions
                    for work in (ours, partial(read, source))
                ]
                for _ in range(3 if quick else 5)
            ]
            mine, theirs = zip(*pairs, strict=True)
            rows.append(
                Row(f"`ais`, {case}", "CPU ns per row", mine, f"{peer_name} alone", theirs, 0.5)
            )
    return rows

"""Made-up fleets, written as the formats that the readers take."""

import socket
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import reduce
from operator import xor

import numpy as np
import pyais
from click.testing import CliRunner

from bluewatch.cli.main import main
from producers.ais.files import read_fixes
from producers.ais.fixes import FIX, METRES_PER_DEGREE, join
from producers.ais.names import Names
from producers.ais.sorting import sorted_spans
from producers.ais.windows import Windowing, cut

START = 1_593_475_200  # 2020-06-30T00:00:00Z
WINDOWING = Windowing()


def track(vessel=219000001, fixes=45, step=60, start=START, lat=55.0, lon=11.0, east=5.0):
    """A vessel that steams east at `east` m/s."""
    rows = np.zeros(fixes, FIX)
    seconds = step * np.arange(fixes)
    degrees = east * seconds / METRES_PER_DEGREE / np.cos(np.radians(lat))
    rows["vessel"], rows["time"], rows["lat"] = vessel, start + seconds, lat
    rows["lon"] = (lon + degrees + 180) % 360 - 180
    rows["speed"], rows["course"] = east * 3600 / 1852, 90
    return rows


def fleet(vessels=20, fixes=45, seed=0, first=219000001):
    """Noisy tracks, in order of time."""
    rng = np.random.default_rng(seed)
    rows = join([track(first + n, fixes, east=rng.uniform(0, 8)) for n in range(vessels)])
    rows["time"] += rng.integers(0, 30, len(rows), np.uint32)
    for axis in ("lat", "lon"):
        rows[axis] = (rows[axis] + rng.normal(0, 2e-4, len(rows))).round(5)
    return rows[np.argsort(rows["time"], kind="stable")]


def moved(fixes, rows, km):
    """With some rows further north."""
    fixes = fixes.copy()
    fixes["lat"][rows] += 1000 * km / METRES_PER_DEGREE
    return fixes


def windows_of(fixes, windowing=WINDOWING, untested=None):
    untested = Counter() if untested is None else untested
    return list(cut(sorted_spans([fixes], windowing), windowing, Counter(), untested))


def contents(groups):
    """Everything that a score can see of each window."""
    return [
        (vessel, end, first - low, stop - low, group.fixes[low:high].tobytes())
        for group in (whole.select(whole.full) for whole in groups)
        for vessel, end, (low, first, stop, high) in zip(
            group.vessel.tolist(), group.end.tolist(), group.bounds().tolist(), strict=True
        )
    ]


def as_table(fixes):
    lines = ["MMSI,BaseDateTime,LAT,LON,SOG,COG"]
    for vessel, time, *numbers in fixes.tolist():
        spelled = f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%S}"
        lines.append(",".join(map(str, (vessel, spelled, *numbers))))
    return "\n".join(lines) + "\n"


def checked(body, start="!"):
    return f"{start}{body}*{reduce(xor, body.encode()):02X}"


def report(mmsi=219000001, lat=55.5, lon=11.25, type=1, **fields):
    message = {"type": type, "mmsi": mmsi, "lat": lat, "lon": lon, **fields}
    (sentence,) = pyais.encode_dict(message, sentence_type="VDM")
    return sentence


def tag(fields):
    return checked(fields, "\\") + "\\"


def as_nmea(fixes):
    return "".join(
        f"{tag(f'c:{time}')}{report(vessel, lat, lon)}\r\n"
        for vessel, time, lat, lon, *_ in fixes.tolist()
    ).encode()


def read(path, content, day_first=None):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    skipped = Counter()
    return join(list(read_fixes(str(path), day_first, skipped, Names()))), skipped


def invoke(*arguments, **kwargs):
    """Run a command in this process, which spares it the imports."""
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False, **kwargs)


@contextmanager
def serving(*connections):
    """A TCP server on loopback. Each connection gets its bytes; all but the last are then cut."""
    done = threading.Event()

    def serve():
        with suppress(OSError):
            for number, content in enumerate(connections, 1):
                with server.accept()[0] as client:
                    client.sendall(content)
                    if number == len(connections):
                        done.wait()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield f"tcp://127.0.0.1:{server.getsockname()[1]}"
        finally:
            done.set()

import gzip
import io
import zipfile
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from producers.base.errors import BluewatchError
from producers.tables import stream
from tests.ais.support import START, as_table, fleet, read

HEADER = "MMSI,BaseDateTime,LAT,LON,SOG,COG,VesselName,Length\n"
ROWS = (
    "367000140,2020-06-30T00:00:01,40.64409,-74.07157,1.5,90.5,ANNA,20\n"
    "366999618,2020-06-30T13:00:02,40.54291,-74.02433,19.0,10.0,BERTA,30\n"
)
CLEAN = HEADER + ROWS
EXPECTED = [
    (367000140, START + 1, 40.64409, -74.07157, 1.5, 90.5),
    (366999618, START + 46802, 40.54291, -74.02433, 19.0, 10.0),
]
DANISH = "# Timestamp,Type of mobile,MMSI,Latitude,Longitude,ROT,SOG,COG,Name\n"


def zipped(**members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return archive.getvalue()


SPELLINGS = {
    "clean": CLEAN,
    "noaa since 2025": (
        "mmsi,base_date_time,longitude,latitude,sog,cog,heading,vessel_name\n"
        "367000140,2020-06-30 00:00:01,-74.07157,40.64409,1.5,90.5,,ANNA\n"
        "366999618,2020-06-30 13:00:02,-74.02433,40.54291,19,10,,BERTA\n"
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(**{"about.xml": "<a/>", "AIS_2020_06_30.csv": CLEAN}),
    "utf-16": CLEAN.encode("utf-16"),
    "latin-1 name": CLEAN.replace("ANNA", "ÆRØ").encode("latin-1"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "title and empty rows": f"Positions, by MMSI\n\n{HEADER}\n{ROWS},,,,,,,\n\n",
    "open quote": CLEAN.replace("ANNA", '"ANNA'),
    "two open quotes": CLEAN.replace("ANNA", '"ANNA').replace("BERTA", 'BERTA"'),
    "quoted comma": CLEAN.replace("ANNA", '"ANNA, II"'),
    "bare comma": CLEAN.replace("BERTA", "BERTA, II"),
    "short row": CLEAN.replace("BERTA,30", "BERTA"),
    "float ids": CLEAN.replace("140,", "140.0,"),
    "grouped ids": CLEAN.replace("367000140", '"367,000,140"'),
    "day first": CLEAN.replace("2020-06-30T", "30/06/2020 "),
    "month first": CLEAN.replace("2020-06-30T", "6/30/2020 "),
    "zones": CLEAN.replace("00:00:01", "00:00:01Z").replace("13:00:02", "15:00:02+02:00"),
    "epoch": CLEAN.replace("2020-06-30T00:00:01", f"{START + 1}"),
    "serial": CLEAN.replace("2020-06-30T00:00:01", "44012.0000116"),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_same_fixes(tmp_path, content):
    fixes, skipped = read(tmp_path / "f", content)
    assert fixes.tolist() == EXPECTED
    assert not skipped


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("367000141,2020-06-30T00:00:03,91,181,0,0,X,1", "no_position"),
        ("367000141,2020-06-30T00:00:03,0,0,0,0,X,1", "no_position"),
        ("367000141,2020-06-30T00:00:03,n/a,-74,0,0,X,1", "no_position"),
        ("367000141,yesterday,40,-74,0,0,X,1", "bad_time"),
        ("367000141,,40,-74,0,0,X,1", "bad_time"),
        ("367000141,1970-01-01T00:00:00,40,-74,0,0,X,1", "bad_time"),
        ("0,2020-06-30T00:00:03,40,-74,0,0,X,1", "bad_mmsi"),
        ("99999999999999,2020-06-30T00:00:03,40,-74,0,0,X,1", "bad_mmsi"),
        (HEADER.strip(), "bad_mmsi"),
        ("993672001,2020-06-30T00:00:03,40,-74,0,0,BUOY,1", "not_a_vessel"),
        ("111219500,2020-06-30T00:00:03,40,-74,0,0,RESCUE,1", "not_a_vessel"),
        ("367000141,2020-06-30T00:00:03,40.1,-7", "malformed"),
    ],
)
def test_a_bad_row_costs_only_itself(tmp_path, row, reason):
    for content in (f"{HEADER}{row}\n{ROWS}", CLEAN + row):
        fixes, skipped = read(tmp_path / "f", content)
        assert fixes.tolist() == EXPECTED
        assert skipped == {reason: 1}


def test_speeds_and_courses_that_are_unavailable_or_wrapped(tmp_path):
    pairs = ("102.3,360", "-0.1,-49.6", ",", "-51.2,-60.6")
    rows = "".join(f"367000140,2020-06-30T00:00:01,40,-74,{pair},X,1\n" for pair in pairs)
    fixes, _ = read(tmp_path / "f", HEADER + rows)
    np.testing.assert_allclose(fixes["speed"], [np.nan, np.nan, np.nan, 51.2])
    np.testing.assert_allclose(fixes["course"], [np.nan, np.nan, np.nan, 349.0])


def test_danish_dates_have_the_day_first_and_only_vessels_count(tmp_path):
    kinds = ("Class A", "Base Station", "AtoN", "SAR Airborne", "Class B", "")
    rows = "".join(f"01/07/2020 00:00:00,{kind},219000001,55,11,,0,0,\n" for kind in kinds)
    fixes, skipped = read(tmp_path / "f", DANISH + rows)
    assert fixes["time"].tolist() == [START + 86_400] * 3
    assert skipped == {"not_a_vessel": 3}


def test_an_ambiguous_date_needs_an_option(tmp_path):
    content = CLEAN.replace("2020-06-30T", "01/07/2020 ")
    with pytest.raises(BluewatchError, match=r"01/07/2020.*--day-first"):
        read(tmp_path / "f", content)
    assert read(tmp_path / "f", content, day_first=True)[0]["time"][0] == START + 86_401
    assert read(tmp_path / "f", content, day_first=False)[0]["time"][0] == 1_578_355_201


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("MMSI,BaseDateTime,LAT\n1,2,3\n", "no column called lon or longitude"),
        ("some,other\n1,2\n", "neither an NMEA log nor a CSV table"),
        (CLEAN.replace("2020-06-30T", "Tuesday "), "cannot read the time 'Tuesday"),
        (gzip.compress(CLEAN.encode())[:-20], "damaged or cut short"),
        (zipped(a=CLEAN)[:-30], "damaged or cut short"),
        (zipped(**{"[Content_Types].xml": ""}), "workbook"),
    ],
    ids=range(7),
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, content, message):
    with pytest.raises(BluewatchError, match=f"tracks.csv.*{message}"):
        read(tmp_path / "tracks.csv", content)


@pytest.mark.parametrize("chunk_bytes", [1, 97, 5000])
def test_the_size_of_chunks_changes_nothing(tmp_path, monkeypatch, chunk_bytes):
    fixes = fleet(5)
    lines = as_table(fixes).splitlines()
    lines[210:210] = ["", "oops", "1,2,3,4,5,6"]
    monkeypatch.setattr(stream, "CHUNK_BYTES", chunk_bytes)
    found, skipped = read(tmp_path / "f", "\n".join(lines))
    assert found.tolist() == fixes.tolist()
    assert skipped == {"malformed": 1, "bad_time": 1}


@given(st.lists(st.binary() | st.text('",;\t0123456789.-:/ e\n').map(str.encode), max_size=5))
def test_rubbish_rows_never_cost_good_ones(tmp_path_factory, rubbish):
    content = b"\n".join([CLEAN.encode(), *rubbish, ROWS.encode()])
    fixes = None
    with suppress(BluewatchError):  # the rubbish may hold an ambiguous date
        fixes = read(tmp_path_factory.getbasetemp() / "rubbish", content)[0].tolist()
    assert fixes is None or [fix for fix in fixes if fix in EXPECTED] == EXPECTED * 2

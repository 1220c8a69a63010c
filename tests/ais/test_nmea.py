from collections import Counter

import numpy as np
import pyais
import pytest
from hypothesis import given
from hypothesis import strategies as st

from producers.ais.fixes import UNTIMED
from producers.ais.names import Names
from producers.ais.nmea import Decoder
from tests.ais.support import START, checked, report, tag

REPORT = report(speed=12.5, course=90.5)
PAYLOAD = REPORT.split(",")[5]
STATIC = pyais.encode_dict({"type": 5, "mmsi": 219000001, "shipname": "ANNA"}, sentence_type="VDM")
NOON = START + 43_205


def decode(*lines):
    skipped = Counter()
    decoder = Decoder(skipped, Names())
    for line in lines:
        decoder.feed(line if isinstance(line, bytes) else line.encode())
    decoder.finish()
    return decoder.take(), skipped


TIMED = {
    "tag block": [tag(f"s:x,c:{NOON}") + REPORT],
    "milliseconds": [tag(f"c:{NOON}999") + REPORT],
    "doubled": [tag(f"c:{NOON + 99}") + tag(f"g:1-1-1,c:{NOON}") + REPORT],
    "doubled, time outside": [tag(f"c:{NOON}") + tag("s:1234567890") + REPORT],
    "tag block above": [tag(f"c:{NOON}"), REPORT],
    "gatehouse": [tag("si:A"), checked("PGHP,1,2020,6,30,12,0,5,11,219,,21,1,62", "$"), REPORT],
    "zda": [checked("GPZDA,120005.51,30,06,2020,,", "$"), REPORT],
    "rmc": [checked("GPRMC,120005,A,5500.0,N,01100.0,E,0.0,0.0,300620,,", "$"), REPORT],
    "after the sentence": [f"{REPORT},s1234,d-95,r003669945,{NOON}"],
    "before the sentence": [f"{NOON}.25 {REPORT}"],
    "iso": [f"2020-06-30T14:00:05+02:00\t{REPORT}"],
    "odd talker": [tag(f"c:{NOON}") + checked(f"=IVDM,1,1,,B,{PAYLOAD},0")],
    "after a cut sentence": [f"!AIVDM,1,1,,A,13{REPORT},{NOON}"],
    "in two parts": [
        tag(f"c:{NOON}") + checked(f"AIVDM,2,1,3,A,{PAYLOAD[:9]},0"),
        checked(f"AIVDM,2,2,3,A,{PAYLOAD[9:]},0"),
    ],
}


@pytest.mark.parametrize("lines", TIMED.values(), ids=TIMED)
def test_each_way_of_giving_the_time(lines):
    fixes, skipped = decode(*lines)
    assert fixes.tolist() == [(219000001, NOON, 55.5, 11.25, 12.5, 90.5)]
    assert not skipped


def test_without_any_time_a_position_is_kept_as_untimed():
    assert decode(REPORT)[0]["time"].tolist() == [UNTIMED]


def test_live_sentences_take_the_time_of_arrival_until_the_feed_gives_its_own():
    decoder = Decoder(Counter(), Names())
    for now, line in ((2e9, REPORT), (2e9 + 1, f"{REPORT},{NOON}"), (2e9 + 8, REPORT)):
        decoder.arrived(now)
        decoder.feed(line.encode())
    assert decoder.take()["time"].tolist() == [2e9, NOON, NOON + 7]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([REPORT.replace(PAYLOAD, PAYLOAD[::-1] + "1")], {"bad_checksum": 1}),
        ([REPORT[:20]], {"malformed": 1}),
        ([checked(f"AIVDM,1,1,,A,{PAYLOAD[:12]},0")], {"malformed": 1}),
        ([checked("AIVDM,x,1,,A,1,0")], {"malformed": 1}),
        (["$BSALR,,006,V,V,general failure*62", b"\xff\x00"], {"other_sentence": 2}),
        (STATIC, {"other_message": 1}),
        (STATIC[:1], {"orphan_fragment": 1}),
        ([STATIC[1], STATIC[0], *STATIC], {"orphan_fragment": 2, "other_message": 1}),
        ([report(2190064, type=4), report(992191001, type=21)], {"not_a_vessel": 2}),
        ([report(lat=91, lon=181)], {"no_position": 1}),
        ([report(mmsi=0)], {"bad_mmsi": 1}),
    ],
)
def test_what_is_skipped_is_counted_by_reason(lines, expected):
    fixes, skipped = decode(*lines, "", REPORT)
    assert len(fixes) == 1
    assert skipped == expected


@pytest.mark.parametrize(
    ("kind", "speed", "course"),
    [(3, 102.3, 360), (18, 102.3, 360), (19, 102.3, 360), (27, 63, 511)],
)
def test_every_kind_of_position_report_and_its_unavailable_values(kind, speed, course):
    (fix,), _ = decode(report(type=kind, speed=speed, course=course))
    assert (fix["lat"], fix["lon"]) == (55.5, 11.25)
    assert np.isnan([fix["speed"], fix["course"]]).all()


FIELDS = st.lists(st.text("0123456789ABw`:-", max_size=30) | st.just("1"), max_size=8)


@given(st.lists(st.binary() | FIELDS.map(lambda fields: checked(",".join(["AIVDM", *fields])))))
def test_no_line_stops_the_decoder(lines):
    fixes, _ = decode(*lines, tag(f"c:{NOON}") + REPORT)
    assert fixes[-1].tolist()[:2] == (219000001, NOON)


@given(st.text([chr(c) for c in (*range(48, 88), *range(96, 120))], max_size=60))
def test_any_payload_is_one_fix_or_one_skip(payload):
    fixes, skipped = decode(checked(f"AIVDM,1,1,,A,{payload},0"))
    assert len(fixes) + skipped.total() == 1

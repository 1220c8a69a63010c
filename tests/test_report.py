import io
import json
import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.replay.engine import LocalEngine
from pipeline.replay.report import Report, logbook, timeline
from pipeline.replay.report.clock import Clock
from pipeline.replay.summary import Summary
from pipeline.stages.plan import Plan
from pipeline.stages.stage import NO_PROMISE
from producers.observation.batch import Batch
from producers.observation.columns import texts
from producers.simulator import Scenario, simulate_vessels
from tests.support import bluewatch

HOSTILE = "</td><script>document.title='ran'</script><img src=x>&amp;$\\x${{7*7}}"


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.texts, self.paths, self._group = set(), [], {}, None
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "g":
            self._group = dict(attrs).get("class")
        elif tag == "path":
            self.paths[self._group] = dict(attrs).get("d")

    def handle_data(self, data):
        self.texts.append(data)


def page_of(batches, plan):
    summary, report, file = Summary(plan, LocalEngine(plan)), Report(), io.BytesIO()
    for outcome in map(summary.decide, batches):
        report.add(outcome)
    report.write(file, HOSTILE, summary)
    return file.getvalue().decode()


def words(markup):
    return " ".join(" ".join(Page(markup[markup.index("<main>") :]).texts).split())


def table(markup, name):
    """The words in each cell of each row, the heading first."""
    section = re.search(f'<section id="{name}".*?</section>', markup, re.DOTALL)[0]
    return [
        [words(f"<main>{cell}") for cell in re.findall(r"<t[dh]\b.*?</t[dh]>", row, re.DOTALL)]
        for row in section.split("<tr>")[1:]
    ]


def feed(p_value, **columns):
    made = {k: texts(v) if isinstance(v, list) else v for k, v in columns.items()}
    return [Batch(p_value=np.array(p_value, float), **made)]


def clock_of(times):
    line = timeline.Timeline()
    line.add(LocalEngine(Plan()).decide(*feed([0.5] * len(times), time=times)))
    return Clock.of(line)


@given(records=st.integers(1, 5000), cuts=st.lists(st.integers(0, 5000), max_size=6))
def test_the_timeline_counts_every_record_where_it_belongs(records, cuts):
    (batch,) = simulate_vessels(Scenario(), 0, records)
    plan = Plan(attack="blind", zeta=0.3)
    whole, alerts = outcome = LocalEngine(plan).decide(batch)
    engine, line, at_once = LocalEngine(plan), timeline.Timeline(), timeline.Timeline()
    at_once.add(outcome)
    bounds = [0, *sorted(cuts), 5000]
    for start, stop in pairwise(bounds):
        if len(piece := batch.slice(start, stop)):
            line.add(engine.decide(piece))
    ends, used = line.edges[1:] - 1, len(line)
    assert line.grid.sum() == records
    for counts, rows in (
        (line.running(timeline.FALSE_DISCOVERY), whole.rejected & (batch.truth == 0)),
        (line.running(timeline.TRUE_DISCOVERY), whole.rejected & (batch.truth == 1)),
        (line.running(timeline.STOLEN), whole.index == 0),
        (line.alternatives[:used].cumsum(), batch.truth == 1),
        (line.alerts[:used].cumsum(), np.bincount(alerts.row, minlength=records)),
    ):
        np.testing.assert_array_equal(counts, rows.cumsum()[ends])
    lowest = np.minimum.reduceat(whole.level, line.edges[:-1])
    np.testing.assert_array_equal(line.level_low[:used], lowest)
    assert list(line.stamps().items()) == list(at_once.stamps().items())
    assert line.stamps() == {n + 1: batch.time[n].as_py() for n in [*line.edges[:-1], records - 1]}


@pytest.mark.parametrize("records", [0, 1, 15, 2_000_000])
def test_the_page_is_small_and_its_text_stays_text(records):
    markup = page_of(simulate_vessels(Scenario(), 0, records), Plan(attack="blind"))
    page = Page(markup)
    assert len(markup) < 400_000
    assert page.texts.count(HOSTILE) == 2
    assert "default-src 'none'" in markup
    assert not page.tags & {"script", "img", "link", "a"}
    assert ("svg" in page.tags) == (records > 0)


@pytest.mark.parametrize("attack", [None, "forge"])
def test_the_same_feed_gives_the_same_bytes(attack):
    plan = Plan(attack=attack, zeta=0.5)
    first, second = (page_of(simulate_vessels(Scenario(), 0, 5000), plan) for _ in range(2))
    assert first == second


def test_a_lone_discovery_among_a_million_is_drawn(tmp_path):
    feed = "0.5\n" * 500_000 + "1e-30\n" + "0.5\n" * 500_000
    run = bluewatch("replay", "-", "--report", tmp_path / "r.html", input=feed)
    assert run.returncode == 0, run.stderr
    assert Page((tmp_path / "r.html").read_text("utf-8")).paths["dots found"].count("M") == 1


def test_matplotlib_is_imported_only_for_a_report():
    command = [sys.executable, "-X", "importtime", "-m", "bluewatch", "replay", "-"]
    run = subprocess.run(command, input="0.5\n", capture_output=True, text=True, check=True)
    assert "numpy" in run.stderr
    assert "matplotlib" not in run.stderr


def test_a_recording_of_bare_p_values(tmp_path):
    run = bluewatch("replay", "-", "--report", tmp_path / "r.html", input="1\n0\n" + "0.04\n" * 500)
    assert run.returncode == 0, run.stderr
    page = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    text = " ".join(page.texts)
    assert "names no vessels" in text
    assert "power" not in text
    assert "table" not in page.tags


def test_the_tables_tell_each_vessels_story():
    markup = page_of(
        feed(
            [0.9, 1e-7, 1e-7, 1e-9, 0.03, 1e-12, 0.4],
            vessel_id=["b", "a", "a", "b", "near", "b", "b"],
            time=[f"2024-05-01T0{hour}:00:00+01:00" for hour in range(1, 8)],
            name=["TERN", *[None] * 6],
            reason=[None, "x" * 5000, None, "slow", "odd", "jump", None],
            lat=np.arange(7.0),
            lon=-np.arange(7.0),
        ),
        Plan(),
    )
    heading, first, second = table(markup, "flagged")
    at = "2024-05-01 0{}:00:00".format
    assert dict(zip(heading, first, strict=True)) == {
        "Vessel": "b TERN",
        "Smallest p": "1.0e-12",
        "That report": f"{at(5)} 5.0000°N 5.0000°W",
        "Reason": "jump",
        "Alert raised": at(3),
        "First and last heard": f"{at(0)} {at(6)}",
        "Reports": "4",
    }
    assert second[3] == "x" * 200 + "…"
    assert [row[0] for row in table(markup, "watchlist")] == ["Vessel", "near"]
    order = (
        "2 of 3 vessels flagged",
        "Flagged vessels",
        NO_PROMISE,
        "Single reports",
        "Budget spent",
    )
    places = list(map(words(markup).index, order))
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("plan", "p", "said", "promised"),
    [
        (Plan(), 1e-9, "at most 1 in 20 of the flagged vessels is a false alert.", True),
        (Plan(alpha=0.03), 1e-9, "at most 3% of", True),
        (Plan(allowance=0.5), 1e-9, "plus an allowance of 0.5 a day", True),
        (Plan(attack="forge"), 1e-9, "No promise holds", False),
        (Plan(alerts=False), 1e-9, "Alerts are off", False),
        (Plan(), 0.9, "0 of 1 vessel flagged", False),
    ],
)
def test_the_promise_is_in_plain_words(plan, p, said, promised):
    text = words(page_of(feed([p], vessel_id=["a"]), plan))
    assert said in text
    assert ("On average, at most" in text) == promised


def test_the_table_says_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr(logbook, "MAX_VESSELS", 250)
    ids, truth = list(map(str, range(300))), np.ones(300, np.int8)
    markup = page_of(feed(np.geomspace(1e-9, 1e-20, 300), vessel_id=ids, truth=truth), Plan())
    heading, *rows = table(markup, "flagged")
    assert heading == ["Vessel", "Smallest p", "Alert raised", "Reports", "Truth"]
    assert [row[0] for row in rows] == ids[249:49:-1]
    for said in ("300 of 300 vessels", "Only the 200", "leaves out 50 alerts", "Not drawn"):
        assert said in words(markup)


@pytest.mark.parametrize(
    ("step", "record", "label"),
    [(1, 401, "22:20"), (60, 1547.7, "16 Nov"), (86_400, 414.1, "Jan 2025")],
)
def test_a_tick_stands_at_its_time(step, record, label):
    ticks = clock_of([str(1_700_000_000 + n * step) for n in range(2000)]).ticks(12)
    assert {text: at for at, text in ticks.items()}[label] == pytest.approx(record, abs=0.1)


@given(st.lists(st.integers(0, 10).map(lambda power: 9**power), min_size=2, max_size=25))
def test_ticks_fit_however_uneven_the_feed(gaps):
    ticks = clock_of(list(map(str, 10**9 + np.cumsum(gaps)))).ticks(6)
    assert 0 < len(ticks) <= 7
    assert 1 <= min(ticks) <= max(ticks) <= len(gaps)


@pytest.mark.parametrize(
    "times",
    [
        [None, None],
        ["dawn", "noon"],
        ["1", "2", "3"],
        ["2024-01-01", "2024-01-01"],
        ["2024-01-01", "2024-01-03", "2024-01-02", "2024-01-04"],
    ],
)
def test_times_that_would_mislead_give_way_to_record_numbers(times):
    assert clock_of(times) is None


def test_in_a_browser(tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        assert os.environ.get("CI") != "true", "CI must have Chromium"
        pytest.skip("Chromium is not installed")
    file, report = tmp_path / "feed.csv", tmp_path / "report.html"
    rows = [f"{HOSTILE},1e-9,1,{HOSTILE}"] * 20 + [f"n,{n / 2000},0,t" for n in range(1, 1000)]
    file.write_text("\n".join(["vessel,p,truth,time", *rows]))
    run = bluewatch("replay", file, "--report", report, "--attack", "single", "--json")
    assert run.returncode == 0, run.stderr
    found = json.loads(run.stdout)["discoveries"]
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *["--no-sandbox"] * (os.geteuid() == 0),
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    shown = subprocess.run(
        [browser, *flags, "--enable-logging=stderr", "--dump-dom", report.as_uri()],
        capture_output=True,
        encoding="utf-8",
        check=True,
        timeout=120,
    )
    page = Page(shown.stdout)
    assert "CONSOLE" not in shown.stderr
    assert not page.tags & {"script", "img"}
    assert {HOSTILE, "feed.csv", "stolen: 1", f"discoveries: {found:,}"} <= set(page.texts)
    assert any(text.startswith("Miscalibrated") for text in page.texts)
    assert {"dots found", "dots stolen", "line level", "area warned"} <= page.paths.keys()

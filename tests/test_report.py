import io
import json
import os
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
from pipeline.replay.report import Report, timeline
from pipeline.replay.vessels import VesselTally
from pipeline.stages.plan import Plan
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
    engine, report, vessels, file = LocalEngine(plan), Report(), VesselTally(), io.BytesIO()
    for decided, _ in map(engine.decide, batches):
        report.add(decided)
        vessels.add(decided)
    report.write(file, HOSTILE, [(HOSTILE, HOSTILE)], [HOSTILE], plan.alpha, vessels)
    return file.getvalue().decode()


@given(records=st.integers(1, 5000), cuts=st.lists(st.integers(0, 5000), max_size=6))
def test_the_timeline_counts_every_record_where_it_belongs(records, cuts):
    (batch,) = simulate_vessels(Scenario(), 0, records)
    plan = Plan(attack="blind", zeta=0.3)
    whole, engine, line = (
        LocalEngine(plan).decide(batch).records,
        LocalEngine(plan),
        timeline.Timeline(),
    )
    bounds = [0, *sorted(cuts), 5000]
    for start, stop in pairwise(bounds):
        if len(piece := batch.slice(start, stop)):
            line.add(engine.decide(piece).records)
    ends, used = line.edges[1:] - 1, len(line)
    assert line.grid.sum() == records
    for counts, rows in (
        (line.running(timeline.FALSE_DISCOVERY), whole.rejected & (batch.truth == 0)),
        (line.running(timeline.TRUE_DISCOVERY), whole.rejected & (batch.truth == 1)),
        (line.running(timeline.STOLEN), whole.index == 0),
        (line.alternatives[:used].cumsum(), batch.truth == 1),
    ):
        np.testing.assert_array_equal(counts, rows.cumsum()[ends])
    lowest = np.minimum.reduceat(whole.level, line.edges[:-1])
    np.testing.assert_array_equal(line.level_low[:used], lowest)


@pytest.mark.parametrize("records", [0, 1, 15, 2_000_000])
def test_the_page_is_small_and_its_text_stays_text(records):
    markup = page_of(simulate_vessels(Scenario(), 0, records), Plan(attack="blind"))
    page = Page(markup)
    assert len(markup) < 400_000
    assert page.texts.count(HOSTILE) == 5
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
    assert "carries no truth" in text
    assert "names no vessels" in text


def test_in_a_browser(tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        assert os.environ.get("CI") != "true", "CI must have Chromium"
        pytest.skip("Chromium is not installed")
    feed, report = tmp_path / "feed.csv", tmp_path / "report.html"
    rows = [f"{HOSTILE},1e-9,1,{HOSTILE}"] * 20 + [f"n,{n / 2000},0,t" for n in range(1, 1000)]
    feed.write_text("\n".join(["vessel,p,truth,time", *rows]))
    run = bluewatch("replay", feed, "--report", report, "--attack", "single", "--json")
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

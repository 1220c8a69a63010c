import tracemalloc
from collections import Counter
from itertools import pairwise
from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from producers.ais import sorting
from producers.ais.fixes import FIX, join
from producers.ais.watermark import Silence, live_spans
from producers.ais.windows import CONTEXT_FIXES, Windowing, cut
from tests.ais.support import START, WINDOWING, contents, fleet, track, windows_of

SHORT = Windowing(60, 3)
FIXES = st.lists(
    st.tuples(st.integers(1, 3), st.integers(START, START + 400), st.sampled_from([55.0, 56.0])),
    min_size=30,
    max_size=200,
).map(lambda rows: np.array([(*row, 11, 0, 0) for row in rows], FIX))
CUTS = st.lists(st.integers(0, 200), max_size=6).map(sorted)


def plainly(fixes, windowing):
    """The windows by their definition."""
    tracks = {}
    for fix in sorted(fixes.tolist()):
        tracks.setdefault(fix[0], {}).setdefault(fix[1], fix)
    length, margin, found = windowing.seconds, windowing.margin, []
    for start in range(START, START + 600, length):
        for vessel, by_time in tracks.items():
            edges = (start - length, start, start + length, start + length + margin)
            before, own, after = (
                [fix for time, fix in by_time.items() if low <= time < high]
                for low, high in pairwise(edges)
            )
            if len(own) >= windowing.min_fixes and (before or own[0][1] <= start + margin):
                before = before[-CONTEXT_FIXES:]
                shown = np.array(before + own + after[:CONTEXT_FIXES], FIX).tobytes()
                found.append((vessel, start + length, len(before), len(before + own), shown))
    return found


def live(heard, windowing=WINDOWING, lateness=30):
    skipped = Counter()
    spans = live_spans(heard, windowing, lateness, skipped)
    return contents(cut(spans, windowing, skipped, Counter())), skipped


@given(FIXES, CUTS, st.integers(1, 100), st.integers(1, 100))
def test_a_file_gives_the_defined_windows_however_it_is_ordered_cut_or_spilled(
    fixes, cuts, run, span
):
    skipped = Counter()
    with patch.multiple(sorting, RUN_FIXES=run, SPAN_FIXES=span):
        spans = sorting.sorted_spans(np.split(fixes, cuts), SHORT)
        assert contents(cut(spans, SHORT, skipped, Counter())) == plainly(fixes, SHORT)
    assert skipped["duplicate"] == len(fixes) - len({fix[:2] for fix in fixes.tolist()})


@given(FIXES, CUTS, st.integers(0, 9))
def test_a_live_feed_within_its_lateness_gives_the_windows_of_a_file(fixes, cuts, seed):
    arrival = fixes["time"] + np.random.default_rng(seed).integers(0, 30, len(fixes))
    assert live(np.split(fixes[np.argsort(arrival)], cuts), SHORT)[0] == plainly(fixes, SHORT)


@given(FIXES, CUTS)
def test_a_live_feed_in_any_order_tests_no_window_twice_and_ignores_the_cuts(fixes, cuts):
    found, skipped = live(np.split(fixes, cuts), SHORT, lateness=0)
    assert (found, skipped) == live([fixes], SHORT, lateness=0)
    assert len({window[:2] for window in found}) == len(found)


def test_a_track_that_begins_in_mid_window_is_first_tested_in_the_next():
    untested = Counter()
    groups = windows_of(track(start=START + 300, fixes=27), untested=untested)
    assert [window[1] for window in contents(groups)] == [START + 1800]
    assert untested == {"incomplete_first_window": 1, "too_few_fixes": 1}


def test_silence_releases_a_window_without_another_fix():
    def heard():
        yield fleet(40, 15)
        yield Silence(300)
        raise AssertionError("the window was held back")

    spans = live_spans(heard(), WINDOWING, 30, Counter())
    assert len(next(cut(spans, WINDOWING, Counter(), Counter()))) == 40


def test_wrong_stamps_and_a_backlog_sent_again_change_no_window():
    fixes = fleet()
    future = track(999, fixes=10, step=10**6, start=START + 10**7)
    found, skipped = live([fixes[:400], future, fixes[400:700], fixes[:200], fixes[700:]])
    assert found == contents(windows_of(fixes))
    assert skipped == {"late": 200}


def test_a_feed_recovers_when_its_clock_is_set_back():
    fixes = fleet()
    found, _ = live([track(999, 40, 1, start=START + 10**8), fixes])
    assert {window[:2] for window in found} >= {w[:2] for w in contents(windows_of(fixes))}


def peak_bytes(spans):
    tracemalloc.start()
    try:
        assert sum(map(len, cut(spans, WINDOWING, Counter(), Counter()))) > 0
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_does_not_grow_as_vessels_come_and_go():
    def passing(periods):
        for period in range(periods):
            fixes = join(
                [track(1 + 20 * period + n, 15, start=START + 900 * period) for n in range(20)]
            )
            yield fixes[np.argsort(fixes["time"])]

    with patch.multiple(sorting, RUN_FIXES=3000, SPAN_FIXES=1000):
        for spans in (
            lambda periods: sorting.sorted_spans(passing(periods), WINDOWING),
            lambda periods: live_spans(passing(periods), WINDOWING, 30, Counter()),
        ):
            small = peak_bytes(spans(30))
            assert peak_bytes(spans(300)) < 1.5 * small

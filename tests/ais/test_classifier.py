from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from producers.ais import catalogue, classifier, names, place, reference, sorting
from producers.ais.calibrating import sampled
from producers.ais.calibration import EMPTY, Calibration, Sample
from producers.ais.classifier import Classifier
from producers.ais.exercises import Jumps
from producers.ais.fixes import join
from producers.ais.jumps import DETECTOR as JUMPS
from producers.observation.encoding import json_lines
from tests.ais.support import WINDOWING, fleet, moved, track, windows_of

NONE = Calibration(WINDOWING, {})


def column(batches, name):
    return np.array([value for batch in batches for value in getattr(batch, name).tolist()])


def lane(vessels=80, fixes=150):
    """Vessels that pass along one line, four minutes apart."""
    rng = np.random.default_rng(0)
    rows = join([track(1 + n, fixes, 61, east=3) for n in range(vessels)])
    rows["time"] += 240 * rows["vessel"]
    rows["lat"] += rng.normal(0, 1e-4, len(rows))
    return rows


def sent(fixes, span, warm_up):
    with (
        patch.object(sorting, "SPAN_FIXES", span),
        patch.object(classifier, "WARM_UP_WINDOWS", warm_up),
        patch.object(reference, "CAPACITY", 60),
        patch.object(place, "MAX_VISITS", 30),
    ):
        made = Classifier(NONE, catalogue.detectors(catalogue.NAMES), exercise=Jumps(0.2, 9))
        return b"".join(bytes(json_lines(batch, ())) for batch in made.test(windows_of(fixes)))


@settings(max_examples=25, deadline=None)
@given(st.integers(1, 900), st.integers(1, 120), st.integers(0, 140), st.integers(1, 90))
def test_no_observation_depends_on_the_chunks(span, warm_up, start, silence):
    fixes = moved(lane(12), slice(400, 450), 9)
    fixes = np.delete(fixes, range(900 + start, 900 + start + silence))
    assert sent(fixes, span, warm_up) == sent(fixes, 10**6, warm_up) != b""


def test_after_the_warm_up_a_window_is_ranked_among_earlier_ones_of_other_vessels():
    with patch.object(classifier, "WARM_UP_WINDOWS", 30):
        batches = list(Classifier(NONE, [JUMPS]).test(windows_of(fleet(20, 75))))
    sizes = np.round(1 / column(batches, "p_floor") - 1)
    assert sizes.tolist() == np.repeat([38, 38, 38, 57, 76], 20).tolist()


def test_in_a_live_warm_up_only_what_is_certain_is_sent_at_once():
    def feed():
        yield from windows_of(moved(track(step=61), slice(20, None), 8))
        raise AssertionError("it was held back")

    assert next(Classifier(NONE, [JUMPS]).test(feed(), live=True)).p_value.tolist() == [0]


def test_suspects_do_not_hide_each_other():
    made = Classifier(NONE, [JUMPS], exercise=Jumps(0.2, 2))
    batches = list(made.test(windows_of(fleet(100, 150))))
    planted = column(batches, "truth") == 1
    assert np.median(column(batches, "p_value")[planted]) < 0.002
    assert made.learned().of(JUMPS).size == np.count_nonzero(~planted)


@pytest.mark.parametrize(("scale", "grow"), [(1, True), (0.3, True), (0.3, False)])
def test_a_poor_fit_is_reported_and_the_feed_takes_over(scale, grow):
    known = sampled(windows_of(fleet(100, 300, seed=1, first=1)), [JUMPS], Counter())["jumps/1"]
    given = Calibration(WINDOWING, {"jumps/1": known._replace(scores=scale * known.scores)})
    made = Classifier(given, [JUMPS], grow=grow)
    p_values = column(list(made.test(windows_of(fleet(100, 150)))), "p_value")
    assert len(made.warnings) == (scale < 1)
    assert ((p_values[500:] <= 0.05).mean() < 0.1) == grow


def test_a_window_must_stand_out_in_its_class_and_among_all():
    kinds = np.repeat(np.int8([0, 2]), 1000)
    known = Sample(np.r_[np.zeros(1000), np.ones(1000)], np.arange(2000), kinds)
    tested = Sample(np.array([0.5, 1, 2, 5]), np.full(4, 9999), np.int8([0, 2, 2, 2]))
    p_values, floors = reference.Reference(JUMPS, known, True, print).rank(tested, np.ones(4), None)
    assert p_values.tolist() == [1001 / 2001, 1, 1 / 1001, 1 / 2001]
    assert floors.tolist() == [1 / 1001] * 3 + [1 / 2001]


def test_calibrations_and_names_forget_the_oldest():
    with patch.object(reference, "CAPACITY", 100), patch.object(names, "MAX_NAMES", 100):
        grown, known = reference.Reference(JUMPS, EMPTY, True, print), names.Names()
        numbers = np.arange(1000)
        sample = Sample(np.zeros(1000), numbers, np.zeros(1000, np.int8))
        grown.rank_and_learn(sample, numbers, np.ones(1000), None)
        for number in range(1000):
            known.note(number, "A")
    assert grown.refresh().vessels.tolist() == list(range(900, 1000))
    assert known.of(np.array([899, 999])).to_pylist() == [None, "A"]


@pytest.mark.parametrize(
    ("name", "words"),
    [("dark", "others were heard on its way"), ("mismatch", "on 180°"), ("place", "stayed put")],
)
def test_each_detector_finds_its_exercise_and_says_why(name, words):
    (detector,) = catalogue.detectors([name])
    exercise = detector.exercise(0.1)
    groups = windows_of(exercise.heard(lane(fixes=300), 0))
    batches = list(Classifier(NONE, [detector], exercise=exercise).test(groups))
    planted, p_values = column(batches, "truth") == 1, column(batches, "p_value")
    assert set(column(batches, "sensor")) == {name}
    assert np.median(p_values[planted]) < 0.03
    assert np.mean(p_values[~planted] <= 0.05) < 0.07
    assert words in column(batches, "reason")[np.argmin(p_values)]


def test_a_silence_counts_for_little_where_nobody_else_is_heard():
    (dark,) = catalogue.detectors(["dark"])
    fixes = lane()
    fixes = fixes[(fixes["vessel"] != 40) | (abs(np.arange(len(fixes)) % 150 - 70) > 30)]
    heard, alone = (
        np.nanmax(dark.start()(*windows_of(some)).score)
        for some in (fixes, fixes[fixes["vessel"] == 40])
    )
    assert heard > 2700 > 40 > alone

import dataclasses
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pipeline import fdr
from producers.ais import draws, saved
from producers.ais.calibrating import calibrate
from producers.ais.calibration import Sample
from producers.ais.calibration import ordinary as screened
from producers.ais.jumps import DETECTOR as JUMPS
from producers.ais.source import Source
from producers.ais.windows import Windowing
from producers.base.errors import BluewatchError
from producers.calibration import Calibration, upper_bound

VERSION_1 = Path(__file__).parent / "fixtures" / "calibration-v1.arrow"
WINDOWS = st.lists(st.tuples(st.integers(0, 5), st.integers(1, 4)), min_size=1, max_size=30)


def calibration(scores, vessels=None):
    vessels = np.zeros(len(scores), np.int64) if vessels is None else np.array(vessels)
    return Calibration(list(scores), vessels=vessels)


def sample(scores, vessels):
    return Sample(np.array(scores, float), np.array(vessels), np.zeros(len(scores), np.int8))


def rows(calibration):
    scores, vessels, _ = calibration.of(JUMPS)
    return sorted(zip(vessels.tolist(), scores.tolist(), strict=True))


@given(WINDOWS, WINDOWS, st.floats(0.01, 0.99))
def test_a_p_value_is_the_smoothed_rank_among_other_vessels(known, tested, draw):
    scores, vessels = np.array(tested).T
    ranker = calibration(*zip(*known, strict=True))
    found, floors = ranker.p_values(scores * 1.0, vessels, draw), ranker.p_floors(vessels)
    for p_value, floor, (score, vessel) in zip(found, floors, tested, strict=True):
        others = [other for other, whose in known if whose != vessel]
        assert floor == 1 / (len(others) + 1)
        above = sum(other > score for other in others)
        assert p_value == pytest.approx(
            (above + draw * (others.count(score) + 1)) / (len(others) + 1)
        )


def test_null_p_values_are_uniform_even_with_ties_and_a_tiny_calibration():
    rng = np.random.default_rng(0)
    p_values = [
        calibration(rng.poisson(1, 5)).p_values(rng.poisson(1.0, 1), np.array([1]), rng.random(1))[
            0
        ]
        for _ in range(3000)
    ]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_no_score_gets_more_evidence_than_the_calibration_can_give():
    scores = np.array([1e3, 1e300, np.inf])
    p_values = calibration(range(99)).p_values(scores, np.ones(3, np.int64), np.full(3, 0.5))
    assert p_values.tolist() == [0.005] * 3


@pytest.mark.parametrize("size", [1, 2, 31, 1000])
def test_conditional_bounds_all_hold_in_nine_calibrations_of_ten(size):
    bounds = upper_bound(np.arange(size + 2), np.full(size + 2, size), 0.1)
    assert (bounds[0], bounds[-1]) == (0, 1)
    assert (np.diff(bounds) >= 0).all()
    uniforms = np.sort(np.random.default_rng(0).random((4000, size)), axis=1)
    assert 0.04 < (uniforms > bounds[1:-1]).any(axis=1).mean() < 0.11


def test_conditional_p_values_are_valid_given_the_calibration_where_marginal_ones_are_not():
    rng = np.random.default_rng(0)
    scores, vessels = (np.arange(5000) + 0.5) / 5000, np.ones(5000, np.int64)
    liberal = {None: 0, 0.1: 0}
    for _ in range(100):
        known = calibration(rng.random(200))
        for delta in liberal:
            p_values = known.p_values(scores, vessels, rng.random(5000), delta)
            liberal[delta] += any((p_values <= t).mean() > 1.05 * t for t in (0.01, 0.05, 0.6))
    assert liberal[0.1] <= 10
    assert liberal[None] > 40


def test_the_rarest_share_allows_for_conditioning():
    clean = sample(np.zeros(7999), np.arange(7999))
    assert clean.rarest_share(0.05) == pytest.approx(0.01)
    assert clean.rarest_share(0.05, delta=0.1) > 0.04


def test_habitual_suspects_and_windows_at_the_ceiling_do_not_calibrate():
    once, habit, ceiling = [0, 0, 0, 4], [0, 3, 0, 4], [0, 0, 0, 5]
    kept = screened(sample([*once, *habit, *ceiling], np.repeat([1, 2, 3], 4)), JUMPS)
    assert kept.vessels.tolist() == [1, 1, 1, 1, 3, 3, 3]


def test_a_busy_vessel_gives_only_its_latest_windows():
    kept = screened(sample(np.arange(1000) / 1000, [7] * 900 + list(range(100, 200))), JUMPS)
    assert (kept.size, kept.scores.min()) == (300, 0.7)


def test_draws_are_uniform_and_unrelated_across_neighbouring_keys_and_purposes():
    vessels, ends = np.mgrid[219000000:219000200, 0:90000:900]
    first, second = (
        draws.uniform(7, use, vessels, ends) for use in (draws.SMOOTHING, draws.CHOICE)
    )
    assert stats.kstest(first.ravel(), "uniform").pvalue > 0.01
    for one, other in ((first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])):
        assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 0.03


def test_format_1_opens_and_the_reference_score_has_not_moved(ordinary):
    stored, built = (calibrate([Source(str(path))], [JUMPS]) for path in (VERSION_1, ordinary))
    assert stored.windowing == Windowing(900, 5)
    np.testing.assert_allclose(rows(stored), rows(built), rtol=1e-9)


def resealed(data, *later_migrations):
    migrations = [*saved.FORMAT.migrations, *later_migrations]
    return dataclasses.replace(saved.FORMAT, migrations=migrations).seal(saved.FORMAT.open(data))


def test_format_1_is_saved_again_with_nothing_changed(tmp_path):
    old = saved.load(str(VERSION_1))
    with (tmp_path / "new").open("wb") as file:
        saved.save(old, file)
    new = calibrate([Source(str(tmp_path / "new"))], [JUMPS])
    assert (new.windowing, rows(new)) == (old.windowing, rows(old))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-9], "damaged"),
        (lambda data: data[:2000] + b"\xff" * 64 + data[2064:], "damaged"),
        (lambda data: data.replace(b"bluewatch.cal", b"otherwise.cal"), "not a calibration"),
        (lambda data: resealed(data)[:-9], "damaged"),
        (lambda data: resealed(data).replace(b"jumps/1", b"jumps/2"), "checksum does not match"),
        (lambda data: resealed(data, None), "format 3, newer .* upgrade bluewatch"),
        (lambda _: fdr.create().snapshot(), "not a calibration"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, damage, message):
    (tmp_path / "saved").write_bytes(damage(VERSION_1.read_bytes()))
    with pytest.raises(BluewatchError, match=message):
        saved.load(str(tmp_path / "saved"))

import numpy as np
import pytest

from producers.ais.exercises import Jumps
from producers.ais.fixes import METRES_PER_DEGREE
from producers.ais.jumps import CEILING, DETECTOR, GLITCH
from tests.ais.support import fleet, moved, track, windows_of


def scores(fixes):
    return np.concatenate([DETECTOR.start()(w).score[w.full] for w in windows_of(fixes)])


@pytest.mark.parametrize(
    "fixes",
    [
        track(east=0),
        track(east=20),
        track(lon=179.9),
        track(lat=85),
        track(fixes=1350, step=2),
        np.delete(track(), range(18, 26)),
    ],
    ids=["moored", "fast ferry", "date line", "arctic", "dense", "gap"],
)
def test_steady_motion_scores_nothing(fixes):
    assert scores(fixes).max() < 0.01


@pytest.mark.parametrize("fix", range(2, 44))
def test_a_lasting_jump_counts_once_wherever_it_falls(fix):
    found = scores(moved(track(), slice(fix, None), 3))
    assert found[fix // 15] == CEILING
    assert np.delete(found, [fix // 15, min(fix + 5, 44) // 15]).max() < 0.01  # where it is proven


@pytest.mark.parametrize("km", [3, 50, 3000])
@pytest.mark.parametrize("step", [10, 60])
def test_one_fix_that_jumps_away_and_back_is_a_glitch(km, step):
    for fix in range(100):
        assert scores(moved(track(fixes=100, step=step), fix, km)).max() < 0.2


def test_a_short_excursion_counts_for_little_however_far():
    assert scores(moved(track(), slice(20, 22), 5)).max() < 1
    assert scores(moved(track(), slice(20, 22), 500)).max() == GLITCH


def test_a_speed_that_no_vessel_makes_is_impossible():
    assert (scores(track(east=100)) == CEILING).all()


def test_two_vessels_with_one_number_are_impossible():
    other = np.random.default_rng(0).random(45) < 0.5
    assert (scores(moved(track(), other, 300)) == CEILING).all()


def test_planted_jumps_move_the_rest_of_the_window_by_the_stated_distance():
    (windows,) = windows_of(fleet(200))
    planted, chosen = Jumps(0.25, 10).plant(windows, seed=3)
    assert 30 <= len(set(windows.vessel[chosen])) <= 70
    assert not set(windows.vessel[chosen]) & set(windows.vessel[~chosen])
    starts = set()
    for jumped, (low, first, stop, high), bounds in zip(
        chosen, windows.bounds(), planted.bounds(), strict=True
    ):
        old, new = windows.fixes[low:high], planted.fixes[bounds[0] : bounds[3]]
        east = (new["lon"] - old["lon"]) * np.cos(np.radians(old["lat"]))
        km = np.hypot(new["lat"] - old["lat"], east) * METRES_PER_DEGREE / 1000
        start = np.count_nonzero(km == 0)
        assert first < low + start < stop if jumped else start == len(km)
        np.testing.assert_allclose(km[start:], 10, rtol=0.01)
        starts |= {low + start - first} if jumped else set()
    assert starts == set(range(1, 15))

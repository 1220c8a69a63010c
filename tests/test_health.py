import base64
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import fdr
from pipeline.fdr.health import SYMPTOMS, FeedHealth
from tests import health_streams as streams
from tests.health_streams import watch
from tests.recording.support import read
from tests.support import shared

# Of a feed that is starved at 0.01 and forwards only p <= 0.5.
SNAPSHOT_V1 = (
    "eJxzCvcwlGiw82SAgmqRde4Pq1rs25ghfAWouB8aDQP9h75qxPRfsj8Mog4dtX9YBTLgln0MWOK+vQdY4KK9fOvrwB1y"
    "V+01wRJn7HfIgQTm2bdzQMyxgJonCqUloTQTA9GACQwZGZmYWBlYOdlZuYnXOjzAdpWTDgwMDxxhmPHkFwdqmc0IpQEO"
    "CTDZ"
)


def observed(p_value, p_floor=None):
    """The monitor and its marks after a whole feed."""
    health = FeedHealth(p_floor)
    return health, health.observe(p_value, *fdr.create("paced").test_many(p_value))


def real(name):
    return np.array(read(shared(f"pvalues/pvalues_{name}.csv")).p)


@pytest.mark.parametrize("feed", streams.HEALTHY.values(), ids=streams.HEALTHY)
def test_a_healthy_feed_raises_no_alarm(feed):
    for seed in range(5):
        assert not np.any(watch(feed(np.random.default_rng(seed), 50_000), 512))


@pytest.mark.parametrize("feed", streams.MISCALIBRATED.values(), ids=streams.MISCALIBRATED)
def test_decisions_are_marked_while_a_fault_lasts(feed):
    rng, healthy = np.random.default_rng(0), streams.mixture()
    health, marks = observed(
        np.concatenate([healthy(rng, 5000), feed(rng, 9000), healthy(rng, 9000)])
    )
    assert not marks[:5000].any()
    assert marks[7500:13_000].mean() > 0.95
    assert not marks[20_000:].any()
    assert not health.miscalibrated


@pytest.mark.parametrize(
    ("feed", "symptom"),
    list(
        zip(
            [streams.forwarding_only(0.05), streams.hump, streams.correlated(0.99)],
            SYMPTOMS,
            strict=True,
        )
    ),
    ids=["cliff", "hump", "drift"],
)
def test_the_symptom_is_named(feed, symptom):
    assert observed(feed(np.random.default_rng(0), 5000))[0].symptom == symptom


@pytest.mark.parametrize("steps", [5, 100, 300, 5495, 8193])
def test_the_floor_to_set_is_the_true_one_rounded_up(steps):
    rng = np.random.default_rng(0)
    p_value = streams.on_grid(steps, streams.mixture(0.5 if steps == 5 else 0.03, 5.0))(rng, 9000)
    p_value[[0, 4000]] = 0.0, 0.9 / steps
    level = np.full(len(p_value), 1e-5)
    health = FeedHealth(None)
    assert not health.observe(p_value, level, p_value <= level).any()
    assert 1 / steps <= float(f"{health.starved_floor:g}") < 1.01 / steps
    assert observed(p_value, p_floor=health.starved_floor)[0].starved_floor is None


def test_a_floor_under_the_level_starves_nothing():
    p_value = streams.on_grid(10_000, streams.mixture())(np.random.default_rng(0), 5000)
    level, health = np.full(5000, 1e-3), FeedHealth(None)
    health.observe(p_value, level, p_value <= level)
    assert health.starved_floor is None


def test_starvation_ends_with_its_cause():
    rng = np.random.default_rng(0)
    starved = streams.on_grid(100, streams.mixture())(rng, 5000)
    _, alarms = watch(np.concatenate([starved, rng.random(10_000)]), 1000)
    assert (alarms[4], alarms[-1]) == (True, False)


def test_real_feeds():
    health, marks = observed(real("ais_injected_jumps_50km"))
    assert (health.starved_floor, marks.any()) == (1.82e-4, False)
    assert not np.any(watch(real("hedenfalk")))
    taxi = real("nab_nyc_taxi")
    assert observed(taxi)[1].mean() > 0.9
    assert observed(np.random.default_rng(0).permutation(taxi))[0].symptom == SYMPTOMS[1]


FEEDS = [*streams.HEALTHY.values(), *streams.MISCALIBRATED.values(), *streams.STARVED.values()]


@given(
    feeds=st.lists(st.sampled_from(FEEDS), min_size=1, max_size=4),
    odd=st.lists(st.floats(0, 1) | st.just(-0.0), max_size=20),
    cuts=st.lists(st.integers(0, 6000), max_size=30),
)
def test_batching_and_restoring_change_nothing(feeds, odd, cuts):
    rng = np.random.default_rng(0)
    p_value = np.concatenate([odd, *(feed(rng, 1500) for feed in feeds)])
    whole, marks = observed(p_value)
    arrays = p_value, *fdr.create("paced").test_many(p_value)
    health, pieces = FeedHealth(None), []
    for piece in zip(*(np.split(array, sorted(cuts)) for array in arrays), strict=True):
        pieces.append(health.observe(*piece))
        health = FeedHealth.restore(health.snapshot())
    assert health.snapshot() == whole.snapshot()
    np.testing.assert_array_equal(np.concatenate(pieces), marks)


def test_a_snapshot_of_another_size_is_refused():
    good = FeedHealth(None).snapshot()
    for snapshot in (b"", good[:-1], good + b"\0"):
        with pytest.raises(ValueError, match="damaged"):
            FeedHealth.restore(snapshot)


def test_a_snapshot_of_version_1_opens():
    health = FeedHealth.restore(zlib.decompress(base64.b64decode(SNAPSHOT_V1))[8:])
    assert (health.starved_floor, health.symptom) == (0.01, SYMPTOMS[0])

import base64
import zlib

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import fdr
from pipeline.fdr.health import SYMPTOMS, FeedHealth, from_format_1
from pipeline.fdr.health import Tests as Columns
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
    """The feed's health and its marks, at the end."""
    return at_level(p_value, *fdr.create("paced").test_many(p_value), p_floor)


def at_level(p_value, level, rejected, p_floor=None):
    health, floor = FeedHealth(), np.full(len(p_value), p_floor or 0.0)
    marks = health.observe(Columns(p_value, level, rejected, floor=floor))
    return health.sensors()[0], marks


def real(name):
    return np.array(read(shared(f"pvalues/pvalues_{name}.csv")).p)


@pytest.mark.parametrize("feed", streams.HEALTHY.values(), ids=streams.HEALTHY)
def test_a_healthy_feed_raises_no_alarm(feed):
    for seed in range(5):
        assert not np.any(watch(feed(np.random.default_rng(seed), 50_000), 512)[:2])


@pytest.mark.parametrize("feed", streams.MISCALIBRATED.values(), ids=streams.MISCALIBRATED)
def test_decisions_are_marked_while_a_fault_lasts(feed):
    rng, healthy = np.random.default_rng(0), streams.mixture()
    health, marks = observed(
        np.concatenate([healthy(rng, 5000), feed(rng, 9000), healthy(rng, 9000)])
    )
    assert not marks[:5000].any()
    assert marks[7500:13_000].mean() > 0.95
    assert not marks[20_000:].any()
    assert health.symptom is None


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
    health, marks = at_level(p_value, level, p_value <= level)
    assert not marks.any()
    assert 1 / steps <= float(f"{health.starved.floor:g}") < 1.01 / steps
    assert observed(p_value, p_floor=health.starved.floor)[0].starved is None


def test_a_floor_under_the_level_starves_nothing():
    p_value = streams.on_grid(10_000, streams.mixture())(np.random.default_rng(0), 5000)
    level = np.full(5000, 1e-3)
    assert at_level(p_value, level, p_value <= level)[0].starved is None


def test_starvation_ends_with_its_cause():
    rng = np.random.default_rng(0)
    starved = streams.on_grid(100, streams.mixture())(rng, 5000)
    _, alarms, _ = watch(np.concatenate([starved, rng.random(10_000)]), 1000)
    assert (alarms[4], alarms[-1]) == (True, False)


@pytest.mark.parametrize("feed", streams.CROWDED.values(), ids=streams.CROWDED)
def test_a_mostly_suspect_feed_is_noticed_soon_and_forgiven(feed):
    rng, healthy = np.random.default_rng(0), streams.mixture()
    assert watch(feed(rng, 200))[2][-1]
    alarms = watch(np.concatenate([healthy(rng, 5000), feed(rng, 2000), healthy(rng, 1000)]), 1000)
    assert alarms[2][[0, 1, 2, 3, 4, 6, 7]].tolist() == [False] * 5 + [True, False]


def test_real_feeds():
    health, marks = observed(real("ais_injected_jumps_50km"))
    assert (health.starved.floor, marks.any()) == (1.82e-4, False)
    assert not np.any(watch(real("hedenfalk")))
    taxi = real("nab_nyc_taxi")
    assert observed(taxi)[1].mean() > 0.9
    assert observed(np.random.default_rng(0).permutation(taxi))[0].symptom == SYMPTOMS[1]


FEEDS = [feed for feeds in (streams.HEALTHY, *streams.ALARMS.values()) for feed in feeds.values()]


@given(
    feeds=st.lists(st.sampled_from(FEEDS), min_size=1, max_size=4),
    odd=st.lists(st.floats(0, 1) | st.just(-0.0), max_size=20),
    cuts=st.lists(st.integers(0, 6000), max_size=30),
    sensors=st.sampled_from([1, 3, 60]),
    floor=st.sampled_from([0.0, 5e-324, 0.01]),
    ceiling=st.sampled_from([1.0, 0.05, 5e-324]),
)
def test_batching_and_restoring_change_nothing(feeds, odd, cuts, sensors, floor, ceiling):
    rng = np.random.default_rng(0)
    p_value = np.concatenate([odd, *(feed(rng, 1500) for feed in feeds)])
    level, rejected = fdr.create("paced").test_many(p_value)
    key = rng.integers(0, sensors, len(p_value), np.uint64)
    declared = np.where(key % 2, 0.0, floor), np.where(key % 3, 1.0, ceiling), key
    columns = Columns(p_value, level, rejected, np.where(rejected, np.nan, level / 9), *declared)
    whole = FeedHealth()
    marks = whole.observe(columns, lambda row: str(key[row]))
    health, pieces = FeedHealth(), []
    for piece in zip(*(np.split(column, sorted(cuts)) for column in columns), strict=True):
        pieces.append(health.observe(Columns(*piece), lambda row, k=piece[-1]: str(k[row])))
        health = FeedHealth(health.state())
    assert health.state() == whole.state()
    assert health.sensors(100.0) == whole.sensors(100.0)
    np.testing.assert_array_equal(np.concatenate(pieces), marks)


def version_1():
    return from_format_1(zlib.decompress(base64.b64decode(SNAPSHOT_V1))[8:], 7, 1)


def test_a_state_of_another_size_is_refused():
    good = version_1()
    for damage in ({"names": []}, {"sensors": good.sensors[:-1]}, {"layers": good.layers + b"0"}):
        with pytest.raises(ValueError, match="damaged"):
            FeedHealth(msgspec.structs.replace(good, **damage))


def test_a_snapshot_of_version_1_opens():
    (health,) = FeedHealth(version_1()).sensors()
    assert (health.starved.floor, health.symptom, health.tests) == (0.01, SYMPTOMS[0], 7)

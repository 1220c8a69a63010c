"""Routing, pacing and publishing."""

import json
from collections import Counter

import numpy as np
import pytest
from aiokafka.partitioner import DefaultPartitioner
from hypothesis import given
from hypothesis import strategies as st

from pipeline.kafka.fastpath import pack
from pipeline.stages.routing import by_partition, route
from pipeline.topics.feed import publish_feed
from producers import pacing
from producers.base.errors import BluewatchError
from producers.observation.batch import Batch
from producers.observation.columns import texts
from tests.kafka_support import read, read_json, run
from tests.streaming.helpers import feed

[BATCH] = feed(0, 1000)


@given(st.lists(st.none() | st.text(), max_size=20), st.integers(1, 64), st.integers(0, 3))
def test_routing_is_kafkas_own_and_rows_without_a_vessel_take_turns(vessels, partitions, skip):
    batch = Batch(vessel_id=texts(vessels)).slice(skip, 99)
    everyone = list(range(partitions))
    expected = [
        DefaultPartitioner()(vessel.encode(), everyone, everyone) if vessel else row % partitions
        for row, vessel in enumerate(vessels)
    ]
    routes = route(batch, partitions, skip)
    assert routes.tolist() == expected[skip:]
    groups = {
        n: part.row.tolist()
        for n, part in by_partition(batch.add(row=np.arange(len(batch))), routes)
    }
    assert groups == {p: np.flatnonzero(routes == p).tolist() for p in set(routes.tolist())}


class Clock:
    def __init__(self):
        self.now = 100.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds + 1e-9


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(pacing, "time", Clock())
    return pacing.time


def released(batches, clock):
    return [clock.now - 100 for batch in batches for _ in range(len(batch))]


@pytest.mark.parametrize("rate", [0.5, 100, 1e6])
def test_at_a_rate(clock, rate):
    times = released(pacing.at_rate([BATCH.slice(0, 300), BATCH.slice(300, 1000)], rate), clock)
    lateness = np.array(times) - np.arange(1000) / rate
    assert -1e-6 <= lateness.min() <= lateness.max() <= pacing.TICK_SECONDS + 1e-6


def test_at_the_recordings_pace_in_file_order(clock):
    stamps = [None, "2020-06-30T01:00:00Z", "2020-06-30T01:01:00Z", "2020-06-30T00:00:00Z"]
    stamps += [None, "2020-06-30T01:03:00Z"]
    batch = Batch(time=texts(stamps))
    times = released(pacing.at_speed([batch.slice(0, 3), batch.slice(3, 6)], 60), clock)
    assert times == pytest.approx([0, 0, 1, 1, 1, 3], abs=1e-6)


def test_speed_needs_times():
    with pytest.raises(BluewatchError, match="--speed needs times"):
        list(pacing.at_speed([Batch(p_value=BATCH.p_value)], 1))


def test_produce_publishes_a_recording_keyed_by_vessel(deployment):
    recording = "mmsi,p,label\n007,0.25,1\n007,NA,0\n,0.5,\n9,0.75,0\n"
    result = run(deployment, "produce", "-", "--records", 2, "--json", input=recording)
    assert json.loads(result.stdout)["published"] == 2
    assert "line 3" in result.stderr
    assert [(r.key, json.loads(r.value)) for r in read(deployment, "observations")] == [
        (b"007", {"p_value": 0.25, "vessel_id": "007", "truth": True}),
        (None, {"p_value": 0.5}),
    ]


def test_a_new_producer_takes_over_before_sequence_numbers_run_out(deployment, monkeypatch):
    sent = Counter()

    def counting(producer, outbox):
        sent[producer] += len(outbox.keys)
        return pack(producer, outbox)

    monkeypatch.setattr("pipeline.topics.feed.pack", counting)
    monkeypatch.setattr("pipeline.topics.feed.RECORDS_PER_PRODUCER", 250)
    assert publish_feed(deployment, [BATCH.slice(n, n + 100) for n in range(0, 1000, 100)]) == 1000
    assert list(sent.values()) == [300, 300, 300, 100]
    assert [o["p_value"] for o in read_json(deployment, "observations")] == BATCH.p_value.tolist()


@pytest.mark.parametrize("error", [BluewatchError, KeyboardInterrupt])
def test_a_feed_that_is_cut_short_says_how_much_was_published(deployment, error):
    def source():
        yield BATCH
        raise error

    with pytest.raises(error, match="The first 1,000 records are published"):
        publish_feed(deployment, source())
    assert len(read(deployment, "observations")) == 1000

"""Large state is kept exactly once, in pieces that any accepted topic takes."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import fdr
from pipeline.checkpoints import journal
from pipeline.stages.chain import Chain
from pipeline.stages.plan import MAX_SHADOWS, Plan
from pipeline.stages.stage import Flow
from pipeline.topics.setup import MIN_MESSAGE_BYTES
from producers.observation.batch import Batch
from tests.kafka_support import differences, expected_topics, read, send
from tests.streaming.helpers import (
    EAGER_COMPACTION,
    create_topic,
    feed,
    publish,
    values,
    work_until,
    working,
)
from tests.streaming.test_refusals import refusal, reset
from tests.support import eventually


class Census:
    """A stage with keyed state, as CONTRIBUTING.md describes one."""

    def __init__(self):
        self.counts = Counter()

    def process(self, flow):
        self.redo(flow.batch.number.tolist())
        return flow

    def entry(self):
        return self.last

    def redo(self, entry):
        self.last = entry
        self.counts.update(entry)

    def save(self):
        return self.counts

    def restore(self, saved):
        self.counts = Counter(saved)

    def report(self, status):
        pass


class Kept:
    """A chain with a census, and the compacted topic that holds it."""

    def __init__(self):
        self.topic, self.stored, self.written = {}, journal.Stored(), 0
        self.recover()

    def recover(self):
        self.chain, self.journal = Chain(Plan(), 0), journal.Journal(0)
        self.census = self.chain.stages["census"] = Census()
        self.chain.restore(journal.frames(0, self.stored, dict(self.topic)))

    def commit(self, numbers):
        numbers = np.array(numbers, np.int64)
        self.chain.process(Flow(Batch(p_value=1 / (1.0 + numbers), number=numbers)))
        self.stored, pieces = self.journal.write(self.chain)
        for box in pieces:
            [key], [value] = box.keys, values(box)
            self.topic[key] = SimpleNamespace(value=value)
            self.written += len(value)


@given(st.lists(st.tuples(st.integers(0, 10**5), st.integers(0, 9000), st.booleans()), max_size=8))
def test_recovery_after_any_commit_gives_the_same_state(steps):
    kept, unbroken = Kept(), Kept()
    for start, size, crash in steps:
        for each in (kept, unbroken):
            each.commit(range(start, start + size))
        if crash:
            kept.recover()
        assert kept.chain.save(whole=True) == unbroken.chain.save(whole=True)


def test_a_small_batch_costs_little_however_large_the_state():
    kept = Kept()
    kept.commit(range(200_000))
    whole, kept.written = kept.written, 0
    for number in range(2000):
        kept.commit([number])
        assert kept.stored.pieces < 1000
    assert whole > 1_000_000
    assert kept.written / 2000 < 10_000
    counts = kept.census.counts
    kept.recover()
    assert kept.census.counts == counts


def test_a_piece_that_is_lost_or_out_of_date_is_noticed():
    kept = Kept()
    kept.commit(range(100_000))
    stale = kept.topic[b"0.1"]
    kept.recover()
    kept.commit(range(50_000))
    kept.topic[b"0.1"] = stale
    with pytest.raises(ValueError, match="checksum"):
        kept.recover()
    del kept.topic[b"0.1"]
    with pytest.raises(ValueError, match=r"piece 0\.1 is missing"):
        kept.recover()


LARGEST = tuple(f"online-bh,horizon={fdr.MAX_KEPT - n}" for n in range(MAX_SHADOWS))


def test_the_largest_state_goes_through_the_smallest_topic_and_its_compaction(deployment):
    smallest = {"max.message.bytes": str(MIN_MESSAGE_BYTES)}
    create_topic(deployment, "checkpoints", config=EAGER_COMPACTION | smallest)
    plan, unbroken = Plan(shadows=LARGEST), Chain(Plan(shadows=LARGEST), 0)
    for stop in (500, 1000, 1500):
        publish(deployment, stop - 500, stop)
        work_until(deployment, plan, stop)
    eventually(lambda: read(deployment, "checkpoints")[0].offset > 0)
    unbroken.process(Flow(*feed(0, 1500)))
    with working(deployment, plan) as worker:
        assert worker.statuses() == [(0, unbroken.status())]
    assert differences(deployment, expected_topics(plan, feed(0, 1500))) == []


def test_a_damaged_piece_is_refused_and_a_reset_gets_past_it(deployment):
    plan = Plan(shadows=LARGEST[:1])
    publish(deployment, 0, 100)
    work_until(deployment, plan, 100)
    newest = read(deployment, "checkpoints")[-1].value
    send(deployment, [b'"AAAA"'], "checkpoints", key=b"0.1")
    send(deployment, [newest], "checkpoints", key=b"0")
    assert "cannot be restored (the checksum of its pieces" in refusal(deployment, plan)
    assert reset(deployment) == {0: 100}
    work_until(deployment, plan, 0)

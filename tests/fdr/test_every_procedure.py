"""One set of checks for every registered procedure."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import fdr
from tests.fdr.support import PROVEN, create, fleets, mixture, p_values

pytestmark = pytest.mark.parametrize("name", fdr.NAMES)


@settings(max_examples=20)
@given(p=p_values, fleet=fleets, cuts=st.lists(st.integers(0, 500), max_size=8))
def test_batching_and_snapshots_change_no_bit(name, p, fleet, cuts):
    whole, cut = create(name, keeps=300), create(name, keeps=300)
    vessels = fleet(len(p))
    levels, rejected = whole.test_many(p, vessels)
    for start, stop in pairwise([0, *sorted(cuts), None]):
        cut = fdr.restore(cut.snapshot())
        some_levels, some_rejected = cut.test_many(p[start:stop], vessels[start:stop])
        assert some_levels.tobytes() == levels[start:stop].tobytes()
        assert np.array_equal(some_rejected, rejected[start:stop])
    assert cut.snapshot() == whole.snapshot()


def test_one_at_a_time_is_the_same(name):
    p, one, many = mixture(500, pi1=0.3)[0], create(name), create(name)
    levels, rejected = many.test_many(p)
    for value, level, hit in zip(p, levels, rejected, strict=True):
        announced, decision = one.level, one.test(value)
        assert (decision.level, decision.rejected) == (level, hit)
        assert announced <= level if name in fdr.NEED_HORIZON else announced == level
    assert one.snapshot() == many.snapshot()
    assert (one.tests, one.discoveries) == (500, rejected.sum())
    assert np.array_equal(rejected, p <= levels)
    assert rejected.any()


def test_only_paced_heeds_vessels(name):
    p, named, unnamed = mixture(500)[0], create(name), create(name)
    same = np.array_equal(named.test_many(p, np.arange(500) // 5)[0], unnamed.test_many(p)[0])
    assert same == (named.snapshot() == unnamed.snapshot()) == (name != "paced")


@pytest.mark.parametrize("bad", [np.nan, -1e-300, 1.0000001, np.inf, None, "small", 10**400])
def test_a_bad_p_value_leaves_the_state_alone(name, bad):
    tester = create(name)
    tester.test_many([0.0, 0.9])
    before = tester.snapshot()
    with pytest.raises(fdr.FdrError, match="p-value"):
        tester.test_many([0.0, 0.3, bad])
    with pytest.raises(fdr.FdrError, match="p-value"):
        tester.test(bad)
    assert tester.snapshot() == before


@pytest.mark.parametrize("value", [0.0, 0.4, 1.0])
def test_a_constant_stream_keeps_the_state_sound_and_small(name, value):
    tester = create(name)
    levels, _ = tester.test_many(np.full(200_000, value))
    assert ((levels >= 0) & (levels < 1)).all()
    assert fdr.restore(tester.snapshot()).level == tester.level
    assert len(tester.snapshot()) <= 2000 + 8 * (tester.horizon or 0)


def test_copies_are_independent(name):
    tester = create(name)
    tester.test(0.0)
    before = tester.snapshot()
    for twin in (tester.copy(), pickle.loads(pickle.dumps(tester))):
        assert twin.snapshot() == before
        twin.test(0.9)
    assert tester.snapshot() == before


def test_resolved_parameters_make_the_same_tester(name):
    tester = create(name, alpha=0.1, partitions=3)
    assert fdr.create(name, 0.1, 3, **tester.params).snapshot() == tester.snapshot()
    with pytest.raises(fdr.FdrError, match="no parameter 'wrong'") as error:
        create(name, wrong=1.0)
    assert all(known in str(error.value) for known in tester.params)


def test_the_guarantee_is_stated(name):
    guarantee = create(name, alpha=0.02).guarantee
    assert guarantee.proven == (name in PROVEN)
    for attack in (None, "single", "informed", "blind", "mask"):
        assert ("<= 0.02" if guarantee.proven else "none") in guarantee.describe(attack)
    assert guarantee.describe("forge").startswith("none")

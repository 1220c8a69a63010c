"""The conditions of the proofs in docs/evidence/procedures.md, and the bounds by simulation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import fdr
from pipeline.stages.plan import Plan
from pipeline.study.simulation import Case, Estimate, simulate
from tests.fdr.support import PROVEN, p_values
from tests.test_floor import floored

ALPHA = 0.05
INVESTING = ("paced", "lord", "saffron", "addis", "alpha-investing", "lord-recent")
ROUNDING = 1 + 1e-9


def run(procedure, *, n=1000, pi1=0.1, reps=400, **plan):
    case = Case(Plan(procedure=procedure, **plan), n, pi1, reps=reps)
    return simulate([case], cores=1)[case]


def assert_bounded(estimate):
    assert estimate.mean <= ALPHA + 2.5 * estimate.se


def mean_fdp_of_nulls(name, draw, reps):
    fresh, rng = fdr.create(name), np.random.default_rng(0)
    return Estimate.of(np.array([fresh.copy().test_many(draw(rng))[1].any() for _ in range(reps)]))


@pytest.mark.parametrize("name", INVESTING)
@settings(max_examples=30)
@given(feeds=st.lists(p_values, min_size=1, max_size=3), alpha=st.sampled_from([0.01, 0.05, 0.5]))
def test_the_partitions_together_keep_the_budget(name, feeds, alpha):
    testers = [fdr.create(name, alpha, len(feeds)) for _ in feeds]
    for tester, p in zip(testers, feeds, strict=True):
        tester.test_many(p)
    committed = sum(tester.charged + tester.wealth for tester in testers)
    assert committed <= alpha * max(sum(tester.discoveries for tester in testers), 1) * ROUNDING


@pytest.mark.parametrize("name", ["alpha-spending", "online-fallback", "addis-spending"])
@settings(max_examples=20)
@given(p=p_values)
def test_the_fwer_rules_spend_one_share(name, p):
    tester = fdr.create(name, partitions=4)
    tester.test_many(p)
    assert tester.charged + tester.wealth <= ALPHA / 4 * ROUNDING


@pytest.mark.parametrize("name", INVESTING)
@settings(max_examples=10)
@given(p=p_values)
def test_a_uniform_null_is_charged_its_level_on_average(name, p):
    tester = fdr.create(name)
    tester.test_many(p)
    charges = []
    for value in (np.arange(200) + 0.5) / 200:
        twin = tester.copy()
        twin.test(value)
        charges.append(twin.charged - tester.charged)
    assert np.mean(charges) >= 0.98 * tester.level - 1e-12


@pytest.mark.parametrize("name", [name for name in PROVEN if name != "foster-stine"])
@settings(max_examples=30)
@given(p=p_values, at=st.integers(0, 1000), partitions=st.sampled_from([1, 8]))
def test_a_p_value_set_to_zero_lowers_no_level(name, p, at, partitions):
    at %= len(p)
    before, rejected = fdr.create(name, partitions=partitions).test_many(p)
    p[at] = 0
    after, _ = fdr.create(name, partitions=partitions).test_many(p)
    assert np.array_equal(after, before) if rejected[at] else (after * ROUNDING >= before).all()


@pytest.mark.parametrize("name", PROVEN)
@pytest.mark.parametrize("pi1", [0, 0.1])
def test_fdr_with_only_nulls_and_with_alternatives(name, pi1):
    outcome = run(name, pi1=pi1, reps=1000)
    if name == "foster-stine":
        assert_bounded(Estimate.of(outcome.false - ALPHA * (outcome.true + outcome.false)))
    else:
        assert_bounded(outcome.fdr)
    if fdr.create(name).guarantee.rate == "FWER":
        assert outcome.fwer <= ALPHA + 0.02


def test_lumpy_nulls_break_addis_but_not_the_others():
    def lumpy(rng):
        uniform = rng.random(20_000)
        return np.where(uniform < 0.001, uniform, 1.0)

    for name in ("paced", "lord", "saffron"):
        assert_bounded(mean_fdp_of_nulls(name, lumpy, 400))
    assert mean_fdp_of_nulls("addis", lumpy, 50).mean > 0.9


def test_fdr_with_floored_conformal_nulls():
    def conformal(rng):
        return floored(rng.integers(1, 101, 1000) / 100, 0.01, rng.integers(2**62), 0, 0)

    for name in ("paced", "saffron"):
        assert_bounded(mean_fdp_of_nulls(name, conformal, 1500))


@pytest.mark.parametrize("name", ["paced", "saffron"])
@pytest.mark.parametrize("partitions", [1, 4, 32])
@pytest.mark.parametrize("pi1", [0, 0.1])
def test_merged_fdr(name, partitions, pi1):
    assert_bounded(run(name, n=3200, pi1=pi1, partitions=partitions).fdr)


def test_without_the_split_the_merged_fdr_is_lost():
    alone = run("saffron", n=100, pi1=0, reps=3200)
    assert np.mean(alone.false.reshape(-1, 32).any(axis=1)) > 0.3


@pytest.mark.parametrize("name", ["paced", "lord", "saffron", "addis"])
@pytest.mark.parametrize("attack", ["single", "informed", "blind", "mask"])
def test_mfdr_under_theft(name, attack):
    outcome = run(name, attack=attack, zeta=0.3)
    assert outcome.strikes.mean() > 0.9
    excess = Estimate.of(outcome.false - ALPHA * np.maximum(outcome.true + outcome.false, 1))
    assert excess.mean <= 2.5 * excess.se


@pytest.mark.parametrize("name", ["paced", "lord", "saffron", "addis", "alpha-spending"])
def test_forgery_breaks_the_bound(name):
    assert run(name, attack="forge", zeta=0.02, reps=50).fdr.mean > 3 * ALPHA


@pytest.mark.parametrize("name", ["lord-milestones", "online-bh"])
def test_these_defences_do_not_bound_the_fdr(name):
    assert run(name, pi1=0).fdr.mean > 4 * ALPHA

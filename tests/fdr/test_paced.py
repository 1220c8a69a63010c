"""`paced` against docs/evidence/paced.md: its rule, the conditions of its proof, and its power."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import csv
from scipy.special import ndtr

from pipeline import fdr
from pipeline.fdr import snapshot
from pipeline.stages.plan import Plan
from pipeline.study.simulation import Case, simulate
from tests.fdr.support import fleets, mixture, p_value, p_values
from tests.support import shared
from tests.test_floor import floored

ROUNDING = 1 + 1e-9
STORED = json.loads((Path(__file__).parent / "paced-format-1.json").read_text())
"""Settings, a snapshot after 300 of STREAM, and the level after the rest. Never write it anew."""
STREAM = (np.arange(1, 600) * 41 % 103 / 103) ** 2 * (np.arange(1, 600) % 70 > 11)

PASTS = [np.zeros(0), np.ones(60), np.ones(100_000), mixture(3000)[0], np.zeros(2000)]
pasts = st.sampled_from(PASTS)


@st.composite
def choices(draw):
    """Any alpha and parameters, mostly the defaults."""
    alpha = draw(st.sampled_from([0.01, 0.05, 0.2, 0.9]))
    chosen = {"alpha": alpha, "discard": draw(st.integers(0, 1))}
    if draw(st.booleans()):
        chosen["w0"] = alpha * draw(st.floats(0.01, 1))
        if chosen["discard"]:
            chosen["tau"] = draw(st.floats(0.05, 0.95))
        chosen["lambda"] = chosen.get("tau", 1) * draw(st.floats(0.05, 0.95))
    return chosen


def band(tester):
    return tester.params["lambda"], tester.params.get("tau", 1.0)


def levels_as_documented(p, vessels, tester):
    (lam, tau), alpha, w0 = band(tester), tester.alpha, tester.params["w0"]
    pots = np.array([0.4, 0, 0, 0.6, 0]) * w0 / alpha / tester.partitions
    pace, reward, t, levels = 2.5 if tester.params["discard"] else 1, 1 - w0 / alpha, 0, []
    for row, (value, vessel) in enumerate(zip(p, vessels, strict=True)):
        repeat = vessel and vessel in vessels[max(row - 32, 0) : row]
        fractions = [
            0 if repeat else 0.05 + 0.5 * pots[0],
            1.2 / (t + 3) + 1000 / (t + 50_000),
            (7 + 3 * pots[2]) / (t + 3),
            0.55 / (t + 30),
        ]
        offers = pots * np.minimum(0.5, np.r_[pace * np.array(fractions), 12 / (t + 600)])
        levels.append(min(lam, (tau - lam) * alpha * offers.sum()))
        if value > tau:
            continue
        if value > lam:
            pots -= offers
        pots += 0.013 * pots[1] * np.array([0, -1, 1, 0, 0])
        if value <= levels[-1]:
            pots += reward * np.array([0, 0, 0, 0.01, 0.99] if repeat else [0.21, 0.78, 0, 0.01, 0])
            reward = 1
        pots += max(pots[1] - 4.5, 0) * np.array([0.65, -1, 0.35, 0, 0])
        t += 1
    return levels


def power(procedure, reps=300, params=None, attack=None, zeta=0.0, **stream):
    plan = Plan(procedure=procedure, params=params or {}, attack=attack, zeta=zeta)
    case = Case(plan, reps=reps, **stream)
    return simulate([case], cores=1)[case].power.mean


def correlated(vessel, rho, reps):
    """Power and FDR with 10% suspects: a row without ids, and a row with them."""
    rng, fresh, count, scores = np.random.default_rng(0), fdr.create(), vessel.max() + 1, []
    keys = rng.integers(1, 2**64, count, np.uint64)[vessel]
    for _ in range(reps):
        truth, own = (rng.random(count) < 0.1)[vessel], rng.standard_normal(count)[vessel]
        p = ndtr(rho**0.5 * own + (1 - rho) ** 0.5 * rng.standard_normal(len(vessel)) - 3 * truth)
        for vessels in (None, keys):
            found = fresh.copy().test_many(p, vessels)[1]
            true, false = (found & truth).sum(), (found & ~truth).sum()
            scores.append((true / max(truth.sum(), 1), false / max(found.sum(), 1)))
    return np.reshape(scores, (reps, 2, 2)).mean(axis=0)


@given(p=p_values, fleet=fleets, chosen=choices(), partitions=st.sampled_from([1, 4]))
def test_the_levels_are_those_of_the_documented_rule(p, fleet, chosen, partitions):
    tester, vessels = fdr.create(partitions=partitions, **chosen), fleet(len(p))
    documented = levels_as_documented(p, vessels.tolist(), tester)
    np.testing.assert_allclose(tester.test_many(p, vessels)[0], documented, rtol=1e-9)


@pytest.mark.parametrize(("in_turn", "repeats"), [(1, True), (32, True), (33, False)])
def test_a_repeat_is_a_vessel_of_the_last_32_tests(in_turn, repeats):
    p = mixture(500)[0]
    levels = fdr.create().test_many(p, np.arange(500) % in_turn)[0]
    differ = np.flatnonzero(levels != fdr.create().test_many(p)[0])
    assert differ[:1].tolist() == ([in_turn] if repeats else [])


def test_a_million_vessels_make_no_false_repeat():
    p, keys = mixture(10**6)[0], np.random.default_rng(0).integers(0, 2**64, 10**6, np.uint64)
    keys[p > 0.7] = 0
    assert np.array_equal(fdr.create().test_many(p, keys)[0], fdr.create().test_many(p)[0])


@pytest.mark.parametrize(("in_range", "reports"), [(1, 4), (1, 10), (1, 100), (5, 20)])
def test_ids_keep_the_fdr_of_correlated_reports(in_range, reports):
    row = np.arange(5000)
    vessel = row // (in_range * reports) * in_range + row % in_range
    (power_without, fdr_without), (power, rate) = correlated(vessel, 0.85, reps=600)
    assert rate < 0.05 < 0.06 < fdr_without
    assert power > 0.85 * power_without


def test_ids_cost_little_power_with_200_vessels_in_range():
    vessel = np.arange(8000) // 4000 * 200 + np.random.default_rng(1).integers(200, size=8000)
    without, with_ids = correlated(vessel, 0.5, reps=100)[:, 0]
    assert with_ids > 0.97 * without


@settings(max_examples=150)
@given(feeds=st.lists(st.tuples(pasts, p_values, fleets), min_size=1, max_size=4), chosen=choices())
def test_the_budget_holds_wherever_each_partition_stops(feeds, chosen):
    # The merged budget follows if each partition keeps within its own part of it at every time.
    for past, p, fleet in feeds:
        tester, p = fdr.create(partitions=len(feeds), **chosen), np.r_[past, p]
        (lam, tau), alpha, w0 = band(tester), tester.alpha, tester.params["w0"]
        levels, rejected = tester.test_many(p, fleet(len(p)))
        costs, found = np.cumsum(levels * ((lam < p) & (p <= tau))) / (tau - lam), rejected.cumsum()
        deposits = w0 / len(feeds) + alpha * found - w0 * (found > 0)
        assert (levels <= lam).all()
        assert (costs <= deposits * ROUNDING).all()
        assert tester.charged == pytest.approx(costs[-1])
        assert tester.charged + tester.wealth <= deposits[-1] * ROUNDING


@settings(max_examples=400)
@given(
    past=pasts,
    p=p_values,
    fleet=fleets,
    changes=st.lists(st.tuples(st.integers(0, 1000), p_value), min_size=1, max_size=4),
    chosen=choices(),
    partitions=st.sampled_from([1, 4, 32]),
)
def test_lowering_p_values_that_are_kept_lowers_no_level(
    past, p, fleet, changes, chosen, partitions
):
    tester, lowered = fdr.create(partitions=partitions, **chosen), p.copy()
    tester.test_many(past, fleet(len(past)))
    for at, factor in changes:
        if p[at % len(p)] <= band(tester)[1]:
            lowered[at % len(p)] *= factor
    silence = np.full(3000, band(tester)[1])  # where a pot that had been drained would show
    vessels = fleet(len(p) + len(silence))
    before, after = (tester.copy().test_many(np.r_[q, silence], vessels)[0] for q in (p, lowered))
    assert (after * ROUNDING >= before).all()


@given(p=p_values, fleet=fleets, chosen=choices())
def test_how_small_a_discovery_was_changes_nothing(p, fleet, chosen):
    levels, rejected = fdr.create(**chosen).test_many(p, fleet(len(p)))
    zeroed = np.where(rejected, 0, p)
    assert np.array_equal(fdr.create(**chosen).test_many(zeroed, fleet(len(p)))[0], levels)


@given(p=p_values)
def test_a_discarded_test_changes_no_level(p):
    kept = p <= 0.5
    with_all, with_kept = (fdr.create(discard=1).test_many(each)[0] for each in (p, p[kept]))
    assert np.array_equal(with_all[kept], with_kept)


@pytest.mark.parametrize(("params", "lump"), [({}, 1.0), ({}, 0.5), ({"discard": 1}, 0.5)])
def test_fdr_with_only_nulls_that_come_in_lumps(params, lump):
    # Rounding up to `lump` keeps a null valid; rounding up to tau keeps its cost fair, too.
    uniform, fresh = np.random.default_rng(0).random((4000, 500)), fdr.create(**params)
    nulls = np.where((uniform > 0.01) & (uniform < lump), lump, uniform)
    assert 0.005 < np.mean([fresh.copy().test_many(p)[1].any() for p in nulls]) < 0.05


def test_lumpy_nulls_break_discarding():
    uniform = np.random.default_rng(0).random((50, 20_000))
    nulls = np.where(uniform < 0.001, uniform, 1.0)
    assert all(fdr.create(discard=1).test_many(p)[1].any() for p in nulls)


def test_only_discarding_assumes_more():
    assert fdr.create().guarantee.assumption == "independent nulls"
    assert fdr.create(discard="0").snapshot() == fdr.create().snapshot()
    for attack in (None, "blind"):
        assert "uniformly conservative" in fdr.create(discard="1").guarantee.describe(attack)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"discard": 0.5}, "discard must be 0 or 1"),
        ({"discard": "yes"}, "discard must be"),
        ({"tau": 0.5}, "tau needs discard=1"),
        ({"discard": 1, "tau": 1}, "tau must be"),
        ({"discard": 1, "lambda": 0.5}, r"lambda must be a number in \(0, 0.5\)"),
        ({"w0": 0.051}, "w0 must be"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(fdr.FdrError, match=message):
        fdr.create(**params)


@pytest.mark.parametrize("stored", STORED)
def test_format_1_goes_on_bit_for_bit(stored):
    restored = fdr.restore(base64.b64decode(stored["snapshot"]))
    fresh = fdr.create(**stored["settings"])
    restored.test_many(STREAM[300:])
    fresh.test_many(STREAM)
    assert restored.level == stored["level"]
    assert restored.snapshot() == fresh.snapshot()


@pytest.mark.parametrize("stored", STORED)
def test_vessels_that_do_not_repeat_meet_the_levels_of_format_1(stored):
    restored = fdr.restore(base64.b64decode(stored["snapshot"]))
    fresh, vessels = fdr.create(**stored["settings"]), np.arange(len(STREAM)) % 33
    restored.test_many(STREAM[300:], vessels[300:])
    fresh.test_many(STREAM, vessels)
    assert restored.level == fresh.level == stored["level"]


def test_a_long_silence_leaves_a_level_and_no_denormal():
    tester = fdr.create()
    tester.test_many(np.zeros(100), np.arange(100) // 2)
    for _ in range(200):
        tester.test_many(np.ones(10_000))
        state = np.frombuffer(snapshot.read(tester.snapshot()).state)
        assert ((state == 0) | (state > 1e-200)).all()
    assert tester.level > 0


def test_power_on_the_thesis_stream():
    assert power("paced", reps=3000) == pytest.approx(0.563, abs=0.005)


@pytest.mark.parametrize("attack", ["informed", "blind"])
@pytest.mark.parametrize("zeta", [0.1, 0.5])
def test_it_beats_the_best_defence_under_theft(attack, zeta):
    assert power("paced", attack=attack, zeta=zeta) > power("lord-bh", attack=attack, zeta=zeta)


@pytest.mark.parametrize(("n", "pi1", "mu"), [(200, 0.1, 3), (1000, 0.9, 2), (5000, 0.02, 4)])
def test_it_keeps_up_with_the_published_rules(n, pi1, mu):
    ours, lord, saffron, addis = (
        power(name, n=n, pi1=pi1, mu=mu) for name in ("paced", "lord", "saffron", "addis")
    )
    assert ours > max(0.97 * lord, 0.97 * saffron, addis)


def test_discarding_matches_addis_on_conservative_nulls():
    assert power("paced", params={"discard": 1}, mu0=-1) > power("addis", mu0=-1)


def test_it_wakes_up_after_a_million_nulls():
    def found(name):
        tester = fdr.create(name)
        tester.test_many(mixture(10**6, pi1=0)[0])
        streams = (mixture(3000, seed) for seed in range(1, 1001))
        return sum((tester.copy().test_many(p)[1] & truth).sum() for p, truth in streams)

    assert found("paced") > 1.2 * found("lord") > 0


@pytest.mark.parametrize("named", [False, True])
def test_it_finds_the_jumps_in_real_tracks(named):
    data = csv.read_csv(shared("pvalues/pvalues_ais_injected_jumps_50km.csv"))
    p, truth = data["p_value"].to_numpy(), data["truth"].to_numpy() == 1
    vessels = data["vessel_id"] if named else None
    for seed in range(20):
        rejected = fdr.create().test_many(floored(p, 1.82e-4, seed, 0, 0), vessels)[1]
        assert rejected[truth].mean() > 0.85
        assert truth[rejected].mean() > 0.95

"""The alert rule: what its proof rests on, and what it tells of vessels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from pipeline.fdr import FdrError
from pipeline.fdr.alerts import Alerter, Memory
from tests.fdr.plain_alerts import PlainAlerter, charge_of

alphas = st.sampled_from([0.01, 0.05, 0.4])
partition_counts = st.sampled_from([1, 1, 2, 16])
memories = st.sampled_from([Memory(), Memory(2, 80, 1000), Memory(3, 9, 1000), Memory(2, 99, 40)])


@st.composite
def streams(draw, longest=400):
    """Vessels and p-values, some with no vessel, and many near enough to a level to come late."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = draw(st.sampled_from([1, 30, longest, longest]))
    vessel = rng.integers(draw(st.sampled_from([3, 30, 150, 5000])), size=rows).astype(np.uint64)
    small = rng.random(rows) < draw(st.sampled_from([0.03, 0.2, 0.9]))
    p = np.where(small, 10 ** rng.uniform(-4.5, -1.5, rows), rng.random(rows))
    p[rng.random(rows) < draw(st.sampled_from([0, 0.01]))] = 0.0
    return vessel, p


def observe(alerter, vessel, p):
    return alerter.observe(vessel, p, np.zeros(len(p), np.int8))


def alerts_of(raised):
    return list(zip(*(column.tolist() for column in raised[:4]), strict=True))


def fleet(rng, vessels, reports, share, rho):
    vessel = np.tile(np.arange(vessels), reports)
    truth = (rng.random(vessels) < share)[vessel]
    z = rho**0.5 * rng.standard_normal(vessels)[vessel] + 3 * truth
    z += (1 - rho) ** 0.5 * rng.standard_normal(len(vessel))
    return vessel + 1, ndtr(-z), truth


@given(streams(), alphas, partition_counts, memories)
def test_the_code_follows_the_plain_rule(stream, alpha, partitions, memory):
    alerter = Alerter(alpha, partitions, memory)
    raised = observe(alerter, *stream)
    plain = PlainAlerter(alpha, partitions, memory).observe(*stream)
    np.testing.assert_allclose(alerts_of(raised), plain.alerts, rtol=1e-9)
    assert np.all(stream[1][raised.report] <= raised.level)
    counts = alerter.counts
    assert (counts.vessels, counts.remembered) == (len(plain.visits), len(plain.vessels))
    assert (counts.flagged, counts.late) == (len(raised.late), raised.late.sum())
    assert counts.wealth == pytest.approx(alpha * (plain.burst + plain.steady + plain.reserve))
    assert alerter.knows(stream[0]).tolist() == [key in plain.vessels for key in stream[0]]
    levels = {report.number: report.level for report in plain.unflagged()}
    watched = alerter.watchlist(1000)
    np.testing.assert_allclose(watched.level, [levels[n] for n in watched.report], rtol=1e-9)


@given(streams(), alphas, st.sampled_from([1, 2, 5]), memories)
def test_the_charges_fit_the_budget_and_cover_each_vessels_levels(stream, alpha, count, memory):
    vessel, p = stream
    charged, flagged = 0.0, 0
    for partition in range(count):
        mine = np.where(vessel % count == partition, vessel, 0)
        alerter = Alerter(alpha, count, memory)
        flagged += len(observe(alerter, mine, p).report)
        assert alerter.counts.wealth >= 0
        charged += alerter.counts.wealth
        for visit in PlainAlerter(alpha, count, memory).observe(mine, p).visits:
            charge = charge_of(visit.evidence)
            assert sum(report.level for report in visit.evidence) <= charge / (1 + charge)
            charged += charge
    assert charged <= alpha * max(flagged, 1) * (1 + 1e-12)


@given(streams(3000), alphas, memories)
def test_p_values_that_flag_nothing_change_nothing(stream, alpha, memory):
    vessel, p = stream
    real, shadow = Alerter(alpha, 1, memory), Alerter(alpha, 1, memory)
    raised = observe(real, vessel, p)
    ones = np.ones(len(p))
    ones[raised.report] = p[raised.report]
    assert alerts_of(observe(shadow, vessel, ones)) == alerts_of(raised)
    assert shadow.counts == real.counts


@given(streams(3000), memories)
def test_the_rule_reads_neither_the_truth_nor_rows_without_a_vessel(stream, memory):
    vessel, p = stream
    rows = np.flatnonzero(vessel)
    truth = np.random.default_rng(0).integers(-1, 2, len(p))
    whole = Alerter(memory=memory).observe(vessel, np.where(vessel, p, np.nan), truth)
    part = observe(Alerter(memory=memory), vessel[rows], p[rows])
    assert alerts_of(whole) == alerts_of(
        part._replace(report=rows[part.report], row=rows[part.row])
    )


@pytest.mark.parametrize(("share", "rho", "count"), [(0.2, 0, 1), (0.2, 0.9, 1), (0.1, 0.3, 4)])
def test_few_of_the_flagged_are_innocent(share, rho, count):
    rng, false, flagged, suspects = np.random.default_rng(1), 0, 0, 0
    for _ in range(200):
        vessel, p, truth = fleet(rng, 400, 8, share, rho)
        for partition in range(count):
            alerter = Alerter(0.05, count)
            alerter.observe(np.where(vessel % count == partition, vessel, 0), p, truth)
            false += alerter.counts.false_alerts
            flagged += alerter.counts.flagged
            suspects += alerter.counts.suspects
    assert false <= 0.05 * flagged
    assert flagged - false > 0.55 * suspects


def test_certain_evidence_flags_at_once_and_only_once():
    alerter = Alerter(1e-6, 1_000_000)
    observe(alerter, np.ones(200_000), np.ones(200_000))
    raised = observe(alerter, [1, 1, 2], [0.0, 0.0, 0.0])
    assert (raised.report.tolist(), raised.row.tolist()) == ([200_000, 200_002], [0, 2])
    assert not raised.late.any()


@given(streams(), alphas)
def test_the_level_in_the_counts_is_what_a_new_vessel_meets(stream, alpha):
    alerter = Alerter(alpha)
    observe(alerter, *stream)
    level = alerter.counts.level
    assert observe(alerter, [2**64 - 1], [0.0]).level[0] == pytest.approx(level, rel=1e-12)


def test_a_flagged_vessel_is_true_once_any_of_its_reports_is_an_alternative():
    alerter, seen = Alerter(), []
    for truth in (-1, 0, 0, 1, 0):
        alerter.observe([5, 6], [0.0, 1.0], [truth, truth])
        counts = alerter.counts
        seen.append((counts.labelled, counts.suspects, counts.true_alerts, counts.false_alerts))
    assert seen == [(0, 0, 0, 0), (2, 0, 0, 1), (2, 0, 0, 1), (2, 2, 1, 0), (2, 2, 1, 0)]


def test_a_vessel_is_flagged_anew_only_after_an_absence():
    alerter = Alerter(memory=Memory(basin=10, absence=100))
    assert len(observe(alerter, [1, 2], [0.0, 0.0]).report) == 2
    observe(alerter, np.ones(950), np.zeros(950))
    assert alerter.knows([1, 2, 3, 0]).tolist() == [True, True, False, False]
    observe(alerter, np.ones(350), np.zeros(350))
    raised = observe(alerter, [1, 2], [0.0, 0.0])
    assert raised.row.tolist() == raised.fresh.tolist() == [1]
    assert (alerter.counts.vessels, alerter.counts.forgotten, alerter.counts.flagged) == (3, 1, 3)


def test_a_full_table_forgets_those_absent_longest():
    alerter = Alerter(memory=Memory(basin=10, vessels=1000))
    keys = np.arange(2, 20_000) << 40
    keys[::100] = 1
    raised = observe(alerter, keys, np.ones(len(keys)))
    assert 700 < alerter.counts.remembered <= 1000
    assert alerter.knows(keys[-700:]).all()
    assert np.count_nonzero(keys[raised.fresh] == 1) == 1


def test_a_quiet_feed_has_a_watchlist_and_keeps_few_reports():
    vessel, p, _ = fleet(np.random.default_rng(2), 20_000, 15, 0, 0.5)
    p[[-5000, -10]], vessel[[-5000, -10]] = (2e-6, 1e-6), 10**6
    alerter = Alerter()
    raised = observe(alerter, vessel, p)
    watched = alerter.watchlist(20)
    assert len(raised.report) == 0
    assert raised.kept.tolist() == alerter.waiting().tolist()
    assert len(raised.kept) < 200
    assert set(watched.report) <= set(raised.kept)
    assert len(set(vessel[watched.report])) == 20
    assert watched.report[0] == len(p) - 10
    assert np.all(np.diff(watched.p / watched.level, prepend=1) > 0)
    observe(alerter, [10**6], [0.0])
    assert 10**6 not in vessel[alerter.watchlist(1000).report]


@pytest.mark.parametrize(
    "bad",
    [
        {"p": [0.0, np.nan]},
        {"p": [0.0, 1.5]},
        {"p": [0.0, -0.1]},
        {"p": [0.0]},
        {"truth": [[0, 0]]},
        {"vessel": ["a", "b"]},
        {"seconds": [1.0]},
        {"allowance": -1},
        {"allowance": np.nan},
    ],
    ids=str,
)
def test_bad_input_is_refused_whole(bad):
    alerter = Alerter()
    good = {"vessel": [1, 2], "p": [0.0, 0.5], "truth": [0, 0], "seconds": [1, 2], "allowance": 1}
    with pytest.raises(FdrError):
        alerter.observe(**good | bad)
    assert alerter.state() == Alerter().state()


def test_a_table_too_large_for_the_cache_gives_the_same_alerts_in_any_batches():
    rng = np.random.default_rng(0)
    vessel, p = rng.integers(1, 60_000, 150_000), rng.random(150_000) ** 3
    whole, pieces = Alerter().observe(vessel, p, np.zeros(len(p))), Alerter()
    parts = [
        pieces.observe(vessel[n : n + 1000], p[n : n + 1000], np.zeros(1000))
        for n in range(0, len(p), 1000)
    ]
    assert whole.fresh.tolist() == sorted(np.unique(vessel, return_index=True)[1])
    assert whole.level.tolist() == [level for part in parts for level in part.level] != []

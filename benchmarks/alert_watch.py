"""Prints the tables of long watches and of cost in docs/evidence/alerts.md.

python -m benchmarks.alert_watch age | allowance | cost
"""

import resource
import sys
import time
import timeit
from functools import partial

import numpy as np
from scipy.special import ndtr

from benchmarks.alert_power import offline
from benchmarks.fleets import Reports
from benchmarks.power import heading, row
from pipeline.fdr.alerts import Alerter, Memory

DAY = 86_400


def age(berths: int = 20_000, rounds: int = 5000, stay: int = 250, residents: int = 2000) -> None:
    """Every berth reports once a round. Its vessel changes every `stay` rounds, or never.

    One passing vessel in 20 and every other resident is suspect for 8 rounds, with mean 4.
    """
    rng = np.random.default_rng(0)
    berth = np.arange(berths)
    shift = rng.integers(stay, size=berths)
    ids = np.arange(berths * (rounds // stay + 1) + 1)
    resident = (ids - 1) % berths < residents
    onset = (
        (ids - 1) // berths * stay - shift[(ids - 1) % berths] + rng.integers(stay, size=len(ids))
    )
    onset[resident] = rng.integers(rounds, size=resident.sum())
    suspect = rng.random(len(ids)) < np.where(resident, 0.5, 0.05)
    suspect &= (ids > 0) & (~resident | (ids <= berths))
    common = rng.standard_normal(len(ids))
    alerter, tenth, chunk = Alerter(), rounds // 10, []
    heading("Tenth", "Passing", "Offline", "Residents", "Offline", "FDP so far", "Remembered")
    flagged = np.zeros(len(ids), bool)
    for now in range(rounds):
        vessel = 1 + berth + np.where(berth < residents, 0, (now + shift) // stay * berths)
        truth = suspect[vessel] & (onset[vessel] <= now) & (now < onset[vessel] + 8)
        z = np.sqrt(0.5) * (common[vessel] + rng.standard_normal(berths)) + 4 * truth
        chunk.append(Reports(vessel, ndtr(-z), truth.astype(np.int8)))
        if len(chunk) < tenth:
            continue
        reports, chunk = Reports(*map(np.concatenate, zip(*chunk, strict=True))), []
        raised = alerter.observe(*reports)
        evidence = raised.report - (alerter.reports - len(reports.p))
        flagged[reports.vessel[evidence[evidence >= 0]]] = True
        powers = []
        for kind in (~resident, resident):
            turned = np.flatnonzero(kind & suspect & (onset > now - tenth) & (onset <= now - 8))
            powers += [flagged[turned].mean(), np.isin(turned, offline(reports, 0.05)).mean()]
        counts = alerter.counts
        figures = (f"{x:.3f}"[1:] for x in (*powers, counts.false_alerts / counts.flagged))
        row(str(now // tenth + 1), *figures, f"{counts.remembered:,}")


def allowance(days: int = 365, daily: int = 2000, pasts: int = 20, ways: int = 200) -> None:
    """A year of 200 new innocent vessels a day, with 10 reports each; then one suspect."""
    rows, means = np.arange(days * daily), (4, 5)
    vessel, seconds = 1 + rows // daily * 200 + rows % 200, rows * (DAY / daily)
    heading("Allowance", "False alerts a day", "Level", *(f"Power, mean {mu}" for mu in means))
    for allowed in (0, 0.01, 0.1, 1):
        rng, samples = np.random.default_rng(0), []
        for _ in range(pasts):
            z = rng.standard_normal(vessel[-1] + 1)[vessel] + rng.standard_normal(len(rows))
            alerter = Alerter()
            alerter.observe(vessel, ndtr(-np.sqrt(0.5) * z), 0 * rows, seconds, allowed)
            level = _levels_of_one_more_vessel(alerter)
            z = np.sqrt(0.5) * (rng.standard_normal((ways, 1)) + rng.standard_normal((ways, 10)))
            powers = [(ndtr(-z - mu) <= level).any(axis=1).mean() for mu in means]
            samples.append((alerter.counts.flagged / days, level[0], *powers))
        false, level, *powers = np.mean(samples, axis=0)
        row(f"{allowed:g}", f"{false:.4f}", f"{level:.1e}", *(f"{x:.2f}" for x in powers))


def _levels_of_one_more_vessel(alerter: Alerter) -> list[float]:
    levels = []
    for _ in range(10):
        levels.append(Alerter.restore(alerter.state()).observe([2**60], [0], [0]).level[0])
        alerter.observe([2**60], [1], [0])
    return levels


def _cpu(work, number: int = 1) -> float:
    return min(timeit.repeat(work, timer=time.process_time, number=number, repeat=3)) / number


def cost(batch: int = 10_000) -> None:
    """CPU time, on vessels in random order with uniform p-values and 1% suspects."""
    rng = np.random.default_rng(0)
    truth, limit = np.zeros(batch, np.int8), Memory().vessels
    alerter = Alerter()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for _ in range(3 * limit // batch):
        alerter.observe(rng.integers(1, 2**64, batch, np.uint64), rng.random(batch), truth)
    peak = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    print(f"Peak memory with a full table: {peak / 1e6:.0f} MB, {peak / limit:.0f} bytes a vessel")
    print(f"A new Alerter: {1e6 * _cpu(Alerter, 1000):.0f} µs")
    one = np.ones(1, np.uint64), np.full(1, 0.5), truth[:1]
    print(f"A call with one row: {1e6 * _cpu(partial(Alerter().observe, *one), 10_000):.1f} µs")
    heading("Vessels", "A report", "Rows kept", "Watchlist", "`state`", "`restore`")
    for vessels in (1000, 1_000_000):
        keys = rng.integers(1, 2**64, vessels, np.uint64)
        alerter, spent, kept, calls = Alerter(), 0.0, 0, 1000
        for _ in range(calls):
            which = rng.integers(vessels, size=batch)
            vessel, p = keys[which], rng.random(batch) ** np.where(which % 100, 1, 8)
            start = time.process_time()
            kept += len(alerter.observe(vessel, p, truth).kept)
            spent += time.process_time() - start
        works = (
            partial(alerter.watchlist, 20),
            alerter.state,
            partial(Alerter.restore, alerter.state()),
        )
        each = f"{1e9 * spent / (calls * batch):.0f} ns", f"{kept / (calls * batch):.2%}"
        row(f"{vessels:,}", *each, *(f"{1e3 * _cpu(work):.2f} ms" for work in works))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (age, allowance, cost)}
    if len(sys.argv) != 2 or sys.argv[1] not in tables:
        sys.exit(__doc__)
    tables[sys.argv[1]]()

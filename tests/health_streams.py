"""Healthy and faulty feeds for the health monitor.

`python -m tests.health_streams TABLE` prints a table of docs/evidence/health.md.
"""

import sys

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, ndtr

from pipeline import fdr
from pipeline.fdr.health import FeedHealth, Tests
from pipeline.replay.engine import LocalEngine
from pipeline.replay.summary import Summary
from pipeline.stages.plan import Plan
from pipeline.study.simulation import Case, simulate
from producers.observation.batch import Batch
from producers.observation.columns import texts
from producers.simulator import gaussian_mixture


def mixture(pi1=0.1, mu=3.0, mu0=0.0):
    return lambda rng, n: gaussian_mixture(rng, n, pi1, mu, mu0)[0]


def bursts(length, period, pi1, mu=3.0):
    return lambda rng, n: mixture(pi1 * (np.arange(n) % period < length), mu)(rng, n)


def on_grid(steps, feed):
    """As from a permutation or conformal test, whose smallest p-value is 1 / steps."""
    return lambda rng, n: np.ceil(feed(rng, n) * steps).clip(1) / steps


def lumpy(rng, n):
    p_value = rng.random(n)
    return np.where(p_value < 0.001, p_value, 1.0)


def forwarding_only(limit):
    """The share of alternatives is 10% of what gets through."""

    def feed(rng, n):
        alternatives = mixture(1.0)(rng, n)
        through = (rng.random(n) < 0.1) & (alternatives <= limit)
        return np.where(through, alternatives, limit * rng.random(n))

    return feed


def correlated(rho):
    return lambda rng, n: ndtr(lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.standard_normal(n)))


def hump(rng, n):
    """A detector whose ordinary scores gather between 0.05 and 0.15."""
    return np.where(rng.random(n) < 0.25, rng.uniform(0.05, 0.15, n), rng.uniform(0.05, 1, n))


HEALTHY = {
    "nulls only": mixture(0.0),
    "1% alternatives": mixture(0.01),
    "10% alternatives": mixture(),
    "50% alternatives of mean 2": mixture(0.5, 2.0),
    "90% alternatives of mean 2": mixture(0.9, 2.0),
    "90% alternatives of mean 3": mixture(0.9),
    "90% alternatives of mean 5": mixture(0.9, 5.0),
    "bursts of 100 alternatives in every 2,000": bursts(100, 2000, 1.0),
    "bursts of 1,000 alternatives in every 5,000": bursts(1000, 5000, 1.0),
    "10 alternatives and 10 nulls by turns": bursts(10, 20, 1.0, 2.0),
    "conservative nulls (mean -1)": mixture(mu0=-1.0),
    "nulls uniform under 0.001, otherwise 1": lumpy,
    "nulls in steps of 0.01": on_grid(100, mixture(0.0)),
    "10% alternatives, rounded to 4 decimals": lambda rng, n: mixture()(rng, n).round(4),
}
MISCALIBRATED = {
    "only p <= 0.000001 forwarded": forwarding_only(1e-6),
    "only p <= 0.001 forwarded": forwarding_only(0.001),
    "only p <= 0.05 forwarded": forwarding_only(0.05),
    "only p <= 0.5 forwarded": forwarding_only(0.5),
    "only p <= 0.8 forwarded": forwarding_only(0.8),
    "nulls from Beta(2, 5)": lambda rng, n: rng.beta(2, 5, n),
    "a hump between 0.05 and 0.15": hump,
    "scores with autocorrelation 0.95": correlated(0.95),
    "sorted, largest first": lambda rng, n: np.sort(rng.random(n))[::-1],
}
STARVED = {
    "floor 0.01, 10% alternatives": on_grid(100, mixture()),
    "floor 0.001, 2% alternatives": on_grid(1000, mixture(0.02, 4.0)),
    "floor 0.0001, 0.3% alternatives": on_grid(10_000, mixture(0.003, 5.0)),
}
CROWDED = {
    "class probabilities, mostly near 0.007": lambda rng, n: expit(rng.normal(-5, 1.5, n)),
    "class probabilities, mostly near 0.03": lambda rng, n: expit(rng.normal(-3.5, 1.5, n)),
    "z-scores around -3, the wrong tail": lambda rng, n: ndtr(rng.normal(-3, 1, n)),
}
ALARMS = {"miscalibrated": MISCALIBRATED, "starved": STARVED, "mostly suspect": CROWDED}
STEP = 64


def watch(p_value, step=STEP):
    """For each of `ALARMS`, whether it stands after each `step` tests."""
    level, rejected = fdr.create("paced").test_many(p_value)
    health, seen = FeedHealth(), []
    for start in range(0, len(p_value), step):
        rows = slice(start, start + step)
        marked = health.observe(Tests(p_value[rows], level[rows], rejected[rows]))
        (feed,) = health.sensors()
        seen.append((marked.any() or feed.symptom, feed.starved, feed.mostly_suspect))
    return np.array(seen, object).astype(bool).T


def replayed(batch, **plan):
    """The summary of a replay."""
    plan = Plan(**plan)
    summary = Summary(plan, LocalEngine(plan))
    summary.decide(batch)
    return summary.result()


def fleet(seed, calibration, pi1=0.01, vessels=10_000, reports=1, days=7, mu=5.0):
    """Ranks among `calibration` scores. 200 vessels are in range, and they come and go in turn."""
    rng, n = np.random.default_rng(seed), vessels * reports
    row = np.arange(n)
    vessel = (row // 200 + row % 200 % reports) // reports * 200 + row % 200
    truth = (rng.random(vessels + 200) < pi1)[vessel]
    steps = calibration + 1
    return Batch(
        p_value=np.ceil(ndtr(-rng.normal(mu * truth)) * steps).clip(1) / steps,
        truth=truth.astype(np.int8),
        vessel_id=texts(vessel.astype(str).tolist()),
        time=texts((1_600_000_000 + row * days * 86_400 // n).astype(str).tolist()),
        p_floor=np.full(n, 1 / steps),
    )


def with_a_filter(seed, limit, n=20_000, declared=False):
    """A tenth of the records come from a sensor that forwards only nulls up to `limit`."""
    rng = np.random.default_rng(seed)
    p_value, truth = gaussian_mixture(rng, n, 0.05, 3.0, 0.0)
    broken = rng.random(n) < 0.1
    return Batch(
        p_value=np.where(broken, limit * rng.random(n), p_value),
        truth=np.where(broken, 0, truth).astype(np.int8),
        sensor=texts(np.where(broken, "radar", "ais").tolist()),
        p_ceiling=np.where(broken & declared, limit, np.nan),
    )


def healthy():
    yield "Healthy feed", "Miscalibrated", "Starved", "Mostly suspect"
    for name, feed in HEALTHY.items():
        runs = [watch(feed(np.random.default_rng(seed), 100_000), 512) for seed in range(100)]
        yield name, *np.array(runs).any(axis=2).sum(axis=0)


def faulty():
    yield "Faulty feed", "Alarm", "Feeds noticed", "Median tests until then"
    for which, (alarm, feeds) in enumerate(ALARMS.items()):
        for name, feed in feeds.items():
            runs = [watch(feed(np.random.default_rng(seed), 20_000))[which] for seed in range(100)]
            delays = [STEP * (run.argmax() + 1) for run in runs if run.any()]
            yield name, alarm, len(delays), f"{np.median(delays):,.0f}"


def sensors():
    yield "T", "Declared", "FDP", "Named", "Its decisions marked", "Others marked", "Suggested T"
    for limit in (0.001, 0.01, 0.05):
        for declared in (False, True):
            runs = [replayed(with_a_filter(seed, limit, declared=declared)) for seed in range(100)]
            said = [" ".join(run["warnings"]) for run in runs]
            radar, ais = ([run["sensors"][name] for run in runs] for name in ("radar", "ais"))
            yield (
                limit,
                "yes" if declared else "no",
                f"{np.mean([run['fdp'] for run in runs]):.3f}",
                sum('Miscalibrated (sensor "radar")' in words for words in said),
                f"{np.mean([each['miscalibrated'] / each['tests'] for each in radar]):.0%}",
                sum(each["miscalibrated"] for each in ais),
                sum(f"suggests --p-ceiling {limit}." in words for words in said),
            )


FLEETS = {
    "1% suspects, calibration 999": ({"calibration": 999}, 1),
    "the same on 4 partitions": ({"calibration": 999}, 4),
    "0.1%, calibration 9,999": ({"calibration": 9999, "pi1": 0.001}, 1),
    "0.5% of 1,000 with 20 reports, 4,999": (
        {"calibration": 4999, "pi1": 0.005, "vessels": 1000, "reports": 20},
        1,
    ),
    "10%, calibration 999": ({"calibration": 999, "pi1": 0.1}, 1),
    "10% of 1,000 with 20 reports, 999": (
        {"calibration": 999, "pi1": 0.1, "vessels": 1000, "reports": 20},
        1,
    ),
    "10% of 1,000 with 20 reports, 4,999": (
        {"calibration": 4999, "pi1": 0.1, "vessels": 1000, "reports": 20},
        1,
    ),
}


def blind_alerts(summary):
    return (summary["blind"] or {}).get("alerts")


def blind():
    def cell(runs):
        warned = sum(bool(blind_alerts(run)) for run in runs)
        return f"{warned}, {np.mean([run['per_vessel']['power'] for run in runs]):.2f}"

    yield "Fleet", "As it is", "Allowance", "With it", "Calibration", "With it"
    for name, (shape, partitions) in FLEETS.items():
        runs = [replayed(fleet(seed, **shape), partitions=partitions) for seed in range(20)]
        advised = {seed: cure for seed, run in enumerate(runs) if (cure := blind_alerts(run))}
        cells = []
        for cure in ("allowance", "calibration_size") if advised else ():
            again = [
                replayed(fleet(seed, **shape), partitions=partitions, allowance=advice[cure])
                if cure == "allowance"
                else replayed(
                    fleet(seed, **shape | {"calibration": advice[cure]}), partitions=partitions
                )
                for seed, advice in advised.items()
            ]
            median = np.median([advice[cure] for advice in advised.values()])
            cells += [f"{float(f'{median:.2g}'):,.10g}", cell(again)]
        yield name, cell(runs), *(cells or [""] * 4)


def ceiling():
    yield (
        "T",
        "Reports each",
        "rho",
        "Nulls' mean",
        "Suspects",
        "Report FDR",
        "Vessel mFDR",
        "Power",
    )
    for limit, reports, rho, mu0, pi1 in (
        (0.05, 1, 0.0, 0.0, 0.05),
        (0.05, 20, 0.0, 0.0, 0.05),
        (0.01, 20, 0.0, 0.0, 0.05),
        (0.05, 20, 0.0, -0.5, 0.05),
        (0.05, 20, 0.0, 0.0, 0.0),
        (0.05, 20, 0.5, 0.0, 0.05),
        (0.05, 20, 0.9, 0.0, 0.05),
        (0.05, 20, 0.5, 0.0, 0.0),
    ):
        shape = {"reports": reports, "rho": rho, "mu0": mu0, "pi1": pi1}
        shape["in_range"] = 200 if reports > 1 else 1
        case = Case(Plan(p_ceiling=limit), n=20_000, reps=1000, **shape)
        outcome = simulate([case], cores=1)[case]
        alerts = outcome.per_vessel
        rates = (outcome.fdr, (alerts.mfdr, alerts.mfdr_se))
        cells = (f"{mean:.3f} ({1000 * se:.0f})" for mean, se in rates)
        yield limit, reports, rho, mu0, f"{pi1:.0%}", *cells, f"{alerts.power.mean:.2f}" * (pi1 > 0)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (healthy, faulty, sensors, blind, ceiling)}
    for number, cells in enumerate(tables[sys.argv[1]]()):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
        if not number:
            print("|---" * len(cells) + "|")

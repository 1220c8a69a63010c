"""Healthy and faulty feeds for the health monitor.

`python -m tests.health_streams` prints the tables of docs/health.md.
"""

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr

from pipeline import fdr
from pipeline.fdr.health import FeedHealth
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
STEP = 64


def watch(p_value, step=STEP):
    """Whether the feed stands as miscalibrated, and as starved, after each `step` tests."""
    level, rejected = fdr.create("paced").test_many(p_value)
    health = FeedHealth(None)
    marks, starved = [], []
    for start in range(0, len(p_value), step):
        rows = slice(start, start + step)
        marked = health.observe(p_value[rows], level[rows], rejected[rows])
        marks.append(marked.any() or health.miscalibrated)
        starved.append(health.starved_floor is not None)
    return np.array(marks), np.array(starved)


def main():
    print("| Healthy feed | Miscalibrated | Starved |\n|---|---|---|")
    for name, feed in HEALTHY.items():
        runs = [watch(feed(np.random.default_rng(seed), 100_000), 512) for seed in range(100)]
        miscalibrated, starved = np.array(runs).any(axis=2).sum(axis=0)
        print(f"| {name} | {miscalibrated} | {starved} |")
    print("\n| Faulty feed | Alarm | Feeds noticed | Median tests until then |\n|---|---|---|---|")
    for which, (alarm, feeds) in enumerate(
        {"miscalibrated": MISCALIBRATED, "starved": STARVED}.items()
    ):
        for name, feed in feeds.items():
            runs = [watch(feed(np.random.default_rng(seed), 20_000))[which] for seed in range(100)]
            delays = [STEP * (run.argmax() + 1) for run in runs if run.any()]
            print(f"| {name} | {alarm} | {len(delays)} | {np.median(delays):,.0f} |")


if __name__ == "__main__":
    main()

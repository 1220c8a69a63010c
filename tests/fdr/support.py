"""What the tests of the procedures share."""

import numpy as np
from hypothesis import strategies as st

from pipeline import fdr
from producers.simulator import gaussian_mixture

UNPROVEN = ("lord-boost", "lord-milestones", "online-bh", "lord-bh")
PROVEN = tuple(name for name in fdr.NAMES if name not in UNPROVEN)

p_value = st.one_of(
    st.floats(0, 1),
    st.floats(-12, 0).map(lambda power: 10**power),
    st.sampled_from([0.0, 1.0, 0.25, 0.5]),
)
p_values = st.lists(st.tuples(p_value, st.integers(1, 40)), min_size=1, max_size=25).map(
    lambda runs: np.repeat(*zip(*runs, strict=True))
)
"""Arbitrary sequences, in runs, so that they get past a ledger's first blocks."""


def _fleet(seed, in_range, run, unnamed):
    def vessels(n):
        rng = np.random.default_rng(seed)
        keys = rng.integers(1, 2**64, in_range, np.uint64)[rng.integers(in_range, size=n)]
        return keys.repeat(run)[:n] * (rng.random(n) >= unnamed)

    return vessels


fleets = st.builds(
    _fleet,
    seed=st.integers(0, 99),
    in_range=st.sampled_from([40, 1, 5, 1000]),
    run=st.sampled_from([1, 3, 50]),
    unnamed=st.sampled_from([0, 0.3, 1]),
)
"""Functions that give the vessel keys of n tests: in runs or interleaved, and some or all 0."""


def create(name, keeps=2000, **settings):
    """`fdr.create`, with a horizon for the procedures that need one."""
    if name in fdr.NEED_HORIZON:
        settings.setdefault("horizon", keeps)
    return fdr.create(name, **settings)


def mixture(n, seed=0, pi1=0.1):
    return gaussian_mixture(np.random.default_rng(seed), n, pi1, 3.0)

"""The classical procedures, which see every p-value before they decide any."""

import bisect
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import false_discovery_control
from statsmodels.stats.multitest import multipletests

from pipeline.fdr.guarantee import ANY, POSITIVE
from producers.base.arrays import Flags, Floats


class Baseline(NamedTuple):
    decide: Callable[[Floats, float], Flags]
    """From p-values in rising order, and alpha."""
    rate: str
    assumption: str


def _statsmodels(method: str, ordered: Floats, alpha: float) -> Flags:
    with np.errstate(divide="ignore"):  # Sidak's adjusted p-value takes the logarithm of 1 - p
        rejected: Flags = multipletests(ordered, alpha, method, is_sorted=True)[0]
    return rejected


def _simes(ordered: Floats, alpha: float) -> Flags:
    """Simes's test of all nulls at once, read test by test: p_(i) <= i alpha / N."""
    return ordered <= alpha * np.searchsorted(ordered, ordered, "right") / len(ordered)


def _hommel(ordered: Floats, alpha: float) -> Flags:
    """Bonferroni over the most top p-values that Simes's test lets pass.

    statsmodels takes quadratic time. If Simes's test rejects the top i, it also rejects the top
    i + 1, so bisection finds the same number.
    """

    def simes_rejects(top: int) -> bool:
        return bool(false_discovery_control(ordered[-top:]).min() <= alpha)

    passing = bisect.bisect_left(range(1, len(ordered) + 1), True, key=simes_rejects)
    return ordered * passing <= alpha


BASELINES = {
    "bonferroni": Baseline(partial(_statsmodels, "bonferroni"), "FWER", ANY),
    "sidak": Baseline(partial(_statsmodels, "sidak"), "FWER", "independent nulls"),
    "holm": Baseline(partial(_statsmodels, "holm"), "FWER", ANY),
    "simes": Baseline(_simes, "FWER", "only nulls, positively dependent"),
    "hochberg": Baseline(partial(_statsmodels, "simes-hochberg"), "FWER", POSITIVE),
    "hommel": Baseline(_hommel, "FWER", POSITIVE),
    "benjamini-hochberg": Baseline(partial(_statsmodels, "fdr_bh"), "FDR", POSITIVE),
}

"""Split-conformal p-values: a score's rank among the scores of other vessels' windows.

Nothing is fitted and no tail is extrapolated. A score above all n others gets a uniform draw from
(0, 1 / (n + 1)), which is all the evidence that n windows can give.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from producers.ais.windows import Windowing
from producers.base.arrays import Floats, Ints

HEADROOM = 4
"""`paced` begins to find suspects when their p-values are this many times smaller than alpha times
their share. See benchmarks/ais_power.py."""
_SIMES_SHARE = 0.9


@dataclass(frozen=True)
class Calibration:
    """`scores` ascend, and `vessels` says whose each is."""

    score_name: str
    windowing: Windowing
    scores: Floats
    vessels: Ints
    ceiling: float = math.inf
    """The score's largest possible value."""

    def __len__(self) -> int:
        return len(self.scores)

    def rarest_share(self, alpha: float, delta: float | None = None) -> float:
        """The smallest share of suspect windows that can be detected. Above 1, none can."""
        best = _bound(np.array([self.at_top + 1]), np.array([len(self)]), delta)
        return HEADROOM * float(best[0]) / alpha

    @property
    def at_top(self) -> int:
        """How many windows already have the highest score that a suspect could get."""
        return len(self) - int(np.searchsorted(self.scores, self.ceiling))

    def p_values(
        self, scores: Floats, vessels: Ints, draws: Floats, delta: float | None = None
    ) -> Floats:
        """Smoothed p-values, given uniform `draws`. A vessel's own windows are left out.

        They are uniform on average over calibrations. With `delta`, they are valid given this very
        calibration, unless it is among an unlucky share `delta` of them.
        """
        keys, total = vessels << 32, len(self)
        own_end = np.searchsorted(self._keys, keys + total)
        known = np.flatnonzero(self._keys[own_end - 1] >> 32 == vessels)

        def others_from(rank: Ints) -> Ints:
            others = total - rank
            others[known] -= own_end[known] - np.searchsorted(self._keys, (keys + rank)[known])
            return others

        order = np.argsort(scores)  # searching in order is several times faster
        ranks = np.zeros((3, len(scores)), np.int64)
        ranks[1, order] = np.searchsorted(self.scores, scores[order], side="left")
        ranks[2, order] = np.searchsorted(self.scores, scores[order], side="right")
        size, at_least, above = map(others_from, ranks)
        low, high = _bound(above, size, delta), _bound(at_least + 1, size, delta)
        return np.minimum(low + draws * (high - low), 1.0)

    @cached_property
    def _keys(self) -> Ints:
        """Each window's vessel and rank in one number, sorted."""
        return np.sort((self.vessels << 32) | np.arange(len(self)))


def _bound(rank: Ints, size: Ints, delta: float | None) -> Floats:
    """The chance that an ordinary score outranks the `rank`-th highest of `size` others."""
    return rank / (size + 1) if delta is None else upper_bound(rank, size, delta)


def upper_bound(rank: Ints, size: Ints, delta: float) -> Floats:
    """Bounds on the `rank`-th smallest of `size` uniforms that all hold with chance 1 - `delta`.

    The generalised Simes bound of Bates, Candès, Lei, Romano and Sesia ("Testing for outliers with
    conformal p-values", 2023) is tight for small ranks and void above the median, so a part of
    `delta` goes to the Dvoretzky-Kiefer-Wolfowitz bound.
    """
    from scipy.special import gammaln

    n = np.maximum(size, 1)
    k, rest = (n + 1) // 2, n + 1 - rank
    falling = gammaln(rest + 1) - gammaln(np.maximum(rest - k, 0) + 1)
    log_ratio = falling - gammaln(n + 1) + gammaln(n - k + 1)
    simes = np.where(rest >= k, -np.expm1((math.log(_SIMES_SHARE * delta) + log_ratio) / k), 1.0)
    dkw = (rank - 1) / n + np.sqrt(-math.log((1 - _SIMES_SHARE) * delta) / (2 * n))
    return np.select([rank == 0, rank > size], [0.0, 1.0], np.minimum(simes, dkw))

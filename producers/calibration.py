"""Split-conformal p-values: a score's rank among ordinary scores.

Nothing is fitted and no tail is extrapolated. So n scores can give no p-value under 1 / (n + 1).
"""

import math
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from producers.base.arrays import Floats, Ints
from producers.base.errors import BluewatchError

_SIMES_SHARE = 0.9


class ScoreError(BluewatchError, ValueError):
    """Scores that cannot be ranked."""


class Calibration:
    """Turns any classifier's scores into p-values, given its scores on ordinary traffic.

    Larger scores are more suspect or, with `tail="lower"`, smaller ones.

    >>> calibration = Calibration([0.1, 0.4, 0.2, 0.3])
    >>> calibration.p_values([0.9, 0.3, 0.0]).tolist(), calibration.p_floor
    ([0.2, 0.6, 1.0], 0.2)
    """

    def __init__(
        self,
        scores: ArrayLike,
        tail: Literal["upper", "lower"] = "upper",
        vessels: Ints | None = None,
    ) -> None:
        """`vessels` says whose each score is, by numbers from 0 to 2**31."""
        if tail not in ("upper", "lower"):
            raise ScoreError(f"tail is 'upper' or 'lower', not {tail!r}.")
        self._sign = 1 if tail == "upper" else -1
        signed = self._signed(scores)
        if not len(signed):
            raise ScoreError("A calibration needs at least one score.")
        if len(missing := np.flatnonzero(np.isnan(signed))):
            raise ScoreError(f"The calibration's score at index {missing[0]} is missing.")
        order = np.argsort(signed, kind="stable")
        self.scores = signed[order]
        """From the least suspect to the most."""
        self.vessels = np.full(len(order), -1) if vessels is None else vessels[order]

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def p_floor(self) -> float:
        """The p-value of a score that is more suspect than all: what `--p-floor` asks for."""
        return 1 / (len(self) + 1)

    def p_values(
        self,
        scores: ArrayLike,
        vessels: Ints | None = None,
        draws: Floats | None = None,
        delta: float | None = None,
    ) -> Floats:
        """(1 + the ordinary scores that are at least as suspect) / (n + 1), or NaN for a NaN.

        `vessels` leaves each one's own scores out, and uniform `draws` break ties. The p-values are
        valid on average over calibrations. With `delta` they are valid given this very one, unless
        it is among an unlucky share `delta` of them.
        """
        signed = self._signed(scores)
        order = np.argsort(signed)  # searching in order is several times faster
        ranks = np.zeros((3, len(signed)), np.int64)
        ranks[1, order] = np.searchsorted(self.scores, signed[order], side="left")
        ranks[2, order] = np.searchsorted(self.scores, signed[order], side="right")
        size, at_least, above = len(self) - ranks - self._own_from(ranks, vessels)
        p = bound(at_least + 1, size, delta)
        if draws is not None:
            low = bound(above, size, delta)
            p = low + draws * (p - low)
        return np.where(np.isnan(signed), np.nan, np.minimum(p, 1.0))

    def p_floors(self, vessels: Ints, delta: float | None = None) -> Floats:
        """`p_floor` with each vessel's own scores left out, and under `delta` if it is given."""
        size = len(self) - self._own_from(np.zeros((1, len(vessels)), np.int64), vessels)[0]
        return bound(np.ones_like(size), size, delta)

    def _own_from(self, ranks: Ints, vessels: Ints | None) -> Ints:
        """How many of each vessel's own scores have at least these ranks."""
        own = np.zeros_like(ranks)
        if vessels is not None:
            keys = vessels << 32
            end = np.searchsorted(self._keys, keys + len(self))
            known = np.flatnonzero(self._keys[end - 1] >> 32 == vessels)
            own[:, known] = end[known] - np.searchsorted(self._keys, (keys + ranks)[:, known])
        return own

    @cached_property
    def _keys(self) -> Ints:
        """Each score's vessel and rank in one number, sorted."""
        return np.sort((self.vessels << 32) | np.arange(len(self)))

    def _signed(self, scores: ArrayLike) -> Floats:
        try:
            values = np.asarray(scores, np.float64)
        except (TypeError, ValueError) as error:
            raise ScoreError(f"Scores must be numbers: {error}.") from error
        if values.ndim > 1:
            raise ScoreError(f"Give one score for each record, not an array of {values.shape}.")
        return self._sign * np.atleast_1d(values)


def bound(rank: Ints, size: Ints, delta: float | None) -> Floats:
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

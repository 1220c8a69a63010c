"""The sequences by which rewards are spread: exact first terms, then a sum of exponentials.

Since j^-a = 1/Gamma(a) * integral of r^a exp(-r j) over ln r, the trapezoid rule on a grid of
rates r writes a power law as a sum of exponentials. LORD's sequence is a mixture of power laws,
so the same holds for it. The relative error is under 1e-10 up to j = 1e12 (1e11 for exponents
below 1); far beyond that the terms come out too small, which is safe.

Whatever comes from the maths library is rounded to 39 bits. No number of g or h then lies within
40 units in the last place of a rounding boundary, so every machine builds the same tables.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from producers.base.arrays import Floats

BLOCK = 32
"""Terms up to 2 * BLOCK are exact, and the exponentials serve from BLOCK + 1 on."""
TERMS = 120
"""How many exponentials. Snapshots hold one sum for each, so the grid can never change."""
_STEP = 0.3
_RATES = np.exp(-_STEP * np.arange(TERMS - 1))

LORD_CONSTANT = 0.07720838
_SAFFRON_CONSTANT = 0.4374901658


class Sequence(NamedTuple):
    """Term j is `head[j - 1]`, or else the sum of `weights * (1 - decay) ** j`."""

    head: Floats
    weights: Floats
    decay: Floats

    def total(self, terms: int) -> float:
        """The sum of the first `terms` terms."""
        beyond = max(terms - len(self.head), 0)
        decay = np.maximum(self.decay, 1e-100)
        keep = np.log1p(-decay)
        tail = self.weights * np.exp(keep * (len(self.head) + 1)) * -np.expm1(keep * beyond) / decay
        return math.fsum([*self.head[:terms], *tail])

    def over(self, total: float) -> "Sequence":
        divisor = _rounded(np.array(total))
        return Sequence(self.head / divisor, self.weights / divisor, self.decay)


def lord() -> Sequence:
    """g_j = 0.07720838 ln(max(j, 2)) / (j exp(sqrt(ln j))), as in the R package onlineFDR."""

    def term(j: int) -> float:
        return LORD_CONSTANT * math.log(max(j, 2)) / (j * math.exp(math.sqrt(math.log(j))))

    # u exp(-sqrt(u)) is the Laplace transform of the slope of Levy's density. Put u = ln j.
    step = 0.125
    s = np.exp(step * np.arange(-44, 28))
    density = np.exp(-0.25 / s) / (2 * math.sqrt(math.pi) * s**1.5)
    return _from_powers(term, 1 + s, LORD_CONSTANT * step * density * (0.25 / s - 1.5))


def saffron() -> Sequence:
    """h_j = 0.4374901658 / j^1.6, as in the R package onlineFDR."""
    return power_law(1.6, _SAFFRON_CONSTANT)


def power_law(exponent: float, constant: float = 1.0) -> Sequence:
    """constant / j^exponent, for an exponent from 0 to 3."""
    powers = np.array([max(exponent, 1e-30)])  # Gamma has a pole at 0
    return _from_powers(lambda j: constant / j**exponent, powers, np.array([constant]))


def _from_powers(term: Callable[[int], float], powers: Floats, shares: Floats) -> Sequence:
    """The sequence `term`, which from BLOCK + 1 on is the sum of `shares / j ** powers`."""
    scale = _STEP * shares / [math.gamma(power) for power in powers]
    parts = scale * _RATES[:, None] ** powers
    # The grid's endless remainder becomes one exponential with the same weight and mean rate.
    rest = math.fsum(parts[-1] / np.expm1(_STEP * powers))
    rest_rate = _RATES[-1] * math.fsum(parts[-1] / np.expm1(_STEP * (powers + 1))) / rest
    return Sequence(
        head=_rounded(np.array([term(j) for j in range(1, 2 * BLOCK + 1)])),
        weights=_rounded(np.array([*map(math.fsum, parts.tolist()), rest])),
        decay=_rounded(-np.expm1(-np.append(_RATES, rest_rate))),
    )


def _rounded(values: Floats) -> Floats:
    fraction, exponent = np.frexp(values)
    rounded: Floats = np.ldexp(np.rint(np.ldexp(fraction, 39)), exponent - 39)
    return rounded

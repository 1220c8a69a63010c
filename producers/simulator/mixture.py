"""The Gaussian mixture of Alves (2024), and the reports that every simulated source yields."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from producers.base.arrays import Codes, Floats, Ints


class Reports(NamedTuple):
    """Reports in feed order. Vessels are numbered from 0."""

    vessel: Ints
    p_value: Floats
    truth: Codes


def gaussian_mixture(
    rng: np.random.Generator,
    shape: int | tuple[int, ...],
    pi1: float | Floats,
    mu: float | Floats,
    mu0: float = 0.0,
) -> tuple[Floats, Codes]:
    """One-sided p-values of unit-variance scores, and their truth.

    A test is an alternative, of mean `mu`, with chance `pi1`; otherwise its mean is `mu0`.
    """
    alternative = rng.random(shape) < pi1
    p_value = rng.random(shape) if mu0 == 0 else ndtr(rng.standard_normal(shape) - mu0)
    means = np.broadcast_to(mu, shape)[alternative]
    p_value[alternative] = ndtr(rng.standard_normal(len(means)) - means)
    return p_value, alternative.astype(np.int8)

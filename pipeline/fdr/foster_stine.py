"""The first alpha-investing rule (Foster and Stine 2008)."""

import numpy as np

from pipeline.fdr.guarantee import Guarantee
from pipeline.fdr.kernel import CHARGED, OWN, WEALTH, Rule
from pipeline.fdr.parameters import Parameters
from producers.base.arrays import Floats
from producers.base.jit import compiled

_MISSES = OWN
_REWARD = 0


def foster_stine(alpha: float, partitions: int, params: Parameters) -> Rule:
    """Start with alpha * eta, and stake wealth / (1 + t - time of the last discovery).

    The level is stake / (1 + stake). A miss loses the stake, and a discovery earns alpha.
    Bounds E[V] / (E[R] + eta), with independent nulls.
    """
    eta = params.number("eta", 1.0, 0, 1000, "(]")
    state = np.zeros(OWN + 1)
    state[WEALTH] = alpha * eta / partitions
    rate = f"E[V] / (E[R] + {eta:g})"
    guarantee = Guarantee(rate, alpha, rate_under_theft=rate)
    return Rule(_level, _update, np.array([alpha]), state, guarantee)


@compiled
def _stake(state: Floats) -> float:
    stake: float = state[WEALTH] / (2.0 + state[_MISSES])
    return stake


@compiled
def _level(state: Floats, constants: Floats, p: float) -> float:
    return _stake(state) / (1.0 + _stake(state))


@compiled
def _update(state: Floats, constants: Floats, p: float, level: float, hit: bool) -> None:
    if hit:
        state[WEALTH] += constants[_REWARD]
        state[_MISSES] = 0.0
    else:
        stake = _stake(state)
        state[WEALTH] -= stake
        state[CHARGED] += stake
        state[_MISSES] += 1.0

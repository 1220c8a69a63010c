"""Four defences of LORD against theft, from chapter 4 of Alves (2024). None has a guarantee."""

import numpy as np

from pipeline.fdr import investing, ledger, sequences
from pipeline.fdr.errors import FdrError
from pipeline.fdr.guarantee import Guarantee
from pipeline.fdr.kernel import CHARGED, DISCOVERIES, TESTS, WEALTH, Rule
from pipeline.fdr.parameters import Parameters
from pipeline.fdr.registry import MAX_KEPT
from producers.base.arrays import Floats
from producers.base.jit import compiled

_ALPHA = investing.REWARD
_BOOST = _PERIOD = _SWITCH = _ALPHA + 1
_UNTIL_DISCOVERY = _BOOST + 1
_CALM = ledger.NOTE
_SORTED = ledger.STATE_END
_HIGHEST_BOOSTED = 0.5


def lord_boost(alpha: float, partitions: int, params: Parameters) -> Rule:
    """LORD with `c` as the constant of g, until the first discovery.

    With `until=theft` the boost lasts until Blue is shown a theft, as in the thesis.
    """
    boost = params.number("c", 2.0, 0, 100, "(]") / sequences.LORD_CONSTANT
    until_discovery = params.choice("until", "discovery", "theft") == "discovery"
    books = _open_lord(alpha, partitions, params, boost, until_discovery)
    on_theft = None if until_discovery else _end_boost
    return Rule(_boosted, _charge_boosted, *books, Guarantee(None, alpha), on_theft=on_theft)


def lord_milestones(alpha: float, partitions: int, params: Parameters) -> Rule:
    """LORD, but every `m`-th test has level alpha."""
    books = _open_lord(alpha, partitions, params, params.whole("m", 100, investing.MAX_HORIZON))
    return Rule(_with_milestones, investing.charge_always, *books, Guarantee(None, alpha))


def online_bh(alpha: float, partitions: int, params: Parameters) -> Rule:
    """Level alpha * (rank of this p-value among all so far) / t, for `horizon` tests."""
    horizon = _horizon(params)
    books = ledger.open_ledger(sequences.lord(), 0.0, (0.0, alpha, 0.0))
    return _ranking(alpha, horizon, *books)


def lord_bh(alpha: float, partitions: int, params: Parameters) -> Rule:
    """LORD for the first half of `horizon`, then online BH."""
    horizon = _horizon(params)
    return _ranking(alpha, horizon, *_open_lord(alpha, partitions, params, horizon // 2))


def _open_lord(
    alpha: float, partitions: int, params: Parameters, *settings: float
) -> tuple[Floats, Floats]:
    w0 = params.number("w0", alpha / 10, 0, alpha, "(]")
    return ledger.open_ledger(sequences.lord(), w0 / partitions, (alpha - w0, alpha, *settings))


def _horizon(params: Parameters) -> int:
    if not params.has("horizon"):
        raise FdrError(
            f"{params.procedure} keeps every p-value, so it must know how many will come: set the "
            f"parameter horizon (--param horizon=N), to at most {MAX_KEPT:,}."
        )
    return params.whole("horizon", 0, MAX_KEPT)


def _ranking(alpha: float, horizon: int, constants: Floats, state: Floats) -> Rule:
    state = np.append(state, np.zeros(horizon))
    return Rule(_ranked, _keep_sorted, constants, state, Guarantee(None, alpha), horizon)


@compiled
def _end_boost(state: Floats) -> None:
    state[_CALM] = 1.0


@compiled
def _boosted(state: Floats, constants: Floats, p: float) -> float:
    if state[_CALM]:
        return ledger.due(state)
    boosted: float = ledger.due(state) * constants[_BOOST]
    return min(boosted, _HIGHEST_BOOSTED)


@compiled
def _charge_boosted(state: Floats, constants: Floats, p: float, level: float, hit: bool) -> None:
    investing.charge_always(state, constants, p, level, hit)
    if hit and constants[_UNTIL_DISCOVERY]:
        _end_boost(state)


@compiled
def _with_milestones(state: Floats, constants: Floats, p: float) -> float:
    milestone = (int(state[TESTS]) + 1) % int(constants[_PERIOD]) == 0
    return constants[_ALPHA] if milestone else ledger.due(state)


@compiled
def _count_at_most(state: Floats, p: float) -> int:
    low, high = 0, int(state[TESTS])
    while low < high:
        middle = (low + high) >> 1
        if state[_SORTED + middle] <= p:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def _ranked(state: Floats, constants: Floats, p: float) -> float:
    if state[TESTS] < constants[_SWITCH]:
        return ledger.due(state)
    level: float = constants[_ALPHA] * (_count_at_most(state, p) + 1) / (state[TESTS] + 1.0)
    return level


@compiled
def _keep_sorted(state: Floats, constants: Floats, p: float, level: float, hit: bool) -> None:
    if state[TESTS] < constants[_SWITCH]:
        investing.charge_always(state, constants, p, level, hit)
    else:
        # BH holds no wealth. Its own estimate of a false discovery's chance is its threshold.
        state[WEALTH] = 0.0
        state[CHARGED] += constants[_ALPHA] * (state[DISCOVERIES] + 1.0) / (state[TESTS] + 1.0)
    larger = state[_SORTED + _count_at_most(state, p) : _SORTED + int(state[TESTS]) + 1]
    for k in range(len(larger) - 1, 0, -1):
        larger[np.uint64(k)] = larger[np.uint64(k - 1)]
    larger[0] = p

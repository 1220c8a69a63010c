"""The default procedure: wealth in five pots, each spent at its own pace.

Every pot offers a fraction of what it holds, and the level is min(lambda, (tau - lambda) times
all offers). A test with lambda < p <= tau costs each pot its offer, and a discovery refills them.
tau is 1 unless discarding is on. docs/evidence/paced.md has the rule as a table, and the proof.

A vessel's reports may share their noise, so its discoveries must hardly raise its own next levels.
A repeat therefore gets no offer from the burst pot, and its reward goes to the slow pot. Until
a repeat is discovered that pot holds exactly 0, and changes no bit of a level.

The proof rests on two invariants:
- Budget: wealth moves between pots, but only a discovery makes more.
- Monotony: more in one pot never leads to a lower level, or to less in any pot. So a pot's offer
  grows with its wealth, but no faster than the wealth does.

Stored snapshots go on under these constants. Other constants make another procedure, with a name
of its own.
"""

import numpy as np

from pipeline.fdr.errors import FdrError
from pipeline.fdr.guarantee import CONSERVATIVE, INDEPENDENT, Guarantee
from pipeline.fdr.kernel import CHARGED, DISCOVERIES, MEMORY, OWN, WEALTH, Rule
from pipeline.fdr.parameters import Parameters
from producers.base.arrays import Floats
from producers.base.jit import compiled

_BURST, _WORKING, _STEADY, _RESERVE, _KEPT, _SLOW, _SIZE = range(OWN, OWN + 7)
"""The pots count in units of alpha. The clock, _KEPT, counts the tests that were not discarded."""
_ALPHA, _FIRST_REWARD, _LAMBDA, _TAU, _PACE = range(5)

_SEEPAGE = 0.013
"""The share of the working pot that moves to the steady pot at each test."""
_BRIM = 4.5
"""The most that the working pot holds."""
_DISCARDING_PACE = 2.5
"""Conservative nulls are seldom charged, so all but the slow pot offer this many times as much."""
_NEGLIGIBLE = 1e-150
"""A smaller pot is emptied: a long silence would make it denormal, and those are slow."""


def paced(alpha: float, partitions: int, params: Parameters) -> Rule:
    """FDR, independent nulls. With `discard` they must also be uniformly conservative."""
    w0 = params.number("w0", 0.8 * alpha, 0, alpha, "(]")
    discard = params.number("discard", 0, 0, 1, "[]")
    if discard not in (0, 1):
        raise FdrError(f"paced's discard must be 0 or 1, not {discard:g}.")
    if params.has("tau") and not discard:
        raise FdrError("paced's tau needs discard=1, which assumes uniformly conservative nulls.")
    tau = params.number("tau", 0.5, 0, 1) if discard else 1.0
    lambda_ = params.number("lambda", tau / 2, 0, tau)
    pace = _DISCARDING_PACE if discard else 1.0
    constants = np.array([alpha, 1 - w0 / alpha, lambda_, tau, pace])
    state = np.zeros(_SIZE + MEMORY)
    state[WEALTH] = w0 / partitions
    state[[_BURST, _RESERVE]] = np.multiply([0.4, 0.6], state[WEALTH] / alpha)
    guarantee = Guarantee("FDR", alpha, CONSERVATIVE if discard else INDEPENDENT)
    return Rule(
        _level, _update, constants, state, guarantee, repeats=(_repeat_level, _repeat_update)
    )


@compiled
def _offer(held: float, fraction: float) -> float:
    """Up to a half, a fraction that grows with `held` still leaves more of more."""
    return held * min(fraction, 0.5)


@compiled
def _offers(
    state: Floats, constants: Floats, repeat: bool
) -> tuple[float, float, float, float, float]:
    t, pace = state[_KEPT], constants[_PACE]
    youth = pace / (t + 3.0)
    return (
        0.0 if repeat else _offer(state[_BURST], 0.05 * pace + 0.5 * pace * state[_BURST]),
        _offer(state[_WORKING], 1.2 * youth + 1000.0 * pace / (t + 50_000.0)),
        _offer(state[_STEADY], 7.0 * youth + 3.0 * youth * state[_STEADY]),
        _offer(state[_RESERVE], 0.55 * pace / (t + 30.0)),
        _offer(state[_SLOW], 12.0 / (t + 600.0)),
    )


@compiled
def _level(state: Floats, constants: Floats, p: float) -> float:
    return _offered(state, constants, False)


@compiled
def _repeat_level(state: Floats, constants: Floats, p: float) -> float:
    return _offered(state, constants, True)


@compiled
def _update(state: Floats, constants: Floats, p: float, level: float, hit: bool) -> None:
    _book(state, constants, p, level, hit, False)


@compiled
def _repeat_update(state: Floats, constants: Floats, p: float, level: float, hit: bool) -> None:
    _book(state, constants, p, level, hit, True)


@compiled
def _offered(state: Floats, constants: Floats, repeat: bool) -> float:
    burst, working, steady, reserve, slow = _offers(state, constants, repeat)
    scale = constants[_ALPHA] * (constants[_TAU] - constants[_LAMBDA])
    level: float = min(constants[_LAMBDA], scale * (burst + working + steady + reserve + slow))
    return level


@compiled
def _book(
    state: Floats, constants: Floats, p: float, level: float, hit: bool, repeat: bool
) -> None:
    if p > constants[_TAU]:
        return
    pays = 1.0 if p > constants[_LAMBDA] else 0.0
    offers = _offers(state, constants, repeat)
    burst = state[_BURST] - pays * offers[0]
    working = state[_WORKING] - pays * offers[1]
    steady = state[_STEADY] - pays * offers[2] + _SEEPAGE * working
    reserve = state[_RESERVE] - pays * offers[3]
    slow = state[_SLOW] - pays * offers[4]
    working *= 1.0 - _SEEPAGE
    if hit:
        reward = 1.0 if state[DISCOVERIES] else constants[_FIRST_REWARD]
        reserve += 0.01 * reward
        if repeat:
            slow += 0.99 * reward
        else:
            working += 0.78 * reward
            overflow = max(working - _BRIM, 0.0)
            working = min(working, _BRIM)
            burst += 0.21 * reward + 0.65 * overflow
            steady += 0.35 * overflow
    state[_BURST] = _flushed(burst)
    state[_WORKING] = _flushed(working)
    state[_STEADY] = _flushed(steady)
    state[_RESERVE] = _flushed(reserve)
    state[_SLOW] = _flushed(slow)
    state[_KEPT] += 1.0
    state[WEALTH] = constants[_ALPHA] * (burst + working + steady + reserve + slow)
    state[CHARGED] += pays * level / (constants[_TAU] - constants[_LAMBDA])


@compiled
def _flushed(held: float) -> float:
    return held if held > _NEGLIGIBLE else 0.0

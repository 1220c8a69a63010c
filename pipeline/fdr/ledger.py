"""Spreads deposits over the future by a sequence s, in constant time and space.

The clock ticks at each charged test. A deposit made at clock c offers `amount * s[1 + now - c]`,
and `due` is the sum of all offers. Clock time is cut into blocks. The state holds what is due at
each tick of this block, what was deposited at each, and, for all earlier deposits, one running sum
for each of the sequence's exponentials. Those sums are touched once a block.
"""

from collections.abc import Iterable

import numpy as np

from pipeline.fdr.kernel import CHARGED, OWN, WEALTH
from pipeline.fdr.sequences import BLOCK, TERMS, Sequence
from producers.base.arrays import Floats
from producers.base.jit import compiled

NOTE = OWN
"""An entry of the state that is the procedure's to use."""
_TICK = NOTE + 1
_DUE = _TICK + 1
_DEPOSITS = _DUE + BLOCK
_SUMS = _DEPOSITS + BLOCK
STATE_END = _SUMS + TERMS

_HEAD = 0
_DECAY = _HEAD + 2 * BLOCK
_OFFERS = _DECAY + TERMS
_AGEING = _OFFERS + TERMS * BLOCK
SETTINGS = _AGEING + BLOCK * TERMS
"""Where the procedure's own constants begin."""

_NEGLIGIBLE = 1e-150
"""Smaller sums become 0: a long silence would make them denormal, and those are slow."""


def open_ledger(
    sequence: Sequence, wealth: float, settings: Iterable[float] = ()
) -> tuple[Floats, Floats]:
    """The constants, and a state with `wealth` deposited."""
    kept = np.cumprod(np.tile(1 - sequence.decay, (BLOCK, 1)), axis=0)
    block_decay = sequence.decay
    for _ in range(BLOCK.bit_length() - 1):
        block_decay = block_decay * (2 - block_decay)
    offers = (kept * sequence.weights).T
    constants = np.concatenate(
        [sequence.head, block_decay, offers.ravel(), kept[::-1].ravel(), list(settings)]
    )
    state = np.zeros(STATE_END)
    deposit(state, constants, wealth)
    return constants, state


@compiled
def _tick(state: Floats) -> int:
    return int(state[_TICK]) & (BLOCK - 1)


@compiled
def _add(into: Floats, amount: float, terms: Floats) -> None:
    for k in range(len(into)):
        into[k] += amount * terms[k]


@compiled
def due(state: Floats) -> float:
    amount: float = state[_DUE + _tick(state)]
    return amount


@compiled
def deposit(state: Floats, constants: Floats, amount: float) -> None:
    tick = _tick(state)
    state[WEALTH] += amount
    state[_DEPOSITS + tick] += amount
    _add(state[_DUE + tick : _DUE + BLOCK], amount, constants[_HEAD:])


@compiled
def charge(state: Floats, constants: Floats, cost: float) -> None:
    """Give up what is due, book `cost`, and let the clock tick."""
    state[CHARGED] += cost
    state[WEALTH] = max(state[WEALTH] - due(state), 0.0)
    tick = _tick(state) + 1
    state[_TICK] = tick & (BLOCK - 1)
    if tick == BLOCK:
        _next_block(state, constants)


@compiled
def forfeit(state: Floats) -> None:
    """Drop every deposit made so far."""
    state[WEALTH] = 0.0
    state[_TICK:STATE_END] = 0.0


@compiled
def _next_block(state: Floats, constants: Floats) -> None:
    owed, deposits = state[_DUE:_DEPOSITS], state[_DEPOSITS:_SUMS]
    sums, decay = state[_SUMS:STATE_END], constants[_DECAY:]
    for m in range(TERMS):
        left = sums[m] - sums[m] * decay[m]
        sums[m] = left if left > _NEGLIGIBLE else 0.0
    owed[:] = 0.0
    for m in range(0, TERMS, 4):  # four at a time, to load and store `owed` less often
        a, b, c, d = sums[m], sums[m + 1], sums[m + 2], sums[m + 3]
        offers = constants[_OFFERS + m * BLOCK :]
        for k in range(len(owed)):
            owed[k] += (a * offers[k] + b * offers[k + BLOCK]) + (
                c * offers[k + 2 * BLOCK] + d * offers[k + 3 * BLOCK]
            )
    for tick in range(BLOCK):
        amount = deposits[tick]
        if amount > 0.0:
            deposits[tick] = 0.0
            _add(owed, amount, constants[_HEAD + BLOCK - tick :])
            _add(sums, amount, constants[_AGEING + tick * TERMS :])

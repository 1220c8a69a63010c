"""The interface that every procedure has."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pipeline.fdr import registry, snapshot
from pipeline.fdr.errors import FdrError, NewerSnapshot
from pipeline.fdr.kernel import CHARGED, DISCOVERIES, TESTS, WEALTH, kernel
from pipeline.fdr.parameters import Parameters, number, whole
from pipeline.fdr.vessels import Keys, Vessel, Vessels, as_key, as_keys
from producers.base.arrays import Flags, Floats

_MAX_PARTITIONS = 1_000_000
_NO_KEYS = np.zeros(0, np.uint64)
_NONE_WATCHED = np.zeros(0, np.bool_)
_ONE_WATCHED = np.ones(1, np.bool_)


class Decision(NamedTuple):
    level: float
    rejected: bool


class Tester:
    """One procedure on one stream. Make it with `fdr.create`; use it from one thread at a time.

    A test is a discovery when its p-value is at most its level. Once `horizon` tests have been
    made, where there is a horizon, every level is 0 and nothing is a discovery, not even p = 0.

    A test may name its vessel, by text or a whole number; numpy's uint64 stands for the keys of
    `vessel_keys`. `paced` guards against a vessel's correlated reports, and the others ignore it.
    """

    def __init__(
        self, name: str, alpha: float, partitions: int, params: Mapping[str, float | str]
    ) -> None:
        build = registry.builder(name)
        self.name = name
        self.alpha = number("alpha", alpha, 0, 1)
        self.partitions = whole("partitions", partitions, _MAX_PARTITIONS)
        parameters = Parameters(name, params)
        rule = build(self.alpha, self.partitions, parameters)
        self.params = parameters.resolved()
        self.guarantee = rule.guarantee
        self.horizon = rule.horizon
        self._on_theft = rule.on_theft
        self._state = rule.state
        self._constants = rule.constants
        self._end = float(rule.horizon or math.inf)
        self._run = kernel(rule.level, rule.update, rule.repeats)
        self._one = _room_for_one()

    @property
    def tests(self) -> int:
        return int(self._state[TESTS])

    @property
    def discoveries(self) -> int:
        return int(self._state[DISCOVERIES])

    @property
    def wealth(self) -> float:
        """What has been earned and not yet spent."""
        return float(self._state[WEALTH])

    @property
    def charged(self) -> float:
        """The procedure's own estimate of how many discoveries are false."""
        return float(self._state[CHARGED])

    @property
    def level(self) -> float:
        """What the next test will meet, unless it is a repeat; for the BH rules, the least."""
        if self._state[TESTS] >= self._end:
            return 0.0
        p, _, levels, rejected = self._one
        p[0] = 0.0
        state, constants, end = self._state, self._constants, self._end
        self._run(state, constants, end, p, _NO_KEYS, levels, rejected, 0, _ONE_WATCHED, True)
        return levels.item()

    def test(self, p_value: float, vessel: Vessel = None) -> Decision:
        """Decide one p-value."""
        p, keys, levels, rejected = self._one
        if vessel is None:
            keys = _NO_KEYS
        else:
            keys[0] = as_key(vessel)
        try:
            p[0] = p_value
        except (TypeError, ValueError, OverflowError):
            p[0] = math.nan
        state, constants, end = self._state, self._constants, self._end
        stop = self._run(state, constants, end, p, keys, levels, rejected, 0, _NONE_WATCHED, True)
        if stop < 0:
            raise FdrError(f"A p-value is a number from 0 to 1, not {p_value!r}.")
        return tuple.__new__(Decision, (levels.item(), rejected.item()))

    def test_many(
        self, p_values: ArrayLike, vessels: Vessels | None = None
    ) -> tuple[Floats, Flags]:
        """Decide `p_values` in order. If any of them is invalid, none is tested."""
        p = _as_floats(p_values)
        keys = _NO_KEYS if vessels is None else as_keys(vessels, len(p))
        levels, rejected = np.empty(len(p)), np.empty(len(p), np.bool_)
        state, constants, end = self._state, self._constants, self._end
        stop = self._run(state, constants, end, p, keys, levels, rejected, 0, _NONE_WATCHED, True)
        if stop < 0:
            raise _invalid(p, stop)
        return levels, rejected

    def walk(
        self, p_values: ArrayLike, watched: Flags, outcome: bool, vessels: Vessels | None = None
    ) -> "Walk":
        """Like `test_many`, but pausing before each watched test that would end in `outcome`."""
        p, watched = _as_floats(p_values).copy(), np.array(watched, np.bool_)
        if watched.shape != p.shape:
            raise FdrError(f"There are {len(p)} p-values, but flags of shape {watched.shape}.")
        keys = _NO_KEYS if vessels is None else as_keys(vessels, len(p))
        levels, rejected = np.zeros(len(p)), np.zeros(len(p), np.bool_)
        run, state, constants, end = self._run, self._state, self._constants, self._end

        def resume(start: int) -> int:
            stop = run(state, constants, end, p, keys, levels, rejected, start, watched, outcome)
            if stop < 0:
                raise _invalid(p, stop)
            return stop

        return Walk(p, watched, levels, rejected, resume)

    @property
    def watches_thefts(self) -> bool:
        """Whether the levels depend on `notice_theft`, which only a simulation can call."""
        return self._on_theft is not None

    def notice_theft(self) -> None:
        if self._on_theft is not None:
            self._on_theft(self._state)

    def copy(self) -> "Tester":
        """An independent tester in the same state."""
        twin = object.__new__(Tester)
        twin.__dict__.update(self.__dict__, _state=self._state.copy(), _one=_room_for_one())
        return twin

    def snapshot(self) -> bytes:
        """Settings and state: under 2 KB, plus 8 bytes for each test of a BH rule's horizon."""
        state = self._state.astype("<f8").tobytes()
        saved = snapshot.Snapshot(self.name, self.alpha, self.partitions, self.params, state)
        return snapshot.FORMAT.seal(saved)

    @classmethod
    def restore(cls, data: bytes) -> "Tester":
        saved = snapshot.read(data)
        if saved.name not in registry.NAMES:
            raise NewerSnapshot(f"This release has no procedure {saved.name!r}: upgrade bluewatch.")
        try:
            tester = cls(saved.name, saved.alpha, saved.partitions, saved.params)
        except FdrError as error:
            raise snapshot.damaged(str(error)) from error
        if len(saved.state) != tester._state.nbytes:
            raise snapshot.damaged(f"its state is not {len(tester._state)} numbers")
        state = np.frombuffer(saved.state, "<f8").astype(np.float64)
        if not np.all((state >= 0) & (state <= 2.0**53)):
            raise snapshot.damaged("its state has a number out of range")
        if state[TESTS] % 1 or state[DISCOVERIES] % 1 or state[DISCOVERIES] > state[TESTS]:
            raise snapshot.damaged("its counts are impossible")
        tester._state = state
        return tester

    def __reduce__(self) -> tuple[Any, ...]:
        return Tester.restore, (self.snapshot(),)

    def __repr__(self) -> str:
        return (
            f"<{self.name} at alpha {self.alpha:g}: "
            f"{self.discoveries:,} discoveries in {self.tests:,} tests>"
        )


class Walk(NamedTuple):
    """`resume(i)` tests from row i on, and returns the row it paused before, or the length.

    At a pause `levels` holds the level that the row would meet. The caller may then skip the row,
    or change its entries in `p` and `watched` and resume at it.
    """

    p: Floats
    watched: Flags
    levels: Floats
    rejected: Flags
    resume: Callable[[int], int]


def _room_for_one() -> tuple[Floats, Keys, Floats, Flags]:
    return np.empty(1), np.empty(1, np.uint64), np.empty(1), np.empty(1, np.bool_)


def _as_floats(p_values: ArrayLike) -> Floats:
    try:
        p = np.asarray(p_values, np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise FdrError(f"The p-values must be a sequence of numbers: {error}.") from error
    if p.ndim != 1:
        raise FdrError(f"The p-values must have one dimension, not {p.ndim}.")
    return p


def _invalid(p: Floats, stop: int) -> FdrError:
    row = -1 - stop
    return FdrError(f"A p-value is a number from 0 to 1, not {p[row]} (at index {row}).")

"""One partition's alerts: checks the input, runs the rule, and keeps its arrays in order."""

from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from pipeline.fdr.alerts import clock, rule, table
from pipeline.fdr.alerts.state import Memory, State, arrays_of
from pipeline.fdr.alerts.table import Keys, Records
from pipeline.fdr.errors import DamagedSnapshot, FdrError
from pipeline.fdr.parameters import number, whole
from producers.base.arrays import Flags, Floats, Ints


class Raised(NamedTuple):
    """The first four have an entry for each alert, in the order raised."""

    report: Ints
    """The evidence, counting from 0 every row ever observed."""
    level: Floats
    late: Flags
    row: Ints
    """The row of this call that raised it."""
    fresh: Ints
    """The rows whose vessel was not remembered."""
    kept: Ints
    """The rows that may yet raise a late alert or be on the watchlist."""
    height: Floats
    """For each row, about the level of a new vessel; NaN if it has no vessel, or a flagged one."""


class Watchlist(NamedTuple):
    """One report for each vessel, by rising p / level. It promises nothing."""

    report: Ints
    p: Floats
    level: Floats


class Counts(msgspec.Struct, frozen=True):
    """A vessel that was forgotten and came back counts again."""

    vessels: int
    remembered: int
    flagged: int
    late: int
    suspects: int
    labelled: int
    true_alerts: int
    false_alerts: int
    forgotten: int
    level: float
    """What a new vessel's first report would meet."""
    wealth: float


_DEFAULT = Memory()
_NO_ROWS, _NO_FLOATS = np.zeros(0, np.int64), np.zeros(0)
_NO_ALERTS = _NO_ROWS, _NO_FLOATS, np.zeros(0, np.bool_), _NO_ROWS
_NO_CLOCK = np.zeros(0, clock.CLOCK)


class Alerter:
    """One of `partitions` that keep the mFDR over vessels at most `alpha` on their merged alerts.

    All reports of a vessel must go to the same partition. No result depends on how the rows are
    cut into calls, or on restores. Use it from one thread at a time.
    """

    def __init__(self, alpha: float = 0.05, partitions: int = 1, memory: Memory = _DEFAULT) -> None:
        self.alpha = number("alpha", alpha, 0, 1)
        self.partitions = whole("partitions", partitions, 1_000_000)
        self.memory = memory
        self._ledger = np.zeros(1, rule.BOOKS)
        self._books = self._ledger[0]
        self._books["reserve"] = rule.starting_wealth(self.partitions) / self.partitions
        self._books["basin_end"] = min(8, memory.basin)
        self._basins = np.zeros(rule.BASINS, rule.BASIN)
        self._waiting = table.with_room(np.zeros(0, rule.WAITING))
        self._vessels, self._index = table.indexed(np.zeros(0, table.VESSEL))
        self._clock = _NO_CLOCK
        self._bind()

    @property
    def reports(self) -> int:
        return int(self._books["reports"])

    @property
    def mean_weight(self) -> float:
        """Of all rows so far: what each has cost, in first reports of a vessel."""
        return float(self._books["age"]) / max(self.reports, 1)

    @property
    def counts(self) -> Counts:
        books = dict(zip(rule.BOOKS.names or (), self._ledger.item(), strict=True))
        height = self.alpha * sum(rule.offers(books))
        exposure = height + rule.headroom_of(books, self.alpha, 1)
        return Counts(
            **{name: books[name] for name in rule.COUNTS},
            forgotten=books["vessels"] - books["remembered"],
            level=1.0 / ((1.0 + exposure) * (1.0 + exposure)) * height,
            wealth=self.alpha * (books["burst"] + books["steady"] + books["reserve"]),
        )

    def observe(
        self,
        vessel: ArrayLike,
        p: ArrayLike,
        truth: ArrayLike,
        seconds: ArrayLike | None = None,
        allowance: float = 0.0,
    ) -> Raised:
        """Take reports in order. A vessel of 0 is none. If any row is invalid, none is taken.

        `allowance` is in false alerts a day over all partitions, by the times in `seconds`.
        """
        keys = _column("vessel", vessel, np.uint64)
        rows = len(keys)
        p, truth = _column("p", p, np.float64, rows), _column("truth", truth, np.int8, rows)
        times, gifts = (
            self._allow(keys, seconds, allowance) if allowance else (_NO_CLOCK, _NO_FLOATS)
        )
        books = self._books
        first, waited = books["reports"], books["waiting"]
        alerts, fresh = np.empty(rows + len(self._waiting), rule.ALERT), np.empty(rows, np.int64)
        height = np.empty(rows)
        columns = keys, p, truth, gifts, alerts, fresh, height
        row, raised, new = rule.run(*self._bound, *columns, 0, 0, 0)
        if row < 0:
            raise FdrError(f"A p-value is a number from 0 to 1, not {p[~row]} (at index {~row}).")
        while row < rows:
            self._tidy()
            waited = -1
            row, raised, new = rule.run(*self._bound, *columns, row, raised, new)
        if rows:
            self._clock = times
        kept = _NO_ROWS
        if books["waiting"] != waited:
            kept = self._live(self._waiting[max(waited, 0) : books["waiting"]])["report"] - first
            kept = kept[kept >= 0]
        found = (
            [alerts[name][:raised].copy() for name in Raised._fields[:4]] if raised else _NO_ALERTS
        )
        return Raised._make((*found, fresh[:new] if new else _NO_ROWS, kept, height))

    def waiting(self) -> Ints:
        """The reports that may yet raise a late alert or be on the watchlist, in order."""
        return self._all_live()["report"].copy()

    def watchlist(self, count: int) -> Watchlist:
        """Up to `count` unflagged vessels whose reports in the look-back came nearest."""
        live = self._all_live()
        rise = self._basins["water"][live["basin"] % rule.BASINS] - live["water"]
        level = live["scale"] * (live["height"] + np.minimum(rise, live["headroom"]))
        order = np.argsort(-level / live["p"], kind="stable")
        best = order[np.sort(np.unique(live["vessel"][order], return_index=True)[1])]
        best = best[: max(count, 0)]
        return Watchlist(live["report"][best], live["p"][best], level[best])

    def knows(self, vessel: ArrayLike) -> Flags:
        """Whether each of these vessels is remembered."""
        keys = _column("vessel", vessel, np.uint64)
        found = np.empty(len(keys), np.int32)
        table.find(self._index, self._vessels, keys, found)
        return found >= 0

    def state(self) -> State:
        """A copy: 24 bytes for each remembered vessel, 64 for each waiting report, and 2 KB."""
        ledger, waiting = self._ledger.copy(), self._all_live()
        ledger["waiting"] = len(waiting)
        arrays = ledger, self._basins, waiting, self._remembered(), self._clock
        return State(self.alpha, self.partitions, self.memory, *(a.tobytes() for a in arrays))

    @classmethod
    def restore(cls, state: State) -> "Alerter":
        """The alerter that gave `state`. Raises DamagedSnapshot."""
        try:
            self = cls(state.alpha, state.partitions, state.memory)
        except FdrError as error:
            raise DamagedSnapshot(f"The state of the alerts is damaged: {error}") from error
        arrays = arrays_of(state)
        self._ledger[:], self._basins[:] = arrays.books, arrays.basins
        self._waiting, self._clock = table.with_room(arrays.waiting), arrays.clock.copy()
        self._vessels, self._index = table.indexed(arrays.vessels)
        self._bind()
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return Alerter.restore, (self.state(),)

    def _allow(
        self, keys: Keys, seconds: ArrayLike | None, allowance: float
    ) -> tuple[Records, Floats]:
        """The clock as it will be after these rows, and the wealth that each row brings."""
        daily = number("allowance", allowance, 0, 1e6, "[]") / (self.alpha * self.partitions)
        if seconds is None:
            return self._clock, _NO_FLOATS
        times = self._clock.copy() if len(self._clock) else np.zeros(1, clock.CLOCK)
        days = np.empty(len(keys))
        clock.advance(times, keys, _column("seconds", seconds, np.float64, len(keys)), days)
        return times, days * daily

    def _remembered(self) -> Records:
        return self._vessels[: self._books["remembered"]]

    def _live(self, waiting: Records) -> Records:
        recent = waiting["basin"] > self._books["basin"] - rule.BASINS
        return waiting.compress(recent & (self._vessels["flagged"][waiting["vessel"]] == 0))

    def _all_live(self) -> Records:
        return self._live(self._waiting[: self._books["waiting"]])

    def _next_sweep(self) -> int:
        return int(self._books["swept"]) + max(self.memory.absence // 4, 1)

    def _tidy(self) -> None:
        """Forget the vessels whose time has come, and make room for another report."""
        books, vessels, waiting = self._books, self._remembered(), self._all_live()
        last_forgotten = -1
        if books["heard"] >= books["basin_end"] and books["basin"] >= self._next_sweep():
            books["swept"] = books["basin"]
            last_forgotten = int(books["basin"]) - self.memory.absence
        if len(vessels) >= self.memory.vessels:
            quarter = np.partition(vessels["basin"], len(vessels) // 4)[len(vessels) // 4]
            last_forgotten = max(last_forgotten, int(quarter))
        if last_forgotten >= 0 and not (stays := vessels["basin"] > last_forgotten).all():
            waiting = waiting[stays[waiting["vessel"]]]
            waiting["vessel"] = np.cumsum(stays, dtype=np.int32)[waiting["vessel"]] - 1
            books["remembered"] = table.keep(self._index, vessels, stays)
        if books["remembered"] == len(self._vessels):
            self._vessels, self._index = table.indexed(self._vessels)
        books["waiting"] = len(waiting)
        self._waiting = table.with_room(waiting)
        self._bind()

    def _bind(self) -> None:
        """Gather the arguments of the rule that change only here."""
        arrays = self._ledger, self._basins, self._waiting, self._vessels, self._index
        first_reward = 1.0 - rule.starting_wealth(self.partitions)
        limits = self.memory.basin, min(len(self._vessels), self.memory.vessels), self._next_sweep()
        self._bound = *arrays, self.alpha, first_reward, *limits


def _column(name: str, values: ArrayLike, dtype: type, rows: int | None = None) -> Records:
    try:
        column: Records = np.asarray(values, dtype, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise FdrError(f"{name} must be a sequence of numbers: {error}.") from error
    if column.ndim != 1 or rows not in (None, len(column)):
        raise FdrError(f"{name} must have one entry for each report, not shape {column.shape}.")
    return column

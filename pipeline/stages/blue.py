"""Blue, who decides each p-value that is delivered, and the testers that run for comparison."""

from typing import Any

import msgspec
import numpy as np

from pipeline import fdr
from pipeline.stages.floor import tested
from pipeline.stages.stage import Flow, Status
from pipeline.stages.tally import Reading, Tally, tally_tests
from producers.base.arrays import Flags, Floats


class _State(msgspec.Struct):
    snapshot: bytes
    tally: Tally


class _Testing:
    """A tester and the tally of its decisions. Truth reaches the tally and never the tester."""

    def __init__(self, tester: "fdr.Tester", name: str = "") -> None:
        self._tester, self._name = tester, name
        self._tally = Tally()

    def process(self, flow: Flow) -> Flow:
        self._test(flow)
        return flow

    def _test(self, flow: Flow) -> tuple[Floats, Flags]:
        batch, tester = flow.batch, self._tester
        p = tested(batch)
        calm = batch.before_theft if "before_theft" in batch else None
        levels, rejected = tester.test_many(p[:calm], batch.vessel[:calm])
        if calm is not None:
            tester.notice_theft()
            later = tester.test_many(p[calm:], batch.vessel[calm:])
            levels, rejected = np.append(levels, later[0]), np.append(rejected, later[1])
        self._tally += tally_tests(batch.truth, rejected) + flow.unseen
        return levels, rejected

    def save(self) -> _State:
        return _State(self._tester.snapshot(), self._tally)

    def restore(self, saved: Any) -> None:
        state = msgspec.convert(saved, _State)
        self._tester, self._tally = fdr.restore(state.snapshot), state.tally

    def _reading(self) -> Reading:
        return Reading(self._tally, self._tester.level, self._tester.wealth, self._tester.charged)


class Blue(_Testing):
    """Adds `index`, `level` and `rejected`."""

    def process(self, flow: Flow) -> Flow:
        first = self._tally.tests + 1
        level, rejected = self._test(flow)
        return flow.add(index=np.arange(first, first + len(level)), level=level, rejected=rejected)

    def report(self, status: Status) -> None:
        status.blue = self._reading()


class Shadow(_Testing):
    def report(self, status: Status) -> None:
        status.shadows[self._name] = self._reading()


class Unattacked(_Testing):
    def report(self, status: Status) -> None:
        status.unattacked = self._reading()

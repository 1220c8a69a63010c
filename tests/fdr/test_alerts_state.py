"""No result of the alerts depends on how the rows are cut into calls, or on restores."""

import zlib

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from pipeline.fdr import DamagedSnapshot
from pipeline.fdr.alerts import Alerter, Memory, State
from pipeline.fdr.alerts.state import arrays_of
from tests.fdr.test_alerts import alerts_of, memories, streams


def restored(alerter):
    stored = msgspec.msgpack.encode(alerter.state())
    return Alerter.restore(msgspec.msgpack.decode(stored, type=State))


def busy():
    """Its input is exact arithmetic, so that it is the same everywhere."""
    row = np.arange(20_000)
    p = (row * 7919 % 10_007 + 1) / 10_007
    alerter = Alerter(0.05, 2, Memory(100, 80, 5000))
    raised = alerter.observe(row * row % 9001, p * p, row % 3 - 1, row * 60.0, 0.5)
    return alerter, raised


@given(streams(3000), memories, st.lists(st.integers(0, 3000), max_size=12), st.booleans())
def test_cuts_and_restores_change_nothing(stream, memory, cuts, allowed):
    vessel, p = stream
    columns = vessel, p, np.arange(len(p)) % 3 - 1, np.arange(len(p)) * 600.0
    whole, cut = Alerter(memory=memory), Alerter(memory=memory)
    expected = whole.observe(*columns, 0.5 * allowed)
    alerts, fresh, held = [], [], set()
    for number, rows in enumerate(np.split(np.arange(len(p)), sorted(cuts))):
        first = cut.reports
        raised = cut.observe(*(column[rows] for column in columns), 0.5 * allowed)
        alerts += alerts_of(raised._replace(row=raised.row + first))
        fresh += list(raised.fresh + first)
        assert set(raised.report) <= held | set(rows)
        held |= set(raised.kept + first)
        assert set(cut.waiting()) <= held
        held = set(cut.waiting())
        if number % 2:
            cut = restored(cut)
    assert (alerts, fresh) == (alerts_of(expected), list(expected.fresh))
    assert cut.state() == whole.state()


def test_every_machine_and_release_reaches_the_same_state():
    alerter, raised = busy()
    assert raised.late.any() and alerter.counts.forgotten and len(alerter.waiting())
    assert zlib.crc32(msgspec.msgpack.encode(alerter.state())) == 1243974975


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("books", "waiting", 10**6),
        ("books", "remembered", 1),
        ("books", "basin", -1),
        ("books", "swept", 10**6),
        ("books", "steady", np.nan),
        ("basins", "weight", -1),
        ("waiting", "vessel", 5000),
        ("vessels", "exposure", np.inf),
        ("clock", "held", 9),
        ("clock", "followed", 5),
        ("clock", "end", np.nan),
    ],
)
def test_an_impossible_number_is_refused(name, field, value):
    state = busy()[0].state()
    array = getattr(arrays_of(state), name).copy()
    array[field][0] = value
    with pytest.raises(DamagedSnapshot):
        Alerter.restore(replace(state, **{name: array.tobytes()}))


def test_wrong_sizes_and_settings_are_refused():
    state = busy()[0].state()
    changes = [{"alpha": 2.0}, {"partitions": 0}, {"memory": Memory(vessels=10)}]
    for name, array in arrays_of(state)._asdict().items():
        changes += [{name: array.tobytes()[:-1]}, {name: array.tobytes() * 2}]
    for change in changes:
        with pytest.raises(DamagedSnapshot):
            Alerter.restore(replace(state, **change))

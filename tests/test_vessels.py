from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pipeline.replay import vessels
from pipeline.replay.vessels import FlaggedVessel, VesselTally
from producers.observation.batch import Batch
from producers.observation.columns import texts


def tally_of(*pieces):
    """Each piece is rows of (vessel, truth, p-value). A p-value up to 0.1 is a discovery."""
    tally = VesselTally()
    for rows in pieces:
        p_value = np.array([row[2] for row in rows])
        truth, vessel_id = np.array([row[1] for row in rows], np.int8), texts([r[0] for r in rows])
        tally.add(Batch(p_value=p_value, truth=truth, vessel_id=vessel_id, rejected=p_value <= 0.1))
    return tally


def test_few_false_records_can_be_many_false_vessels():
    rows = [("spoofer", 1, 0.01)] * 9 + [("ferry", 0, 0.02), ("ferry", 0, 0.5), ("sly", 1, 0.9)]
    tally = tally_of(rows, [(None, 0, 0.001), ("stranger", -1, 0.03)])
    assert tally.summary() == {"vessels": 4, "flagged": 3, "fdp": 0.5, "power": 0.5}
    assert tally.flagged(10) == [
        FlaggedVessel("spoofer", 9, 9, 0.01, True),
        FlaggedVessel("ferry", 2, 1, 0.02, False),
        FlaggedVessel("stranger", 1, 1, 0.03, None),
    ]
    assert len(tally.flagged(2)) == 2


def test_without_truth_there_are_no_rates():
    assert tally_of([("a", -1, 0.01)]).summary() == {
        "vessels": 1,
        "flagged": 1,
        "fdp": None,
        "power": None,
    }
    assert tally_of([(None, 1, 0.01)]).summary() == {
        "vessels": 0,
        "flagged": 0,
        "fdp": None,
        "power": None,
    }


def test_too_many_vessels_give_no_figures_rather_than_wrong_ones(monkeypatch):
    monkeypatch.setattr(vessels, "MAX_VESSELS", 2)
    rows = [(name, 1, 0.01) for name in (None, "a", "b", "c")]
    assert tally_of(rows[:3]).summary()["flagged"] == 2
    tally = tally_of(rows)
    assert (set(tally.summary().values()), tally.flagged(5)) == ({None}, [])


ROW = st.tuples(st.sampled_from([None, *"abcde"]), st.integers(-1, 1), st.floats(0, 0.3))


@given(pieces=st.lists(st.lists(ROW, max_size=8), max_size=8))
def test_batching_and_merging_change_nothing(pieces):
    whole = tally_of([row for rows in pieces for row in rows])
    with mock.patch.object(vessels, "_MERGE_AFTER", 150):
        split = tally_of(*pieces)
    assert (split.summary(), split.flagged(9)) == (whole.summary(), whole.flagged(9))

from itertools import pairwise
from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pipeline.replay.engine import LocalEngine, Outcome
from pipeline.replay.report import cells, logbook
from pipeline.replay.summary import Summary
from pipeline.stages.plan import Plan
from producers.observation.batch import Batch
from producers.observation.columns import texts

TEXT = st.sampled_from([None, "x", "yy", "ž"])
ROW = st.fixed_dictionaries(
    {
        "vessel_id": st.sampled_from([None, *"abcde"]),
        "p_value": st.sampled_from([0, 1e-9, 1e-4, 1e-3, 0.004, 0.5]),
        "truth": st.integers(-1, 1),
        "time": TEXT,
        "name": TEXT,
        "reason": TEXT,
    }
)
ROWS = st.lists(ROW, min_size=1, max_size=40)
PLANS = st.sampled_from([Plan(), Plan(partitions=2), Plan(attack="blind", zeta=0.5)])


def batch_of(rows):
    return Batch(
        p_value=np.array([row["p_value"] for row in rows], float),
        truth=np.array([row["truth"] for row in rows], np.int8),
        **{n: texts([row[n] for row in rows]) for n in ("vessel_id", "time", "name", "reason")},
    )


def plain_entries(rows, outcome, room):
    ids = list(dict.fromkeys(row["vessel_id"] for row in rows if row["vessel_id"]))[:room]
    alerts, heard = outcome.alerts, outcome.records.index > 0
    for n, vessel in enumerate(record.vessel_id for record in alerts.records):
        if vessel in ids:
            own = [r for r, h in zip(rows, heard, strict=True) if h and r["vessel_id"] == vessel]
            times = [row["time"] for row in own if row["time"]] or [None]
            best = min(own, key=lambda row: row["p_value"])
            yield {name: best[name] for name in ("vessel_id", "p_value", "time", "reason")} | {
                "name": next((row["name"] for row in own[::-1] if row["name"]), None),
                "first": times[0],
                "last": times[-1],
                "reports": len(own),
                "late": alerts.late[n],
                "flagged": alerts.row[n] + 1,
                "raised": rows[alerts.row[n]]["time"],
            }


@given(ROWS, PLANS, st.sets(st.integers(1, 39)), st.sampled_from([2, 5]), st.integers(0, 400))
def test_entries_are_the_plain_ones_however_the_feed_is_cut(rows, plan, cuts, room, slack):
    batch, engine = batch_of(rows), LocalEngine(plan)
    with mock.patch.object(logbook, "MAX_VESSELS", room), mock.patch.object(cells, "_SLACK", slack):
        book = logbook.Logbook()
        for start, stop in pairwise([0, *sorted(cuts), 40]):
            if piece := batch.slice(start, stop):
                book.add(engine.decide(piece))
    whole = LocalEngine(plan).decide(batch)
    expected = {entry["vessel_id"]: entry for entry in plain_entries(rows, whole, room)}
    listed = book.flagged(9)
    assert len(listed) == len(expected) == len(whole.alerts) - book.unlisted
    assert all(expected[entry["vessel_id"]].items() <= entry.items() for entry in listed)
    assert listed == sorted(listed, key=lambda entry: (entry["p_value"], entry["flagged"]))


@given(ROWS, PLANS)
def test_running_scores_are_the_summarys_after_every_record(rows, plan):
    batch, summary, expected = batch_of(rows), Summary(plan, LocalEngine(plan)), []
    for row in range(len(rows)):
        summary.decide(batch.slice(row, row + 1))
        alerts = summary.alerts()
        expected.append([alerts.true_alerts, alerts.false_alerts, alerts.suspects])
    book = logbook.Logbook()
    book.add(LocalEngine(plan).decide(batch))
    assert np.transpose(book.scores(np.arange(len(rows)) + 1)).tolist() == expected
    truths = [str(entry["truth"]).split()[0] for entry in book.flagged(9)]
    assert [truths.count("suspect"), truths.count("innocent")] == expected[-1][:2]


def test_a_vessel_flagged_anew_is_listed_once_with_its_first_alert():
    records = Batch(p_value=np.zeros(3), vessel_id=texts(["a"] * 3), index=np.arange(1, 4))
    alerts = records.add(row=np.arange(3), late=np.array([False, True, True]))
    book = logbook.Logbook()
    book.add(Outcome(records, alerts.slice(1, 3)))
    book.add(Outcome(records, alerts.slice(0, 1)))
    (entry,) = book.flagged(9)
    assert (entry["alerts"], entry["flagged"], entry["late"], entry["reports"]) == (3, 2, True, 6)


def test_replaced_and_overlong_values_take_no_memory():
    vessels, kept = np.arange(10_000) % 10, cells.Cells(10)
    column = texts(["x" * 1000] * len(vessels))
    for _ in range(50):
        kept.put(vessels, column, np.arange(len(vessels)))
    assert sum(map(len, kept._pieces)) <= cells._SLACK + 20
    assert kept.get(np.array([3])) == ["x" * (cells.LONGEST + 1)]

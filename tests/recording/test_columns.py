import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from producers.base.errors import BluewatchError
from producers.observation import columns
from producers.observation.batch import Batch
from producers.observation.schema import Observation
from producers.tables.times import epoch_seconds
from tests.support import ROOT

ONE_AM = 1593478800


@given(values=st.lists(st.none() | st.text(max_size=4)), start=st.integers(0, 12))
def test_text_survives_the_round_trip_and_slicing(values, start):
    column = columns.texts(values)
    column.validate(full=True)
    assert columns.to_list(column[start:]) == values[start:]
    assert columns.present(column[start:]).tolist() == [v is not None for v in values[start:]]


@given(values=st.lists(st.floats()), start=st.integers(0, 12))
def test_numbers_and_flags_survive_the_round_trip_and_slicing(values, start):
    numbers = np.array(values)
    known = ~np.isnan(numbers)
    column = columns.from_numpy(numbers, known)[start:]
    np.testing.assert_array_equal(columns.to_floats(column), numbers[start:])
    assert columns.to_flags(columns.from_numpy(known)[start:]).tolist() == known[start:].tolist()


def test_a_rewrite_leaves_the_batch_alone():
    batch = Batch(records=[Observation(0.5)])
    changed = batch.rewrite("p_value", np.array([0]), np.array([0.25]))
    found = [(each.p_value[0], each.records[0].p_value) for each in (batch, changed)]
    assert found == [(0.5, 0.5), (0.25, 0.25)]


@pytest.mark.parametrize(
    "text",
    [
        "2020-06-30T01:00:00Z",
        "2020-06-30 01:00:00",
        "2020-06-30T06:30:00.000+05:30",
        "2020-06-30 02:00:00 +0100",
        "2020-06-30 01:00:00 UTC",
        "2020/6/30 1:00 am",
        "30.06.2020 01:00",
        "20200630T010000Z",
        "20200630010000",
        "1593478800",
        "1593478800000",
        "1.5934788e18",
    ],
)
def test_spellings_of_a_time(text):
    seconds = epoch_seconds(columns.texts([text, None, text]))
    np.testing.assert_array_equal(seconds, [ONE_AM, np.nan, ONE_AM])


def test_a_time_does_not_depend_on_its_neighbours():
    text = "2020-06-30T01:00:00.999999999Z"
    alone, together = (epoch_seconds(columns.texts(t))[0] for t in ([text], [text, "1"]))
    assert np.floor([alone, together]).tolist() == [ONE_AM, ONE_AM]


@pytest.mark.parametrize("text", ["01/02/2020 01:00", "yesterday", "2020-13-01", "1e999"])
def test_an_ambiguous_or_unreadable_time_is_named(text):
    with pytest.raises(BluewatchError, match=text):
        epoch_seconds(columns.texts(["2020-06-30", text]))


def test_replay_does_not_import_pandas(tmp_path):
    (tmp_path / "feed.csv").write_text("mmsi,p,truth\n=a,0.0001,1\n,NA,0\n b,0.5,0\n")
    script = """
import sys
from bluewatch.cli.main import main
main(["replay", "feed.csv", "--out", "out.csv", "--report", "r.html"], standalone_mode=False)
assert "pandas" not in sys.modules
"""
    script = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{script}"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "r.html").exists()

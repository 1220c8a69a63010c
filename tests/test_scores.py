"""Any classifier's scores, as p-values."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bluewatch
from pipeline.stages.plan import Plan
from pipeline.topics.deployment import Topic
from tests import support
from tests.kafka_support import read_json, run
from tests.streaming.test_agents import through

SCORES = st.lists(st.integers(-3, 3) | st.floats(allow_nan=False), min_size=1, max_size=20)


@given(SCORES, SCORES)
def test_a_p_value_is_the_rank_among_ordinary_scores(ordinary, scores):
    expected = [(1 + sum(o >= score for o in ordinary)) / (len(ordinary) + 1) for score in scores]
    assert bluewatch.Calibration(ordinary).p_values(scores).tolist() == expected
    flipped = bluewatch.Calibration(np.negative(ordinary), tail="lower")
    assert flipped.p_values(np.negative(scores)).tolist() == expected


def test_a_missing_score_has_no_p_value():
    p_values = bluewatch.Calibration(pd.Series([1, 2, 3])).p_values(pd.Series([None, 9.0]))
    np.testing.assert_array_equal(p_values, [np.nan, 0.25])


@pytest.mark.parametrize(
    ("scores", "words"),
    [([], "at least one"), ([1, None], "index 1"), (["a"], "numbers"), ([[0.1, 0.9]], "one score")],
)
def test_scores_that_cannot_calibrate(scores, words):
    with pytest.raises(bluewatch.BluewatchError, match=words):
        bluewatch.Calibration(scores)


RNG = np.random.default_rng(0)
ORDINARY = 100 + 10 * RNG.standard_normal(2000)
FEED = pd.DataFrame({"mmsi": np.arange(6000) % 600, "truth": np.arange(6000) % 20 == 19})
FEED["Loss"] = 100 + 10 * RNG.standard_normal(6000) + 60 * FEED["truth"]
FEED["p"] = 0.5
OPTIONS = ["--score-column", "loss", "--calibration"]


@pytest.mark.parametrize(
    "ordinary",
    [
        pd.DataFrame({"p": 0.5, "loss": [*ORDINARY, 999], "truth": [0] * 2000 + [1]}).to_csv(),
        pd.Series(ORDINARY).to_csv(index=False, header=False),
    ],
    ids=["a table", "a list"],
)
@pytest.mark.filterwarnings("ignore:Blind")
def test_replay_takes_scores_and_needs_no_floor(tmp_path, ordinary):
    FEED.to_csv(tmp_path / "feed.csv", index=False)
    (tmp_path / "ordinary.csv").write_text(ordinary)
    arguments = [tmp_path / "feed.csv", *OPTIONS, tmp_path / "ordinary.csv", "--json", "--out"]
    summary = json.loads(support.bluewatch("replay", *arguments, tmp_path / "out.csv").stdout)
    with (tmp_path / "out.csv").open() as file:
        p_values = [float(row["p_value"]) for row in csv.DictReader(file)]
    assert p_values == bluewatch.Calibration(ORDINARY).p_values(FEED["Loss"]).tolist()
    assert min(summary["power"], summary["per_vessel"]["power"]) > 0.9
    assert "also the input" in support.bluewatch("replay", *arguments, arguments[-3]).stderr
    low = FEED.assign(Loss=-FEED["Loss"])
    options = {"score_column": "loss", "score_tail": "lower", "calibration": -ORDINARY}
    assert bluewatch.replay(low, **options).summary == summary


@pytest.mark.parametrize(
    ("ordinary", "words"),
    [
        ("p,mmsi\n0.5,1\n", "no column 'loss'"),
        ("loss\n1\n2\nNA\n", "line 4: loss 'NA'"),
        ('id,loss\na,980\nb,"1,250"\n', "line 3: is the comma in '1,250' a decimal mark"),
    ],
)
def test_a_calibration_is_never_guessed(tmp_path, ordinary, words):
    (tmp_path / "ordinary.csv").write_text(ordinary)
    with pytest.raises(bluewatch.BluewatchError, match=words):
        bluewatch.replay(FEED, score_column="loss", calibration=tmp_path / "ordinary.csv")
    with pytest.raises(bluewatch.BluewatchError, match="go together"):
        bluewatch.replay(FEED, score_column="loss")


def test_a_comma_in_a_score_is_a_decimal_mark_only_if_it_cannot_mark_thousands():
    def p_values(*scores):
        feed = pd.DataFrame({"loss": scores})
        return bluewatch.replay(feed, score_column="loss", calibration=[1, 2, 3]).decisions.p_value

    assert p_values("980", "1,250", "0,250").tolist() == [0.25, 0.75, 1]
    with pytest.raises(bluewatch.BluewatchError, match="line 2: is the comma"):
        p_values("980", "1,250")


def test_a_calibration_keeps_its_own_tail():
    options = {"score_column": "loss", "calibration": bluewatch.Calibration(ORDINARY)}
    with pytest.raises(bluewatch.BluewatchError, match="its own tail"):
        bluewatch.replay(FEED, score_tail="lower", **options)


def test_produce_sends_the_floor_with_each_p_value(deployment, tmp_path):
    (tmp_path / "ordinary.csv").write_text("1\n2\n3\n")
    run(deployment, "produce", "-", *OPTIONS, tmp_path / "ordinary.csv", input="loss\n7\n2\n")
    sent = read_json(deployment, "observations")
    assert sent == [{"p_value": 0.25, "p_floor": 0.25}, {"p_value": 0.75, "p_floor": 0.25}]


@pytest.mark.parametrize("attack", [None, "single"])
def test_a_records_own_floor_goes_before_the_option_and_leaves_a_zero_certain(attack):
    sent = [(0.01, 0.01), (0.02, 0.01), (0.0, 0.01), (0.0, None), (0.02, None), (0.02, 7)]
    reports = [{"p_value": p, "p_floor": floor} for p, floor in sent]
    decisions = through(Plan(p_floor=0.05, attack=attack), reports)[Topic.DECISIONS]
    assert ["tested_p" in d for d in decisions] == [True, False, False, True, True, True]
    assert decisions[0]["tested_p"] < 0.01

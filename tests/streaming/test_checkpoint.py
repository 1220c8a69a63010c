import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.checkpoints import format as checkpoint
from pipeline.checkpoints.format import Place, Settings, UnreadableError, Witness
from pipeline.stages.blue import Blue
from pipeline.stages.injector import Injector
from pipeline.stages.plan import Plan

# Written by format 1 after the first 1,000 records of FEED. Never regenerate it.
FIXTURE = Path(__file__).with_name("checkpoint_format_1.jsonl")
PLAN = Plan(p_floor=1e-4, seed=3, attack="blind", zeta=0.2, shadows=("lord",))
P_VALUES = np.array([(n * 7919 % 1009 / 1009) ** (12 if n % 7 == 0 else 1) for n in range(2000)])
TRUTH = (np.arange(2000) % 7 == 0).astype(np.int8)


def advance(red, blue, rows):
    strikes = red.strike(P_VALUES[rows], TRUTH[rows])
    kept = strikes.move == 0
    blue.note(strikes.tally)
    return blue.decide(strikes.p_value[kept], TRUTH[rows][kept], strikes.tested_p[kept])


def test_format_1_opens_whole_and_goes_on_as_if_never_stopped():
    tester, red = map(checkpoint.decode, FIXTURE.read_bytes().splitlines())
    assert tester.settings == red.settings == Settings.of(PLAN)
    assert tester.places == {"delivered": Place(990, Witness(988, 1_700_000_000_000, 12345))}
    assert red.places == {"observations": Place(1000)}
    restored = Injector(PLAN, 0, red.red), Blue(PLAN, 0, tester.tester)
    unbroken = Injector(PLAN, 0), Blue(PLAN, 0)
    advance(*unbroken, slice(1000))
    ours, theirs = (advance(*stages, slice(1000, None)) for stages in (restored, unbroken))
    np.testing.assert_allclose(ours.level, theirs.level, rtol=1e-12)
    assert ours.index == theirs.index
    assert restored[1].status().main.tally == unbroken[1].status().main.tally
    assert restored[1].status().shadows["lord"].tally == unbroken[1].status().shadows["lord"].tally
    assert restored[0].status().tally == unbroken[0].status().tally


@settings(max_examples=300)
@given(st.data())
def test_a_damaged_checkpoint_is_never_read_as_another(data):
    good = FIXTURE.read_bytes().splitlines()[0]
    at = data.draw(st.integers(0, len(good)))
    damaged = (
        good[:at] + data.draw(st.binary(max_size=3)) + good[at + data.draw(st.integers(0, 9)) :]
    )
    try:
        found = checkpoint.decode(damaged)
    except UnreadableError:
        return
    assert found == checkpoint.decode(good)


@pytest.mark.parametrize("value", [b"", b"\xff", b"[]", b'{"format": 0}', b'{"a":' + b"[" * 99_999])
def test_junk_is_called_damaged(value):
    with pytest.raises(UnreadableError, match="damaged"):
        checkpoint.decode(value)


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(UnreadableError, match=r"format 2, newer .* upgrade"):
        checkpoint.decode(json.dumps({"format": 2, "anything": []}).encode())


def test_spelling_out_a_default_changes_nothing():
    assert Settings.of(Plan()) == Settings.of(Plan(params={"w0": 0.04, "lambda": 0.5}))

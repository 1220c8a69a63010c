import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.checkpoints.format import FORMAT, Settings
from pipeline.stages.plan import Plan
from producers.base.envelope import NewerError, UnreadableError
from tests.upgrade.test_checkpoints import RELEASED

FORMAT_1 = RELEASED["blind"]["checkpoints"]["checkpoints"].encode()


@pytest.mark.parametrize("good", [FORMAT_1, FORMAT.seal(FORMAT.open(FORMAT_1))], ids=["1", "2"])
@settings(max_examples=300)
@given(data=st.data())
def test_a_damaged_checkpoint_is_never_read_as_another(good, data):
    at = data.draw(st.integers(0, len(good)))
    damaged = (
        good[:at] + data.draw(st.binary(max_size=3)) + good[at + data.draw(st.integers(0, 9)) :]
    )
    try:
        found = FORMAT.open(damaged)
    except UnreadableError:
        return
    assert found == FORMAT.open(good)


@pytest.mark.parametrize("value", [b"", b"\xff", b"[]", b'{"format": 0}', b'{"a":' + b"[" * 99_999])
def test_junk_is_called_damaged(value):
    with pytest.raises(UnreadableError, match="damaged"):
        FORMAT.open(value)


def test_a_newer_format_asks_for_an_upgrade_and_migrates_this_one():
    later = dataclasses.replace(FORMAT, migrations=[*FORMAT.migrations, lambda b: b | {"run": 7}])
    with pytest.raises(NewerError, match=r"format 3, newer .* upgrade"):
        FORMAT.open(later.seal(FORMAT.open(FORMAT_1)))
    assert later.open(FORMAT_1) == later.open(FORMAT.seal(FORMAT.open(FORMAT_1)))
    assert later.open(FORMAT_1).run == 7


def test_spelling_out_a_default_changes_nothing():
    assert Settings.of(Plan()) == Settings.of(Plan(params={"w0": 0.04, "lambda": 0.5}))

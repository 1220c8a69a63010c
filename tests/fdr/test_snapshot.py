"""Snapshots of format 1 stay readable, and no other bytes get past the reader."""

import base64
import dataclasses
import json
import struct
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pipeline import fdr
from pipeline.fdr.parameters import Parameters
from pipeline.fdr.registry import builder
from pipeline.fdr.snapshot import FORMAT
from tests.fdr.support import create

STORED = json.loads((Path(__file__).parent / "snapshots-format-1.json").read_text())
"""For each procedure, a snapshot after 100 of STREAM, and the level after the rest."""
STREAM = (np.arange(1, 200) * 37 % 101 / 101) ** 2 * (np.arange(1, 200) % 9 > 0)
GOOD = base64.b64decode(STORED["lord"]["snapshot"])


def sealed(body):
    return body + struct.pack("<I", zlib.crc32(body))


def with_state(tester, numbers):
    """A snapshot with a sound checksum, whose state starts with `numbers`."""
    saved, patch = FORMAT.open(tester.snapshot()), np.array(numbers, "<f8").tobytes()
    state = (patch + saved.state[len(patch) :])[: len(saved.state)]
    return FORMAT.seal(replace(saved, state=state))


@pytest.mark.parametrize("name", [name for name in fdr.NAMES if name != "paced"])
def test_format_1_goes_on_bit_for_bit(name):
    restored, fresh = fdr.restore(base64.b64decode(STORED[name]["snapshot"])), create(name, 200)
    restored.test_many(STREAM[100:])
    fresh.test_many(STREAM)
    assert restored.level == fresh.level == STORED[name]["level"]
    assert restored.snapshot() == fresh.snapshot()


@pytest.mark.parametrize("good", [GOOD, fdr.restore(GOOD).snapshot()], ids=["format 1", "newest"])
def test_every_flipped_bit_and_every_cut_is_damage(good):
    for at in range(len(good)):
        flips = [good[:at] + bytes([good[at] ^ 1 << bit]) + good[at + 1 :] for bit in range(8)]
        for damaged in (*flips, good[:at]):
            with pytest.raises(fdr.DamagedSnapshot, match="damaged"):
                fdr.restore(damaged)


@pytest.mark.parametrize("data", [None, "BWFD", 10**9, GOOD + b"\0", sealed(GOOD[:-12])])
def test_other_things_are_damage(data):
    with pytest.raises(fdr.DamagedSnapshot):
        fdr.restore(data)


@pytest.mark.parametrize("numbers", [[np.nan], [-1], [0.5], [1, 2], [1e300], [5, 1, np.inf]])
def test_an_impossible_state_is_damage(numbers):
    with pytest.raises(fdr.DamagedSnapshot):
        fdr.restore(with_state(fdr.create("lord"), numbers))


def test_a_newer_snapshot_says_so():
    with pytest.raises(fdr.NewerSnapshot, match=f"format {FORMAT.number + 1}"):
        later = dataclasses.replace(FORMAT, migrations=[*FORMAT.migrations, None])
        fdr.restore(later.seal("anything"))
    with pytest.raises(fdr.NewerSnapshot, match="no procedure 'lady'"):
        fdr.restore(sealed(GOOD[:-4].replace(b"lord", b"lady")))


@settings(max_examples=300)
@given(at=st.integers(0, 200), length=st.integers(0, 8), patch=st.binary(max_size=8))
def test_edits_under_a_sound_checksum_never_crash(at, length, patch):
    with suppress(fdr.DamagedSnapshot, fdr.NewerSnapshot):
        tester = fdr.restore(sealed(GOOD[:at] + patch + GOOD[at + length : -4]))
        assert len(tester.test_many(STREAM)[0]) == len(STREAM)


@pytest.mark.parametrize("name", fdr.NAMES)
def test_no_accepted_state_indexes_out_of_bounds(name):
    """Runs the kernel's functions as plain Python, where numpy checks every index."""
    params = create(name, 40).params
    rule, rng = builder(name)(0.05, 1, Parameters(name, params)), np.random.default_rng(0)
    for tests in (0, 39, 40, 2**53):
        state = np.append([tests, 0], 2 ** rng.uniform(-60, 53, len(rule.state) - 2))
        tester = fdr.restore(with_state(create(name, 40), state))
        for p in STREAM[:40]:
            if state[0] < (rule.horizon or np.inf):
                level = rule.level(state, rule.constants, p)
                assert level == tester.test(p).level
                rule.update(state, rule.constants, p, level, p <= level)
                state[:2] += (1, p <= level)

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import fdr
from pipeline.stages import draws
from pipeline.stages.chain import Chain
from pipeline.stages.plan import ATTACKS, Plan
from pipeline.stages.red import FORGED, MASKED, NONE, STOLEN, Red
from pipeline.stages.stage import Flow
from producers.base.arrays import ALTERNATIVE, NULL, UNKNOWN
from producers.base.errors import BluewatchError
from producers.observation.batch import Batch
from tests.fdr.support import create, mixture

P, TRUTH = mixture(1500, seed=5, pi1=0.3)
P[::50] = 1e-7
TRUTH[::7] = UNKNOWN
every_attack = pytest.mark.parametrize("attack", ATTACKS)


def red(attack, name="paced", zeta=0.3, **params):
    return Red(attack, zeta, 9, 2, create(name, keeps=1000, **params))


@every_attack
def test_the_attack_as_defined_one_record_at_a_time(attack):
    coins, swaps = (draws.uniforms(9, use, 2, 0, len(P)) for use in (draws.STRIKE, draws.SWAP))
    blue, expected, struck = fdr.create(), [], 0
    for p, truth, coin, swap in zip(P, TRUTH, coins < 0.3, swaps, strict=True):
        level, move = blue.level, NONE
        steals = {
            "single": truth == ALTERNATIVE and not struck,
            "informed": truth == ALTERNATIVE and coin,
            "blind": coin,
        }
        if p <= level and steals.get(attack):
            move = STOLEN
        elif p <= level and attack == "mask" and coin:
            move, p = MASKED, level + (1 - level) * swap
        elif p > level and attack == "forge" and coin and truth == NULL:
            move, p = FORGED, level * swap
        struck += move != NONE
        expected.append((move, p, level, move != STOLEN and blue.test(p).rejected))
    attacker = red(attack)
    assert list(zip(*attacker.attack(P, TRUTH, 0), strict=True)) == expected
    assert attacker.struck == struck > 0


@every_attack
@pytest.mark.parametrize("name", fdr.NAMES)
def test_a_separate_blue_sees_what_red_foresaw(attack, name):
    attacker, blue, original = red(attack, name), create(name, keeps=1000), P.copy()
    result = attacker.attack(P, TRUTH, 0)
    delivered = result.move != STOLEN
    levels, rejected = blue.test_many(result.p_value[delivered])
    assert np.array_equal(levels, result.level[delivered])
    assert np.array_equal(rejected, result.rejected[delivered])
    assert blue.snapshot() == attacker.blue.snapshot()
    struck = result.move != NONE
    assert struck.any()
    assert (result.rejected[struck] == (attack == "forge")).all()
    assert np.array_equal(P, original)


@every_attack
@settings(max_examples=15)
@given(cuts=st.lists(st.integers(0, len(P)), max_size=10))
def test_batches_and_restarts_change_nothing(attack, cuts):
    attacker, parts = red(attack), []
    for start, stop in pairwise([0, *sorted(cuts), len(P)]):
        attacker = Red(attack, 0.3, 9, 2, fdr.restore(attacker.blue.snapshot()), attacker.struck)
        parts.append(attacker.attack(P[start:stop], TRUTH[start:stop], start))
    assert np.array_equal(np.hstack(parts), red(attack).attack(P, TRUTH, 0))


@pytest.mark.parametrize("attack", ["single", "informed", "forge"])
def test_unknown_truth_is_no_target(attack):
    assert not red(attack, zeta=1).attack(P, np.full_like(TRUTH, UNKNOWN), 0).move.any()


def test_zeta_at_its_ends():
    assert not red("blind", zeta=0).attack(P, TRUTH, 0).move.any()
    assert not red("blind", zeta=1).attack(P, TRUTH, 0).rejected.any()


def test_a_boost_until_the_theft_is_refused_unless_blue_sees_thefts():
    with pytest.raises(BluewatchError, match="until=discovery"):
        red("single", "lord-boost", until="theft")
    blue, plain = fdr.create("lord-boost", until="theft"), fdr.create("lord")
    truth = np.array([NULL, ALTERNATIVE, NULL], np.int8)
    result = Red("single", 1, 0, 0, blue, overt=True).attack(np.array([0, 0, 0.9]), truth, 0)
    first, second = plain.test_many([0, 0.9])[0]
    boost = 2 / 0.07720838
    assert result.level == pytest.approx([boost * first, boost * second, second])


def test_an_overt_theft_ends_blues_boost_where_red_foresaw():
    plan = Plan(procedure="lord-boost", params={"until": "theft"}, attack="single", overt=True)
    foreseen = Red("single", 1, 0, 0, plan.tester(), overt=True).attack(P, TRUTH, 0)
    decided = Chain(plan, 0).process(Flow(Batch(p_value=P, truth=TRUTH))).batch
    assert np.array_equal(decided.level, foreseen.level[foreseen.move != STOLEN])


@pytest.mark.parametrize(("attack", "zeta"), [("bribe", 0.1), ("blind", 2), ("blind", np.nan)])
def test_bad_settings_are_refused(attack, zeta):
    with pytest.raises(BluewatchError):
        red(attack, zeta=zeta)


def test_a_bad_p_value_changes_nothing():
    attacker = red("blind", zeta=1)
    with pytest.raises(fdr.FdrError):
        attacker.attack(np.array([0.9, 0, np.nan]), TRUTH[:3], 0)
    assert (attacker.blue.tests, attacker.struck) == (0, 0)

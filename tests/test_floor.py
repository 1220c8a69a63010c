import numpy as np
from scipy import stats

from pipeline.stages import floor
from pipeline.stages.plan import Plan
from pipeline.stages.stage import Flow
from producers.observation.batch import Batch

P = np.array([0.5, 0.01, 0.0, np.nextafter(0.01, 1), 0.001])


def through(p, p_floor, seed, partition, first_ordinal):
    stage = floor.Floor(Plan(p_floor=p_floor, seed=seed), partition)
    stage.restore(first_ordinal)
    return stage.process(Flow(Batch(p_value=p))).batch


def floored(*arguments):
    return floor.tested(through(*arguments))


def test_only_values_at_or_under_the_floor_are_drawn():
    drawn = through(P, 0.01, 1, 0, 0).tested_p
    assert ((drawn > 0) & (drawn < 0.01)).tolist() == [False, True, True, False, True]
    assert np.isnan(drawn[[0, 3]]).all()
    assert floored(P, 0.01, 1, 0, 0).tolist() == [P[0], drawn[1], drawn[2], P[3], drawn[4]]


def test_no_floor_draws_nothing():
    assert floored(P, None, 1, 0, 0).tolist() == P.tolist()


def test_a_draw_belongs_to_its_seed_partition_and_ordinal():
    whole = floored(P, 0.01, 1, 2, 10)
    assert np.array_equal(floored(P[2:], 0.01, 1, 2, 12), whole[2:])
    assert floored(P, 0.01, 2, 2, 10)[1] != whole[1] != floored(P, 0.01, 1, 3, 10)[1]


def test_a_conformal_null_becomes_uniform_below_the_floor():
    tested = floored(np.random.default_rng(0).integers(1, 21, 100_000) / 20, 0.05, 0, 0, 0)
    assert stats.kstest(tested[tested < 0.05] / 0.05, "uniform").pvalue > 0.01

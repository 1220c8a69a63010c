import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pipeline.stages import draws

GOLDEN, MASK = 0x9E3779B97F4A7C15, 2**64 - 1


def splitmix(x, steps):
    x = x + steps * GOLDEN & MASK
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & MASK
    x = (x ^ x >> 27) * 0x94D049BB133111EB & MASK
    return x ^ x >> 31


@given(
    seed=st.integers(0, 2**63 - 1),
    purpose=st.integers(0, 2),
    partition=st.integers(0, 1023),
    first=st.integers(0, 2**62),
)
def test_each_draw_is_splitmix_at_its_ordinal(seed, purpose, partition, first):
    assert splitmix(0, 1) == 0xE220A8397B1DCDAF
    key = splitmix(splitmix(splitmix(seed, 1), purpose + 1), partition + 1)
    expected = [((splitmix(key, first + k) >> 12) + 0.5) / 2**52 for k in range(1, 21)]
    assert draws.uniforms(seed, purpose, partition, first, 20).tolist() == expected


def test_neighbouring_streams_are_uniform_and_unrelated():
    keys = [(0, 0, 0, 0), (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1)]
    streams = np.array([draws.uniforms(*key, 100_000) for key in keys])
    assert min(stats.kstest(stream, "uniform").pvalue for stream in streams) > 0.001
    assert np.abs(np.corrcoef(streams) - np.eye(len(keys))).max() < 0.015

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from wq_tasks.draws import Purpose, keys_for, next_keys, uniform

KEYS = st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=20).map(np.array)


@given(KEYS, st.integers(0, 6000))
def test_numpy_and_torch_draw_the_same_numbers(keys, step):
    drawn = uniform(torch.from_numpy(keys), Purpose.NOISE, 5, step)
    np.testing.assert_array_equal(drawn, uniform(keys, Purpose.NOISE, 5, step))
    np.testing.assert_array_equal(next_keys(torch.from_numpy(keys)), next_keys(keys))


@given(KEYS)
def test_a_row_does_not_depend_on_its_batch(keys):
    together = uniform(keys, Purpose.PUSH, 3)
    np.testing.assert_array_equal(together[-1:], uniform(keys[-1:], Purpose.PUSH, 3))


def test_draws_are_uniform_and_unrelated_across_rows_steps_and_purposes():
    keys = keys_for("test", np.arange(20_001))
    columns = np.hstack(
        [
            uniform(keys[:-1], Purpose.NOISE, 2),
            uniform(keys[1:], Purpose.NOISE, 1),
            uniform(keys[:-1], Purpose.NOISE, 1, step=1),
            uniform(keys[:-1], Purpose.PUSH, 1),
            uniform(next_keys(keys[:-1]), Purpose.NOISE, 1),
        ]
    )
    assert stats.kstest(columns.ravel(), "uniform").pvalue > 0.01
    assert abs(np.corrcoef(columns.T) - np.eye(6)).max() < 0.03

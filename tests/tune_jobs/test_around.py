"""A sweep of a task that has no sweep file."""

import pytest

from tests.own_robot import write_task
from tune_jobs.search.spec import load_sweep
from wq_common.errors import WqError

pytestmark = pytest.mark.once


def test_each_weight_that_is_on_is_searched_around_its_own(tmp_path):
    rewards = {"track_lin_vel": 1, "action_rate": -0.01, "tilt": 0, "torque": -1e-4}
    path = write_task(tmp_path, rewards=rewards, set={"reward.track_lin_vel": 3})
    sweep = load_sweep(path, {"reward.torque": -2e-4, "trials": 3})
    assert {key: (each.low, each.high) for key, each in sweep.space.items()} == {
        "reward.track_lin_vel": (1.5, 6),
        "reward.action_rate": (-0.02, -0.005),
    }
    assert sweep.trials == 3


def test_a_built_in_task_goes_by_its_name():
    assert "reward.air_time" in load_sweep("Go2-Velocity-v0", {}).space


@pytest.mark.parametrize(
    ("changes", "message"), [({"rewards": {}}, "no rewards"), ({"todo": ["x"]}, "it is a draft")]
)
def test_a_task_that_cannot_train_is_refused(tmp_path, changes, message):
    with pytest.raises(WqError, match=message):
        load_sweep(write_task(tmp_path, **changes), {})

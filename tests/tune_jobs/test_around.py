"""A sweep of a task that has no sweep file."""

import pytest

from tests.own_robot import write_task
from tune_jobs.search.spec import load_sweep
from tune_jobs.search.sweep_file import MOST_TRIALS
from wq_common.errors import WqError

pytestmark = pytest.mark.once


def test_each_weight_that_is_on_is_searched_around_its_own(tmp_path):
    rewards = {"track_lin_vel": 1, "action_rate": -0.01, "tilt": 0, "torque": -1e-4}
    path = write_task(tmp_path, rewards=rewards, set={"reward.track_lin_vel": 3})
    sweep = load_sweep(path, {"reward.torque": -2e-4, "trials": 3})
    assert {key: (each.low, each.high) for key, each in sweep.space.items()} == {
        "reward.track_lin_vel": (1, 9),
        "reward.action_rate": (-0.03, -0.00333),
        "reward.lin_vel_variance": (0.0833, 0.75),
        "ppo.entropy_weight": (0.00167, 0.015),
    }
    assert sweep.trials == 3
    assert sweep.recipe["reward.track_lin_vel"] == 3
    assert "reward.lin_vel_variance" not in load_sweep(path, {"reward.track_lin_vel": 0}).space


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, (16, 256, 300)),
        ({"sim": "newton"}, (32, 2048, 600)),
        ({"sim": "newton", "envs": 512, "repeats": 3}, (96, 512, 1000)),
        ({"sim": "newton", "gpu_hours": 1, "iterations": 50}, (MOST_TRIALS, 2048, 50)),
    ],
)
def test_the_budget_suits_the_device_unless_it_is_given(keys, expected):
    sweep = load_sweep("Go2-Velocity-v0", keys)
    assert (sweep.trials, sweep.plan.envs, sweep.plan.iterations) == expected


def test_a_suite_with_stresses_switches_self_tuning_randomisation_on():
    sweep = load_sweep("WQ-Velocity-v0", {"evaluation.suite": "robustness"})
    assert sweep.fixed["randomise.auto"]
    assert "randomise.share" in sweep.space
    assert sweep.episodes * len(sweep.exam.suite.scenarios) < 200
    assert "randomise.auto" not in load_sweep("WQ-Velocity-v0", {}).fixed


def test_a_built_in_task_goes_by_its_name():
    assert "reward.air_time" in load_sweep("Go2-Velocity-v0", {}).space


def test_a_task_of_a_built_in_robot_must_meet_that_robots_requirements(tmp_path):
    (own := tmp_path / "own.yaml").write_text("extends: Go2-Velocity-v0")
    required = load_sweep(own, {}).exam.suite.requirements
    assert "swing_height_m" in {each.metric for each in required}
    assert not load_sweep(own, {"requirements": {}}).exam.suite.requirements


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rewards": {}}, "no rewards"),
        ({"todo": ["x"]}, "it is a draft"),
        ({"rewards": {"tilt": 2}}, r"yaml: reward.tilt is a penalty, and 2 would"),
    ],
)
def test_a_task_that_cannot_train_is_refused(tmp_path, changes, message):
    with pytest.raises(WqError, match=message):
        load_sweep(write_task(tmp_path, **changes), {})

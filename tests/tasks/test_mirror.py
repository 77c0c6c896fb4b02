"""The mirror that is found from a model, against what MuJoCo does with mirrored actions."""

import re

import numpy as np
import pytest

from tests.own_robot import TASK, cart, mjcf
from tests.support import STILL_START, extending, mujoco_env, reflect
from tune_jobs.search.spec import load_sweep
from wq_common.errors import WqError
from wq_tasks.catalog import get_task
from wq_tasks.terrain.ground import Plane

SCAN = {"term": "height_scan", "params": {"order": "yx"}}
FEET = ["foot_height", "foot_air_time", "foot_contact", "foot_force"]


@pytest.mark.parametrize("robot", ["G1", "Go2", "M20"])
def test_mirrored_actions_lead_to_mirrored_readings(tmp_path, robot):
    task = extending(tmp_path, f"{robot}-Velocity-v0", privileged=[SCAN, *FEET])
    nominal = {key: value for key, value in task.nominal.items() if key != "episode_s"}
    env = mujoco_env(2, {**nominal, **STILL_START, "noise.scale": 0}, task, Plane(0.1))
    env.episode.command[:] = [0.5, 0.2, 0.7], [0.5, -0.2, -0.7]
    move = np.random.default_rng(0).normal(size=len(task.mirror.action.order)) / 3
    for _ in range(8):
        ours, image = env.step(np.stack([move, reflect(task.mirror.action, move)])).critic_obs
    start = 0
    for term in task.actor + task.privileged:
        own = slice(start, start := start + term.width)
        gap, difference = (
            abs(each - image)[own].max() for each in (reflect(task.mirror.critic, ours), ours)
        )
        assert gap <= 0.2 * difference, term.name
    assert term.name == "foot_force"
    assert difference > 0.1


def test_a_wheel_that_turns_the_other_way_is_flipped(tmp_path):
    model = re.sub(r'(name="fr_wheel"[^>]*axis=")0 1 0', r"\g<1>0 -1 0", mjcf())
    assert cart(tmp_path, model).mirror.action == ((0, 2, 1, 4, 3), (1, -1, -1, 1, 1))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model": mjcf().replace("0.2 -0.15", "0.2 -0.3", 1)}, "fl_wheel has no twin"),
        ({"privileged": [{"term": "base_lin_vel", "params": {"pos_b": [0, 0.1, 0]}}]}, "its point"),
        ({"privileged": [{"term": "height_scan", "params": {"centre_m": [0, 0.1]}}]}, "one side"),
        ({"privileged": [{"term": "foot_contact", "params": {"feet": "fl"}}]}, "fl has no twin"),
        (
            {"observations": [*TASK["observations"], {"term": "clock", "params": {"period_s": 1}}]},
            "clock: give its `order`",
        ),
    ],
)
def test_a_lopsided_task_loads_but_cannot_be_symmetric(tmp_path, changes, cause):
    task = cart(tmp_path, **changes)
    with pytest.raises(WqError, match=f"cannot be mirrored: .*{cause}"):
        task.resolve({"ppo.symmetric": True})


def test_a_sweep_over_symmetry_is_refused_before_it_starts(tmp_path):
    assert get_task("Go1-Velocity-v0").mirror is None
    file = tmp_path / "sweep.yaml"
    file.write_text(
        "task: Go1-Velocity-v0\nsim: mujoco\nspace: {ppo.symmetric: {choices: [false, true]}}"
    )
    with pytest.raises(WqError, match="base_lin_vel: its point"):
        load_sweep(file, {})

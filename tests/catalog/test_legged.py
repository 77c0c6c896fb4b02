"""The catalog's legged robots, against their published policies and their stock recipes."""

import json
import re

import numpy as np
import pytest

from tests.support import configure, extending, mujoco_env, traces, write_suite
from wq_evaluators.policies.load import load_policy
from wq_evaluators.replay.paint import drawn_spec
from wq_tasks.catalog import get_task
from wq_tasks.files.build import build_task
from wq_tasks.files.drafting.init import draft_task
from wq_tasks.sims import require_robot

ONE_WAY = """
  set:
    episode_s: 10
    noise.scale: 0
    command: {forward_m_s: 0, sideways_m_s: 0, yaw_rate_rad_s: 0, standing_fraction: 0}
  scenarios:
    ahead: {set: {command.forward_m_s: 1}}
    left: {set: {command.sideways_m_s: 0.5}}
    turn: {set: {command.yaw_rate_rad_s: 1}}
"""


@pytest.mark.parametrize(
    ("robot", "mass_kg", "motors"),
    [
        ("Go1", 12.74, "FR_hip FR_thigh FR_calf FL_hip .* RR_calf RL_hip RL_thigh RL_calf"),
        ("Go2", 15.21, "FR_hip FR_thigh FR_calf FL_hip .* RR_calf RL_hip RL_thigh RL_calf"),
        ("G1", 33.34, "left_hip_pitch .* right_ankle_roll waist_yaw .* right_wrist_yaw"),
        ("M20", 34.53, "fl_hipx fl_hipy fl_knee fl_wheel fr_hipx .* hl_wheel hr_hipx .*"),
    ],
)
def test_a_robot_is_whole_small_and_visible_on_every_engine(robot, mass_kg, motors):
    robot = get_task(f"{robot}-Velocity-v0").robot
    assert robot.model.body_mass.sum() == pytest.approx(mass_kg, abs=0.01)
    assert re.fullmatch(motors, " ".join(robot.motor_order).replace("_joint", ""))
    assert (robot.mjcf.parent / "LICENSE").is_file()
    # Every episode of a batch may have a model of its own.
    assert robot.model.nbuffer < 100_000
    for sim in ("newton", "physx"):
        require_robot(sim, robot)

    drawn = drawn_spec(robot).compile()
    assert drawn.ngeom > robot.model.ngeom
    assert (drawn.geom_group == 0).all()
    assert (drawn.geom_rgba[:, 3] == 1).all()
    red, _, blue, _ = drawn.geom_rgba.T
    assert (red > blue + 0.5).sum() == (blue > red + 0.5).sum() > 4


@pytest.mark.once
@pytest.mark.parametrize(
    ("robot", "file", "expected", "within"),
    [
        # As on its own model.
        ("Go1", "go1/playground.onnx", [1, 0.44, 0.94], 0.15),
        ("Go2", "go2/policy.pt", [1, 0.5, None], 0.15),
        # As in its makers' own harness.
        ("M20", "m20/policy.onnx", [1.18, 0.54, 0.49], 0.08),
    ],
)
def test_published_policies_walk(published, tmp_path, robot, file, expected, within):
    task = get_task(f"{robot}-Velocity-v0")
    policy = load_policy(published.parent / file, task.contract)
    played = traces(policy, write_suite(tmp_path, ONE_WAY), 1, task)
    assert [trace.steps for trace in played] == [500] * 3
    ahead, left, turn = (trace.signals for trace in played)
    speeds = [ahead.com_lin_vel_b[:, 0], left.com_lin_vel_b[:, 1], turn.base_ang_vel_b[:, 2]]
    for speed, wanted in zip(speeds, expected, strict=True):
        assert wanted is None or speed[100:].mean() == pytest.approx(wanted, abs=within)


def test_a_policy_that_was_trained_for_stairs_climbs_out_of_a_pit(published, tmp_path):
    stairs = {"term": "mixed", "params": {"stairs_up": {"rise_m": 0.12}}}
    task = extending(tmp_path, "Go2-Velocity-v0", terrain=stairs)
    suite = """
      set:
        {episode_s: 6, reset: {yaw_deg: 0, xy_m: 0},
         command: {forward_m_s: 0.8, sideways_m_s: 0, yaw_rate_rad_s: 0, standing_fraction: 0}}
      scenarios: {ahead: {}}
    """
    policy = load_policy(published.parent / "go2/policy.pt", task.contract)
    (trace,) = traces(policy, write_suite(tmp_path, suite), 1, task)
    assert np.ptp(trace.signals.base_pos_w[:, 2]) == pytest.approx(6 * 0.12, abs=0.1)


@pytest.mark.once
@pytest.mark.parametrize(
    ("name", "run"),
    [("G1-Velocity-v0", "g1/mjlab-flat"), ("Go1-Velocity-Rough-v0", "go1/mjlab-rough")],
)
def test_a_recipe_rewards_as_mjlabs_own_does(published, tmp_path, name, run):
    ours = get_task(name)
    draft = draft_task(ours.robot.mjcf, published.parent / run / "env.yaml", tmp_path).document
    own = json.loads(ours.record)["file"]
    recipe = {key: draft[key] for key in ("rewards", "observations", "privileged")}
    theirs = build_task(own | recipe, tmp_path, "stock")
    envs = [
        mujoco_env(8, task=task, terrain=task.terrain(task.resolve())) for task in (ours, theirs)
    ]
    for env in envs:
        configure(env, {key: x for key, x in env.task.resolve().items() if "reward." in key})
    for action in np.random.default_rng(0).normal(0, 1, (40, 8, ours.contract.action_width)):
        step, stock = (env.step(action) for env in envs)
        np.testing.assert_allclose(step.reward, stock.reward, atol=1e-9)
        np.testing.assert_allclose(step.actor_obs, stock.actor_obs)
        np.testing.assert_allclose(step.critic_obs, stock.critic_obs)

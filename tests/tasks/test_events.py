"""The optional keys of commands, pushes, starts and encoders."""

import math

import mujoco
import numpy as np
import pytest

from tests.own_robot import cart
from tests.support import (
    STILL_START,
    VELOCITY,
    configure,
    constant_policy,
    extending,
    mujoco_env,
    traces,
    write_suite,
)
from tests.tasks.test_capture import graphs, train  # noqa: F401
from tune_jobs.search.preflight import check_space
from tune_jobs.search.space import parse_space
from tune_jobs.search.spec import build_sweep
from tune_jobs.training.messages import Plan, Trial
from tune_jobs.training.pack import Pack
from wq_common.errors import WqError
from wq_evaluators.suites.files import load_suite
from wq_tasks.sims import open_simulator
from wq_tasks.sims.mujoco_model import physics_model
from wq_tasks.terrain.ground import Plane

FAVOURED = {
    "heading_fraction": 0.3,
    "forward_fraction": 0.2,
    "dead_band_m_s": 0.2,
    "period_spread_s": 2,
    "stage_1": {"iteration": 2, "forward_m_s": [2, 3]},
    "stage_2": {"iteration": 3, "yaw_rate_rad_s": 4},
}
STRESSES = {
    "push": {"up_m_s": 0.4, "tilt_rad_s": 0.5},
    "reset": {"lift_m": [0, 0.1], "roll_deg": [-20, 20], "joint_scale": [0.5, 1.5]},
    "noise.encoder_bias_rad": [-0.1, 0.1],
    "physics": {"link_mass_scale": [0.7, 1.3], "damping_scale": [0.5, 1], "force_n": [-9, 9]},
}


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    return extending(folder, VELOCITY.name, commands=FAVOURED, set=STRESSES)


@pytest.fixture(scope="module")
def trolley(tmp_path_factory):
    commands = FAVOURED | {"forward_m_s": [-1, 1], "sideways_m_s": [-1, 1]}
    return cart(tmp_path_factory.mktemp("cart"), commands=commands, set=STRESSES)


def commanded(task, envs, **command):
    return mujoco_env(envs, {"command": command}, task, training=False, auto_reset=False)


def wait(env):
    """Let a step pass with no physics, and return the commands."""
    env.step(active=np.zeros(env.sim.num_envs, bool))
    return env.episode.command.copy()


def test_a_suite_plays_the_same_episodes_whatever_training_adds(task):
    assert load_suite("robustness", task).id == load_suite("robustness", VELOCITY).id
    busy = {"command.period_s": 0.1, "push": {"speed_m_s": 1, "interval_s": 0.1}, "episode_s": 0.3}
    ours, plain = (mujoco_env(6, busy, each) for each in (task, VELOCITY))
    for action in np.random.default_rng(0).normal(size=(25, 6, 4)):
        np.testing.assert_array_equal(ours.step(action).actor_obs, plain.step(action).actor_obs)


def test_a_suite_may_set_a_stress_but_not_how_commands_are_favoured(task, tmp_path):
    def suite(values):
        return load_suite(write_suite(tmp_path, f"scenarios: {{a: {{set: {values}}}}}"), task)

    assert suite({"push.yaw_rad_s": 1}).id != suite({}).id
    with pytest.raises(WqError, match="heading_fraction affects training only"):
        suite({"command.heading_fraction": 1})
    with pytest.raises(WqError, match="the first push comes after"):
        suite({"push.up_m_s": 1, "episode_s": 5})
    with pytest.raises(WqError, match=r"physics\.damping_scale: .* would shake"):
        suite({"physics.damping_scale": 10})


def test_a_sweep_and_its_suite_may_name_keys_that_the_task_does_not(tmp_path):
    scenarios = "scenarios: {calm: {}, tipped: {stress: {reset.roll_deg: 30}}}"
    suite = write_suite(tmp_path, f"set: {{episode_s: 0.1}}\n{scenarios}")
    space = {"push": {"up_m_s": {"choices": [0, 1]}}, "reset.lift_m.high": {"low": 0, "high": 1}}
    file = {"task": VELOCITY.name, "sim": "mujoco", "space": space}
    sweep = build_sweep(file, {"evaluation.suite": str(suite), "command.heading_fraction": 0.5})
    assert sweep.space.keys() == {"push.up_m_s", "reset.lift_m.high"}
    assert sweep.fixed["command.heading_gain"] == 0.5
    assert sweep.plan.task.model_id == sweep.exam.task.model_id == VELOCITY.model_id
    played = traces(constant_policy([0] * 4), suite, 1)
    leans = [-trace.signals.projected_gravity_b[0, 1] for trace in played]
    assert leans == pytest.approx([0, 0.5], abs=1e-6)


def test_the_forward_share_and_the_dead_band(trolley):
    turning = {"standing_fraction": 0, "yaw_rate_rad_s": [0.5, 1]}
    command = commanded(trolley, 3000, forward_fraction=0.2, **turning).episode.command
    ahead = command[command[:, 2] == 0]
    assert len(ahead) / 3000 == pytest.approx(0.2, abs=0.02)
    assert not ahead[:, 1].any()
    assert ahead[:, 0].min() == 0.3
    assert np.mean(ahead[:, 0] == 0.3) == pytest.approx(0.3, abs=0.05)

    command = commanded(trolley, 3000, dead_band_m_s=0.5, **turning).episode.command
    speed = np.hypot(*command[:, :2].T)
    assert np.mean(speed == 0) == pytest.approx(math.pi / 16, abs=0.02)
    assert speed[speed > 0].min() >= 0.5
    assert command[:, 2].all()


def test_periods_are_drawn_anew_each_time(task):
    env = commanded(task, 200, period_s=0.2, period_spread_s=0.1, standing_fraction=0)
    history = np.array([env.episode.command.copy(), *(wait(env) for _ in range(50))])
    changes = [np.flatnonzero(np.diff(row)) + 1 for row in history[..., 0].T]
    periods = [np.diff(ages, prepend=0) for ages in changes]
    assert set(np.concatenate(periods)) == set(range(5, 16))
    assert np.mean([len(set(each)) > 1 for each in periods]) > 0.9


def test_a_heading_command_turns_the_short_way_until_the_robot_faces_it(task):
    shares = {"heading_fraction": 0.5, "standing_fraction": 0.2, "stop_after_s": 3}
    env = commanded(task, 400, heading_gain=5, yaw_rate_rad_s=[-2, 2], **shares)
    first, quat = env.episode.command.copy(), env.sim.state.base_quat_w
    yaw = start = 2 * np.arctan2(quat[:, 3], quat[:, 0])
    for _ in range(149):
        yaw = yaw + 0.02 * env.episode.command[:, 2]
        quat[:, 0], quat[:, 3] = np.cos(yaw / 2), np.sin(yaw / 2)
        now = wait(env)
    steered = now[:, 2] != first[:, 2]
    assert steered.mean() == pytest.approx(0.4, abs=0.06)
    assert abs(first[steered, 2]).max() == 2
    assert abs(now[steered, 2]).max() < 0.01
    assert 3 < abs(yaw - start)[steered].max() <= math.pi
    np.testing.assert_array_equal(now[:, :2], first[:, :2])
    assert not wait(env).any()


def test_each_slot_follows_its_own_stages_and_resumes_in_them(task):
    small = {"hidden": [4], "steps_per_env": 6, "epochs": 1, "minibatches": 1}
    plain = {**task.nominal, "ppo": small, "command": {"period_s": 0.1, "standing_fraction": 0}}
    early = task.resolve(plain | {f"command.stage_{n}": FAVOURED[f"stage_{n}"] for n in (1, 2)})
    late = early | {"command.stage_1.iteration": 9, "command.stage_2.iteration": 9}
    sim = open_simulator("mujoco", task, Plane(), 8)
    pack = Pack(Plan(task, "mujoco", "cpu", 4, 9, 3), sim, early)

    def reached():
        command = pack.env.episode.command.reshape(2, 4, 3)
        return [int((slot[:, 0] >= 2).all()) + int((slot[:, 2] == 4).all()) for slot in command]

    pack.join(Trial("early", 0, early))
    pack.join(Trial("late", 1, late))
    history = [(pack.iterate(), reached()) for _ in range(4)]
    assert [stages for _, stages in history] == [[0, 0], [0, 0], [1, 0], [2, 0]]
    saved = history[2][0][0].file
    pack.leave("early", "late")
    pack.join(Trial("new", 0, early))
    pack.join(Trial("early", 0, early, resume_from=saved))
    assert reached() == [0, 2]


def test_each_push_has_its_own_axes(task):
    keys = ("speed_m_s", "up_m_s", "tilt_rad_s", "yaw_rad_s")
    env = mujoco_env(800, task=task, training=False)
    for slot, key in enumerate(keys):
        pushed = STILL_START | {"push": {"interval_s": 0.1, key: slot + 1}}
        configure(env, pushed, slice(200 * slot, 200 * (slot + 1)))
    for _ in range(5):
        wait(env)
    kicks = np.hstack(env.sim.state[2:4]).reshape(4, 200, 6)
    most = [[1, 1, 0, 0, 0, 0], [0, 0, 2, 0, 0, 0], [0, 0, 0, 3, 3, 0], [0, 0, 0, 0, 0, 4]]
    np.testing.assert_allclose([kicks.max(1), -kicks.min(1)], [most] * 2, rtol=0.06)


def test_a_start_in_any_orientation_is_just_off_the_ground(trolley):
    anyhow = {"roll_deg": [-180, 180], "pitch_deg": [-90, 90]}
    state = mujoco_env(100, {"reset": anyhow}, trolley).sim.state
    model = physics_model(trolley, Plane())
    data, gaps = mujoco.MjData(model), []
    data.joint("arm").qpos = 0.3
    for pose in np.hstack(state[:2]):
        data.qpos[:7] = pose
        mujoco.mj_kinematics(model, data)
        gaps.append(min(mujoco.mj_geomDistance(model, data, 0, g, 1, None) for g in range(1, 7)))
    assert 0 < min(gaps) <= max(gaps) < 0.015
    assert np.mean((state.base_quat_w[:, 1:3] ** 2).sum(1) > 0.5) == pytest.approx(0.5, abs=0.12)


def test_a_start_is_lifted_and_its_joints_scaled_within_their_ranges(trolley):
    plain = mujoco_env(200, task=trolley).sim.state
    drawn = {"reset": {"lift_m": [0.1, 0.2], "joint_scale": [0.5, 10]}}
    state = mujoco_env(200, drawn, trolley).sim.state
    lift, arm = state.base_pos_w[:, 2] - plain.base_pos_w[:, 2], state.joint_pos[:, 0]
    assert [lift.min(), lift.max()] == pytest.approx([0.1, 0.2], abs=0.005)
    end = trolley.robot.model.joint("arm").range[1]
    assert [arm.min(), arm.max()] == pytest.approx([0.15, end], abs=0.03)


def test_an_encoders_bias_is_in_its_reading_and_off_its_servos_target(task):
    env = mujoco_env(50, {"noise": {"scale": 0, "encoder_bias_rad": [-0.1, 0.1]}}, task)
    last = env.step(np.zeros((50, 4)))
    bias = last.actor_obs - last.critic_obs[:, :19]
    assert np.flatnonzero(bias.any(0)).tolist() == [6, 7]
    assert 0.09 < abs(bias).max() <= 0.1
    assert abs(np.corrcoef(bias[:, 6:8].T)[0, 1]) < 0.4
    np.testing.assert_allclose(
        env.sim.targets[:, 0], np.c_[-bias[:, 6:8], [[0, 0]] * 50], atol=1e-9
    )


def test_a_mass_scale_is_even_in_its_logarithm(tmp_path):
    task = cart(tmp_path, set={"physics.mass_scale": [0.1, 10]})
    env = mujoco_env(300, {"physics.mass_scale": [0.1, 10]}, task, training=False)
    assert np.mean(env.params["physics.mass_scale"] < 1) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"physics.body.fll.mass_scale": 2}, "unknown body 'fll'; did you mean 'fl'"),
        ({"physics.body.frame.mass_scale": 2}, "frame is the base"),
        ({"physics.body.fl.added_mass_kg": -0.5}, "outside -0.45 to 1000"),
        ({"command.stage_1.forward_m_s": 2}, "needs the `iteration`"),
        ({"physics.damping_scale": [1, 10], "physics.stiffness_scale": 10}, "would shake"),
    ],
)
def test_a_key_that_makes_no_sense_is_refused(tmp_path, given, cause):
    with pytest.raises(WqError, match=cause):
        cart(tmp_path, robot={"damping": {"arm": 0.5, ".*wheel": 1}}, set=given)


def test_a_sweep_of_a_stage_that_never_begins_is_refused(task):
    space = parse_space(task, {"command.stage_2.yaw_rate_rad_s.high": {"choices": [4, 5]}})
    check_space("task", task, {}, space, 64, iterations=4)
    with pytest.raises(WqError, match="its stage begins at iteration 3"):
        check_space("task", task, {}, space, 64, iterations=3)


@pytest.mark.isaac
def test_all_of_it_can_be_captured(task, graphs):  # noqa: F811
    train(task, "physx", graphs)

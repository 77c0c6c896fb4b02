from dataclasses import replace
from itertools import takewhile

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from tests.support import STILL_START, VELOCITY, configure, mujoco_env
from wq_tasks.catalog import get_task, task_names

ZERO = np.zeros((1, 4))


@pytest.mark.parametrize("name", task_names())
def test_every_task_opens_with_gym_make_and_steps(name):
    env = gymnasium.make(name)
    obs, info = env.reset(seed=1)
    task = get_task(name)
    assert (len(obs), len(info["critic_obs"])) == (task.contract.obs_width, task.critic_width)
    obs, reward, *_ = env.step(np.zeros(env.action_space.shape, np.float32))
    assert np.isfinite([*obs, reward]).all()


@pytest.mark.parametrize("name", [name for name in task_names() if name.startswith(("WQ", "Dou"))])
def test_a_robot_that_nothing_balances_falls(name):
    env, task = gymnasium.make(name), get_task(name)
    env.reset(seed=1)
    before = takewhile(lambda term: term.name != "projected_gravity", task.actor)
    gravity_z = sum(term.width for term in before) + 2
    for _ in range(1000):
        obs, reward, terminated, truncated, _ = env.step(
            np.zeros(env.action_space.shape, np.float32)
        )
        assert np.isfinite([*obs, reward]).all()
        if terminated:
            break
    # The last observation shows that and not the next episode.
    assert terminated
    assert not truncated
    assert obs[gravity_z] > -0.7


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_gymnasium_accepts_the_environment():
    env = gymnasium.make("WQ-Velocity-v0", settings={"episode_s": 0.1}).unwrapped
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    assert [env.step(ZERO[0])[3] for _ in range(5)] == [False] * 4 + [True]


def test_the_robot_has_the_published_mass_and_gains():
    assert VELOCITY.robot.spec().compile().body_mass.sum() == pytest.approx(24.3)
    drives = [(j.drive, j.stiffness, j.damping, j.effort_limit_nm) for j in VELOCITY.robot.joints]
    assert drives == [("position", 1000, 20, 400)] * 2 + [("velocity", 0, 10, 100)] * 2


def test_only_the_actor_gets_noise_and_each_term_its_own():
    last = mujoco_env(2000).last
    noise = abs(last.actor_obs - last.critic_obs[:, :19]).max(axis=0)
    expected = [0.2] * 3 + [0.05] * 3 + [0.01] * 2 + [1.5] * 4 + [0] * 7
    np.testing.assert_allclose(noise, expected, rtol=0.01)


def test_gyro_bias_is_constant_and_on_the_gyro_alone():
    env = mujoco_env(8, {"noise.scale": 0, "noise.gyro_bias_rad_s": 0.3})
    before = env.last.actor_obs - env.last.critic_obs[:, :19]
    last = env.step(ZERO)
    np.testing.assert_allclose(last.actor_obs - last.critic_obs[:, :19], before, atol=1e-12)
    np.testing.assert_allclose(abs(before[0]), [0.3] * 3 + [0] * 16, atol=1e-12)


def test_commands_cover_their_range_stand_a_tenth_and_change_each_period():
    env = mujoco_env(2000, {"command.period_s": 0.1}, training=False)
    first = env.episode.command.copy()
    assert (~first.any(axis=1)).mean() == pytest.approx(0.1, abs=0.02)
    np.testing.assert_allclose([first.min(0), first.max(0)], [[-1, 0, -1], [1, 0, 1]], atol=0.01)
    changed = [(env.step(ZERO).actor_obs[:, -3:] != first).any(axis=1).mean() for _ in range(5)]
    assert changed[:4] == [0] * 4
    assert changed[4] > 0.95


def test_two_slots_get_their_own_pushes():
    calm = {**STILL_START, "push.interval_s": 0.1}
    env = mujoco_env(200, calm, training=False)
    configure(env, {**calm, "push.speed_m_s": 2}, slice(100, 200))
    sideways = []
    for _ in range(5):
        env.step(ZERO)
        sideways.append(abs(env.sim.state.com_lin_vel_w[:, 1]).reshape(2, -1).max(axis=1))
    assert np.max(sideways[:4]) < 0.02
    np.testing.assert_allclose(sideways[4], [0, 2], atol=0.1)


@pytest.mark.parametrize("steps", [0, 1, 2])
def test_delays_are_whole_control_steps(steps):
    delays = {"delay.action_steps": steps, "delay.sensor_steps": steps, "noise.scale": 0}
    env = mujoco_env(1, delays, auto_reset=False)
    truth, targets = [env.last.critic_obs[0].copy()], []
    for action in range(1, 5):
        last = env.step(ZERO + action / 100)
        truth.append(last.critic_obs[0].copy())
        targets.append(env.sim.targets[0, 0, 2] / 12 * 100)
        np.testing.assert_array_equal(last.actor_obs[0, :12], truth[max(0, action - steps)][:12])
        assert last.actor_obs[0, 12] == action / 100
    np.testing.assert_allclose(targets, ([0] * steps + [1, 2, 3, 4])[:4])


@pytest.mark.parametrize("plant", ["huge velocity", "NaN action", "NaN in the simulator"])
def test_a_blow_up_in_training_ends_one_row_and_leaves_no_trace(plant, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env, clean, action = mujoco_env(3), mujoco_env(3), np.zeros((3, 4))
    if plant == "huge velocity":
        env.sim.state.com_lin_vel_w[1] = 1e12
        env.sim.write(np.array([False, True, False]))
    elif plant == "NaN action":
        action[1, 2] = np.nan
    else:
        env.sim.state.joint_pos[1] = np.nan
        env.sim.write(np.array([False, True, False]))
    result, expected = env.step(action), clean.step(0 * np.nan_to_num(action))
    assert result.blew_up.tolist() == [False, True, False]
    assert not result.fell.any()
    assert result.reward[1] == 0
    assert np.isfinite(result.critic_obs).all()
    np.testing.assert_array_equal(result.actor_obs[::2], expected.actor_obs[::2])
    assert not env.step(ZERO).blew_up.any()
    assert not list(tmp_path.iterdir())


def test_mujoco_reports_a_nan_control_in_place_of_a_frozen_robot():
    env = mujoco_env(2)
    env.sim.targets[0] = np.nan
    env.sim.step()
    assert env.view().blew_up.tolist() == [True, False]


def test_every_reward_and_world_key_changes_what_a_step_returns():
    task = replace(VELOCITY, fall_tilt_deg=1.5)
    pushed = {"push.speed_m_s": 0.5, "push.interval_s": [0.1, 0.2], "episode_s": 0.3}
    quick = task.resolve(task.nominal | pushed)

    def outcome(overrides):
        env = mujoco_env(8, quick | overrides, task, auto_reset=False)
        actions = np.random.default_rng(0).normal(size=(12, 8, 4))
        return [np.hstack([np.ravel(part) for part in env.step(action)]) for action in actions]

    base, settings = outcome({}), task.resolve(quick)
    special = {"episode_s": 0.1, "command.period_s": 0.1, "command.stop_after_s": 0.1}
    special |= {"command.standing_fraction": 0.9, "push.interval_s.high": 0.1}
    elsewhere = ("ppo.", "randomise.", "terrain.", "physics.dynamic", "physics.restitution")
    for key, setting in task.schema.items():
        if not key.startswith(elsewhere):
            if key.endswith((".low", ".high")) and not key.startswith("push."):
                # A range of one value can only be moved by both ends.
                key, value = key.rpartition(".")[0], setting.maximum * 0.6
                value = round(value) if isinstance(setting.default, int) else value
                value = 0.9 if "radius" in key else value
            else:
                value = special.get(key, settings[key] * 2 or 1)
            assert not np.array_equal(outcome({key: value}), base), key


def test_a_share_of_environments_gets_each_range_and_the_rest_are_nominal():
    ranges = {"delay": {"action_steps": 3, "sensor_steps": 3}, "randomise.share": 0.25}
    env = mujoco_env(400, ranges, training=False)
    late_actions, late_sensors = (
        env._actuators._delays["delay.action_steps"].steps,
        env._sensors._delay.steps,
    )
    assert set(late_actions) == {0, 3}
    assert np.mean(late_actions > 0) == pytest.approx(0.25, abs=0.06)
    assert np.mean((late_actions > 0) & (late_sensors > 0)) == pytest.approx(0.25**2, abs=0.04)

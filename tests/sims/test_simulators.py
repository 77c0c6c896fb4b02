"""One suite for the seam, run on every engine that runs without a GPU."""

from contextlib import closing

import numpy as np
import pytest

from tests.support import STILL_START, VELOCITY, configure, mujoco_env
from wq_tasks.arrays import to_numpy
from wq_tasks.env import Env
from wq_tasks.sims import SIMS, open_simulator
from wq_tasks.terrain.ground import Plane

ENVS, SLOTS = 8, (slice(0, 4), slice(4, 8))
GRAVITY = 9.81


@pytest.fixture(scope="module", params=["mujoco", "physx", "newton"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def env(name):
    with closing(open_simulator(name, VELOCITY, Plane(), ENVS)) as sim:
        yield Env(VELOCITY, sim, auto_reset=False)


def place(env, **values):
    """Overwrite parts of every robot's state."""
    sim = env.sim
    for field, value in values.items():
        getattr(sim.state, field)[...] = sim.backend.array(np.array(value, float))
    sim.write(sim.backend.array(np.ones(ENVS, bool)))


def run(env, steps, targets=(0, 0, 0, 0)):
    """Step the bare simulator, and return its state in NumPy."""
    env.sim.targets[...] = env.sim.backend.array(np.array(targets, float))
    for _ in range(steps):
        env.sim.step()
    return type(env.sim.state)(*(to_numpy(part).copy() for part in env.sim.state))


def test_a_written_pose_comes_back_and_falls_freely(env):
    quat = np.array([0.8, 0.2, -0.4, 0.4])
    place(
        configure(env, STILL_START), base_pos_w=[1, 2, 5], base_quat_w=quat, com_lin_vel_w=[1, 0, 0]
    )
    state = run(env, 5)
    np.testing.assert_allclose(state.base_quat_w - quat, 0, atol=1e-3)
    np.testing.assert_allclose(state.base_pos_w - [1.1, 2, 5 - GRAVITY * 0.005], 0, atol=5e-3)
    np.testing.assert_allclose(state.com_lin_vel_w - [1, 0, -GRAVITY * 0.1], 0, atol=0.01)


def test_velocity_is_that_of_the_centre_of_mass_and_spin_is_in_the_base_frame(env):
    # Turned a quarter left and pitching: the origin, off the centre of mass, must swing round it.
    quarter_turn = [0.5**0.5, 0, 0, 0.5**0.5]
    configure(env, STILL_START)
    place(env, base_pos_w=[0, 0, 5], base_quat_w=quarter_turn, base_ang_vel_b=[0, 1, 0])
    state = run(env, 1)
    np.testing.assert_allclose(state.base_ang_vel_b - [0, 1, 0], 0, atol=0.01)
    np.testing.assert_allclose(state.com_lin_vel_w[:, :2], 0, atol=0.005)
    assert state.base_pos_w[:, 1] == pytest.approx(-VELOCITY.robot.base_com_b[2] * 0.02, rel=0.1)


def test_each_target_drives_its_own_joint(env):
    place(configure(env, STILL_START), base_pos_w=[0, 0, 5])
    state = run(env, 15, [0.3, -0.2, 5, -8])
    np.testing.assert_allclose(state.joint_pos[:, :2] - [0.3, -0.2], 0, atol=0.01)
    np.testing.assert_allclose(state.joint_vel[:, 2:] - [5, -8], 0, atol=0.05)


def test_a_write_moves_only_the_masked_rows(env):
    sim = configure(env, STILL_START).sim
    sim.state.base_pos_w[:, 2] = 5
    sim.write(sim.backend.array(np.arange(ENVS) == 2))
    assert (run(env, 1).base_pos_w[:, 2] > 1).tolist() == [row == 2 for row in range(ENVS)]


def test_unequal_wheel_speeds_turn_at_the_geometric_rate(env):
    # Driving straight at the wheels' mean speed, so that the start does not tip it over.
    place(configure(env, STILL_START), com_lin_vel_w=[0.8, 0, 0], joint_vel=[0, 0, 8, 8])
    yaw_rate = run(env, 15, [0, 0, 12, 4]).base_ang_vel_b[:, 2]
    assert yaw_rate == pytest.approx(0.1 * (4 - 12) / (2 * 0.2265), rel=0.1)


def sliding_friction(env):
    run(env, 3)
    env.sim.state.com_lin_vel_w[:, 1] = 2
    place(env)
    before, after = run(env, 2).com_lin_vel_w[:, 1], run(env, 8).com_lin_vel_w[:, 1]
    return (before - after) / (8 * 0.02 * GRAVITY)


def rebound_speed(env):
    place(env, base_pos_w=[0, 0, 0.85], com_lin_vel_w=[0, 0, -3])
    return run(env, 3).com_lin_vel_w[:, 2]


def recoil_from_a_leg_swing(env):
    place(env, base_pos_w=[0, 0, 5])
    return -run(env, 10, [0.15, 0.15, 0, 0]).base_pos_w[:, 0]


def toppling_rate(env):
    return run(env, 10).base_ang_vel_b[:, 1]


def thigh_swing(env):
    place(env, base_pos_w=[0, 0, 5])
    return run(env, 2, [0.3, 0.3, 0, 0]).joint_pos[:, 0]


def yaw_from_rolling(env):
    place(env, com_lin_vel_w=[1, 0, 0], joint_vel=[0, 0, 10, 10])
    return run(env, 10, [0, 0, 10, 10]).base_ang_vel_b[:, 2]


def yaw_from_wheelspin(env):
    return run(env, 5, [0, 0, 30, 30]).base_ang_vel_b[:, 2]


# A key, an experiment, and two ranges, of which the second must give the larger result.
EFFECTS = {
    "physics.friction": (sliding_friction, (0.05, 0.1), (0.2, 0.25)),
    "physics.dynamic_friction": (sliding_friction, (0.05, 0.1), (0.2, 0.25)),
    "physics.restitution": (rebound_speed, (0.1, 0.2), (0.6, 0.8)),
    "physics.added_mass_kg": (recoil_from_a_leg_swing, (15, 20), (-2, 2)),
    "physics.com_shift_m": (toppling_rate, (-0.06, -0.02), (0.06, 0.1)),
    "physics.motor_strength": (thigh_swing, (0.05, 0.1), (0.5, 1)),
    "physics.right_friction_scale": (yaw_from_wheelspin, (0.1, 0.3), (0.7, 0.9)),
    "physics.right_radius_scale": (yaw_from_rolling, (0.9, 0.92), (0.97, 1)),
}


def measure(env, key):
    experiment, *ranges = EFFECTS[key]
    for rows, span in zip(SLOTS, ranges, strict=True):
        configure(env, {**STILL_START, key: span}, rows)
    return experiment(env)


def test_every_physical_key_has_an_experiment():
    keys = {key.rpartition(".")[0] for key in VELOCITY.schema if key.startswith("physics.")}
    assert keys == set(EFFECTS)


def test_each_randomised_parameter_acts_on_its_own_slot(name, env, subtests):
    for key in [key for key in EFFECTS if key not in SIMS[name].lacks]:
        with subtests.test(key):
            results = measure(env, key)
            low, high = (results[rows] for rows in SLOTS)
            assert low.max() < high.min()
            assert min(np.ptp(low), np.ptp(high)) > 0.005 * (high.mean() - low.mean())
            if key.endswith("friction"):
                # The key is the contact's effective coefficient, whatever the ground's.
                for values, (least, most) in zip((low, high), EFFECTS[key][1:], strict=True):
                    assert least - 0.02 < values.min() < values.max() < most + 0.02
            elif key not in SIMS["mujoco"].lacks:
                expected = measure(mujoco_env(ENVS, auto_reset=False), key)
                np.testing.assert_allclose(results, expected, rtol=0.2, atol=0.1 * np.ptp(expected))


def test_resets_noise_commands_and_pushes_are_the_same_on_every_engine(env):
    shaken = {"push.speed_m_s": 1, "push.interval_s": 0.1}
    reference = mujoco_env(ENVS, shaken, auto_reset=False)
    configure(env, shaken)
    np.testing.assert_allclose(to_numpy(env.last.actor_obs), reference.last.actor_obs, atol=1e-5)
    for each in (env, reference):
        for _ in range(5):
            each.step(each.sim.backend.zeros(ENVS, 4))
    pushed = to_numpy(env.sim.state.com_lin_vel_w)
    assert abs(pushed).max() > 0.6
    np.testing.assert_allclose(pushed, reference.sim.state.com_lin_vel_w, atol=0.08)

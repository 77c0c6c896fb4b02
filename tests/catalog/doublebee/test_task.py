"""DoubleBee against its published figures, and its task's rules."""

import math
from contextlib import closing
from dataclasses import replace

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import configure, constant_policy, mujoco_env, sweep_id, traces, write_suite
from wq_common.files import digest
from wq_evaluators.policies.load import load_policy
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_evaluators.suites.files import load_suite
from wq_tasks.catalog import get_task
from wq_tasks.catalog.doublebee import power, terms
from wq_tasks.env import Env
from wq_tasks.sims import open_simulator
from wq_tasks.sims.mujoco_model import physics_model
from wq_tasks.terrain.ground import Plane, Tiles
from wq_tasks.terrain.tiles import Course

BEE = get_task("DoubleBee-Stairs-v0")
WEIGHT_N = 31.57
STAIRS = Tiles((Course((0.06,) * 6),))
AT_ONCE = {"delay": {"action_steps": 0, "rotor_steps": 0}}
STRAIGHT = {"reset": {"xy_m": 0, "yaw_deg": 0}, "goal.aside_m": 0, "noise.scale": 0}
IDLE = [0, 0, 0, -1]


def bee(overrides=None, envs=1, terrain=None):
    settings = STRAIGHT | AT_ONCE | (overrides or {})
    return mujoco_env(envs, settings, BEE, terrain, auto_reset=False)


def place(env, **parts):
    for name, values in parts.items():
        getattr(env.sim.state, name)[...] = env.sim.backend.array(np.array(values, float))
    env.sim.write(env.sim.backend.array(np.ones(env.sim.num_envs, bool)))


def act(env, action, steps=1):
    for _ in range(steps):
        env.step(env.sim.backend.array(np.array(action, float)))


def test_mass_centre_of_mass_and_ceiling_are_the_measured_ones():
    model = BEE.robot.spec().compile()
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    assert BEE.robot.weight_n == pytest.approx(WEIGHT_N, abs=0.01)
    assert data.subtree_com[1, 2] - 0.06 == pytest.approx(0.1016, abs=2e-4)
    assert data.site("left_rotor").xpos[2] - 0.06 == pytest.approx(0.4476)
    assert sum(rotor.ceiling_n for rotor in BEE.robot.rotors) / WEIGHT_N == pytest.approx(
        0.55, 1e-3
    )
    assert (BEE.contract.obs_width, BEE.critic_width, BEE.contract.action_width) == (41, 51, 4)


@pytest.mark.parametrize(
    ("total_n", "pwm_us", "both_w"),
    [(4.6, 1000, 48), (7.0, 1083, 78), (9.8, 1163, 127), (14.5, 1277, 228), (17.4, 1336, 298)],
)
def test_thrust_takes_the_published_pulse_and_power(total_n, pwm_us, both_w):
    thrust = np.array([total_n / 2])
    assert power.pwm_us(thrust) == pytest.approx(pwm_us, abs=1.5)
    assert 2 * power.rotor_power_w(thrust) == pytest.approx(both_w, abs=1.5)


def test_both_wheel_models_agree_at_full_voltage_but_only_one_lets_a_parked_robot_rest():
    speeds = np.array([0.0, 5, 10, 17])
    by_speed = power.wheel_power_by_speed_w(speeds)
    assert 2 * by_speed == pytest.approx([144, 124, 104, 76], abs=1)
    assert power.wheel_power_by_torque_w(speeds, 1 - speeds / 35.7) == pytest.approx(by_speed, 0.01)
    assert not power.wheel_power_by_torque_w(speeds, 0 * speeds).any()
    assert power.rotor_power_w(np.zeros(1)) == 0


def fall_times_s(start_deg, angles_deg):
    """Return when the robot, let go with its motors off, passes each lean."""
    off = {"reset.thrust_ratio": 0, "physics.gain_scale": 0.01}
    env, lean = bee(off | {"reset.pitch_rad": math.radians(start_deg)}), [start_deg]
    while not env.last.fell[0]:
        act(env, IDLE)
        lean.append(math.degrees(math.acos(-env.view().projected_gravity_b[0, 2])))
    return 0.02 * np.interp(angles_deg, lean, range(len(lean)))


def test_it_falls_as_fast_as_the_papers_model_and_the_real_robot():
    assert np.diff(fall_times_s(2, [6.6, 23, 70])) == pytest.approx([0.18, 0.15], abs=0.04)
    assert fall_times_s(13.5, 70) == pytest.approx(0.36, abs=0.04)


def test_the_published_thrust_cancels_toppling():
    model = physics_model(BEE, Plane())
    data = mujoco.MjData(model)
    data.qpos[2:7] = 1, math.cos(0.15), 0, math.sin(0.15), 0
    data.joint("left_servo").qpos = data.joint("right_servo").qpos = -0.3
    data.ctrl[2:] = -0.3, -0.3, 1, 1
    mujoco.mj_forward(model, data)
    # Upright pods push through their pivots, 0.40 m up, where the published 7.17 N has 0.4476 m.
    cancelling_n = 2 * data.qfrc_bias[4] / data.qfrc_actuator[4]
    assert cancelling_n == pytest.approx(7.17 * 0.4476 / 0.4, rel=0.03)


def flight(sim):
    """Return the speed gained in 0.1 s of free fall at full thrust, less gravity's share."""
    turned = [math.cos(0.5), 0, 0, math.sin(0.5)]
    with closing(open_simulator(sim, BEE, Plane(), 2)) as simulator:
        env = Env(BEE, simulator, auto_reset=False)
        configure(env, AT_ONCE | {"reset.thrust_ratio": 0})
        servos = [[0, 0, 0, 0], [0, 0, 0.4, 0.4]]
        place(env, base_pos_w=[0, 0, 5], base_quat_w=turned, joint_pos=servos)
        act(env, [[0, 0, 0, 1], [0, 0, 0.4 / (math.pi / 4), 1]], steps=5)
        state = [np.array(part, float) for part in simulator.state]
    return state[2] + [0, 0, 0.981], state[3]


@pytest.mark.parametrize("sim", ["mujoco", "physx", "newton"])
def test_thrust_spins_up_and_acts_along_each_tilted_axis(sim):
    gained, spin = flight(sim)
    impulse_m_s = 0.55 * 9.81 * (0.1 - 0.05 * (1 - math.exp(-2)))
    assert gained[0] == pytest.approx([0, 0, impulse_m_s], abs=0.004)
    assert math.atan2(gained[1, 1], gained[1, 0]) == pytest.approx(1, abs=0.02)
    assert spin[1, 1] > 1
    if sim != "mujoco":
        for ours, theirs in zip((gained, spin), flight("mujoco"), strict=True):
            assert ours == pytest.approx(theirs, rel=0.03, abs=0.005)


def test_delays_limits_and_the_ceiling_hold_in_control_steps():
    delays = {"delay": {"action_steps": 2, "rotor_steps": 5}, "physics.left_thrust_scale": 1.2}
    env, seen = bee(delays | {"reset.thrust_ratio": 0.275}), []
    for _ in range(25):
        place(env, base_pos_w=[0, 0, 5], base_quat_w=[1, 0, 0, 0], base_ang_vel_b=[0, 0, 0])
        act(env, [9, 0.5, 9, 9])
        state = env.sim.state
        seen.append([*env.sim.targets[0, 0], *env.sim.thrust_n[0, -1], *state.joint_vel[0]])
        seen[-1][6] += state.base_ang_vel_b[0, 1]
    left, right, servo, _, left_n, right_n, wheel_rad_s, _, servo_rad_s, _ = np.transpose(seen)
    assert (np.argmax(left > 0), np.argmax(servo > 0), np.argmax(right_n > 4.4)) == (2, 5, 5)
    assert (left[-1], right[-1]) == pytest.approx((23.6, 21.6))
    assert wheel_rad_s[2] / 0.02 == pytest.approx(0.51 / 0.010445, rel=0.05)
    assert servo_rad_s.max() <= 2.05
    assert (left_n.max(), right_n.max()) == pytest.approx((0.275 * WEIGHT_N,) * 2, rel=1e-3)


def test_the_scan_and_the_goal_follow_the_heading_alone():
    env = bee({"goal.ahead_m": 2.1}, envs=2, terrain=STAIRS)
    leaning, facing_left = [math.cos(0.2), 0, math.sin(0.2), 0], [0.5**0.5, 0, 0, 0.5**0.5]
    place(env, base_pos_w=[1.42, 0, -0.3], base_quat_w=[leaning, facing_left])
    ahead, beside = terms.height_scan(env.view()).reshape(2, 4, 4)
    assert ahead == pytest.approx(np.repeat([0.06, 0.06, 0.06, 0], 4).reshape(4, 4))
    assert beside == pytest.approx(np.tile([0, 0.06, 0.06, 0.06], (4, 1)))
    expected = [[1, 0, 0, 0.34], [0, -1, -math.pi / 2, 0.34]]
    assert terms.goal(env.view()) == pytest.approx(np.array(expected))


def test_contact_flags_agree_with_mujocos_forces():
    env, rng = bee(envs=400, terrain=STAIRS), np.random.default_rng(0)
    x, lift = rng.uniform(1.35, 1.6, 400), rng.uniform(0, 0.1, 400) * rng.integers(2, size=400)
    place(env, base_pos_w=np.stack([x, 0 * x, lift - 0.3005], -1))
    model = physics_model(BEE, STAIRS)
    data, touching = mujoco.MjData(model), []
    for pos in env.sim.state.base_pos_w:
        data.qpos[:3] = pos
        mujoco.mj_forward(model, data)
        touching.append(model.geom("left_tyre").id in data.contact.geom)
    assert 0.3 < np.mean(touching) < 0.9
    assert np.mean(terms.wheel_contact(env.view())[:, 0] == touching) > 0.97


@given(st.integers(1, 8))
def test_goals_lie_up_the_stairs_and_robots_face_them(rise_cm):
    terrain = Tiles((Course((rise_cm / 100,) * 6),))
    env = mujoco_env(32, task=BEE, terrain=terrain)
    memory = env.episode.memory
    up = (memory["goal_w"] - memory["centre_w"])[:, 2]
    assert memory["rise_m"] == pytest.approx(rise_cm / 100)
    assert np.all((up > rise_cm / 100 - 1e-9) & (up < 0.205))
    assert abs(terms.goal(env.view())[:, 2]).max() <= math.radians(3)


@pytest.mark.parametrize(
    ("x", "z", "pitch", "arrives"),
    [(1.7, -0.24, 0, True), (1.44, -0.3, 0, False), (1.7, -0.24, 0.7, False)],
)
def test_arriving_takes_half_a_second_upright_on_the_goals_own_tread(x, z, pitch, arrives):
    env, flags = bee({"goal.ahead_m": 1.6}, terrain=STAIRS), []
    for _ in range(25):
        still = {"com_lin_vel_w": [0] * 3, "base_ang_vel_b": [0] * 3}
        quat = [math.cos(pitch / 2), 0, math.sin(pitch / 2), 0]
        place(env, base_pos_w=[x, 0, z], base_quat_w=quat, **still)
        act(env, IDLE)
        flags.append(env.last.arrived[0])
    assert flags == [False] * 24 + [arrives]
    assert (env.last.reward[0] > 4) == arrives


def test_nothing_survives_a_reset():
    env = mujoco_env(4, {"episode_s": 0.1}, BEE)
    act(env, [1, 1, 1, 1], steps=12)
    fresh = env.episode.age == 0
    while not fresh.any():
        act(env, [1, 1, 1, 1])
        fresh = env.episode.age == 0
    for name in ("power_w", "settled_s", "boost_s"):
        assert not env.episode.memory[name][fresh].any()
    assert (env.episode.memory["thrust_n"][fresh] < 0.18 * WEIGHT_N).all()


def test_a_switch_jumps_to_the_ceiling_at_a_step_and_stays_for_three_seconds():
    env, ratios = bee({"policy.thrust": "switch_0.31"}, terrain=STAIRS), []
    for x in [0] * 20 + [1.41] + [0] * 170:
        place(env, base_pos_w=[x, 0, -0.3], base_quat_w=[1, 0, 0, 0], base_ang_vel_b=[0, 0, 0])
        act(env, IDLE)
        ratios.append(env.sim.thrust_n[0, -1].sum() / WEIGHT_N)
    assert [ratios[step] for step in (19, 40, 168, 190)] == pytest.approx(
        [0.31, 0.55, 0.55, 0.31], abs=0.003
    )


def test_a_thrust_rule_is_part_of_the_policy_and_travels_in_its_file(tmp_path):
    learned = constant_policy(IDLE, task=BEE)
    fixed = replace(
        learned, contract=BEE.contract_under(BEE.resolve({"policy.thrust": "fixed_0.55"}))
    )
    (tmp_path / "fixed.onnx").write_bytes(to_onnx(fixed))
    loaded = load_policy(tmp_path / "fixed.onnx", BEE.contract)
    assert loaded.id == fixed.id != learned.id
    suite = write_suite(tmp_path, "scenarios: {a: {set: {episode_s: 0.5}}}")
    (idle,), (held,) = (traces(policy, suite, 1, BEE) for policy in (learned, loaded))
    assert idle.memory["thrust_n"][-1].sum() < 0.1
    assert held.memory["thrust_n"][-1].sum() == pytest.approx(0.55 * WEIGHT_N, rel=0.01)


def test_a_wheel_sinks_about_a_centimetre_into_foam():
    env = bee({"reset.thrust_ratio": 0}, terrain=Tiles((Course((0.08, 0.09), soft_top=True),)))
    place(env, base_pos_w=[2.5, 0, 0.06])
    act(env, IDLE, steps=25)
    assert 0.005 < 0.06 - env.sim.state.base_pos_w[0, 2] < 0.02


def test_the_files_choices_are_the_thrust_rules_in_order():
    assert BEE.schema["policy.thrust"].choices == tuple(terms.THRUST_RULES)


def test_the_files_pwm_curve_is_the_bench_curve():
    thrust_n, pulse_us = np.transpose(BEE.robot.pwm_curve[:-1])
    assert power.pwm_us(thrust_n) == pytest.approx(pulse_us, abs=0.5)


def test_it_keeps_the_ids_of_stored_runs_and_policies():
    assert (BEE.model_id, BEE.reward_id) == ("3643f21e70ede18d", "")
    assert digest(BEE.contract.to_json()) == "1a3c415d7aff36e2"
    assert load_suite("steps", BEE).id == "3df3404665f3df1d"
    assert load_suite("hardware", BEE).id == "6cb95819b26cd482"
    assert sweep_id("doublebee", sampler="tpe") == "ec40b8e6c99ff493"

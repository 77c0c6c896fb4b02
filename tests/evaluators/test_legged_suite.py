"""The suite `legged`: its sizes, its ground, its faults, and what counts as progress."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest

from tests.own_robot import cart, driver, mjcf
from tests.sims.walker import JOINTS, walker
from tests.support import configure, extending, mujoco_env, traces, write_suite
from wq_common.errors import WqError
from wq_evaluators.judging.judge import Exam
from wq_evaluators.suites.files import load_suite
from wq_evaluators.suites.trained import trained_ranges, trained_shares
from wq_tasks.arrays import Backend
from wq_tasks.catalog import get_task
from wq_tasks.robots.legs import legs_of
from wq_tasks.sims.mujoco_model import physics_model
from wq_tasks.terrain.ground import Tiles
from wq_tasks.terrain.surface import surface
from wq_tasks.terrain.tiles import Lane
from wq_tasks.world import with_optional_keys

COMMANDS = {"forward_m_s": [-1, 1], "yaw_rate_rad_s": [-1, 1]}


def ladders(task, suite="legged", **options):
    found = {}
    for scenario in load_suite(suite, task, **options).scenarios:
        if scenario.rung:
            found.setdefault(scenario.rung.axis, []).append(scenario.rung.severity)
    return found


def env_with(task, keys, envs=1):
    return mujoco_env(envs, keys, with_optional_keys(task, keys), training=False)


@pytest.mark.once
def test_ladders_follow_a_robots_size_and_what_its_task_has(tmp_path):
    own, humanoid = walker(tmp_path, commands=COMMANDS), get_task("G1-Velocity-Rough-v0")
    legs = legs_of(own.robot)
    assert legs.length_m == pytest.approx(0.3 * np.cos(0.7) + 0.02, abs=1e-3)
    assert [JOINTS[i] for i in legs.knees] == ["fl_knee", "fr_knee", "hl_knee", "hr_knee"]
    assert len(legs.joints) == 8
    knees = [humanoid.robot.joints[i].name for i in legs_of(humanoid.robot).knees]
    assert knees == ["left_knee_joint", "right_knee_joint"]

    small, large = ladders(own), ladders(humanoid)
    assert (small["stairs_up"][0], large["stairs_up"][0]) == (1.6, 4)
    assert (small["payload"][0], large["payload"][0]) == (1, 4)
    assert (small["turn_on_spot"][0], large["turn_on_spot"][0]) == (0.56, 0.35)
    assert small["slope_up"] == large["slope_up"]
    assert large.keys() - small.keys() == {
        "sideways_speed",
        "scan_noise",
        "scan_offset",
        "scan_loss",
    }


def test_ladders_go_on_to_the_end_of_their_axes(tmp_path):
    text = (
        "set: {delay.action_steps: 4}\nladders: {friction: [0.1], action_delay: [40], slope: [30]}"
    )
    assert ladders(cart(tmp_path), write_suite(tmp_path, text), to_the_end=True) == {
        "friction": [0.1, 0.06, 0.036, 0.022, 0.013, 0.01],
        # The suite's own delay leaves room for six steps.
        "action_delay": [40, 60, 80, 100, 120],
        "slope": [30],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ladders: {slope_up: [60]}", "slope_up: 60 deg is outside 0 to 45"),
        ("ladders: {latency: [7]}", "7 ms is not a multiple of the 5 ms"),
        ("ladders: {weak_motor: [50]}", "no scenarios or ladders for cart"),
        ("scenarios: {lame: {set: {physics.knee_strength: 0.5}}}", "stands on no leg"),
    ],
)
def test_a_rung_that_cannot_be_played_is_refused(tmp_path, text, message):
    with pytest.raises(WqError, match=message):
        load_suite(write_suite(tmp_path, text), cart(tmp_path))


@pytest.mark.parametrize("gain", [0, 1])
def test_terrain_is_scored_by_progress_and_standing_still_fails(tmp_path, gain):
    task, text = cart(tmp_path), "pace_m_s: 1\nset: {episode_s: 3}\nladders: "
    text += (
        "{stairs_up: [0.5, 20], slope_down: [1], top_speed: [0.6], hard_stop: [1], payload: [1]}"
    )
    policy, suite = driver(task), write_suite(tmp_path, text)
    ((weight, bias),) = policy.network.layers
    policy = replace(policy, network=replace(policy.network, layers=((gain * weight, bias),)))
    objective = Exam(task, load_suite(suite, task)).task.objective
    played = traces(policy, suite, 1, task)
    coped = [objective.coped(trace) for trace in played]
    assert sum(coped) == 5 * gain
    raced = sorted(objective.score(t) for t in played if t.settings["progress.distance_m"])
    # The wall lets it cover only the way up to its foot.
    assert raced == pytest.approx([0.1 * gain, gain, gain], abs=0.08)
    if gain:
        stop = next(trace for trace in played if trace.settings["command.stop_after_s"] == 3)
        for signal, error in (("com_lin_vel_b", [0.3, 0, 0]), ("base_ang_vel_b", [0, 0, 0.6])):
            faulty = stop.signals._replace(**{signal: getattr(stop.signals, signal) + error})
            assert not objective.coped(replace(stop, signals=faulty))


def test_heights_and_friction_of_a_lane_are_those_that_mujoco_meets(tmp_path):
    task, terrain = cart(tmp_path), Tiles((Lane((0.55, 0.62, 1.3), (0, -0.2, 0.1, 0.3), 0.07),))
    model = physics_model(task, terrain)
    data, points = mujoco.MjData(model), np.random.default_rng(0).uniform(-4, 4, (300, 2))
    points[:50, 0] = np.linspace(0.501, 0.7, 50)
    data.qpos[2] = 9
    mujoco.mj_forward(model, data)
    down, hit = np.array([0, 0, -1.0]), np.zeros(1, np.int32)
    met = [5 - mujoco.mj_ray(model, data, np.r_[xy, 5], down, None, 1, -1, hit) for xy in points]
    assert surface(terrain, Backend()).height_m(*points.T) == pytest.approx(met)

    model = physics_model(task, Tiles((Lane((0.5, 2), (0, 0, 0), 0.07),)))
    data = mujoco.MjData(model)
    data.qpos[:3] = 0.5, 0, task.robot.standing_height_m - 0.002
    mujoco.mj_forward(model, data)
    assert {(c.pos[0] > 0.5, round(c.friction[0], 3)) for c in data.contact} == {(1, 0.07), (0, 1)}
    assert terrain.only_in_mujoco == "a slippery patch"


def test_a_weak_knee_and_friction_act_on_the_legs_alone(tmp_path):
    task, keys = walker(tmp_path), {"physics.knee_strength": 0.1, "physics.leg_friction_nm": 0.4}
    env, weak = env_with(task, keys, envs=16), set()
    env.step(np.full(env.action.shape, 0.3))
    for model, strength in zip(env.sim._models, env.sim.drives.strength, strict=True):
        (knee,) = np.flatnonzero(strength != 1)
        weak.add(JOINTS[knee])
        assert model.actuator_forcerange[:, 1] == pytest.approx(30 * strength)
        assert model.actuator_gainprm[:8, 0] == pytest.approx(30 * strength[:8])
        assert [model.joint(name).frictionloss[0] for name in JOINTS] == [0.4] * 8 + [0] * 3
    assert weak == {"fl_knee", "fr_knee", "hl_knee", "hr_knee"}


def test_a_target_is_late_by_whole_physics_steps_on_top_of_the_robots_own(tmp_path):
    env = env_with(cart(tmp_path, robot={"delay_s": 0.005}), {"delay.physics_steps": 5}, envs=2)
    configure(env, rows=slice(1, 2))
    sent = []
    for action in (0, 1, 1):
        env.step(np.full(env.action.shape, action))
        sent.append(env.sim.targets[..., 1].copy())
    assert (np.concatenate(sent, 1) > 0).argmax(1).tolist() == [4 + 6, 4 + 1]


def test_faults_of_a_scan_reach_its_rays_and_nothing_else(tmp_path):
    task = cart(tmp_path, observations=["projected_gravity", "height_scan"])

    def error(key, size):
        sound, faulty = (
            env_with(task, {"noise.scale": 0, key: value}, 16).last.actor_obs for value in (0, size)
        )
        assert (sound == faulty)[:, :3].all()
        return (faulty - sound)[:, 3:].round(9)

    assert error("noise.scan_error_m", 0.2).std(1) == pytest.approx([0.2 / 3**0.5] * 16, rel=0.15)
    assert {tuple({*row}) for row in error("noise.scan_offset_m", 0.1)} == {(-0.1,), (0.1,)}
    lost = error("noise.scan_loss", 0.3)
    assert ({*lost.ravel()}, lost.mean()) == ({0, 1}, pytest.approx(0.3, abs=0.03))


def test_a_mirrored_command_goes_either_way(tmp_path):
    keys = {"mirror_fraction": 0.5, "standing_fraction": 0, "sideways_m_s": 1, "yaw_rate_rad_s": 2}
    env = env_with(cart(tmp_path), {"command": keys | {"forward_m_s": 3}}, 16)
    assert {*map(tuple, env.episode.command)} == {(3, 1, 2), (3, -1, -2)}


@pytest.mark.once
def test_a_policys_trained_ranges_cover_its_stairs_and_commands():
    task = get_task("Go2-Velocity-Rough-v0")
    met = trained_ranges(task.resolve(), task)
    assert (met["stairs_up"], met["top_speed"], met["drop"]) == ([0, 12], [-1, 1], [8, 8])
    assert trained_shares(task.resolve(), task)["slope_down"] == pytest.approx(0.1)
    assert "weak_motor" not in met


@pytest.mark.once
def test_robustness_is_scaled_only_for_a_robot_too_light_for_its_loads(tmp_path):
    light = mjcf().replace('mass="6"', 'mass="0.3"')
    for model, payload, lightest in ((None, 3, -1), (light, 0.37, -0.12)):
        task = cart(tmp_path, model)
        assert ladders(task, "robustness")["payload"][0] == payload
        mild = load_suite("robustness", task).scenarios[1]
        assert mild.settings["physics.added_mass_kg.low"] == lightest


@pytest.mark.parametrize(
    ("axis", "key", "drawn", "met"),
    [
        ("drop", "reset.lift_m", [0, 0.05], [0, 5]),
        ("com_left", "physics.com_left_m", [0, 0.02], [0, 2]),
        ("latency", "delay.physics_steps", [0, 2], [0, 10]),
        ("weak_motor", "physics.knee_strength", [0.5, 1], [50, 100]),
    ],
)
def test_a_policy_may_have_trained_with_keys_that_its_judge_lacks(tmp_path, axis, key, drawn, met):
    plain = extending(
        tmp_path,
        str(get_task("Go1-Velocity-v0").robot.mjcf.with_name("robot.yaml")),
        observations=["joint_pos"],
    )
    assert f"{key}.low" not in plain.schema
    settings = with_optional_keys(plain, {key: drawn}).resolve({key: drawn})
    assert trained_ranges(settings, plain)[axis] == met

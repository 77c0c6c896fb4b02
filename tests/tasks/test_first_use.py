"""From a user's files, through `wq init`, to what is judged. Only a draft's `todo` is deleted."""

import json
import os

import mujoco
import numpy as np
import pytest
import trimesh

import wq_lab
from tests.model_files import FLOOR, RADIUS_M, driven, joint, link, mjcf, saved, urdf
from tests.support import STILL_START, table, write_suite
from tests.trainer_logs import LOSSLESS, MOTOR, RANGES, init, settled, trolley
from wq_common.errors import WqError
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_evaluators.policies.policy import Policy
from wq_onboard.networks import Mlp
from wq_tasks.catalog import get_task

SLIDES = 'priority="1" friction="0.01"'
GAZEBO_SKID = '<gazebo reference="skid"><mu1>0.01</mu1></gazebo>'


def drafted(folder, text, name=None):
    wq_lab.init(saved(folder, text, name), folder / "task.yaml")
    return settled(folder / "task.yaml")


def judged(folder, gain, suite, episodes):
    """Return the episodes of a policy whose every action is `gain` times the forward command."""
    contract = get_task(folder / "task.yaml").contract
    weight, ones = np.outer([gain, 0, 0], np.ones(4)).astype(np.float32), np.ones(3, np.float32)
    network = Mlp(((weight, np.zeros(4, np.float32)),), "elu", 0 * ones, ones)
    (folder / "p.onnx").write_bytes(to_onnx(Policy("p", network, contract)))
    wq_lab.evaluate(
        folder / "p.onnx", folder / "task.yaml", suite, folder / "run", episodes=episodes
    )
    return table(folder / "run", "episodes")


DC_MOTOR = {
    "class_type": "isaaclab.actuators:DCMotor",
    "saturation_effort": 3,
    "actuator_effort_limit": 3,
    "actuator_velocity_limit": 4,
}


@pytest.mark.parametrize(
    ("motor", "m_s"),
    [
        ({}, 0.5),
        ({"joint_velocity_limit": 2}, 0.16),
        ({"viscous_friction": 0.1}, 0.5 * 0.4 / (0.4 + 0.1)),
        (DC_MOTOR, 0.32),
    ],
)
def test_a_log_is_judged_with_its_own_motors_and_not_the_models_losses(tmp_path, motor, m_s):
    changes = LOSSLESS | {f"{MOTOR}.{key}": value for key, value in motor.items()}
    init(tmp_path, changes, trolley('damping="0.3" frictionloss="0.2"'))
    errors = judged(tmp_path, 1 / (8 * 0.08), "cruise", 1).planar_vel_mae
    assert 0.5 - errors[0] == pytest.approx(m_s, abs=0.01)


def test_keeping_still_is_judged_on_the_commands_that_training_ended_with(tmp_path):
    curriculum = {"func": "my_lab:widen_commands", "params": {}}
    limits = RANGES | {"lin_vel_x": [-1, 1], "ang_vel_z": [0, 0]}
    init(tmp_path, {"commands.go.limit_ranges": limits, "curriculum.wider": curriculum})
    short = {"set": STILL_START | {"episode_s": 0.1}, "scenarios": {"short": {}}}
    suite = write_suite(tmp_path, json.dumps(short))
    assert judged(tmp_path, 0, suite, 512).score.mean() == pytest.approx(0.5, abs=0.04)


def test_a_urdfs_speed_limits_hold_for_its_wheels_and_both_fingers(tmp_path):
    def finger(name, y, more=""):
        limit = '<limit lower="-0.1" upper="0.1" effort="9" velocity="0.05"/>'
        return link(name, 0.1) + joint(name, "prismatic", f"0.1 {y} 0.05", limit + more)

    hand = finger("thumb", 0.05) + finger("index", -0.05, '<mimic joint="thumb" multiplier="-1"/>')
    wheel = '<limit effort="4" velocity="2.5"/>'
    task = drafted(tmp_path, urdf(hand + GAZEBO_SKID, port=wheel, starboard=wheel))
    state = driven(task, [0.3, 1, 1], steps=25)
    assert state.com_lin_vel_w[0, 0] == pytest.approx(2.5 * RADIUS_M, rel=0.02)
    assert state.joint_pos[0, [0, -1]] == pytest.approx([0.025, -0.025], abs=1e-3)


@pytest.mark.parametrize("none", ["0", "-1", "1e16", "1.79769e+308", "inf"])
def test_a_urdfs_ways_of_saying_no_limit_leave_its_wheels_free(tmp_path, none):
    wheel = f'<limit effort="{none}" velocity="{none}"/>'
    task = drafted(tmp_path, urdf(GAZEBO_SKID, port=wheel, starboard=wheel))
    assert driven(task, [1, 1]).com_lin_vel_w[0, 0] == pytest.approx(5 * RADIUS_M, rel=0.01)


def plain_loop(text, controls, seconds):
    """Return the state of the file as it is, from its first keyframe."""
    model = mujoco.MjModel.from_xml_string(text)
    model.opt.timestep = 0.001
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    data.ctrl = controls
    mujoco.mj_step(model, data, round(seconds * 1000))
    return data


def test_a_multirotor_with_no_joints_climbs_and_turns_as_in_a_plain_loop(tmp_path):
    corners = {"a": (1, 1), "b": (-1, 1), "c": (-1, -1), "d": (1, -1)}
    sites = "".join(f'<site name="{n}" pos="{x / 8} {y / 8} 0"/>' for n, (x, y) in corners.items())
    rotors = "".join(
        f'<motor site="{n}" gear="0 0 2 0 0 {x * y / 25}" ctrlrange="0 3"/>'
        for n, (x, y) in corners.items()
    )
    text = f"""<mujoco><option density="1.2"/><worldbody><body pos="0 0 0.02"><freejoint/>
      <geom type="box" size="0.1 0.1 0.02" mass="1"/>{sites}</body></worldbody>
      <actuator>{rotors}</actuator></mujoco>"""
    action = np.array([0.1, 0, 0.1, 0])
    state = driven(drafted(tmp_path, text), action, steps=40)
    plain = plain_loop(text, 1.5 + 1.5 * action, 0.8)
    assert plain.qpos[2] > 0.8
    assert [*state.base_pos_w[0], *state.base_quat_w[0]] == pytest.approx(plain.qpos, abs=0.01)


WHEEL_SERVOS = '<velocity joint="port" kv="0.2"/><velocity joint="starboard" kv="0.2"/>'
STRUT = """<body name="strut" pos="-0.15 0 0">
  <joint name="strut" type="slide" axis="0 0 -1" range="0 0.2" armature="0.1"/>
  <geom size="0.02" pos="0 0 -0.06" mass="0.1" {}/></body>"""


@pytest.mark.parametrize(("action", "target_m"), [(0, 0.03), (1, 0.06)])
def test_a_robot_stands_in_its_keyframe_and_within_its_servos_range(tmp_path, action, target_m):
    top = f"""<actuator><position joint="strut" kp="900" kv="40" ctrlrange="0 0.06"/>{WHEEL_SERVOS}
      </actuator><keyframe><key qpos="0 0 0.11 1 0 0 0 0 0 0.03"/></keyframe>"""
    text = mjcf(top, world=FLOOR.format(""), base=STRUT.format(SLIDES))
    state = driven(drafted(tmp_path, text), [action, 0, 0])
    plain = plain_loop(text, [target_m, 0, 0], 1.5)
    assert state.joint_pos[0, 0] == pytest.approx(plain.joint("strut").qpos[0], abs=1e-3)
    assert state.base_pos_w[0, 2] == pytest.approx(plain.qpos[2], abs=1e-3)


def test_a_joint_that_cannot_be_at_zero_starts_at_its_nearest_limit(tmp_path):
    knee = link("knee", 0.1) + joint("knee", "revolute", more='<limit lower="-2" upper="-0.8"/>')
    assert drafted(tmp_path, urdf(knee)).robot.joints[0].default_pos == -0.8


def test_a_cart_with_a_ball_jointed_linkage_drives_as_in_a_plain_loop(tmp_path):
    linkage = """<body pos="0 0 0.05"><joint name="crank" axis="0 1 0" damping="0.01"/>
      <geom type="capsule" size="0.01" fromto="0 0 0.02 0 0 0.1"/>
      <body name="rod" pos="0 0 0.1"><joint type="ball" damping="0.01"/>
        <geom type="capsule" size="0.01" fromto="0 0 0 0.1 0 0"/></body></body>"""
    top = f"""<equality><connect body1="rod" body2="hull" anchor="0.1 0 0"/></equality>
      <actuator>{WHEEL_SERVOS}</actuator>"""
    text = mjcf(top, world=FLOOR.format(""), base=linkage, skid=SLIDES)
    speed = driven(drafted(tmp_path, text), [1, 1]).com_lin_vel_w[0, 0]
    assert speed == pytest.approx(plain_loop(text, [5, 5], 1.5).qvel[0], abs=0.005)
    assert speed == pytest.approx(5 * RADIUS_M, abs=0.01)


MESHES = '<mesh name="a" file="../meshes/box.stl"/><mesh name="b" file="../meshes/box.ply"/>'
LOADED = mjcf(
    '<include file="parts/assets.xml"/>',
    base='<geom type="mesh" mesh="a" mass="1"/><geom type="mesh" mesh="b" mass="1"/>',
)


@pytest.mark.parametrize("name", ["my röbot #2", os.fsdecode(b"M\xfcller")], ids=ascii)
@pytest.mark.parametrize(
    ("file", "text", "kg"),
    [
        ("a.xml", LOADED, 5.65),
        ("a.mjcf", LOADED, 5.65),
        ("urdf/a.urdf", urdf(hull='<mesh filename="package://a/meshes/box.stl"/>'), 3.6),
        ("urdf/a.urdf", urdf(hull='<mesh filename="../meshes/box.ply"/>'), 3.6),
    ],
    ids=range(4),
)
def test_a_model_and_its_files_are_read_in_a_folder_of_any_name(tmp_path, name, file, text, kg):
    saved(tmp_path / name, f"<mujoco><asset>{MESHES}</asset></mujoco>", "parts/assets.xml")
    (meshes := tmp_path / name / "meshes").mkdir()
    for kind in ("stl", "ply"):
        (meshes / f"box.{kind}").write_bytes(trimesh.creation.box([0.05] * 3).export(None, kind))
    assert drafted(tmp_path, text, f"{name}/{file}").robot.weight_n == pytest.approx(kg * 9.81)
    meshes.rename(tmp_path / "elsewhere")
    with pytest.raises(WqError, match=r"opening file .*box\."):
        settled(tmp_path / "task.yaml")

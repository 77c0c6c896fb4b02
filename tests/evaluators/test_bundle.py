"""`wq export`: the bundle, its runtime, and its safe stop."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import pytest

import wq_lab
import wq_onboard
from tests.own_robot import TASK, cart, mjcf
from tests.support import (
    STILL_START,
    VELOCITY,
    mujoco_env,
    traces,
    write_suite,
)
from wq_common.errors import WqError
from wq_evaluators.export.episodes import readings
from wq_evaluators.export.write import write_bundle
from wq_evaluators.policies.load import load_policy
from wq_evaluators.policies.mlp import build_network
from wq_evaluators.policies.npz import to_npz
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_evaluators.policies.policy import Policy, Training
from wq_onboard import Controller
from wq_onboard.controller import _read_network
from wq_tasks.arrays import Backend
from wq_tasks.robots.actuators import Drives
from wq_tasks.sims.mujoco_model import physics_model
from wq_tasks.terrain.ground import Plane


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A GRU with a normaliser, on a task with history, a mix, limits and a term for the caller."""
    folder, rng = tmp_path_factory.mktemp("cart"), np.random.default_rng(0)
    wheels = {"drive": "velocity", "joints": ".*wheel", "scale": 10, "clip": [-4, 4]}
    task = cart(
        folder,
        observations=[
            *TASK["observations"],
            "base_height",
            {"term": "clock", "params": {"period_s": 1}},
        ],
        history={"length": 3, "layout": "time"},
        actions=[wheels | {"mix": [[1, 1], [1, -1]] * 2}, {"joints": "arm", "scale": 0.5}],
    )
    cell = [rng.normal(0, 0.3, shape) for shape in ((18, task.contract.obs_width), (18, 6), 18, 18)]
    layers = [(rng.normal(0, 0.6, (n, m)), rng.normal(0, 0.3, n)) for n, m in ((8, 6), (3, 8))]
    policy = Policy("gru", build_network([cell], layers, "gelu", 0.1, 2.0), task.contract)
    (folder / "gru.onnx").write_bytes(to_onnx(policy))
    bundle = wq_lab.export(folder / "gru.onnx", folder / "my bundle", task=folder / "cart.yaml")
    return task, policy, bundle


def test_plain_mujoco_driven_through_the_bundle_follows_the_evaluator(exported, tmp_path):
    task, policy, bundle = exported
    command = {"forward_m_s": 0.5, "standing_fraction": 0}
    world = {**STILL_START, "noise.scale": 0, "command": command}
    (trace,) = traces(policy, write_suite(tmp_path, f"scenarios: {{a: {{set: {world}}}}}"), 1, task)

    controller, model = Controller(bundle), physics_model(task, Plane())
    data = mujoco.MjData(model)
    joints = [data.joint(name) for name in controller.joints]
    data.qpos[2], data.joint("arm").qpos = trace.signals.base_pos_w[0, 2], 0.3
    poses, targets = [], []
    for _ in range(trace.steps):
        given = {
            "quat_wxyz": data.qpos[3:7],
            "ang_vel_b": data.qvel[3:6],
            "joint_pos": [joint.qpos[0] for joint in joints],
            "joint_vel": [joint.qvel[0] for joint in joints],
            "command": [0.5, 0, 0],
            "term.base_height": data.qpos[2],
        }
        poses.append([*data.qpos[:7], *given["joint_pos"]])
        sent = controller.step(given, data.time, data.time + 0.001)
        targets.append(sent.target)
        data.ctrl = sent.target
        mujoco.mj_step(model, data)
        torque = sent.torque_nm(given["joint_pos"], given["joint_vel"])
        assert torque == pytest.approx(data.actuator_force)
        mujoco.mj_step(model, data, task.substeps - 1)

    signals = trace.signals
    wanted = np.hstack([signals.base_pos_w, signals.base_quat_w, signals.joint_pos])
    assert np.array(poses) == pytest.approx(wanted, abs=1e-4)
    assert abs(wanted[-1] - wanted[0]).max() > 1
    assert abs(np.array(targets)[:, :4]).max() == 4


def test_the_runtime_needs_nothing_but_numpy(exported, tmp_path):
    site = Path(np.__file__).parents[1]
    for part in site.glob("numpy*"):
        (tmp_path / part.name).symlink_to(part)
    # -S leaves out site-packages, and -I the environment's path.
    program = f"""
import importlib.util, runpy, sys
sys.path += [{str(tmp_path)!r}, {str(exported[2])!r}]
assert not any(map(importlib.util.find_spec, ["mujoco", "scipy", "wq_onboard", "wq_common"]))
from wq_runtime import Command, Controller
runpy.run_module("wq_runtime", run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-ISc", program], capture_output=True, text=True)
    assert "test vectors are met" in done.stdout, done.stderr


def test_the_runtime_is_a_verbatim_copy_of_the_package_that_judges(exported):
    def sources(folder):
        return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.py")}

    assert sources(exported[2] / "wq_runtime") == sources(Path(wq_onboard.__file__).parent)


@pytest.mark.parametrize(("gates", "depth"), [(0, 0), (3, 1), (3, 2), (4, 1), (4, 3)])
def test_the_runtime_reads_the_judged_network_to_the_bit(tmp_path, gates, depth):
    rng, contract = np.random.default_rng(gates + depth), VELOCITY.contract
    width, rows = 24, 24 * gates
    shapes = (rows, width), (rows, width), rows, rows
    cells = [[rng.normal(size=shape) for shape in shapes] for _ in range(depth)]
    layers = [(rng.normal(size=(n, m)), rng.normal(size=n)) for n, m in ((40, width), (4, 40))]
    judged = build_network(cells, layers, "tanh", *rng.uniform(1, 2, (2, width)))
    (tmp_path / "policy.npz").write_bytes(to_npz(judged, contract))

    read = _read_network(tmp_path, contract)
    assert read.fingerprint() == judged.fingerprint()
    given = rng.standard_normal((1, width), np.float32), judged.initial_state[None] + 0.5
    assert all(map(np.array_equal, read.step(*given), judged.step(*given)))
    with pytest.raises(WqError, match="not exported with this contract"):
        _read_network(tmp_path, replace(contract, action_clip=7.0))


def test_a_run_exports_its_winner_under_the_task_that_it_kept(exported, tmp_path):
    onnx, run = exported[2] / "policy.onnx", tmp_path / "run"
    # Under another name, the task is still one that the policy fits.
    renamed = shutil.copy(exported[2].parent / "cart.yaml", exported[2].parent / "other.yaml")
    wq_lab.evaluate(onnx, renamed, "cruise", run, episodes=1)
    (run / "best").mkdir()
    shutil.copy(onnx, run / "best")
    assert Controller(wq_lab.export(run, tmp_path / "out")).outputs[-1] == "arm"


def test_its_numpy_and_onnx_files_are_the_policy(exported):
    task, policy, bundle = exported
    for name in ("policy.npz", "policy.onnx"):
        assert load_policy(bundle / name, task.contract).id == policy.id


@pytest.mark.parametrize(
    ("fault", "stamp_s", "reason"),
    [
        ({}, 0.9, "stale"),
        ({}, 1.2, "stale"),
        ({}, 0.97, "stale"),
        ({}, np.nan, "stale"),
        ({"joint_vel": [0, 0, np.nan, 0, 0]}, 1, "joint_vel is not finite"),
        ({"command": [np.inf, 0, 0]}, 1, "command is not finite"),
        ({"joint_pos": 0.0}, 1, "not given as 5 numbers"),
        ({"term.base_height": None}, 1, "term.base_height"),
        ({"quat_wxyz": [0, 0, 0, 0]}, 1, "unit quaternion"),
        ({"quat_wxyz": [0, 1, 0, 0]}, 1, "fallen"),
        ({"joint_pos": [0, 0, 0, 0, np.degrees(0.3)]}, 1, "joint_pos of arm is 17.1887"),
        ({"joint_vel": [0, 0, 0, 0, np.degrees(3)]}, 1, "joint_vel of arm"),
        ({"ang_vel_b": [0, 0, np.degrees(1)]}, 1, "ang_vel_b of z"),
    ],
)
def test_bad_readings_stop_it_until_it_is_reset(exported, fault, stamp_s, reason):
    task, _, bundle = exported
    controller, good = Controller(bundle), readings(mujoco_env(1, task=task))
    first = controller.step(good, 0.98, 0.98)
    for command in (controller.step(good | fault, stamp_s, 1), controller.step(good, 1.02, 1.02)):
        assert reason in command.stopped
        assert command.torque_nm([np.nan] * 5, [1, -1, 100, np.nan, 2]) == pytest.approx(
            [-0.3, 0.3, -6, 0, -1]
        )
    controller.reset()
    again = controller.step(good, 0, 0)
    assert again.stopped is None
    assert np.array_equal(again.target, first.target)


def test_an_action_that_is_not_finite_stops_it(exported):
    huge = readings(mujoco_env(1, task=exported[0])) | {"term.base_height": 1e300}
    assert "action is not finite" in Controller(exported[2]).step(huge, 0, 0).stopped


@pytest.mark.parametrize(
    ("hz", "steps"), [(5, 1), (25, 6), (40, 34), (60, 80), (100, 13), (500, 7)]
)
def test_a_wrong_rate_stops_it_unless_it_is_not_paced(exported, hz, steps):
    good = readings(mujoco_env(1, task=exported[0]))
    paced, free = Controller(exported[2]), Controller(exported[2], paced=False)
    for now_s in np.arange(steps + 1) / hz:
        stopped = paced.step(good, now_s, now_s).stopped
        assert free.step(good, now_s, now_s).stopped is None
    assert "the rate is wrong" in stopped


def test_jitter_a_slow_loop_and_a_late_step_do_not_stop_it(exported):
    controller, good = Controller(exported[2]), readings(mujoco_env(1, task=exported[0]))
    gaps_s = np.random.default_rng(0).uniform(0.015, 0.027, 300)
    gaps_s[100] = 0.06
    assert not any(controller.step(good, t, t).stopped for t in 1e6 + gaps_s.cumsum())


def test_commands_and_targets_are_held(tmp_path):
    actions = [
        {"drive": "velocity", "joints": ".*wheel", "scale": 10},
        {"joints": "arm", "scale": 9},
    ]
    task = cart(tmp_path, observations=["command"], actions=actions)
    network = build_network(
        [], [(np.eye(3), np.zeros(3)), (np.ones((5, 3)), np.zeros(5))], "identity"
    )
    trained = {"command.forward_m_s.low": 0.2, "command.forward_m_s.high": 0.4}
    policy = Policy("p", network, task.contract, training=Training("cart", "mujoco", 0, 1, trained))
    write_bundle(policy, task, tmp_path / "bundle")
    controller, good = Controller(tmp_path / "bundle"), readings(mujoco_env(1, task=task))
    for asked, given in (([-10, 0, 0], [0, 0, 0]), ([0.3, 0, 0],) * 2, ([10, 5, 0], [0.4, 0, 0])):
        command = controller.step(good | {"command": asked}, 0, 0)
        assert controller.obs[0] == pytest.approx(given)
        assert command.target[0] == pytest.approx(10 * given[0])
    end = task.robot.spec().compile().joint("arm").range[1]
    # It is held no nearer than where the servo gives all that it has, even at the joint's end.
    assert command.target[4] < 0.3 + 9 * 0.4
    torque = command.stiffness[4] * (command.target[4] - end)
    assert torque == pytest.approx(command.effort_limit_nm[4])


def test_torque_drives_dc_motors_rotors_and_the_quaternion_of_a_users_robot(tmp_path):
    fan = '<motor name="fan" site="top" gear="0 0 1 0 0 0" ctrlrange="0 20"/></actuator>'
    xml = (
        mjcf()
        .replace("</actuator>", fan)
        .replace("<freejoint/>\n", '<freejoint/><site name="top"/>')
    )
    motors = {"saturation_effort": {".*wheel": 4}, "free_speed": {".*wheel": 20}}
    robot = {"stiffness": {}, "damping": {"arm": 0, ".*wheel": 0.3}}
    task = cart(
        tmp_path,
        xml,
        robot | motors,
        observations=["base_quat"],
        actions=[
            {"drive": "torque", "joints": "arm", "scale": 9},
            {"drive": "velocity", "joints": ".*wheel", "scale": 30},
            {"drive": "thrust", "scale": 30},
        ],
    )
    network = build_network([], [(np.eye(4), np.zeros(4)), (np.ones((6, 4)), np.zeros(6))], "relu")
    write_bundle(Policy("p", network, task.contract), task, tmp_path / "bundle")
    controller, still = Controller(tmp_path / "bundle"), np.zeros(5)
    given = {"quat_wxyz": [1, 0, 0, 0], "ang_vel_b": [0, 0, 0], "command": [0, 0, 0]}
    command = controller.step(given | {"joint_pos": still, "joint_vel": still}, 0, 0)
    assert command.target == pytest.approx([6, 30, 30, 30, 30, 20])
    drives = Drives(task.robot.joints, Backend(), 1)
    for pos, vel in np.random.default_rng(0).normal(0, 25, (50, 2, 5)):
        assert command.torque_nm(pos, vel) == pytest.approx(
            drives.torque_nm(command.target[:5], pos, vel)[0]
        )
    with pytest.raises(WqError, match="no curve is known"):
        _ = command.pwm_us
    assert not controller.stop().target.any()

    curved = replace(task, robot=replace(task.robot, pwm_curve=((0, 900), (10, 1500), (30, 1900))))
    write_bundle(Policy("p", network, task.contract), curved, tmp_path / "curved")
    controller = Controller(tmp_path / "curved")
    assert controller.step(given | {"joint_pos": still, "joint_vel": still}, 0, 0).pwm_us == [1700]
    assert controller.stop().pwm_us == [900]


def test_a_built_in_task_exports_and_a_damaged_bundle_fails_its_check(published, tmp_path):
    checkpoint, out = published / "policies/velocity/model_2999.pt", tmp_path / "bundle"
    with pytest.raises(WqError, match="give its --task"):
        wq_lab.export(checkpoint, out)
    wq_lab.export(checkpoint, out, task=VELOCITY.name)
    assert Controller(out).check() < 1e-6
    with pytest.raises(WqError, match="is in use"):
        wq_lab.export(checkpoint, out, task=VELOCITY.name)
    wiring = out / "wiring.json"
    wiring.write_text(wiring.read_text().replace("base_ang_vel", "projected_gravity"))
    with pytest.raises(WqError, match="misses its test vectors"):
        Controller(out).check()


def test_nothing_is_written_if_the_runtime_cannot_follow_the_evaluator(tmp_path):
    biased = cart(tmp_path, settings={"noise.gyro_bias_rad_s": 1})
    ones = np.ones((biased.contract.action_width, biased.contract.obs_width))
    policy = Policy("p", build_network([], [(0.01 * ones, 0 * ones[:, 0])]), biased.contract)
    with pytest.raises(WqError, match="misses its test vectors"):
        write_bundle(policy, biased, tmp_path / "new/out")
    assert not list((tmp_path / "new").iterdir())


def test_a_pretrained_policy_exports_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out = wq_lab.export("pretrained/velocity/policy.onnx", "bundle", task=VELOCITY.name)
    assert Controller(out).check() < 1e-6

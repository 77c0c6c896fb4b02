"""Exports of networks that NumPy cannot run, standing up, and the C++ controllers' formats."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import yaml
from torch.jit._script import script

import wq_lab
from examples.mujoco_loop import Robot
from tests.own_robot import JOINTS, TASK, cart, driver
from tests.support import extending, mujoco_env
from wq_common.config import read_yaml
from wq_common.errors import WqError
from wq_evaluators.export.episodes import readings, stands
from wq_evaluators.export.networks import stateless_onnx
from wq_evaluators.export.write import write_bundle
from wq_evaluators.policies.checks import probe_obs
from wq_evaluators.policies.load import load_policy
from wq_evaluators.policies.mlp import build_network
from wq_evaluators.policies.onnx.writer import as_model
from wq_evaluators.policies.policy import Policy
from wq_evaluators.policies.torchscript import jit
from wq_onboard import Controller
from wq_onboard.graphs import open_session
from wq_tasks.catalog import get_task

LOOP = Path(__file__).parents[2] / "examples/mujoco_loop.py"
GO2 = "Go2-Velocity-v0"


def mlp(inputs, outputs):
    rng = np.random.default_rng(0)
    shapes = (8, inputs), (outputs, 8)
    return build_network([], [(rng.normal(0, 0.1, x), rng.normal(0, 0.1, x[0])) for x in shapes])


def policy_for(task):
    return Policy("p", mlp(task.contract.obs_width, task.contract.action_width), task.contract)


class Filling(torch.nn.Module):
    """A history that its first frame fills, and a counter that it branches on."""

    def __init__(self, width):
        super().__init__()
        self.head = torch.nn.Linear(3 * width, 5)
        self.past, self.first, self.steps = torch.ones(1, 3, width), True, 0

    def forward(self, obs):
        if self.first:
            self.past, self.first = obs.unsqueeze(1).repeat(1, 3, 1), False
        self.past = torch.cat([self.past[:, 1:], obs.unsqueeze(1)], 1)
        self.steps += 1
        return self.head(self.past.flatten(1)) * (0.2 if self.steps > 3 else 0.1)


class InPlace(torch.nn.Module):
    """As Isaac Lab exports an LSTM."""

    def __init__(self, width):
        super().__init__()
        self.rnn = torch.nn.LSTM(width, 5, 2)
        self.register_buffer("hidden", torch.zeros(2, 1, 5))
        self.register_buffer("cell", torch.zeros(2, 1, 5))

    def forward(self, obs):
        out, (hidden, cell) = self.rnn(obs.unsqueeze(0), (self.hidden, self.cell))
        self.hidden[:], self.cell[:] = hidden, cell
        return out[0]


def nested(width):
    return torch.nn.Sequential(Filling(width), torch.nn.Tanh())


class Passing(InPlace):
    def forward(self, obs, state: tuple[torch.Tensor, torch.Tensor]):
        out, state = self.rnn(obs.unsqueeze(0), state)
        return out[0], state


class Exotic(torch.nn.Module):
    def __init__(self, width):
        super().__init__()

    def forward(self, obs):
        return torch.lgamma(obs[:, :5].abs() + 1)


@pytest.mark.parametrize("kind", [nested, InPlace, Passing, Exotic])
def test_torchscript_becomes_a_graph_that_remembers_or_is_refused(tmp_path, kind):
    torch.manual_seed(0)
    task, out = cart(tmp_path), tmp_path / "out"
    jit.save(script(kind(task.contract.obs_width)), str(tmp_path / "policy.pt"))
    policy = load_policy(tmp_path / "policy.pt", task.contract)
    if kind is Exotic:
        with pytest.raises(WqError, match=r"cannot turn it into ONNX.*lgamma"):
            write_bundle(policy, task, out)
        return
    write_bundle(policy, task, out)
    assert Controller(out).check() < 1e-5
    assert load_policy(out, task.contract).start(1).size >= policy.start(1).size > 0
    assert stateless_onnx(policy) is None


@pytest.fixture
def encoded(tmp_path):
    """A policy that takes the present, and an encoder's view of the past."""
    past = {"term": "base_ang_vel", "name": "past", "history": 4}
    wiring = {
        "encoders": {"latent": {"file": "encoder.onnx", "inputs": {"obs": "past"}}},
        "inputs": {"obs": ["command", "latent"]},
    }
    task = cart(tmp_path, observations=["command", past], policy=wiring, action_clip=0.1)
    onnx.save(as_model(mlp(12, 2), 1e9), tmp_path / "encoder.onnx")
    onnx.save(as_model(mlp(5, 5), 1e9), tmp_path / "policy.onnx")
    return task, load_policy(tmp_path / "policy.onnx", task.contract)


def test_an_encoder_goes_into_the_bundle_which_then_needs_onnxruntime(
    encoded, tmp_path, monkeypatch
):
    (task, policy), out = encoded, tmp_path / "out"
    write_bundle(policy, task, out)
    assert Controller(out).check() < 1e-6
    assert load_policy(out, task.contract).id == policy.id
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(WqError, match="needs onnxruntime"):
        Controller(out)
    (out / "policy.onnx").write_bytes((tmp_path / "policy.onnx").read_bytes())
    with pytest.raises(WqError, match="not the one that was exported"):
        Controller(out)


def test_a_graph_for_cpp_has_one_input_fixed_shapes_and_the_clip(encoded):
    policy = encoded[1]
    session, obs = open_session(stateless_onnx(policy)), probe_obs(15)
    ports = [(x.name, x.shape) for x in session.get_inputs() + session.get_outputs()]
    assert ports == [("obs", [1, 15]), ("actions", [1, 5])]
    actions = np.vstack([session.run(None, {"obs": row[None]})[0] for row in obs])
    assert actions == pytest.approx(policy(obs), abs=1e-6)
    assert abs(actions).max() == np.float32(0.1)


@pytest.mark.once
def test_a_robot_stands_up_smoothly_and_then_its_policy_starts_afresh(tmp_path):
    task = get_task(GO2)
    write_bundle(policy_for(task), task, tmp_path / "out")
    controller, fresh = Controller(tmp_path / "out"), Controller(tmp_path / "out")
    robot, lying = Robot(task.robot.mjcf, controller), [0, 1.36, -2.65] * 4
    robot.place(lying)
    controller.step(robot.read() | {"command": [1, 0, 0]}, 0, 0)
    height_m, targets = robot.data.qpos[2], []
    while not controller.standing:
        command = controller.stand_up(robot.read(), robot.data.time, robot.data.time)
        targets.append(command.target)
        robot.send(command)
    assert len(targets) == pytest.approx(2 / controller.period_s, abs=2)
    assert np.array(targets)[[0, -1]] == pytest.approx(np.array([lying, controller.default_pose]))
    assert abs(np.diff(targets, axis=0)).max() < 0.02
    assert robot.data.qpos[2] > height_m + 0.08
    given = robot.read() | {"command": [1, 0, 0]}, robot.data.time, robot.data.time
    assert np.array_equal(controller.step(*given).target, fresh.step(*given).target)
    assert "stale" in controller.stand_up(robot.read(), 0, robot.data.time).stopped


@pytest.mark.once
def test_a_robot_that_must_balance_stands_up_only_with_support(tmp_path):
    assert not stands(get_task("WQ-Velocity-v0"))
    task = get_task("WQ-Velocity-v0")
    write_bundle(policy_for(task), task, tmp_path / "out")
    controller, given = Controller(tmp_path / "out"), readings(mujoco_env(1))
    with pytest.raises(WqError, match="supported=True"):
        controller.stand_up(given, 0, 0)
    given["joint_pos"] += 0.1
    command = controller.stand_up(given, 0, 0, supported=True)
    assert command.target == pytest.approx([*given["joint_pos"][:2], 0, 0])


@pytest.mark.once
def test_a_public_stateful_policy_walks_in_the_example_loop_without_wq_lab(published, tmp_path):
    go2 = published.parent / "go2"
    out = wq_lab.export(go2 / "policy.pt", tmp_path / "out", task=go2 / "task.yaml")
    barred = "dict.fromkeys(['wq_onboard', 'wq_common', 'wq_tasks', 'torch', 'onnx'])"
    program = f"import runpy, sys; sys.modules |= {barred}; "
    program += f"runpy.run_path({str(LOOP)!r}, run_name='__main__')"
    command = [sys.executable, "-c", program, out, go2 / "go2.xml", "0.5", "0", "0"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert list(map(float, done.stdout.split())) == pytest.approx([0.5, 0, 0], abs=0.15)


def settled(draft, path, **robot):
    """Return the task of a draft whose `todo` is accepted."""
    path.write_text(json.dumps(draft.document | {"robot": draft.document["robot"] | robot}))
    return get_task(path)


@pytest.mark.once
def test_the_g1_gives_its_makers_own_file_which_gives_its_wiring(published, tmp_path):
    g1 = published.parent / "g1"
    motors = list(get_task("G1-Velocity-v0").robot.motor_order)
    task = extending(tmp_path, str(g1 / "task.yaml"), robot={"motor_order": motors})
    out = wq_lab.export(
        g1 / "policy.onnx", tmp_path / "out", task=tmp_path / "own.yaml", format="unitree_rl_lab"
    )
    theirs = read_yaml(g1 / "deploy.yaml", logged=True)
    # Later releases write null for this slice of everything, and can no longer read the slice.
    theirs["actions"]["JointPositionAction"]["joint_ids"] = None
    ours = yaml.safe_load((out / "params/deploy.yaml").read_text())
    assert (ours, list(ours["observations"])) == (theirs, list(theirs["observations"]))

    draft = wq_lab.init(g1 / "g1.xml", tmp_path / "draft.yaml", source=g1 / "deploy.yaml")
    assert any("no torque limits" in item for item in draft.todo)
    limits = {joint.name: joint.effort_limit_nm for joint in task.robot.joints}
    draft.document["physics_hz"] = 500
    read = settled(draft, tmp_path / "read.yaml", effort_limit=limits, armature=0.01)
    assert read.contract == task.contract
    commands = [key for key in task.nominal if key.startswith("command.")]
    assert [read.nominal[key] for key in commands] == [task.nominal[key] for key in commands]


CLIPPED = [
    {"term": "base_ang_vel", "clip": [-2, 2], "scale": 0.5},
    "projected_gravity",
    {"term": "joint_vel", "clip": [-4, 4], "scale": 0.25},
    {"term": "last_action", "clip": [-1, 1]},
]
PARTIAL = [
    {"term": "joint_pos_abs", "joints": ".*calf_joint", "clip": [-3, 0]},
    {"term": "joint_vel", "joints": ["R.*", "FL.*"]},
    {"term": "clock", "params": {"period_s": 0.6}},
]
ZEROS = {"length": 3, "start": "zeros"}


@pytest.mark.once
@pytest.mark.parametrize(
    ("form", "base", "changes"),
    [
        ("rl_sar", "M20-Velocity-v0", {}),
        ("rl_sar", GO2, {"history": ZEROS | {"layout": "time", "order": "newest_first"}}),
        ("rl_sar", GO2, {"history": ZEROS, "observations": CLIPPED, "action_clip": 3}),
        ("unitree_rl_lab", "M20-Velocity-v0", {}),
        ("unitree_rl_lab", GO2, {"history": {"length": 2, "layout": "time"}, "control_hz": 100}),
        (
            "unitree_rl_lab",
            GO2,
            {"observations": PARTIAL, "actions": [{"scale": 1, "offset": 0, "clip": [-2, 2]}]},
        ),
    ],
)
def test_an_export_reads_back_as_the_task_that_judges_it(tmp_path, form, base, changes):
    task, out = extending(tmp_path, base, **changes), tmp_path / "my: out"
    policy = policy_for(task)
    write_bundle(policy, task, out, form)
    draft = wq_lab.init(task.robot.mjcf, tmp_path / "draft.yaml", source=out)
    assert not [item for item in draft.todo if not re.search("holds no|effort_limit", item)]
    limits = {joint.name: joint.effort_limit_nm for joint in task.robot.joints}
    read = settled(draft, tmp_path / "read.yaml", effort_limit=limits)
    assert read.robot.motor_order == task.robot.motor_order
    assert load_policy(out, read.contract).id == policy.id


@pytest.mark.once
def test_each_list_is_in_the_order_that_its_controller_reads(tmp_path):
    task = extending(tmp_path, GO2, robot={"stiffness": {"FR.*": 30, "(FL|R).*": 20}})
    for form in ("rl_sar", "unitree_rl_lab"):
        write_bundle(policy_for(task), task, tmp_path / form, form)
    unitree = read_yaml(tmp_path / "unitree_rl_lab/params/deploy.yaml")
    config = read_yaml(tmp_path / "rl_sar/go2/rl_sar/config.yaml")["go2/rl_sar"]
    base = read_yaml(tmp_path / "rl_sar/go2/base.yaml")["go2"]
    motors = [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]
    assert unitree["joint_ids_map"] == config["joint_mapping"] == motors
    assert unitree["stiffness"] == base["fixed_kp"] == [30] * 3 + [20] * 9
    assert config["rl_kp"] == [20] * 3 + [30] * 3 + [20] * 6
    hips = unitree["default_joint_pos"][0], config["default_dof_pos"][0], base["default_dof_pos"][0]
    assert hips == (0.1, 0.1, -0.1)
    assert (base["joint_names"][0], base["dt"], base["decimation"]) == ("FR_hip_joint", 0.005, 4)


ARM, WHEELS = TASK["actions"]


@pytest.mark.once
@pytest.mark.parametrize(
    ("form", "changes", "named"),
    [
        ("rl_sar", {"observations": ["base_lin_vel"]}, "the observation base_lin_vel"),
        ("rl_sar", {"observations": ["joint_pos"]}, "the angle of a wheel"),
        ("rl_sar", {}, "joint_pos of other joints.*clips that differ"),
        ("rl_sar", {"observations": [{"term": "last_action", "scale": 2}]}, "a scale on"),
        ("rl_sar", {"history": {"length": 2}}, "history.start: repeat"),
        ("rl_sar", {"actions": [ARM | {"offset": 0}, WHEELS | {"clip": [0, 1]}]}, "offset.*clip"),
        ("unitree_rl_lab", {"history": ZEROS | {"order": "newest_first"}}, "newest_first.*zeros"),
        ("unitree_rl_lab", {"actions": [WHEELS]}, r"no action \(arm\)"),
        ("unitree_rl_lab", {"actions": [ARM, WHEELS | {"mix": [[1]] * 4}]}, "mix"),
        ("unitree_rl_lab", {}, "velocity drives"),
    ],
)
def test_what_a_format_cannot_express_is_refused_by_name(tmp_path, form, changes, named):
    task = cart(tmp_path, robot={"motor_order": JOINTS}, **changes)
    with pytest.raises(WqError, match=f"{form} cannot express .*{named}"):
        write_bundle(driver(task), task, tmp_path / "out", form)
    assert not (tmp_path / "out").exists()
    unnumbered = replace(task, robot=replace(task.robot, motor_order=()))
    with pytest.raises(WqError, match=r"needs the task's robot\.motor_order"):
        write_bundle(driver(task), unnumbered, tmp_path / "out", form)


@pytest.mark.once
def test_a_draft_says_what_a_controllers_file_leaves_open_or_has_in_addition(tmp_path):
    model = cart(tmp_path).robot.mjcf
    config = {
        "joint_ids_map": [1, 0, 2, 3, 4],
        "step_dt": 0.02,
        "stiffness": [20, 5, 5, 5, 5],
        "damping": [0.1] * 5,
        "default_joint_pos": [0, 0.3, 0, 0, 0],
        "actions": {"JointPositionAction": {"scale": None, "offset": None, "smooth": 0.5}},
        "observations": {
            "motion_command": {"params": {}},
            "scale_first": True,
            "base_ang_vel": {"params": {}, "clip": [-1, 1], "scale": [0.5] * 3},
        },
    }
    (tmp_path / "deploy.yaml").write_text(json.dumps(config))
    draft = wq_lab.init(model, tmp_path / "draft.yaml", source=tmp_path / "deploy.yaml")
    for words in ("model's order", "motion_command has no term", "JointPositionAction.smooth"):
        assert any(words in item for item in draft.todo)
    robot = draft.document["robot"]
    assert (robot["joints"][1], robot["stiffness"]["arm"]) == ("arm", 20)
    assert robot["default_pose"] == {"arm": 0.3}
    assert draft.document["observations"][0]["clip"] == [-2, 2]
    (tmp_path / "deploy.yaml").write_text(json.dumps(config | {"joint_ids_map": [0, 1]}))
    with pytest.raises(WqError, match=r"deploy\.yaml: .* the model has 5 joints"):
        wq_lab.init(model, tmp_path / "other.yaml", source=tmp_path / "deploy.yaml")

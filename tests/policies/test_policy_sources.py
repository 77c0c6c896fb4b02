"""Distilled students, mjlab's metadata, and folders as people keep them."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from rsl_rl.models import MLPModel, RNNModel

import wq_lab
from tests.policies.test_policy_files import (
    CONTRACT,
    PLAIN,
    SIDE_DATA,
    assert_acts_like,
    graph_file,
    layout,
    random_layers,
    random_policy,
    save_npz,
    saved,
    scripted,
    stock_actor,
    write,
)
from tests.policies.test_policy_wiring import graph, refusal
from tests.support import VELOCITY
from wq_evaluators.policies.load import load_policies, load_policy
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_onboard.contract import Contract, Input, Output

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@pytest.mark.parametrize("version", [2, 3, 5])
@pytest.mark.parametrize("model", [MLPModel, RNNModel])
def test_a_distillation_checkpoint_is_its_student(tmp_path, version, model):
    student, teacher = stock_actor("tanh", model), stock_actor("relu", model)
    for weight in teacher.parameters():
        weight.data += 1
    checkpoint = {
        "student_state_dict": student.state_dict(),
        "teacher_state_dict": teacher.state_dict(),
    }
    agent = "student: {activation: tanh}\nteacher: {activation: relu}"
    if version < 4:
        both, agent = {"std": torch.ones(3)}, "policy: {activation: tanh}"
        for role, net in (("student", student), ("teacher", teacher)):
            both |= net.mlp.state_dict(prefix=f"{role}.")
            if model is RNNModel:
                both |= net.rnn.state_dict(prefix=f"memory_{role[0]}.")
            if version == 3:
                both |= net.obs_normalizer.state_dict(prefix=f"{role}_obs_normalizer.")
        checkpoint = {"model_state_dict": both}
        if version == 2:
            checkpoint["obs_norm_state_dict"] = student.obs_normalizer.state_dict()
            checkpoint["privileged_obs_norm_state_dict"] = teacher.obs_normalizer.state_dict()
    write(tmp_path / "params/agent.yaml", agent.encode())
    assert_acts_like(load_policy(saved(tmp_path / "m.pt", checkpoint), CONTRACT), student)


LEG = Contract(
    "leg",
    0.02,
    (
        Input("gyro", 3, (0.25,) * 3, term="base_ang_vel"),
        Input("q", 2, term="joint_pos", joints=("hip", "knee"), offset=(0.1234, -1.0)),
        Input("last_action", 2, term="last_action"),
    ),
    (
        Output("hip", "position", 0.37275, 0.1234, 15.8952, 1.0119, 20),
        Output("knee", "position", 0.2485, -1.0, 35.7644, 2.2768, 20),
    ),
    100,
)
# As mjlab writes it. The ankle is passive, so it has a default position but no gains or scale.
METADATA = {
    "joint_names": "hip,ankle,knee",
    "joint_stiffness": "15.895,35.764",
    "joint_damping": "1.012,2.277",
    "default_joint_pos": "0.123,0.500,-1.000",
    "action_scale": "0.373,0.248",
    "observation_names": "base_ang_vel,joint_pos,actions",
    "observation_terms_scale": "0.250,1.000;1.000,1.000",
    "observation_terms_clip": "-inf;inf,-inf;inf,-inf;inf",
    "observation_terms_history_length": "0.000,0.000,0.000",
}


def with_metadata(folder, **changes):
    ports, weight = ("float[1,7] obs", "float[1,2] actions"), np.ones((7, 2))
    nodes = "actions = MatMul(obs, w)"
    return graph(folder / "p.onnx", *ports, nodes, metadata=METADATA | changes, w=weight)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"joint_stiffness": "1.000,1.000", "joint_damping": "-0.000,-0.000"},
        {"joint_stiffness": "1.012,2.277"},
        {"observation_names": "imu,joint_pos,previous"},
    ],
)
def test_mjlabs_rounding_and_quirks_are_no_difference(tmp_path, changes):
    assert load_policy(with_metadata(tmp_path, **changes), LEG).contract == LEG


@pytest.mark.parametrize(
    ("key", "text", "said"),
    [
        ("joint_names", "knee,ankle,hip", "actions[0] is 'knee' in the file and 'hip' in the task"),
        ("joint_names", "hip,ankle,shin", "the task drives knee"),
        ("joint_stiffness", "15.897,35.764", "stiffness of hip is 15.897 in the file and 15.8952"),
        ("joint_damping", "1.012,3.000", "damping of knee is 3 in the file"),
        ("default_joint_pos", "0.123,0.500,-0.900", "default position of knee is -0.9"),
        ("action_scale", "0.5", "action scale of hip is 0.5"),
        ("action_scale", "half", "metadata is malformed"),
        ("observation_names", "projected_gravity,joint_pos,actions", "[0] is 'projected_gravity'"),
        ("observation_names", "joint_pos,command", "observation is [joint_pos, command]"),
        ("observation_terms_scale", "1.000,1.000,1.000", "scale of gyro is 1 in the file and 0.25"),
        ("observation_terms_clip", "-5.000;5.000,-inf;inf,-inf;inf", "clip of gyro is -5"),
        ("observation_terms_history_length", "0.000,3.000,0.000", "history length of q is 3"),
    ],
)
def test_mjlabs_metadata_must_agree_with_the_task(tmp_path, key, text, said):
    assert said in refusal(with_metadata(tmp_path, **{key: text}), LEG)


def test_each_kind_of_difference_from_mjlabs_metadata_is_told(tmp_path):
    hip, knee = LEG.outputs
    other = replace(LEG, outputs=(replace(knee, scale=1), replace(hip, stiffness=9)))
    message = refusal(with_metadata(tmp_path), other)
    assert all(part in message for part in ("actions[0]", "scale of knee", "stiffness of hip"))


def test_linked_folders_are_searched_once_and_broken_links_are_named(tmp_path):
    given = tmp_path / "given"
    for seed, file in enumerate(["given/own/a.onnx", "elsewhere/b.onnx", "beside/c.onnx"]):
        write(tmp_path / file, to_onnx(random_policy(seed)))
    links = {"linked": "../elsewhere", "alias": "own", "up": "..", "own/back": "..", "gone": "x"}
    for name, target in (links | {"linked/round": given, "self": "self"}).items():
        (given / name).symlink_to(target)
    policies, problems = load_policies([given], CONTRACT)
    assert [p.source for p in policies] == [str(given / "own/a.onnx"), str(given / "linked/b.onnx")]
    assert [problem.partition(": ")[0] for problem in problems] == [
        f"{given}/gone",
        f"{given}/self",
    ]


def test_any_file_name_is_read_and_macos_litter_is_not(tmp_path):
    folder = tmp_path / os.fsdecode(b"d\xe9mo")
    name = os.fsdecode(b"caf\xe9")
    write(folder / "._p.onnx", b"\0\5\26\7")
    write(folder / "__MACOSX" / "._p.pt", b"\0\5\26\7")
    (plain := tmp_path / "plain").mkdir()
    graph_file(plain / "a.onnx", PLAIN[0], **SIDE_DATA)
    save_npz(plain / "b.npz", random_layers())
    saved(plain / "c.pt", layout(5, stock_actor()))
    scripted(plain / "d.pt", stock_actor("relu").as_jit())
    for file in plain.iterdir():
        file.rename(folder / (file.name if file.suffix == ".bin" else name + file.name))
    policies, problems = load_policies([folder], CONTRACT)
    assert ([policy.name for policy in policies], problems) == ([name + x for x in "abcd"], [])


def test_a_sweep_with_no_export_stands_for_its_best_so_far_or_is_named(tmp_path):
    shutil.unpack_archive(
        Path(__file__).parents[1] / "data/run-0.1.0.tar.xz", tmp_path, filter="data"
    )
    sweep = next(tmp_path.glob("**/trials")).parent
    run = shutil.copytree(sweep, tmp_path / "runs" / "stopped")
    shutil.rmtree(run / "best", ignore_errors=True)
    (tmp_path / "runs" / "young").mkdir()
    shutil.copy(run / "run.json", tmp_path / "runs" / "young")
    (policy,), (problem,) = load_policies([tmp_path / "runs"], VELOCITY.contract)
    assert (policy.name, policy.id) == ("stopped", wq_lab.rank(run)[0].policy_id)
    assert problem.startswith(f"{tmp_path / 'runs' / 'young'}: ")

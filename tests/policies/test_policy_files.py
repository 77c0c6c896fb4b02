import json
import os
import pickle
import subprocess
import sys
from dataclasses import replace
from inspect import signature
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper
from rsl_rl.models import MLPModel
from tensordict import TensorDict
from torch.jit._script import script

from wq_common.errors import WqError
from wq_evaluators.policies.checkpoint import checkpoint_policy
from wq_evaluators.policies.checks import MAX_MIB
from wq_evaluators.policies.load import load_policies, load_policy
from wq_evaluators.policies.mlp import build_mlp
from wq_evaluators.policies.names import short_names
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_evaluators.policies.policy import Policy, Training
from wq_evaluators.policies.torchscript.network import TorchScriptNetwork
from wq_evaluators.policies.torchscript.twin import OnnxTwin
from wq_evaluators.policies.torchscript.writer import to_torchscript
from wq_onboard.contract import Contract, Input, Output
from wq_onboard.graphs import OnnxNetwork, open_session
from wq_onboard.networks import ACTIVATIONS, Mlp

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def contract(inputs=6, outputs=3, clip=100.0):
    joints = tuple(Output(f"j{i}", "position", 0.5, 0.1, 20.0, 0.5, 9.0) for i in range(outputs))
    return Contract("robot", 0.02, (Input("gyro", 1), Input("rest", inputs - 1)), joints, clip)


CONTRACT = contract()
OBS = np.random.default_rng(1).normal(0, 3, (7, 6)).astype(np.float32)
TRAINING = Training("WQ-Velocity-v0", "mujoco", 3, 40, {"ppo.gamma": 0.99, "hidden": [8, 5]})


def random_layers(widths=(6, 8, 5, 3), seed=0):
    rng = np.random.default_rng(seed)
    return [(rng.normal(0, 0.4, (o, i)), rng.normal(0, 0.4, o)) for i, o in pairwise(widths)]


def random_policy(seed=0, activation="elu", task=CONTRACT):
    layers = random_layers((task.obs_width, 8, 5, task.action_width), seed)
    return Policy("p", build_mlp(layers, activation, 0.5, 2.0), task, training=TRAINING)


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def save_npz(path, layers, **more):
    arrays = {
        f"{k}{i}": a for i, pair in enumerate(layers) for k, a in zip("Wb", pair, strict=True)
    }
    np.savez(path, n_layers=len(layers), **arrays, **more)
    return path


def saved(path, checkpoint):
    torch.save(checkpoint, path)
    return path


def scripted(path, module):
    script(module).save(path)
    return path


def stock_actor(activation="elu", model=MLPModel, **more):
    """rsl-rl's own actor, with a normaliser of mean 5 and standard deviation 2."""
    torch.manual_seed(0)
    more["distribution_cfg"] = {"class_name": "GaussianDistribution"}
    actor = model(batch(), {"a": ["obs"]}, "a", 3, [8, 5], activation, True, **more)
    actor.obs_normalizer._mean.fill_(5)
    actor.obs_normalizer._std.fill_(2)
    return actor.eval()


def as_onnx(actor):
    # rsl-rl 5 demands `verbose`, and 6 has no such argument.
    return actor.as_onnx(*[False] * len(signature(actor.as_onnx).parameters)).eval()


def batch():
    return TensorDict({"obs": torch.tensor(OBS)}, batch_size=[len(OBS)])


def assert_acts_like(policy, actor):
    np.testing.assert_allclose(policy(OBS), actor(batch()).detach().numpy(), atol=1e-5)


def layout(version, actor):
    def prefixed(prefix, module):
        return {prefix + key: tensor for key, tensor in module.state_dict().items()}

    mlp, norm, std = actor.mlp, actor.obs_normalizer, torch.ones(3)
    both = {**prefixed("actor.", mlp), **prefixed("critic.", torch.nn.Sequential(mlp[0]))}
    norms = prefixed("actor_obs_normalizer.", norm) | prefixed("critic_obs_normalizer.", norm)
    split = prefixed("mlp.", mlp) | prefixed("obs_normalizer.", norm)
    return {
        2: {"model_state_dict": {**both, "std": std}, "obs_norm_state_dict": norm.state_dict()},
        3: {"model_state_dict": {**both, **norms, "log_std": std}},
        4: {"actor_state_dict": {**split, "std": std}, "critic_state_dict": {}},
        5: {"actor_state_dict": actor.state_dict(), "critic_state_dict": {}},
    }[version] | {"iter": 9, "infos": None}


def graph_file(path, text, inputs="float[1,6] obs", outputs="float[1,3] y", **save):
    """Save the nodes in `text`, which may use the constants named here."""
    rng = np.random.default_rng(0)
    shapes = {"A": (6, 6), "a": 6, "B": (3, 6), "Bt": (6, 3), "b": 3, "c": 6}
    constants = {name: rng.normal(0, 0.5, shape) for name, shape in shapes.items()}
    constants |= {"low": -0.1, "high": 0.1, "zero": 0.0}
    header = '<ir_version: 8, opset_import: ["": 18]>'
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => ({outputs}) {{ {text} }}")
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value, np.float32), name)
        for name, value in constants.items()
    )
    onnx.save(model, path, **save)
    return path


def run_singly(path, obs=OBS):
    session = open_session(path.read_bytes())
    return np.concatenate([session.run(None, {"obs": row[None]})[0] for row in obs])


def refusal(path, task=CONTRACT):
    policies, (message,) = load_policies([path], task)
    assert not policies
    assert message.startswith(f"{path}: ")
    return message.removeprefix(f"{path}: ")


# The published files


def test_the_four_published_velocity_files_are_one_policy(published):
    folder, task = published / "policies" / "velocity", contract(19, 4)
    policies = [load_policy(path, task) for path in folder.iterdir()]
    obs = np.random.default_rng(0).uniform(-1, 1, (64, 19)).astype(np.float32)
    assert len(policies) == 4
    assert len({policy.id for policy in policies}) == 1
    for policy in policies:
        assert isinstance(policy.network, Mlp)
        np.testing.assert_allclose(policy(obs), run_singly(folder / "policy.onnx", obs), atol=1e-5)


def test_the_published_folder_gives_the_policies_that_fit_and_names_the_rest(published):
    policies, problems = load_policies([published / "policies"], contract(19, 4))
    assert [policy.name for policy in policies] == ["velocity", "velocity_rough"]
    assert policies[0].source == str(published / "policies" / "velocity" / "policy.onnx")
    assert len(problems) == 2
    assert all("takes 16 inputs, but the task gives 19" in message for message in problems)


# Checkpoints


@pytest.mark.parametrize("version", [2, 3, 4, 5])
def test_every_checkpoint_layout_keeps_its_normaliser(tmp_path, version):
    actor = stock_actor()
    policy = load_policy(saved(tmp_path / "model_9.pt", layout(version, actor)), CONTRACT)
    assert_acts_like(policy, actor)
    assert policy.id == checkpoint_policy(layout(5, actor), "p", CONTRACT).id


@pytest.mark.parametrize("activation", [*ACTIVATIONS, "crelu", "ReLU"])
def test_our_checkpoints_name_their_activation(activation):
    actor = stock_actor(activation)
    checkpoint = layout(5, actor) | {"infos": {"wq_lab": {"activation": activation}}}
    policy = checkpoint_policy(checkpoint, "p", CONTRACT)
    assert_acts_like(policy, actor)
    assert policy(OBS).dtype == np.float32


def test_a_policy_from_memory_does_not_follow_further_training():
    actor = stock_actor()
    policy = checkpoint_policy(layout(5, actor), "p", CONTRACT)
    before = policy(OBS)
    for tensor in actor.state_dict().values():
        tensor.add_(1)
    np.testing.assert_array_equal(policy(OBS), before)


@pytest.mark.parametrize(
    "agent",
    [
        "policy:\n  activation: tanh\n  actor_hidden_dims: !!python/tuple [8, 5]\n",
        "policy: {}\nactor:\n  activation: tanh\ncritic:\n  activation: relu\n",
        "actor: {activation: tanh}\nx: !!python/object/apply:os.mkdir [made]\n",
    ],
)
def test_the_activation_comes_from_isaac_labs_agent_file(tmp_path, monkeypatch, agent):
    monkeypatch.chdir(tmp_path)
    actor = stock_actor("tanh")
    write(tmp_path / "params" / "agent.yaml", agent.encode())
    assert_acts_like(load_policy(saved(tmp_path / "m.pt", layout(5, actor)), CONTRACT), actor)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        ("actor: [", "names its activation: line 1"),
        ("actor: {activation: tahn}", "did you mean 'tanh'"),
    ],
)
def test_an_unusable_agent_file_is_not_taken_for_elu(tmp_path, agent, cause):
    write(tmp_path / "params" / "agent.yaml", agent.encode())
    assert cause in refusal(saved(tmp_path / "m.pt", layout(5, stock_actor())))


def test_an_unknown_layout_is_refused_with_its_keys(tmp_path):
    message = refusal(saved(tmp_path / "m.pt", {"policy_net": {}, "epoch": 3}))
    assert "unknown checkpoint layout with keys [policy_net, epoch]" in message
    assert "holds a Tensor" in refusal(saved(tmp_path / "m.pt", torch.ones(3)))


@pytest.mark.parametrize("key", ["encoder.0.weight", "input_gain", "mlp.1.weight"])
def test_an_actor_with_a_further_part_is_not_read_as_an_mlp(tmp_path, key):
    checkpoint = layout(5, stock_actor())
    checkpoint["actor_state_dict"][key] = torch.ones(6)
    message = refusal(saved(tmp_path / "m.pt", checkpoint))
    assert "unknown checkpoint layout" in message
    assert key in message


def test_pickled_objects_are_refused_and_never_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    checkpoint = layout(5, stock_actor()) | {"infos": MakesFolder()}
    assert "pickled objects" in refusal(saved(tmp_path / "m.pt", checkpoint))
    layers = [(np.array([MakesFolder()]), np.zeros(3))]
    assert "Object arrays" in refusal(save_npz(tmp_path / "p.npz", layers))
    assert not (tmp_path / "made").exists()


# ONNX


@pytest.mark.parametrize("dynamo", [False, True])
def test_rsl_rls_onnx_export_is_the_same_policy_as_its_checkpoint(tmp_path, dynamo):
    actor, path = stock_actor(), tmp_path / "policy.onnx"
    wrapper = as_onnx(actor)
    torch.onnx.export(wrapper, wrapper.get_dummy_inputs(), path, opset_version=18, dynamo=dynamo)
    policy = load_policy(path, CONTRACT)
    assert_acts_like(policy, actor)
    assert policy.id == checkpoint_policy(layout(5, actor), "p", CONTRACT).id


FIRST, LAST = "h = Gemm(obs, A, a)", "y = Gemm<transB=1>(x, B, b)"
PLAIN = [
    f"{FIRST} x = Relu(h) {LAST}",
    "m = MatMul(obs, A) h = Add(m, a) x = Tanh(h) y = MatMul(x, Bt)",
    f"W = Identity(A) h = Gemm(obs, W) s = Sigmoid(h) e = Mul(h, s) x = Identity(e) {LAST}",
    f"k = Constant<value=float {{2}}>() x = Div(obs, k) {LAST}",
]
NEARLY_PLAIN = [
    f"{FIRST} x = Elu<alpha=0.5>(h) {LAST}",
    f"{FIRST} x = LeakyRelu<alpha=0.2>(h) {LAST}",
    f"h = Gemm<alpha=2.0>(obs, A, a) x = Elu(h) {LAST}",
    f"h = Gemm<beta=0.5>(obs, A, a) x = Elu(h) {LAST}",
    f"{FIRST} e = Elu(h) x = Add(e, obs) {LAST}",
    f"{FIRST} e = Elu(h) x = Gemm(h, A, a) {LAST}",
    f"{FIRST} e = Elu(h) g = Gemm(e, A, a) x = Relu(g) {LAST}",
    f"{FIRST} x = Elu(h) z = MatMul(x, Bt) y = Tanh(z)",
    f"{FIRST} x = Elu(h) z = MatMul(x, Bt) y = Clip(z, low, high)",
    f"{FIRST} x = Elu(h) y = MatMul(x, Bt) z = Add(y, b)",
    f"m = MatMul(obs, A) h = Add(m, a) s = Sigmoid(h) x = Mul(m, s) {LAST}",
    f"x = Sub(c, obs) {LAST}",
    f"d = Div(obs, c) x = Sub(d, a) {LAST}",
    f"x = Clip(obs, low, high) {LAST}",
    f"x = Elu(obs) {LAST}",
]


@pytest.mark.parametrize("text", PLAIN + NEARLY_PLAIN)
def test_only_plain_graphs_become_mlps_and_batch_1_graphs_take_any_batch(tmp_path, text):
    path = graph_file(tmp_path / "p.onnx", text)
    policy = load_policy(path, CONTRACT)
    assert isinstance(policy.network, Mlp if text in PLAIN else OnnxNetwork)
    np.testing.assert_allclose(policy(OBS), run_singly(path), rtol=1e-5, atol=1e-5)


STEPS = [
    "Gemm({0}, A, a)",
    "Gemm<transB=1>({0}, A)",
    "MatMul({0}, A)",
    "Add({0}, a)",
    "Sub({0}, c)",
    "Div({0}, c)",
    "Elu({0})",
    "Sigmoid({0})",
    "Identity({0})",
    "Mul({1}, {0})",
    "Gemm({1}, A, {0})",
    "Relu({1})",
]


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(1, 3)), max_size=5))
def test_any_graph_acts_as_it_does_in_onnxruntime(tmp_path_factory, steps):
    values, nodes = ["obs"] * 3, []
    for index, (step, back) in enumerate(steps):
        nodes.append(f"v{index} = {step.format(values[-1], values[-back])}")
        values.append(f"v{index}")
    text = " ".join([*nodes, f"y = MatMul({values[-1]}, Bt)"])
    path = graph_file(tmp_path_factory.getbasetemp() / "any.onnx", text)
    expected = run_singly(path)
    actions = load_policy(path, contract(clip=1e30))(OBS)
    np.testing.assert_allclose(actions, expected, atol=1e-5 * max(1, np.abs(expected).max()))


@pytest.mark.parametrize("axis", ["", "1,", "4,", "N,"])
def test_other_graphs_survive_pickling_with_rows_independent(tmp_path, axis):
    text = "h = MatMul(obs, Bt) y = Sin(h)"
    path = graph_file(tmp_path / "p.onnx", text, f"float[{axis}6] obs", f"float[{axis}3] y")
    policy = load_policy(path, CONTRACT)
    copy = pickle.loads(pickle.dumps(policy))
    assert copy.id == policy.id
    np.testing.assert_array_equal(policy(OBS), [copy(row[None])[0] for row in OBS])
    expected = run_singly(graph_file(tmp_path / "q.onnx", text))
    np.testing.assert_allclose(policy(OBS), expected, atol=1e-5)


SIDE_DATA = {"save_as_external_data": True, "location": "side data.bin", "size_threshold": 0}


@pytest.mark.parametrize("text", [PLAIN[0], NEARLY_PLAIN[0]])
def test_side_data_gives_the_same_policy(tmp_path, text):
    split = load_policy(graph_file(tmp_path / "split.onnx", text, **SIDE_DATA), CONTRACT)
    assert split.id == load_policy(graph_file(tmp_path / "whole.onnx", text), CONTRACT).id


def test_side_data_must_be_whole_and_in_the_models_folder(tmp_path):
    path = graph_file(tmp_path / "p.onnx", PLAIN[0], **SIDE_DATA)
    side = tmp_path / "side data.bin"
    model = onnx.load(path, load_external_data=False)
    inner = write(tmp_path / "inner" / "p.onnx", model.SerializeToString())
    assert refusal(inner) == "its side data side data.bin: the file is missing"
    (inner.parent / side.name).symlink_to(side)
    assert "outside the model's folder" in refusal(inner)
    for location in (f"../{side.name}", str(side)):
        model.graph.initializer[0].external_data[0].value = location
        assert f"{location}: it lies outside" in refusal(write(inner, model.SerializeToString()))
    write(side, side.read_bytes()[:50])
    assert "truncated" in refusal(path)


@pytest.mark.parametrize(
    ("text", "inputs", "cause"),
    [
        ("h = MatMul(obs, Bt) y = Div(h, zero)", "float[1,6] obs", "non-finite outputs"),
        ("h = MatMul(obs, Bt) y = RandomNormalLike(h)", "float[1,6] obs", "differently each time"),
        ("y = MatMul(obs, Bt)", "float[1,6] obs, float[1,1] t", "what its input 't' takes"),
        ("y = MatMul(obs, Bt)", "float[1,2,6] obs", "add `history: {length: 2}`"),
        ("y = Sin(obs)", "float[1,3] obs", "takes 3 inputs, but the task gives 6"),
    ],
)
def test_graphs_that_cannot_be_policies_are_refused(tmp_path, text, inputs, cause):
    assert cause in refusal(graph_file(tmp_path / "p.onnx", text, inputs))


def test_reading_and_writing_onnx_and_npz_imports_no_heavy_library(tmp_path):
    write(tmp_path / "p.onnx", to_onnx(random_policy()))
    save_npz(tmp_path / "q.npz", random_layers())
    other = graph_file(tmp_path / ".other.onnx", NEARLY_PLAIN[0])
    script = f"""
import sys
from wq_evaluators.policies.load import load_policies, load_policy
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_onboard.contract import Contract
contract = Contract.from_json({CONTRACT.to_json()!r})
policies, problems = load_policies([{str(tmp_path)!r}], contract)
print(len([to_onnx(policy) for policy in policies]), "onnxruntime" in sys.modules)
load_policy({str(other)!r}, contract)
print("torch" in sys.modules)
"""
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True)
    assert output.split() == ["2", "False", "False"]


# TorchScript


def test_rsl_rls_torchscript_export_is_the_same_policy_as_its_checkpoint(tmp_path):
    actor = stock_actor()
    policy = load_policy(scripted(tmp_path / "policy.pt", actor.as_jit()), CONTRACT)
    assert policy.id == checkpoint_policy(layout(5, actor), "p", CONTRACT).id


class Residual(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = torch.nn.Linear(6, 6), torch.nn.Linear(6, 3)

    def forward(self, x):
        return self.last(x + torch.relu(self.first(x)))


def around(*middle):
    return torch.nn.Sequential(torch.nn.Linear(6, 6), *middle, torch.nn.Linear(6, 3))


def hooked():
    def limit(module, inputs: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
        return (inputs[0].clamp(-4.0, 4.0),)

    module = around(torch.nn.ELU())
    module.register_forward_pre_hook(limit)
    return module


@pytest.mark.parametrize(
    "build",
    [
        Residual,
        hooked,
        lambda: around(torch.nn.ELU(alpha=0.5)),
        lambda: around(torch.nn.LayerNorm(6), torch.nn.ELU()),
        lambda: around(torch.nn.ELU()).append(torch.nn.Tanh()),
    ],
)
def test_other_torchscript_acts_as_in_torch(tmp_path, build):
    torch.manual_seed(0)
    module = build()
    policy = load_policy(scripted(tmp_path / "p.pt", module), CONTRACT)
    assert isinstance(policy.network, TorchScriptNetwork if build is hooked else OnnxTwin)
    np.testing.assert_allclose(policy(OBS), module(torch.tensor(OBS)).detach(), atol=1e-5)
    copy = pickle.loads(pickle.dumps(policy))
    np.testing.assert_array_equal(policy(OBS), [copy(row[None])[0] for row in OBS])


def test_other_torchscript_is_identified_by_its_weights(tmp_path):
    module = script(Residual())
    module.save(tmp_path / "a.pt")
    module.save(tmp_path / "b.pt")
    module.last.bias.data.add_(1)
    module.save(tmp_path / "c.pt")
    assert [policy.name for policy in load_policies([tmp_path], CONTRACT)[0]] == ["a", "c"]


def test_other_torchscript_of_the_wrong_width_is_refused(tmp_path):
    message = refusal(scripted(tmp_path / "p.pt", Residual()), contract(inputs=9))
    assert "fails on the task's 9 inputs" in message
    assert "6x6" in message


# Our own files


@given(
    widths=st.lists(st.integers(2, 12), min_size=3, max_size=6),
    activation=st.sampled_from(list(ACTIVATIONS)),
    clip=st.sampled_from([0.3, 1, 100.0, float("inf")]),
    seed=st.integers(0, 1000),
)
def test_what_we_write_reads_back_as_the_same_policy(
    tmp_path_factory, widths, activation, clip, seed
):
    task = contract(widths[0], widths[-1], clip)
    mean, scale, *obs = np.random.default_rng(seed).uniform(0.5, 3, (6, widths[0]))
    network = build_mlp(random_layers(widths, seed), activation, mean, scale)
    policy = Policy("p", network, task, training=TRAINING)
    folder = tmp_path_factory.getbasetemp()
    for name, data in (("own.onnx", to_onnx(policy)), ("own.pt", to_torchscript(policy))):
        again = load_policy(write(folder / name, data), task)
        assert (again.id, again.training) == (policy.id, TRAINING)
    obs = np.array(obs, np.float32)
    np.testing.assert_allclose(run_singly(folder / "own.onnx", obs), policy(obs), atol=1e-4)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_activation_keeps_rows_independent(activation):
    policy = random_policy(activation=activation)
    np.testing.assert_array_equal(policy(OBS), [policy(row[None])[0] for row in OBS])


@pytest.mark.parametrize(("name", "encode"), [("p.onnx", to_onnx), ("p.pt", to_torchscript)])
@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"control_period_s": 0.01}, "control_period_s is 0.02 in the file and 0.01 in the task"),
        ({"inputs": CONTRACT.inputs[::-1]}, "inputs[0].name is 'gyro' in the file and 'rest'"),
        ({"outputs": CONTRACT.outputs[::-1]}, "outputs[0].joint is 'j0' in the file and 'j2'"),
        ({"action_clip": 200.0}, "action_clip is 100.0 in the file and 200.0"),
    ],
)
def test_a_stored_contract_must_be_the_tasks(tmp_path, name, encode, change, difference):
    path = write(tmp_path / name, encode(random_policy()))
    assert difference in refusal(path, replace(CONTRACT, **change))


@pytest.mark.parametrize(
    ("key", "text", "cause"),
    [
        ("contract", "{", "contract is malformed"),
        ("contract", json.dumps({"format_version": 99}), "upgrade wq-lab"),
        ("training", json.dumps({"task": 1}), "training record is malformed"),
    ],
)
def test_damaged_metadata_is_refused(tmp_path, key, text, cause):
    model = onnx.load_from_string(to_onnx(random_policy()))
    helper.set_model_props(model, {f"wq_lab.{key}": text})
    assert cause in refusal(write(tmp_path / "p.onnx", model.SerializeToString()))


# Bad files


@pytest.fixture(scope="module")
def good_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("good files")
    return {
        "onnx": graph_file(folder / "p.onnx", PLAIN[0]),
        "npz": save_npz(folder / "p.npz", random_layers()),
        "checkpoint": saved(folder / "m.pt", layout(5, stock_actor())),
        "torchscript": scripted(folder / "p.pt", stock_actor("relu").as_jit()),
    }


FORMATS = st.sampled_from(["onnx", "npz", "checkpoint", "torchscript"])


@settings(max_examples=100)
@given(kind=FORMATS, kept=st.floats(0, 1, exclude_max=True))
def test_a_file_cut_anywhere_is_refused(good_files, kind, kept):
    data = good_files[kind].read_bytes()
    size = 1 + int(kept * (len(data) - 2))
    assert "truncated" in refusal(write(good_files[kind].with_stem("cut"), data[:size]))


def test_wrong_widths_are_named_with_both_numbers(good_files):
    for path in good_files.values():
        assert refusal(path, contract(inputs=9)) == "it takes 6 inputs, but the task gives 9"
        assert refusal(path, contract(outputs=4)) == "it gives 3 outputs, but the task takes 4"


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_weights_are_refused_in_every_format(tmp_path, value):
    actor, layers, policy = stock_actor(), random_layers(), random_policy()
    actor.mlp[0].bias.data[0] = layers[0][1][0] = policy.network.layers[0][1][0] = -value
    for path in (
        saved(tmp_path / "m.pt", layout(5, actor)),
        scripted(tmp_path / "p.pt", actor.as_jit()),
        save_npz(tmp_path / "p.npz", layers),
        write(tmp_path / "p.onnx", to_onnx(policy)),
    ):
        assert refusal(path) == "it has non-finite weights"


def test_an_npz_of_another_layout_is_refused(tmp_path):
    path, layers = tmp_path / "p.npz", random_layers()
    assert "obs_var" in refusal(save_npz(path, layers, obs_var=np.ones(6)))
    assert "do not fit together" in refusal(save_npz(path, [(w.T, b) for w, b in layers]))


def test_the_size_limit_covers_files_and_what_they_unpack_to(tmp_path, monkeypatch):
    with (tmp_path / "big.onnx").open("wb") as file:
        file.truncate(MAX_MIB * 2**20 + 1)
    assert f"{MAX_MIB + 1} MiB, past the limit of {MAX_MIB}" in refusal(tmp_path / "big.onnx")
    monkeypatch.setattr("wq_evaluators.policies.checks.MAX_MIB", 1)
    np.savez_compressed(tmp_path / "small.npz", W0=np.zeros(2**18))
    assert "past the limit" in refusal(tmp_path / "small.npz")


def test_bad_files_are_each_named_and_stop_no_other(tmp_path, good_files):
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
    write(tmp_path / "a folder" / "notes.txt", b"none here")
    bad = {
        tmp_path / "absent.onnx": "missing",
        write(tmp_path / "blank.pt", b""): "is empty",
        write(tmp_path / "pointer.onnx", pointer): "Git LFS pointer",
        write(tmp_path / "page.onnx", b"<html>404</html>"): "malformed",
        write(tmp_path / "weights.h5", b"data"): "not a policy file",
        tmp_path / "a folder": "no policy files",
    }
    policies, problems = load_policies([*bad, *good_files.values()], CONTRACT)
    assert len(policies) == 4
    for (path, cause), message in zip(bad.items(), problems, strict=True):
        assert message.startswith(f"{path}: ")
        assert cause in message
    with pytest.raises(WqError, match=r"absent\.onnx: the file is missing"):
        load_policy(tmp_path / "absent.onnx", CONTRACT)


# Folders and names


def test_folders_are_searched_and_a_run_stands_for_its_winner(tmp_path):
    files = [
        "my run/best/policy.onnx",
        "my run/t1/policy.onnx",
        "old one/deep/a b.onnx",
        ".x/c.onnx",
    ]
    for seed, file in enumerate(files):
        write(tmp_path / file, to_onnx(random_policy(seed)))
    write(tmp_path / "old one" / "same.onnx", to_onnx(random_policy(0)))
    for run, kind in (("my run", "sweep"), ("scores", "evaluation")):
        manifest = {"format_version": 1, "identity": {"kind": kind}}
        write(tmp_path / run / "run.json", json.dumps(manifest).encode())

    policies, problems = load_policies([str(tmp_path)], CONTRACT)
    assert ([policy.name for policy in policies], problems) == (["my run", "a b"], [])
    assert load_policy(tmp_path / "my run", CONTRACT).source == str(tmp_path / files[0])
    with pytest.raises(WqError, match="scores: no episodes"):
        load_policy(tmp_path / "scores", CONTRACT)
    with pytest.raises(WqError, match="holds 2 policies"):
        load_policy(tmp_path, CONTRACT)


@pytest.mark.parametrize(
    "names",
    [
        {"/r/walk/exported/policy.onnx": "walk"},
        {"/r/a/model_50.pt": "a/model_50", "/r/b/model_50.pt": "b/model_50", "/r/b/x.pt": "x"},
        {"/r/a/s1/policy.onnx": "a/s1", "/r/b/s1/policy.onnx": "b/s1"},
        {"/r/a/policy.onnx": "a/policy.onnx", "/r/a/policy.pt": "a/policy.pt"},
    ],
)
def test_names_keep_as_much_of_the_path_as_tells_files_apart(names):
    assert short_names([Path(path) for path in names]) == list(names.values())


FOLDERS = st.lists(st.sampled_from(["a", "b c", "best", "policy"]), max_size=3).map(tuple)


@given(st.sets(st.tuples(FOLDERS, st.sampled_from(["policy.onnx", "policy.pt", "a.onnx"]))))
def test_different_files_never_share_a_name(files):
    names = short_names([Path("/", *folders, name) for folders, name in files])
    assert len(set(names)) == len(files)
    assert all(names)


def test_a_guessed_activation_is_announced(published, velocity_policy, caplog):
    load_policy(published / "policies/velocity/model_2999.pt", velocity_policy.contract)
    assert "model_2999.pt: read as ELU" in caplog.text

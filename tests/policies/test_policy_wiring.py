"""Policies with several inputs and outputs, encoders, frames and step counters."""

import pickle
import re
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper

import wq_lab
from tests.support import table
from wq_common.config import parse_yaml, validate
from wq_common.errors import WqError
from wq_evaluators.policies.load import load_policies, load_policy
from wq_evaluators.policies.onnx.writer import kept_onnx
from wq_evaluators.replay.episode import rerun
from wq_onboard.contract import Contract, History, Input, Output
from wq_onboard.networks import Mlp
from wq_onboard.wiring import layout
from wq_tasks.catalog import get_task
from wq_tasks.files.policy_section import PolicySection

COMMAND, GYRO, PAST = Input("command", 3), Input("gyro", 2), Input("past", 3, history=4)


def task(*inputs, actions, policy="", **history):
    """Return a contract, wired as the YAML `policy` says."""
    outputs = tuple(Output(f"j{i}", "velocity", 1, 0, 0, 1, 1) for i in range(actions))
    section = policy and validate(PolicySection, parse_yaml(policy)["policy"])
    wiring = section.wiring([block.name for block in inputs]) if section else None
    return Contract("robot", 0.02, inputs, outputs, 1e6, History(**history), wiring=wiring)


def graph(path, inputs, outputs, nodes, opset=18, metadata=None, **constants):
    header = f'<ir_version: 8, opset_import: ["": {opset}]>'
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => ({outputs}) {{ {nodes} }}")
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(x, np.float32), name) for name, x in constants.items()
    )
    helper.set_model_props(model, metadata or {})
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path)
    return path


def echo(path, **shapes):
    """A graph whose action is all its inputs, side by side."""
    inputs = ", ".join(f"float[{shape}] {name}" for name, shape in shapes.items())
    flat = " ".join(f"flat_{name} = Flatten({name})" for name in shapes)
    joined = f"actions = Concat<axis=1>({', '.join(f'flat_{name}' for name in shapes)})"
    return graph(path, inputs, "float[1,A] actions", f"{flat} {joined}")


def play(policy, steps=1):
    """Return the actions (steps, actions) for the observation 0, 1, 2, ..."""
    obs, state = np.arange(policy.contract.obs_width, dtype=np.float32)[None], policy.start(1)
    played = []
    for _ in range(steps):
        action, state = policy.step(obs, state)
        played.append(action[0].tolist())
    return played


def refusal(path, contract):
    with pytest.raises(WqError) as caught:
        load_policy(path, contract)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def suggested(message):
    return re.search(r"`(policy: .*)`", message)[1]


FRAMED = (replace(COMMAND, history=3), replace(GYRO, history=3))


@pytest.mark.parametrize(
    ("inputs", "shapes", "history", "fed"),
    [
        ((COMMAND, GYRO), {"obs": "1,2", "commands": "1,3"}, {}, [3, 4, 0, 1, 2]),
        ((COMMAND, GYRO), {"gyro": "N,2", "command": "N,3"}, {}, [3, 4, 0, 1, 2]),
        ((PAST, COMMAND), {"obs": "1,3", "obs_history": "1,12"}, {}, [12, 13, 14, *range(12)]),
        ((PAST,), {"obs": "1,3", "history": "1,4,3"}, {}, [9, 10, 11, *range(12)]),
        ((PAST,), {"obs": "N,3", "history": "N,9"}, {}, [9, 10, 11, *range(9)]),
        (FRAMED, {"obs": "1,3,5"}, {"layout": "time"}, [*range(15)]),
        (FRAMED, {"x": "N,T,5"}, {}, [0, 1, 2, 9, 10, 3, 4, 5, 11, 12, 6, 7, 8, 13, 14]),
        ((PAST,), {"obs": "1,4,3"}, {"order": "newest_first"}, [*range(12)]),
        ((GYRO,), {"obs": "1,1,2"}, {}, [0, 1]),
        ((GYRO, Input("scan", 6)), {"scan": "1,2,3", "obs": "1,2"}, {}, [*range(2, 8), 0, 1]),
    ],
)
def test_names_settle_what_inputs_take(tmp_path, inputs, shapes, history, fed):
    contract = task(*inputs, actions=len(fed), **history)
    assert play(load_policy(echo(tmp_path / "p.onnx", **shapes), contract)) == [fed]


@pytest.mark.parametrize(
    ("inputs", "shapes", "name", "fed"),
    [
        ((COMMAND, GYRO), {"a": "1,3", "b": "1,2"}, "a", [*range(5)]),
        ((GYRO,), {"obs": "1,2", "t": "1,1"}, "t", [0, 1, 0]),
        ((PAST,), {"obs": "1,3,4"}, "obs", [0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11]),
    ],
)
def test_a_doubt_names_the_input_and_the_line_that_settles_it(tmp_path, inputs, shapes, name, fed):
    path = echo(tmp_path / "p.onnx", **shapes)
    message = refusal(path, task(*inputs, actions=len(fed)))
    assert f"its input {name!r}" in message
    assert play(load_policy(path, task(*inputs, actions=len(fed), policy=suggested(message)))) == [
        fed
    ]


@settings(max_examples=30, derandomize=True)
@given(st.data())
def test_each_input_gets_what_the_task_file_says_in_any_batch(tmp_path_factory, data):
    sizes = data.draw(
        st.lists(st.tuples(st.integers(1, 3), st.integers(1, 3)), min_size=2, max_size=4)
    )
    blocks = [Input(f"o{i}", width, history=frames) for i, (width, frames) in enumerate(sizes)]
    history = {
        "layout": data.draw(st.sampled_from(["term", "time"])),
        "order": data.draw(st.sampled_from(["oldest_first", "newest_first"])),
    }

    def labels(some):
        frame = [(block.name, i) for block in some for i in range(block.width)]
        return [(*frame[column], lag) for column, lag in layout(some, History(**history))]

    first, *rest = data.draw(st.permutations(blocks))
    now = [label for label in labels([first]) if label[2] == 0]
    wanted = [labels(blocks).index(label) for label in now + labels(rest)]
    path = tmp_path_factory.getbasetemp() / "drawn.onnx"
    echo(path, a=f"1,{first.width}", b=f"1,{len(labels(rest))}")
    said = f"policy: {{inputs: {{a: {first.name}.now, b: [{', '.join(b.name for b in rest)}]}}}}"
    policy = load_policy(path, task(*blocks, actions=len(wanted), policy=said, **history))
    obs = np.random.default_rng(0).normal(size=(3, policy.contract.obs_width)).astype(np.float32)
    assert np.array_equal(pickle.loads(pickle.dumps(policy))(obs), obs[:, wanted])


@pytest.mark.parametrize("declared", ["float[1,1]", "int64[1]", "int32"])
def test_a_step_counter_counts_and_is_no_state(tmp_path, declared):
    nodes = "t = Cast<to=1>(time_step) actions = Add(obs, t) joint_pos = Neg(obs)"
    outputs = "float[1,2] actions, float[1,2] joint_pos"
    path = graph(tmp_path / "p.onnx", f"float[1,2] obs, {declared} time_step", outputs, nodes)
    assert play(load_policy(path, task(GYRO, actions=2)), 3) == [[0, 1], [1, 2], [2, 3]]


def summing(path, before, after):
    inputs, outputs = f'float[1,3] obs, float[1,3] "{before}"', f'float[1,3] "{after}"'
    nodes = f'"{after}" = Add(obs, "{before}") actions = Identity("{after}")'
    return graph(path, inputs, f"float[1,3] actions, {outputs}", nodes)


@pytest.mark.parametrize(
    "names",
    [("h_in", "h_out"), ("h0", "hn"), ("hidden", "next_hidden"), ("state_in_0", "state_out_0")],
)
def test_state_is_known_by_its_names(tmp_path, names):
    policy = load_policy(summing(tmp_path / "p.onnx", *names), task(COMMAND, actions=3))
    assert play(policy, 2) == [[0, 1, 2], [0, 2, 4]]
    # The graph runs as it is, so its id is that of the graph alone.
    assert onnx.load_from_string(policy.network.model).graph == onnx.load(policy.source).graph


def test_state_is_never_guessed_from_shapes(tmp_path):
    path = summing(tmp_path / "p.onnx", "carry", "memory")
    said = suggested(refusal(path, task(COMMAND, actions=3)))
    assert said == "policy: {state: {carry: memory}}"
    assert play(load_policy(path, task(COMMAND, actions=3, policy=said)), 2)[1] == [0, 2, 4]

    path, gyro = summing(path, "command", "estimated_velocity"), Input("gyro", 3)
    assert "input 'command'; add `command`" in refusal(path, task(gyro, actions=3))
    assert play(load_policy(path, task(gyro, COMMAND, actions=3)), 2) == [[3, 5, 7]] * 2


def test_the_action_is_found_among_other_outputs(tmp_path):
    def heads(*names):
        nodes = " ".join(f"{name} = MatMul(obs, w{i})" for i, name in enumerate(names))
        weights = {f"w{i}": (i + 1) * np.eye(2) for i in range(len(names))}
        outputs = ", ".join(f"float[1,2] {name}" for name in names)
        return graph(tmp_path / "p.onnx", "float[1,2] obs", outputs, nodes, **weights)

    policy = load_policy(heads("value", "log_std", "mu"), task(GYRO, actions=2))
    assert (play(policy), type(policy.network)) == ([[0, 3]], Mlp)
    path = heads("mu", "head")
    assert suggested(refusal(path, task(GYRO, actions=2))) == "policy: {output: mu}"
    one, other = (
        load_policy(path, task(GYRO, actions=2, policy=f"policy: {{output: {name}}}"))
        for name in ("mu", "head")
    )
    assert (play(one), play(other)) == ([[0, 1]], [[0, 2]])
    assert one.id != other.id


def test_wiring_is_part_of_the_id_and_of_the_kept_file(tmp_path):
    path, blocks = echo(tmp_path / "p.onnx", a="1,3", b="1,3"), (COMMAND, Input("gyro", 3))
    one, other = (
        task(*blocks, actions=6, policy=f"policy: {{inputs: {{{a}: command, {b}: gyro}}}}")
        for a, b in ("ab", "ba")
    )
    policy = load_policy(path, one)
    assert policy.id != load_policy(path, other).id
    (tmp_path / "kept.onnx").write_bytes(kept_onnx(policy))
    assert load_policy(tmp_path / "kept.onnx", other).id == policy.id
    # A baseline that takes the whole observation is the same policy under any wiring.
    plain = echo(tmp_path / "plain.onnx", obs="1,6")
    assert load_policy(plain, one).id == load_policy(plain, task(*blocks, actions=6)).id


CHAIN = """policy:
  encoders: {z: {file: %s, inputs: {x: past}}}
  inputs: {obs: [z, past.now]}"""


def test_encoders_of_any_opset_or_plain_format_lie_beside_each_policy(tmp_path):
    for folder, opset, factor in (("a", 11, 1), ("b", 18, 2)):
        nodes, weight = "y = MatMul(x, w)", np.full((12, 1), factor)
        graph(tmp_path / folder / "e.onnx", "float[4,12] x", "float[4,1] y", nodes, opset, w=weight)
        echo(tmp_path / folder / "policy.onnx", obs="1,4")
    policies, problems = load_policies([tmp_path], task(PAST, actions=4, policy=CHAIN % "e.onnx"))
    assert ({p.name: play(p) for p in policies}, problems) == (
        {"a": [[66, 9, 10, 11]], "b": [[132, 9, 10, 11]]},
        [],
    )

    np.savez(tmp_path / "e.npz", n_layers=1, W0=np.ones((1, 12)), b0=[1])
    np.savez(tmp_path / "p.npz", n_layers=1, W0=np.eye(4), b0=np.zeros(4))
    contract = task(PAST, actions=4, policy=CHAIN % "e.npz")
    assert play(load_policy(tmp_path / "p.npz", contract)) == [[67, 9, 10, 11]]
    assert "e.npz: the file is missing" in refusal(tmp_path / "a/policy.onnx", contract)
    assert "the task's encoder" in refusal(tmp_path / "e.npz", contract)


class Remembering(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = torch.nn.GRU(3, 2, batch_first=True)

    def forward(self, frames, state=None):
        latents, state = self.rnn(frames, state)
        return latents[:, -1], state


@pytest.mark.filterwarnings("ignore")
def test_torchs_exports_act_in_a_chain_as_they_do_in_torch(tmp_path):
    torch.manual_seed(0)
    window, carried, head = Remembering(), Remembering(), torch.nn.Linear(4, 2)
    for name, module, inputs, opset in (
        ("window", window, {"x": torch.zeros(1, 4, 3)}, 11),
        ("carried", carried, {"x": torch.zeros(1, 1, 3), "h_in": torch.zeros(1, 1, 2)}, 14),
        ("policy", head, {"x": torch.zeros(1, 4)}, 17),
    ):
        names = {"input_names": list(inputs), "output_names": ["y", "h_out"][: 1 + (opset < 17)]}
        file = tmp_path / f"{name}.onnx"
        torch.onnx.export(
            module, (*inputs.values(),), file, opset_version=opset, dynamo=False, **names
        )
    said = """policy:
      encoders:
        a: {file: window.onnx, output: y}
        b: {file: carried.onnx, inputs: {x: past.now}}
      inputs: {x: [b, a]}"""
    policy = load_policy(tmp_path, task(PAST, actions=2, policy=said))
    state, kept = policy.start(5), None
    for obs in torch.randn(3, 5, 4, 3):
        actions, state = policy.step(obs.flatten(1).numpy(), state)
        latent, kept = carried(obs[:, -1:], kept)
        wanted = head(torch.cat([latent, window(obs)[0]], 1))
        np.testing.assert_allclose(actions, wanted.detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("{inputs: {a: comand}}", "did you mean 'command'"),
        ("{inputs: {aa: command, b: gyro}}", "unknown input 'aa'"),
        ("{inputs: {a: gyro, b: command}}", "'a' has the shape (1, 3), which the 2 numbers"),
        ("{inputs: {a: command, b: gyro}, frames_axis: {a: 2}}", "no axis 2"),
        ("{inputs: {a: command}, state: {a: actions}}", "both"),
        ("{encoders: {gyro: {file: e.onnx}}}", "an observation has that name"),
    ],
)
def test_bad_wiring_is_named(tmp_path, said, cause):
    path = echo(tmp_path / "p.onnx", a="1,3", b="1,2")
    with pytest.raises(WqError, match=re.escape(cause)):
        load_policy(path, task(COMMAND, GYRO, actions=5, policy=f"policy: {said}"))


WHEELS = "".join(
    f'<body pos="{x} {y} 0"><joint name="w{i}" axis="0 1 0" armature=".01"/>'
    '<geom size=".08" mass=".3"/></body>'
    for i, (x, y) in enumerate([(0.2, 0.2), (0.2, -0.2), (-0.2, 0.2), (-0.2, -0.2)])
)
TROLLEY = f"""<mujoco><worldbody><body name="base"><freejoint/>
<geom type="box" size=".2 .1 .02" mass="4"/>{WHEELS}</body></worldbody></mujoco>"""
TROLLEY_TASK = """
robot: {model: trolley.xml, joints: [w0, w1, w2, w3], damping: 0.6, effort_limit: 4}
actions: [{drive: velocity, scale: 12.5}]
observations: [command, {term: command, name: past, history: 4}]
commands: {forward_m_s: [-1, 1], yaw_rate_rad_s: 0}
"""


def test_a_chain_is_suggested_judged_kept_and_replayed(tmp_path):
    (tmp_path / "trolley.xml").write_text(TROLLEY)
    (file := tmp_path / "task.yaml").write_text(TROLLEY_TASK)
    mean, wheels = np.tile([[0.25], [0], [0]], (4, 1)), np.outer([0.5, 0, 0, 0.5], np.ones(4))
    nodes, nets = "y = MatMul(x, w)", tmp_path / "nets"
    encoder = graph(nets / "encoder.onnx", "float[1,12] x", "float[1,1] y", nodes, w=mean)
    policy = graph(nets / "policy.onnx", "float[1,4] x", "float[1,4] y", nodes, w=wheels)
    before = get_task(file)
    file.write_text(TROLLEY_TASK + suggested(refusal(policy, before.contract)))
    assert get_task(file).model_id == before.model_id

    result = wq_lab.evaluate([encoder, policy], file, "cruise", tmp_path / "run", episodes=2)
    assert len(result.ranking) == 1
    assert table(tmp_path / "run", "episodes").lin_vel_mae.max() < 0.02
    shutil.rmtree(nets)
    assert rerun(tmp_path / "run", None, None, 1).matches

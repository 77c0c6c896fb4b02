"""LSTM and GRU policies, in every format, against rsl-rl's own model."""

import pickle

import numpy as np
import pytest
import torch
from rsl_rl.models import RNNModel
from tensordict import TensorDict

from tests.own_robot import cart
from tests.policies.test_policy_files import (
    CONTRACT,
    graph_file,
    refusal,
    saved,
    scripted,
    stock_actor,
)
from wq_evaluators.judging.judge import Exam, Judge
from wq_evaluators.policies.export import export_checkpoint
from wq_evaluators.policies.load import load_policy
from wq_evaluators.suites.files import load_suite

STEPS = np.random.default_rng(2).normal(5, 3, (6, 7, 6)).astype(np.float32)


def play(policy, steps=STEPS):
    state, played = policy.start(steps.shape[1]), []
    for obs in steps:
        actions, state = policy.step(obs, state)
        played.append(actions)
    return np.array(played)


@pytest.mark.parametrize(("kind", "layers"), [("lstm", 2), ("gru", 1), ("gru", 2)])
def test_every_format_acts_as_rsl_rl_and_keeps_rows_apart(tmp_path, kind, layers):
    actor = stock_actor(model=RNNModel, rnn_type=kind, rnn_hidden_dim=4, rnn_num_layers=layers)
    with torch.no_grad():
        for weight in actor.parameters():
            weight *= 3
        wanted = np.array([actor(TensorDict({"obs": torch.tensor(x)}, [7])) for x in STEPS])
    new = saved(tmp_path / "new.pt", {"actor_state_dict": actor.state_dict()})
    names = {"rnn.rnn": "memory_a.rnn", "mlp": "actor", "obs_normalizer": "actor_obs_normalizer"}
    old = {
        f"{old}{key.removeprefix(prefix)}": tensor
        for prefix, old in names.items()
        for key, tensor in actor.state_dict().items()
        if key.startswith(prefix)
    }
    used = actor.as_jit()
    with torch.no_grad():
        used(torch.ones(1, 6))
    wrapper, graph = actor.as_onnx().eval(), tmp_path / "stock.onnx"
    io = {"input_names": wrapper.input_names, "output_names": wrapper.output_names}
    torch.onnx.export(wrapper, wrapper.get_dummy_inputs(), graph, dynamo=False, **io)
    export_checkpoint(new, CONTRACT, tmp_path)
    ours = [new, saved(tmp_path / "old.pt", {"model_state_dict": old}), tmp_path / "policy.onnx"]

    for path in (*ours, graph, scripted(tmp_path / "used.pt", used), tmp_path / "policy.pt"):
        policy = pickle.loads(pickle.dumps(load_policy(path, CONTRACT)))
        played = play(policy)
        np.testing.assert_allclose(played, wanted, atol=1e-4, err_msg=path.name)
        assert abs(policy(STEPS[-1]) - wanted[-1]).max() > 0.01
        assert np.array_equal(play(policy, STEPS[:, [5, 2]]), played[:, [5, 2]])
    assert len({load_policy(path, CONTRACT).id for path in ours}) == 1


class Counting(torch.nn.Module):
    """Remembers in a plain attribute, in a submodule's buffer, and in a number."""

    def __init__(self):
        super().__init__()
        self.total, self.calls, self.inner = torch.zeros(1, 3), 0, torch.nn.Identity()
        self.inner.last = torch.nn.Buffer(torch.ones(1, 3))

    def forward(self, obs):
        self.calls += 1
        self.total = self.total + obs[:, :3]
        action = self.total / self.calls + self.inner.last
        self.inner.last.copy_(obs[:, 3:])
        return action


class Paired(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = torch.nn.LSTMCell(6, 3)

    def forward(self, obs, state: tuple[torch.Tensor, torch.Tensor]):
        h, c = self.cell(obs, state)
        return 2 * h, (h, c)


class Forgetful(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = torch.nn.GRU(6, 3)

    def forward(self, obs):
        return self.rnn(obs[None])[0][0]


def test_state_is_found_wherever_a_module_keeps_it(tmp_path):
    played = play(load_policy(scripted(tmp_path / "counting.pt", Counting()), CONTRACT))
    last = np.concatenate([np.ones((1, 7, 3)), STEPS[:-1, :, 3:]])
    mean = STEPS[..., :3].cumsum(0) / np.arange(1, 7)[:, None, None]
    np.testing.assert_allclose(played, mean + last, atol=1e-5)

    module, state = Paired(), (torch.zeros(7, 3),) * 2
    for obs, actions in zip(
        STEPS, play(load_policy(scripted(tmp_path / "p.pt", module), CONTRACT)), strict=True
    ):
        wanted, state = module(torch.tensor(obs), state)
        np.testing.assert_allclose(actions, wanted.detach(), atol=1e-5)


def test_an_export_that_lost_its_state_is_refused(tmp_path):
    torch.onnx.export(Forgetful(), torch.zeros(1, 6), tmp_path / "p.onnx", dynamo=False)
    for path in (tmp_path / "p.onnx", scripted(tmp_path / "p.pt", Forgetful())):
        assert "forgets its state" in refusal(path)
    unfed = graph_file(
        tmp_path / "q.onnx", "y = MatMul(obs, Bt)", "float[1,6] obs, float[1,6] h_in"
    )
    assert "what its input 'h_in' takes" in refusal(unfed)


def test_an_episode_is_the_same_alone_in_a_batch_and_after_others(tmp_path):
    task = cart(tmp_path, set={"episode_s": 0.4})
    obs = TensorDict({"obs": torch.zeros(1, task.contract.obs_width)}, [1])
    torch.manual_seed(0)
    actor = RNNModel(obs, {"a": ["obs"]}, "a", 5, [8], rnn_hidden_dim=8)
    policy = load_policy(scripted(tmp_path / "p.pt", actor.as_jit()), task.contract)
    judge = Judge(Exam(task, load_suite("nominal", task)))
    *_, together = judge.traces(policy, ((0, 0), (0, 1), (0, 2)))
    (alone,) = judge.traces(policy, ((0, 2),))
    assert alone.signals.last_action.any()
    assert all(map(np.array_equal, alone.signals, together.signals))

"""Graphs and TorchScript run a whole batch in one call, and no row can tell."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.policies.test_policy_files import CONTRACT, scripted
from tests.policies.test_recurrent import play
from wq_evaluators.policies.load import load_policy
from wq_evaluators.policies.torchscript.network import TorchScriptNetwork
from wq_onboard.graphs import OnnxNetwork

STEPS = np.random.default_rng(3).normal(0, 2, (8, 9, 6)).astype(np.float32)


class WithHistory(torch.nn.Module):
    """Its odd widths would put neighbouring rows at other alignments, were they in one array."""

    def __init__(self):
        super().__init__()
        self.history, self.calls = torch.ones(1, 3, 6), 0
        self.encoder, self.actor = torch.nn.Linear(18, 37), torch.nn.Linear(43, 3)

    def forward(self, x):
        self.history = torch.cat([self.history[:, 1:], x[:, None]], 1)
        self.calls += 1
        latent = torch.nn.functional.elu(self.encoder(self.history.flatten(1)))
        if self.calls > 3 and bool(x[0, 0] > 0):
            latent = -latent
        return self.actor(torch.cat([torch.nn.functional.normalize(latent, dim=-1), x], 1))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    torch.manual_seed(0)
    return scripted(tmp_path_factory.mktemp("batches") / "policy.pt", WithHistory())


@pytest.fixture(scope="module")
def policy(path):
    return load_policy(path, CONTRACT)


def test_a_module_that_remembers_acts_as_in_torch_and_keeps_its_id(policy):
    torch.manual_seed(0)
    module = WithHistory()
    wanted = [module(torch.tensor(obs[4:5])).detach().numpy() for obs in STEPS]
    np.testing.assert_allclose(play(policy, STEPS)[:, 4:5], wanted, atol=1e-5)
    assert policy.network.fingerprint() == policy.network.in_torch.fingerprint()


@given(rows=st.lists(st.integers(0, 8), min_size=1, max_size=20))
def test_no_bit_of_an_episode_depends_on_its_batch(policy, rows):
    assert np.array_equal(play(policy, STEPS[:, rows]), play(policy, STEPS)[:, rows])


def test_a_batch_is_one_call_with_the_bits_of_a_call_for_each_row(policy, monkeypatch):
    graph, state = policy.network.graph, policy.step(STEPS[0], policy.start(9))[1]
    wanted = OnnxNetwork.step(graph, STEPS[1], state)
    monkeypatch.delattr(OnnxNetwork, "_act")
    for ours, singly in zip(graph.step(STEPS[1], state), wanted, strict=True):
        assert ours.dtype == singly.dtype
        assert np.array_equal(ours, singly)


@pytest.mark.once
def test_its_judges_import_no_torch(policy):
    script = "import pickle, sys; p, obs = pickle.load(sys.stdin.buffer); p(obs); print(p.id)"
    said = subprocess.check_output(
        [sys.executable, "-c", f"{script}; print('torch' in sys.modules)"],
        input=pickle.dumps((policy, STEPS[0])),
    )
    assert said.decode().split() == [policy.id, "False"]


class BeyondOnnx(torch.nn.Module):
    def forward(self, x):
        return torch.lgamma(x[:, :3].abs() + 1)


def test_what_onnx_cannot_express_runs_in_torch_without_a_word(tmp_path, capfd):
    policy = load_policy(scripted(tmp_path / "policy.pt", BeyondOnnx()), CONTRACT)
    assert isinstance(policy.network, TorchScriptNetwork)
    np.testing.assert_allclose(policy(STEPS[0]), BeyondOnnx()(torch.tensor(STEPS[0])), atol=1e-5)
    assert capfd.readouterr() == ("", "")

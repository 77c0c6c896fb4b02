"""Writing TorchScript policies."""

import io

import torch

from wq_evaluators.policies.checks import exportable, provenance
from wq_evaluators.policies.mlp import cell_weights
from wq_evaluators.policies.policy import Policy
from wq_evaluators.policies.torchscript import jit
from wq_evaluators.policies.torchscript.reader import EXTRA_FILES, FUNCTIONS
from wq_onboard.networks import Mlp, Rnn


class _Actor(torch.nn.Module):
    """An `Mlp` with its action clip, to be traced."""

    def __init__(self, mlp: Mlp, action_clip: float) -> None:
        super().__init__()
        self.activation, self.action_clip = mlp.activation, action_clip
        self.obs_mean = torch.nn.Buffer(torch.tensor(mlp.obs_mean))
        self.obs_scale = torch.nn.Buffer(torch.tensor(mlp.obs_scale))
        self.weights = torch.nn.ParameterList(torch.tensor(w.T.copy()) for w, _ in mlp.layers)
        self.biases = torch.nn.ParameterList(torch.tensor(bias) for _, bias in mlp.layers)
        self.requires_grad_(False)

    def forward(self, obs: torch.Tensor) -> torch.Tensor:
        x = (obs - self.obs_mean) / self.obs_scale
        for index, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if index and self.activation != "identity":
                x = getattr(torch.nn.functional, FUNCTIONS[self.activation][0])(x)
            x = torch.nn.functional.linear(x, weight, bias)
        return x.clamp(-self.action_clip, self.action_clip)


class _RecurrentActor(torch.nn.Module):
    """An `Rnn` that takes and returns its state, each part (layers, N, hidden), to be traced."""

    def __init__(self, rnn: Rnn, action_clip: float) -> None:
        super().__init__()
        parts, layers, hidden = rnn.state_shape
        kind = torch.nn.LSTM if parts == 2 else torch.nn.GRU
        # Drawing its first weights must not shift a caller's random stream.
        with torch.random.fork_rng(devices=[]):
            self.rnn = kind(len(rnn.obs_mean), hidden, layers)
        self.rnn.load_state_dict({key: torch.tensor(x) for key, x in cell_weights(rnn).items()})
        self.obs_mean = torch.nn.Buffer(torch.tensor(rnn.obs_mean))
        self.obs_scale = torch.nn.Buffer(torch.tensor(rnn.obs_scale))
        self.head = _Actor(rnn.head, action_clip)
        self.requires_grad_(False)

    def forward(self, obs: torch.Tensor, *state: torch.Tensor) -> tuple[torch.Tensor, ...]:
        x = ((obs - self.obs_mean) / self.obs_scale)[None]
        x, after = self.rnn(x, state if len(state) == 2 else state[0])
        return self.head(x[0]), *(after if len(state) == 2 else [after])


def to_torchscript(policy: Policy) -> bytes:
    """Return a module from observations (N, obs), and any state, to clipped actions."""
    network, contract = exportable(policy), policy.contract
    inputs, actor = [torch.zeros(1, contract.obs_width)], torch.nn.Module()
    if isinstance(network, Rnn):
        actor = _RecurrentActor(network, contract.action_clip)
        inputs += torch.zeros(network.state_shape)[:, :, None].unbind()
    else:
        actor = _Actor(network, contract.action_clip)
    module = jit.trace(actor.eval(), tuple(inputs), check_trace=False)
    extra_files = {EXTRA_FILES[key]: text for key, text in provenance(policy).items()}
    archive = io.BytesIO()
    jit.save(module, archive, extra_files)
    return archive.getvalue()

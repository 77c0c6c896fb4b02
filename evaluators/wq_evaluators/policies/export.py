"""Turning a policy into deployable files that are shown to act as it does."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rsl_rl.models import MLPModel, RNNModel
from tensordict import TensorDict

from wq_common.errors import WqError, blaming
from wq_common.files import Location, write_atomically
from wq_evaluators.policies.checkpoint import actor_state, load_tensors, read_checkpoint
from wq_evaluators.policies.checks import exportable, play, probe_obs
from wq_evaluators.policies.load import read_file, reader_for
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_evaluators.policies.policy import Policy
from wq_evaluators.policies.torchscript import jit
from wq_evaluators.policies.torchscript.state import flat
from wq_evaluators.policies.torchscript.writer import to_torchscript
from wq_onboard.contract import Contract
from wq_onboard.graphs import open_session
from wq_onboard.networks import Floats, Mlp, Rnn

_PROBE_STEPS, _PROBE_ROWS = 4, 64
_RELATIVE_TOLERANCE = 2e-5
_ROUNDING_MARGIN = 10


def export_checkpoint(checkpoint: Path, contract: Contract, out_dir: Location) -> None:
    """Write policy.onnx and policy.pt to `out_dir`, or neither if one acts unlike stock rsl-rl."""
    policy = read_file(checkpoint, contract)
    with blaming(checkpoint):
        if reader_for(checkpoint) is not read_checkpoint:
            raise WqError("only an rsl-rl checkpoint can be exported")
        files = checked_exports(policy)
    for name, content in files.items():
        write_atomically(out_dir / name, content)


def checked_exports(policy: Policy) -> dict[str, bytes]:
    """Return policy.onnx and policy.pt, once each has acted as the policy's source does."""
    network, clip, source = exportable(policy), policy.contract.action_clip, Path(policy.source)
    probe = probe_obs(len(network.obs_mean), _PROBE_STEPS * _PROBE_ROWS)
    # Spread as in training: far from it the actions sit at the clip, where any two agree.
    obs = (network.obs_mean + network.obs_scale * probe).reshape(_PROBE_STEPS, _PROBE_ROWS, -1)
    own = play(network.step, obs, policy.start(_PROBE_ROWS))
    if source.is_file() and reader_for(source) is read_checkpoint:
        origin, state = "the checkpoint in rsl-rl", actor_state(load_tensors(source))
        expected, double = _stock_actions(state, network, obs)
    else:
        origin, expected = "the policy", own
        double = play(network.step, obs.astype(float), policy.start(_PROBE_ROWS))
    # Large terms that cancel leave more rounding than the size of the output suggests, so it is
    # measured: the original in float32 against itself in float64.
    rounding = np.abs(expected - double).max()
    tolerance = _RELATIVE_TOLERANCE * max(1, np.abs(expected).max()) + _ROUNDING_MARGIN * rounding

    files = {"policy.onnx": to_onnx(policy), "policy.pt": to_torchscript(policy)}
    session, module = open_session(files["policy.onnx"]), jit.load(io.BytesIO(files["policy.pt"]))
    parts, layers, hidden = network.state_shape if isinstance(network, Rnn) else (0, 0, 0)
    blank = list(np.zeros((parts, layers, _PROBE_ROWS, hidden), np.float32))

    def in_onnx(*inputs: Floats) -> Any:
        return session.run(None, dict(zip(("obs", "h_in", "c_in"), inputs, strict=False)))

    def in_torch(*inputs: Floats) -> Any:
        return [x.detach().numpy() for x in flat(module(*map(torch.from_numpy, inputs)))]

    for what, actions, wanted in (
        ("the network read from it", own, expected),
        ("policy.onnx", play(in_onnx, obs, *blank), expected.clip(-clip, clip)),
        ("policy.pt", play(in_torch, obs, *blank), expected.clip(-clip, clip)),
    ):
        if not (error := np.abs(actions - wanted).max()) <= tolerance:
            raise WqError(
                f"{what} differs from {origin} by {error:.3g} (tolerance {tolerance:.3g}); "
                "nothing was exported"
            )
    return files


def _stock_actions(
    state: Mapping[str, torch.Tensor], network: Mlp | Rnn, obs: Floats
) -> tuple[Floats, Floats]:
    """Return rsl-rl's unclipped actions (steps, N, actions), in float32 and in float64."""
    mlp = network.head if isinstance(network, Rnn) else network
    *hidden, outputs = (len(bias) for _, bias in mlp.layers)
    batches = TensorDict({"obs": torch.from_numpy(obs)}, batch_size=obs.shape[:2])
    normalised = "obs_normalizer._mean" in state
    shape = (batches[0], {"actor": ["obs"]}, "actor", outputs, hidden, mlp.activation, normalised)
    # Building a model draws its initial weights, which must not shift a caller's random stream.
    with torch.random.fork_rng(devices=[]):
        if isinstance(network, Rnn):
            parts, layers, width = network.state_shape
            kind = "lstm" if parts == 2 else "gru"
            model = RNNModel(*shape, rnn_type=kind, rnn_hidden_dim=width, rnn_num_layers=layers)
        else:
            model = MLPModel(*shape)
    # The normaliser's variance and count are left as built: only training reads them.
    built = model.state_dict()
    unused = {key: built[key] for key in built if key.endswith(("_var", "count"))}
    model.load_state_dict({**unused, **state})
    with torch.no_grad():
        single = np.array([model.eval()(batch).numpy() for batch in batches])
        model.reset()
        return single, np.array([model.double()(batch.double()).numpy() for batch in batches])

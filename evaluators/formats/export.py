"""Turning a checkpoint into deployable files that are shown to act as it does."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from rsl_rl.models import MLPModel
from tensordict import TensorDict

from evaluators.formats.checkpoint import actor_state, load_tensors, read_checkpoint
from evaluators.formats.checks import probe_obs
from evaluators.formats.load import read_file, reader_for
from evaluators.formats.onnx_file import to_onnx
from evaluators.formats.onnx_network import open_session
from evaluators.formats.torchscript import to_torchscript
from evaluators.policy import Floats, Mlp
from wq_common.errors import WqError
from wq_common.files import Location, write_atomically
from wq_tasks.contract import Contract

_PROBE_ROWS = 256
_RELATIVE_TOLERANCE = 2e-5
_ROUNDING_MARGIN = 10


def export_checkpoint(checkpoint: Path, contract: Contract, out_dir: Location) -> None:
    """Write policy.onnx and policy.pt to `out_dir`, or neither if one acts unlike stock rsl-rl."""
    policy = read_file(checkpoint, contract)
    mlp = policy.network
    if reader_for(checkpoint) is not read_checkpoint or not isinstance(mlp, Mlp):
        raise WqError(f"{checkpoint}: only an rsl-rl checkpoint can be exported")
    # Spread as in training: far from it the actions sit at the clip, where any two agree.
    obs = mlp.obs_mean + mlp.obs_scale * probe_obs(contract.obs_width, _PROBE_ROWS)
    expected, tolerance = _stock_actions(actor_state(load_tensors(checkpoint)), mlp, obs)
    clipped = expected.clip(-contract.action_clip, contract.action_clip)

    onnx_model, script = to_onnx(policy), to_torchscript(policy)
    module = torch.jit.load(io.BytesIO(script))
    for what, actions, wanted in (
        ("the network read from it", mlp(obs), expected),
        ("policy.onnx", open_session(onnx_model).run(["actions"], {"obs": obs})[0], clipped),
        ("policy.pt", module(torch.from_numpy(obs)).detach().numpy(), clipped),
    ):
        if not (error := np.abs(actions - wanted).max()) <= tolerance:
            raise WqError(
                f"{checkpoint}: {what} differs from the checkpoint in rsl-rl by {error:.3g} "
                f"(tolerance {tolerance:.3g}); nothing was exported"
            )
    write_atomically(out_dir / "policy.onnx", onnx_model)
    write_atomically(out_dir / "policy.pt", script)


def _stock_actions(
    state: Mapping[str, torch.Tensor], mlp: Mlp, obs: Floats
) -> tuple[Floats, float]:
    """Return rsl-rl's unclipped actions (N, actions), and how far rounding may move them."""
    *hidden, outputs = (len(bias) for _, bias in mlp.layers)
    batch = TensorDict({"obs": torch.from_numpy(obs)}, batch_size=[len(obs)])
    normalised = "obs_normalizer._mean" in state
    # Building a model draws its initial weights, which must not shift a caller's random stream.
    with torch.random.fork_rng(devices=[]):
        model = MLPModel(
            batch, {"actor": ["obs"]}, "actor", outputs, hidden, mlp.activation, normalised
        )
    # The normaliser's variance and count are left as built: only training reads them.
    built = model.state_dict()
    unused = {key: built[key] for key in built if key.endswith(("_var", "count"))}
    model.load_state_dict({**unused, **state})
    with torch.no_grad():
        single = model.eval()(batch).numpy()
        double = model.double()(batch.double()).numpy()
    # Large terms that cancel leave more rounding than the size of the output suggests, so it is
    # measured: stock rsl-rl in float32 against itself in float64.
    rounding = np.abs(single - double).max()
    tolerance = _RELATIVE_TOLERANCE * max(1, np.abs(single).max()) + _ROUNDING_MARGIN * rounding
    return single, float(tolerance)

"""Reading TorchScript policies. Reading one runs the code in it."""

import io
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wq_common.errors import WqError
from wq_evaluators.policies.checks import FROZEN_STATE, NON_FINITE, Saved, probe_obs
from wq_evaluators.policies.mlp import PREVIOUS, Earlier, Op, recognise_mlp
from wq_evaluators.policies.onnx.names import is_reading
from wq_evaluators.policies.torchscript import jit
from wq_evaluators.policies.torchscript import state as torch_state
from wq_evaluators.policies.torchscript.convert import converted
from wq_evaluators.policies.torchscript.network import TorchScriptNetwork
from wq_onboard.contract import Contract
from wq_onboard.networks import Mlp

# Each activation's function in torch.nn.functional, and the constants its graph node takes.
FUNCTIONS: Mapping[str, tuple[Any, ...]] = {
    "elu": ("elu", 1.0, 1, 1),
    "relu": ("relu",),
    "tanh": ("tanh",),
    "selu": ("selu",),
    "lrelu": ("leaky_relu", 0.01),
    "sigmoid": ("sigmoid",),
    "softplus": ("softplus", 1.0, 20.0),
    "mish": ("mish",),
    "swish": ("silu",),
    "gelu": ("gelu", "none"),
}
_ACTIVATION_OPS: Mapping[str, list[Op]] = {
    "identity": [],
    **{name: [(f"aten::{op}", PREVIOUS, *args)] for name, (op, *args) in FUNCTIONS.items()},
}
_OWN_NAMES = {"aten::div": "div", "aten::linear": "linear", "aten::clamp": "clip"}
EXTRA_FILES = {"contract": "wq_lab.contract.json", "training": "wq_lab.training.json"}


def read_torchscript(path: Path, contract: Contract) -> Saved:
    archive = path.read_bytes()
    extra_files = dict.fromkeys(EXTRA_FILES.values(), b"")
    module = jit.load(io.BytesIO(archive), "cpu", extra_files).eval()
    stored = {key: extra_files[file].decode() for key, file in EXTRA_FILES.items()}
    if any(tensor.isnan().any() for tensor in module.state_dict().values()):
        raise WqError(NON_FINITE)
    try:
        mlp = _plain_mlp(module, contract.action_clip)
        network = mlp or _in_torch(module, archive, contract)
    except RuntimeError as error:
        # A module declares no input width, so a wrong one shows only when it runs.
        cause = str(error).strip().splitlines()[-1]
        cause += "; to be wired, it must be ONNX or a plain MLP" if contract.wiring else ""
        raise WqError(f"it fails on the task's {contract.obs_width} inputs: {cause}") from error
    if isinstance(network, TorchScriptNetwork) and not _has_hooks(module):
        # Whatever stops the conversion, the module still runs in torch.
        with suppress(Exception):
            return Saved(converted(network, contract), stored)
    return Saved(network, stored)


def _in_torch(module: Any, archive: bytes, contract: Contract) -> TorchScriptNetwork:
    if torch_state.state_arguments(module):
        _refuse_readings_as_state(module, contract)
        network = TorchScriptNetwork(archive)
        network.step(probe_obs(contract.obs_width, 1), network.initial_state[None])
        return network
    attributes = torch_state.remembering_attributes(module, contract.obs_width)
    if not attributes and re.search(r"= aten::(lstm|gru|rnn_)", str(module.inlined_graph)):
        raise WqError(FROZEN_STATE)
    return TorchScriptNetwork(archive, attributes)


def _refuse_readings_as_state(module: Any, contract: Contract) -> None:
    for argument in module.forward.schema.arguments[2:]:
        if not argument.has_default_value() and is_reading(argument.name, contract.inputs):
            raise WqError(f"its argument {argument.name!r} is no state; export it as ONNX")


def _has_hooks(module: Any) -> bool:
    """The outermost module's hooks run around its graph, and do not appear in it."""
    return bool(module._forward_pre_hooks or module._forward_hooks)


def _plain_mlp(module: Any, action_clip: float) -> Mlp | None:
    if _has_hooks(module):
        return None
    # Freezing turns weights into constants and settles branches such as `if self.training`.
    ops = _read_ops(jit.freeze(module, optimize_numerics=False).graph)
    if not ops or not (mlp := recognise_mlp(ops, _ACTIVATION_OPS, action_clip)):
        return None
    obs = mlp.obs_mean + mlp.obs_scale * probe_obs(len(mlp.obs_mean))
    with np.errstate(all="ignore"):
        both = [mlp(obs), module(torch.tensor(obs)).detach().numpy()]
        ours, theirs = np.clip(both, -action_clip, action_clip)
    return mlp if np.allclose(ours, theirs, rtol=1e-3, atol=1e-3) else None


def _read_ops(graph: Any) -> list[Op] | None:
    """Return a frozen graph's operations, or None if no MLP could be among them."""
    _, *sources = graph.inputs()
    if len(sources) != 1:
        return None
    made_by = {sources[0].unique(): 0}  # How many operations had run when each value appeared.
    ops: list[Op] = []
    for node in graph.nodes():
        if node.kind() == "prim::Constant":
            continue
        args: list[Any] = []
        for value in node.inputs():
            if value.unique() in made_by:
                args.append(Earlier(len(ops) + 1 - made_by[value.unique()]))
            elif value.node().kind() != "prim::Constant":
                return None
            elif not isinstance(constant := value.toIValue(), torch.Tensor):
                args.append(constant)
            elif constant.dtype == torch.float32:
                args.append(constant.detach().numpy())
            else:
                return None
        if node.outputsSize() != 1:
            return None
        match node.kind(), args:
            case "aten::sub", [minuend, subtrahend, int(1)]:
                ops.append(("sub", minuend, subtrahend))
            case kind, _:
                ops.append((_OWN_NAMES.get(kind, kind), *args))
        made_by[node.output().unique()] = len(ops)
    results = [made_by.get(value.unique()) for value in graph.outputs()]
    return ops if results == [len(ops)] else None

"""Reading and writing TorchScript policies. Reading one runs the code in it."""

import io
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.jit import optimized_execution  # type: ignore[attr-defined]

from evaluators.formats.checks import NON_FINITE, RECURRENT, checked_policy, probe_obs, provenance
from evaluators.formats.mlp import PREVIOUS, Earlier, Op, recognise_mlp
from evaluators.policy import Floats, Mlp, Network, Policy
from wq_common.errors import WqError
from wq_common.files import digest
from wq_tasks.contract import Contract

# Each activation's function in torch.nn.functional, and the constants its graph node takes.
_ACTIVATIONS: Mapping[str, tuple[Any, ...]] = {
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
    **{name: [(f"aten::{op}", PREVIOUS, *args)] for name, (op, *args) in _ACTIVATIONS.items()},
}
_OWN_NAMES = {"aten::div": "div", "aten::linear": "linear", "aten::clamp": "clip"}
_EXTRA_FILES = {"contract": "wq_lab.contract.json", "training": "wq_lab.training.json"}


@dataclass(frozen=True, eq=False)
class TorchScriptNetwork:
    """A saved module, run in torch."""

    archive: bytes = field(repr=False)

    @cached_property
    def _module(self) -> Any:
        return torch.jit.load(io.BytesIO(self.archive), map_location="cpu").eval()

    def __getstate__(self) -> dict[str, Any]:
        return {"archive": self.archive}

    def __call__(self, obs: Floats) -> Floats:
        # Batch size, thread count and the optimiser's warm-up would each change the rounding.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.no_grad(), optimized_execution(False):
                rows = [self._module(torch.tensor(row[None], dtype=torch.float32)) for row in obs]
        finally:
            torch.set_num_threads(threads)
        if not all(isinstance(row, torch.Tensor) for row in rows):
            raise WqError("it does not return one tensor of actions")
        return np.array([row.detach().numpy().ravel() for row in rows], dtype=np.float32)

    def fingerprint(self) -> str:
        # The archive's root folder, debug records and save id vary between saves of one module.
        decisive = re.compile(r"[^/]+/((data|constants)(\.pkl|/\d+)|code/.*\.py)")
        with zipfile.ZipFile(io.BytesIO(self.archive)) as archive:
            return digest(
                *map(archive.read, sorted(filter(decisive.fullmatch, archive.namelist())))
            )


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
                x = getattr(torch.nn.functional, _ACTIVATIONS[self.activation][0])(x)
            x = torch.nn.functional.linear(x, weight, bias)
        return x.clamp(-self.action_clip, self.action_clip)


def to_torchscript(policy: Policy) -> bytes:
    """Return an MLP policy as a module from observations (N, obs) to clipped actions."""
    mlp, contract = policy.network, policy.contract
    if not isinstance(mlp, Mlp):
        raise WqError(f"{policy.name} is not a plain MLP, so it cannot be exported")
    actor = _Actor(mlp, contract.action_clip).eval()
    module = torch.jit.trace(actor, torch.zeros(1, contract.obs_width), check_trace=False)
    extra_files = {_EXTRA_FILES[key]: text for key, text in provenance(policy).items()}
    archive = io.BytesIO()
    torch.jit.save(module, archive, extra_files)
    return archive.getvalue()


def read_torchscript(path: Path, name: str, contract: Contract) -> Policy:
    archive = path.read_bytes()
    extra_files = dict.fromkeys(_EXTRA_FILES.values(), b"")
    module = torch.jit.load(io.BytesIO(archive), "cpu", extra_files).eval()
    stored = {key: extra_files[file].decode() for key, file in _EXTRA_FILES.items()}
    if re.search(r"= aten::(lstm|gru|rnn_)", str(module.inlined_graph)):
        raise WqError(RECURRENT)
    if any(tensor.isnan().any() for tensor in module.state_dict().values()):
        raise WqError(NON_FINITE)
    network: Network = _plain_mlp(module, contract.action_clip) or TorchScriptNetwork(archive)
    try:
        return checked_policy(name, network, stored, contract)
    except RuntimeError as error:
        # A module declares no input width, so a wrong one shows only when it runs.
        cause = str(error).strip().splitlines()[-1]
        raise WqError(f"it fails on the task's {contract.obs_width} inputs: {cause}") from error


def _plain_mlp(module: Any, action_clip: float) -> Mlp | None:
    # The outermost module's hooks run around its graph, and do not appear in it.
    if module._forward_pre_hooks or module._forward_hooks:
        return None
    # Freezing turns weights into constants and settles branches such as `if self.training`.
    ops = _read_ops(torch.jit.freeze(module, optimize_numerics=False).graph)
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

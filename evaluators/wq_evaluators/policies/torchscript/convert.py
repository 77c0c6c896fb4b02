"""TorchScript that is no plain network as an ONNX graph, whose state is inputs and outputs."""

import io
import warnings
from functools import reduce
from typing import Any
from unittest.mock import patch

import onnx
import torch
from torch.jit._script import ScriptModule

from wq_common.errors import WqError
from wq_evaluators.policies.checks import require_alike
from wq_evaluators.policies.onnx.reader import standard_network
from wq_evaluators.policies.policy import Policy
from wq_evaluators.policies.torchscript import state as torch_state
from wq_evaluators.policies.torchscript.network import TorchScriptNetwork
from wq_evaluators.policies.torchscript.twin import OnnxTwin
from wq_onboard.contract import Contract

_OPSET = 17


def converted(network: TorchScriptNetwork, contract: Contract) -> OnnxTwin:
    """Return the module as a graph that is shown to act as it does, or raise with the reason."""
    graph = standard_network(_as_onnx(network, contract.obs_width), contract)
    require_alike(graph, Policy("", network, contract))
    return OnnxTwin(graph, network.fingerprint(), network)


def _as_onnx(network: TorchScriptNetwork, obs_width: int) -> onnx.ModelProto:
    """Return a graph from `obs` (1, obs) and `*_in` to `actions` and `*_out`."""
    module, arguments, first = network.load()
    names = [f"state{index}" for index in range(len(first))]
    # A graph's state starts as zeros, so a flag says when the module's own start stands in for it.
    flagged = any(array.any() for array in first)
    given = [torch.zeros(1, obs_width), *map(torch.tensor, first), *[torch.zeros(1)] * flagged]
    source = _forward(module, network.attributes, arguments, names, flagged)

    # Its methods belong to the class, so each conversion has its own.
    class Stepper(ScriptModule):
        def __init__(self) -> None:
            super().__init__()
            self.inner = module
            for name, array in zip(names, first, strict=True):
                self.register_buffer(f"first_{name}", torch.tensor(array))
            self.define(source)

    ports = [*names, *["started"] * flagged]
    file = io.BytesIO()
    # Asked or not, the exporter turns on a log that prints a failed graph to standard output.
    no_log = patch.object(torch._C, "_jit_set_onnx_log_enabled")
    try:
        with warnings.catch_warnings(action="ignore"), no_log, torch_state.repeatably():
            torch.onnx.export(
                Stepper().eval(),
                tuple(given),
                file,  # type: ignore[arg-type]
                input_names=["obs", *(f"{name}_in" for name in ports)],
                output_names=["actions", *(f"{name}_out" for name in ports)],
                opset_version=_OPSET,
                # The newer exporter takes no TorchScript.
                dynamo=False,
            )
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        raise WqError(f"torch cannot turn it into ONNX: {cause}") from None
    return onnx.load_from_string(file.getvalue())


def _forward(
    module: Any,
    attributes: tuple[torch_state.Attribute, ...],
    arguments: list[Any],
    names: list[str],
    flagged: bool,
) -> str:
    """Return a method that puts the state into the module, calls it, and takes the state out.

    It is written as source, not traced, so that branches on the state stay branches.
    """
    lines, kept = [], []
    if flagged:
        lines += ["if bool(started[0] == 0):", *(f"    {x} = self.first_{x}" for x in names)]
    for name, attribute in zip(names, attributes, strict=False):
        # A Sequential's layers are named by numbers.
        owner = reduce("getattr({}, {!r})".format, attribute[:-1], "self.inner")
        place, kind = f"{owner}.{attribute[-1]}", type(torch_state.get(module, attribute))
        if issubclass(kind, torch.Tensor):
            lines.append(f"{place} = {name}.clone()")
            kept.append(place)
        else:
            lines.append(f"{place} = {kind.__name__}({name})")
            kept.append(f"torch.tensor({place}, dtype={name}.dtype)")
    rest = iter(names[len(attributes) :])

    def spelt(like: Any) -> str:
        return f"({', '.join(map(spelt, like))},)" if isinstance(like, tuple) else next(rest)

    actions, *returned = _leaves(module.forward.schema.returns[0].type, "result")
    results = [f"{actions}.reshape(1, -1)", *kept, *returned, *["started * 0 + 1"] * flagged]
    lines.append(f"result = self.inner({', '.join(['obs', *map(spelt, arguments)])})")
    header = f"def forward({', '.join(['self', 'obs', *names, *['started'] * flagged])}):"
    return "\n    ".join([header, *lines, f"return {', '.join(results)}\n"])


def _leaves(kind: Any, path: str) -> list[str]:
    """Return an expression for each tensor in a result of this type."""
    if isinstance(kind, torch.TupleType):
        inner = enumerate(kind.elements())
        return [leaf for index, each in inner for leaf in _leaves(each, f"{path}[{index}]")]
    if isinstance(kind, torch.ListType):
        raise WqError("it returns a list; return a tensor, or a tuple of them")
    return [] if isinstance(kind, torch.NoneType) else [path]

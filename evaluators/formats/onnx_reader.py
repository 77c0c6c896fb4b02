"""Reading ONNX policies, without torch."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import external_data_helper, helper, numpy_helper

from evaluators.formats.checks import (
    FROZEN_STATE,
    NON_FINITE,
    check_file,
    check_obs_width,
    check_size,
    checked_policy,
)
from evaluators.formats.mlp import recognise_mlp
from evaluators.formats.onnx_file import PREFIX, own_rnn
from evaluators.formats.onnx_network import OnnxNetwork
from evaluators.formats.onnx_ops import ACTIVATION_OPS, read_ops
from evaluators.policy import Network, Policy
from wq_common.errors import WqError
from wq_tasks.contract import Contract


def read_onnx(path: Path, name: str, contract: Contract) -> Policy:
    model = onnx.load(path, format="protobuf", load_external_data=False)
    # Protobuf accepts a file cut between two fields, and the opset follows the graph.
    if not model.opset_import:
        raise WqError("it is truncated or is not an ONNX model")
    _load_side_data(model, path.parent)
    stored = {
        entry.key.removeprefix(PREFIX): entry.value
        for entry in model.metadata_props
        if entry.key.startswith(PREFIX)
    }
    return checked_policy(name, _network(model, contract), stored, contract)


def _load_side_data(model: onnx.ModelProto, folder: Path) -> None:
    locations = {
        external_data_helper.ExternalDataInfo(tensor).location
        for tensor in model.graph.initializer
        if external_data_helper.uses_external_data(tensor)
    }
    for location in sorted(locations):
        try:
            if not (folder / location).resolve().is_relative_to(folder.resolve()):
                raise WqError("it lies outside the model's folder")
            check_file(folder / location)
        except WqError as error:
            raise WqError(f"its side data {location}: {error}") from error
    check_size(sum((folder / location).stat().st_size for location in locations))
    external_data_helper.load_external_data_for_model(model, str(folder))


def _network(model: onnx.ModelProto, contract: Contract) -> Network:
    graph = model.graph
    if rnn := own_rnn(graph, contract):
        return rnn
    (source, *memory), (target, *others) = _inputs(graph), _outputs(graph)
    feedback = _feedback(memory, others)
    if not memory and any(node.op_type in {"LSTM", "GRU", "RNN"} for node in graph.node):
        raise WqError(FROZEN_STATE)
    tensor = source.type.tensor_type
    # A free dimension reads as 0, and a graph may declare no shape at all.
    *batch, width = [max(dim.dim_value, 0) for dim in tensor.shape.dim] or [0, 0]
    if len(batch) > 1:
        raise WqError(f"its input has {len(batch) + 1} axes, but observations are (batch, width)")
    check_obs_width(width or contract.obs_width, contract)

    if batch and not memory and (ops := read_ops(graph, source.name, target)):
        mlp = recognise_mlp(ops, ACTIVATION_OPS, contract.action_clip)
        if mlp is not None:
            return mlp

    # Infinities are left to the check on outputs, since graphs use them as bounds and masks.
    arrays = map(numpy_helper.to_array, graph.initializer)
    if any(array.dtype.kind == "f" and np.isnan(array).any() for array in arrays):
        raise WqError(NON_FINITE)
    # Only what decides the output goes into the id.
    bare = onnx.ModelProto(
        ir_version=model.ir_version,
        opset_import=model.opset_import,
        graph=graph,
        functions=model.functions,
    )
    for constant in bare.graph.initializer:
        constant.ClearField("data_location")
    shape = (*(size or 1 for size in batch), contract.obs_width)
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    first = {each.name: _zeros(each.type.tensor_type) for each in memory}
    return OnnxNetwork(bare.SerializeToString(), source.name, shape, dtype, target, first, feedback)


def _zeros(tensor: Any) -> NDArray[Any]:
    shape = [max(dim.dim_value, 1) for dim in tensor.shape.dim]
    check_size(8 * math.prod(shape))
    return np.zeros(shape, helper.tensor_dtype_to_np_dtype(tensor.elem_type))


def _inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Return the inputs, the observation first."""
    # Older exporters list the weights among the inputs.
    weights = {tensor.name for tensor in graph.initializer}
    if not (inputs := [each for each in graph.input if each.name not in weights]):
        raise WqError("its graph has no input")
    return sorted(inputs, key=lambda each: each.name != "obs")


def _outputs(graph: onnx.GraphProto) -> list[str]:
    """Return the outputs, the actions first."""
    names: list[str] = [each.name for each in graph.output]
    if "actions" not in names and len(names) not in (1, len(_inputs(graph))):
        raise WqError(f"its graph has the outputs {names}, and none is called 'actions'")
    return sorted(names, key=lambda name: name != "actions")


def _feedback(memory: list[onnx.ValueInfoProto], outputs: list[str]) -> tuple[str, ...]:
    """Return the output that feeds each input: `x_out` for `x_in`, or else the one in its place."""
    named = [each.name.removesuffix("_in") + "_out" for each in memory]
    if set(named) <= set(outputs):
        return tuple(named)
    if len(memory) != len(outputs):
        raise WqError(
            f"its graph has the inputs {[each.name for each in memory]} besides one observation, "
            "but not an output to feed each of them"
        )
    return tuple(outputs)

"""Reading ONNX policies, without torch."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import external_data_helper, helper, numpy_helper

from wq_common.errors import WqError
from wq_evaluators.policies.checks import NON_FINITE, check_file, check_obs_width, check_size
from wq_evaluators.policies.mlp import recognise_mlp
from wq_evaluators.policies.onnx.names import Shape, ports
from wq_evaluators.policies.onnx.ops import ACTIVATION_OPS, read_ops
from wq_evaluators.policies.onnx.rows import LoopedNetwork
from wq_evaluators.policies.onnx.writer import own_rnn
from wq_onboard.contract import Contract
from wq_onboard.networks import Mlp, Network


def read_model(path: Path) -> onnx.ModelProto:
    model = onnx.load(path, format="protobuf", load_external_data=False)
    # Protobuf accepts a file cut between two fields, and the opset follows the graph.
    if not model.opset_import:
        raise WqError("it is truncated or is not an ONNX model")
    _load_side_data(model, path.parent)
    return model


def _load_side_data(model: onnx.ModelProto, folder: Path) -> None:
    tensors = list(filter(external_data_helper.uses_external_data, model.graph.initializer))
    places = list(map(external_data_helper.ExternalDataInfo, tensors))
    locations = {place.location for place in places}
    for location in sorted(locations):
        try:
            if not (folder / location).resolve().is_relative_to(folder.resolve()):
                raise WqError("it lies outside the model's folder")
            check_file(folder / location)
        except WqError as error:
            raise WqError(f"its side data {location}: {error}") from error
    check_size(sum((folder / location).stat().st_size for location in locations))
    check_size(sum(place.length or 0 for place in places))
    # onnx's own reader takes only paths that are UTF-8, so it is left the constants inside nodes.
    for tensor, place in zip(tensors, places, strict=True):
        with (folder / place.location).open("rb") as file:
            file.seek(place.offset or 0)
            tensor.raw_data = file.read(place.length)
        if len(tensor.raw_data) < (place.length or 0):
            raise WqError(f"its side data {place.location} is truncated")
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
    external_data_helper.load_external_data_for_model(model, str(folder))


def standard_network(model: onnx.ModelProto, contract: Contract) -> Network:
    """Return the network of a graph that is known to take the observation, and then its state."""
    graph = model.graph
    if rnn := own_rnn(graph, contract):
        return rnn
    inputs, outputs = ports(graph)
    (source, *memory), target = inputs, next(iter(outputs))
    if (state := feedback(memory, outputs)) is None:
        raise WqError(f"its graph has the inputs {memory}, but not an output to feed each of them")
    *batch, width = inputs[source]
    check_obs_width(width or contract.obs_width, contract)
    if batch and not memory and (mlp := _mlp(graph, source, target, contract)):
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
    kinds = {each.name: each.type.tensor_type.elem_type for each in graph.input}
    dtypes = {name: helper.tensor_dtype_to_np_dtype(kinds[name]) for name in inputs}
    first = {name: _zeros(inputs[name], dtypes[name]) for name in memory}
    return LoopedNetwork(
        bare.SerializeToString(), source, shape, dtypes[source], target, first, (*state.values(),)
    )


def feedback(memory: Sequence[str], outputs: Iterable[str]) -> dict[str, str] | None:
    """Pair a standard graph's state: `x_in` with `x_out`, or else with the output in its place."""
    _, *others = outputs
    named = [name.removesuffix("_in") + "_out" for name in memory]
    feeding = named if set(named) <= set(others) else others
    return dict(zip(memory, feeding, strict=True)) if len(feeding) == len(memory) else None


def plain_part(graph: onnx.GraphProto, source: str, target: str, contract: Contract) -> Mlp | None:
    """Return the MLP that leads to `target` from the flattened `source`, whatever else is there."""
    needed, nodes = {target}, list[onnx.NodeProto]()
    for node in reversed(graph.node):
        if not needed.isdisjoint(node.output):
            nodes.insert(0, node)
            needed.update(node.input)
    if nodes and nodes[0].op_type in ("Flatten", "Reshape") and nodes[0].input[0] == source:
        source = nodes.pop(0).output[0]
    mlp = _mlp(helper.make_graph(nodes, "", [], [], graph.initializer), source, target, contract)
    return mlp if mlp and len(mlp.obs_mean) == contract.obs_width else None


def _mlp(graph: onnx.GraphProto, source: str, target: str, contract: Contract) -> Mlp | None:
    ops = read_ops(graph, source, target)
    return recognise_mlp(ops, ACTIVATION_OPS, contract.action_clip) if ops else None


def _zeros(shape: Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
    sizes = [size or 1 for size in shape]
    check_size(8 * math.prod(sizes))
    return np.zeros(sizes, dtype)

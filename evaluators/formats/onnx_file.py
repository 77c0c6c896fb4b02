"""Reading and writing ONNX policies, without torch."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, external_data_helper, helper, numpy_helper

from evaluators.formats.checks import (
    NON_FINITE,
    RECURRENT,
    check_file,
    check_obs_width,
    check_size,
    checked_policy,
    provenance,
)
from evaluators.formats.mlp import PREVIOUS, Op, recognise_mlp
from evaluators.formats.onnx_network import OnnxNetwork
from evaluators.formats.onnx_ops import ACTIVATION_OPS, read_ops, write_nodes
from evaluators.policy import Mlp, Network, Policy
from wq_common.errors import WqError
from wq_tasks.contract import Contract

_OPSET = 18
_IR_VERSION = 8  # The oldest that holds opset 18; onnx's default is too new for many runtimes.
_PREFIX = "wq_lab."


def to_onnx(policy: Policy) -> bytes:
    """Return an MLP policy as a graph from `obs` (batch, obs) to clipped `actions`."""
    mlp, contract = policy.network, policy.contract
    if not isinstance(mlp, Mlp):
        raise WqError(f"{policy.name} is not a plain MLP, so it cannot be exported")
    ops: list[Op] = [("sub", PREVIOUS, mlp.obs_mean), ("div", PREVIOUS, mlp.obs_scale)]
    for index, (weight, bias) in enumerate(mlp.layers):
        ops += ACTIVATION_OPS[mlp.activation] if index else []
        ops.append(("linear", PREVIOUS, weight.T, bias))
    ops.append(("clip", PREVIOUS, -contract.action_clip, contract.action_clip))
    nodes, constants = write_nodes(ops, "obs", "actions")
    obs, actions = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])
        for name, width in (("obs", contract.obs_width), ("actions", contract.action_width))
    )
    model = helper.make_model(
        helper.make_graph(nodes, "policy", [obs], [actions], constants),
        producer_name="wq-lab",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    own = {_PREFIX + key: text for key, text in provenance(policy).items()}
    helper.set_model_props(model, own | _mjlab_metadata(contract))
    return bytes(model.SerializeToString())


def _mjlab_metadata(contract: Contract) -> dict[str, str]:
    """Return what deployment code written for mjlab's exports looks up, in its encoding."""

    def numbers(values: Iterable[float]) -> str:
        return ",".join(f"{value:.3f}" for value in values)

    outputs = contract.outputs
    return {
        "joint_names": ",".join(output.joint for output in outputs),
        "default_joint_pos": numbers(o.offset if o.drive == "position" else 0 for o in outputs),
        "joint_stiffness": numbers(output.stiffness for output in outputs),
        "joint_damping": numbers(output.damping for output in outputs),
        "action_scale": numbers(output.scale for output in outputs),
        "observation_names": ",".join(block.name for block in contract.inputs),
    }


def read_onnx(path: Path, name: str, contract: Contract) -> Policy:
    model = onnx.load(path, format="protobuf", load_external_data=False)
    # Protobuf accepts a file cut between two fields, and the opset follows the graph.
    if not model.opset_import:
        raise WqError("it is truncated or is not an ONNX model")
    _load_side_data(model, path.parent)
    stored = {
        entry.key.removeprefix(_PREFIX): entry.value
        for entry in model.metadata_props
        if entry.key.startswith(_PREFIX)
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
    if any(node.op_type in {"LSTM", "GRU", "RNN"} for node in graph.node):
        raise WqError(RECURRENT)
    source, target = _only_input(graph), _actions_output(graph)
    tensor = source.type.tensor_type
    # A free dimension reads as 0, and a graph may declare no shape at all.
    *batch, width = [max(dim.dim_value, 0) for dim in tensor.shape.dim] or [0, 0]
    if len(batch) > 1:
        raise WqError(f"its input has {len(batch) + 1} axes, but observations are (batch, width)")
    check_obs_width(width or contract.obs_width, contract)

    if batch and (ops := read_ops(graph, source.name, target)):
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
    return OnnxNetwork(bare.SerializeToString(), source.name, shape, dtype, target)


def _only_input(graph: onnx.GraphProto) -> onnx.ValueInfoProto:
    # Older exporters list the weights among the inputs.
    weights = {tensor.name for tensor in graph.initializer}
    inputs: list[onnx.ValueInfoProto] = [each for each in graph.input if each.name not in weights]
    names = [each.name for each in inputs]
    if "h_in" in names:
        raise WqError(RECURRENT)
    if len(inputs) != 1:
        raise WqError(f"its graph has the inputs {names}, but a policy takes one observation")
    return inputs[0]


def _actions_output(graph: onnx.GraphProto) -> str:
    names: list[str] = [each.name for each in graph.output]
    if "actions" in names:
        return "actions"
    if len(names) != 1:
        raise WqError(f"its graph has the outputs {names}, and none is called 'actions'")
    return names[0]

"""Writing ONNX policies, without torch."""

from collections.abc import Iterable

import onnx
from onnx import TensorProto, helper, numpy_helper

from wq_evaluators.policies.checks import exportable, provenance
from wq_evaluators.policies.mlp import PREVIOUS, Op, build_network, cell_keys, recognise_mlp
from wq_evaluators.policies.onnx.ops import ACTIVATION_OPS, read_ops, write_nodes
from wq_evaluators.policies.onnx.rnn import LATENT, state_names, write_cells
from wq_evaluators.policies.policy import Policy
from wq_onboard.contract import Contract
from wq_onboard.graphs import OnnxNetwork
from wq_onboard.networks import Mlp, Rnn

PREFIX = "wq_lab."
_OPSET = 18
_IR_VERSION = 8  # The oldest that holds opset 18; onnx's default is too new for many runtimes.


def to_onnx(policy: Policy) -> bytes:
    """Return a graph from `obs` (batch, obs), and any state, to clipped `actions`."""
    return labelled(as_model(exportable(policy), policy.contract.action_clip), policy)


def kept_onnx(policy: Policy) -> bytes | None:
    """Return a file that alone reads back as this policy. TorchScript that is code has none."""
    if isinstance(policy.network, OnnxNetwork):
        return labelled(onnx.load_from_string(policy.network.model), policy)
    return to_onnx(policy) if isinstance(policy.network, Mlp | Rnn) else None


def as_model(network: Mlp | Rnn, action_clip: float) -> onnx.ModelProto:
    return helper.make_model(
        _graph(network, action_clip),
        producer_name="wq-lab",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )


def labelled(model: onnx.ModelProto, policy: Policy) -> bytes:
    own = {PREFIX + key: text for key, text in provenance(policy).items()}
    helper.set_model_props(model, own | _mjlab_metadata(policy.contract))
    return bytes(model.SerializeToString())


def own_rnn(graph: onnx.GraphProto, contract: Contract) -> Rnn | None:
    """Return the network whose export is exactly this graph, if there is one."""
    made = [node.output[0] for node in graph.node if node.output]
    arrays = {tensor.name: tensor for tensor in graph.initializer}
    cells = cell_keys(arrays)
    if LATENT not in made or not cells or not {"obs_mean", "obs_scale"} <= arrays.keys():
        return None
    tail = helper.make_graph(graph.node[made.index(LATENT) + 1 :], "", [], [], graph.initializer)
    head = recognise_mlp(
        read_ops(tail, LATENT, "actions") or [], ACTIVATION_OPS, contract.action_clip
    )
    if head is None:
        return None
    rnn = build_network(
        [[numpy_helper.to_array(arrays[key]) for key in cell] for cell in cells],
        [(weight.T, bias) for weight, bias in head.layers],
        head.activation,
        *(numpy_helper.to_array(arrays[key]) for key in ("obs_mean", "obs_scale")),
    )
    return rnn if isinstance(rnn, Rnn) and _graph(rnn, contract.action_clip) == graph else None


def _graph(network: Mlp | Rnn, action_clip: float) -> onnx.GraphProto:
    mlp = network.head if isinstance(network, Rnn) else network
    ops: list[Op] = [("sub", PREVIOUS, mlp.obs_mean), ("div", PREVIOUS, mlp.obs_scale)]
    for index, (weight, bias) in enumerate(mlp.layers):
        ops += ACTIVATION_OPS[mlp.activation] if index else []
        ops.append(("linear", PREVIOUS, weight.T, bias))
    ops.append(("clip", PREVIOUS, -action_clip, action_clip))
    nodes, constants = write_nodes(ops, "obs" if mlp is network else LATENT, "actions")
    inputs, outputs = (
        [_floats("obs", len(network.obs_mean))],
        [_floats("actions", len(mlp.layers[-1][1]))],
    )
    if isinstance(network, Rnn):
        cell_nodes, cell_constants = write_cells(network)
        nodes, constants = cell_nodes + nodes, cell_constants + constants
        for part in state_names(network):
            inputs.append(_floats(f"{part}_in", *network.state_shape[1:]))
            outputs.append(_floats(f"{part}_out", *network.state_shape[1:]))
    return helper.make_graph(nodes, "policy", inputs, outputs, constants)


def _floats(name: str, *shape: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [*shape[:-1], "batch", shape[-1]])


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

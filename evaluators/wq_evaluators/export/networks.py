"""Any network that can be judged, as files that are shown to act as it does."""

from dataclasses import replace

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper

from wq_common.errors import WqError
from wq_evaluators.policies.checks import probe_obs, require_alike
from wq_evaluators.policies.export import checked_exports
from wq_evaluators.policies.npz import to_npz
from wq_evaluators.policies.onnx.reader import standard_network
from wq_evaluators.policies.onnx.writer import labelled
from wq_evaluators.policies.policy import Policy
from wq_evaluators.policies.torchscript.convert import converted
from wq_evaluators.policies.torchscript.network import TorchScriptNetwork
from wq_evaluators.policies.torchscript.twin import OnnxTwin
from wq_onboard.graphs import OnnxNetwork
from wq_onboard.networks import Mlp, Network, Rnn

# Added to a state, to see whether the actions depend on it. A counter may matter only late.
_STATE_SHIFTS = (1, 37, 1000, 100_000)
# From this opset on, a Clip's ends are inputs.
_CLIP_INPUTS_OPSET = 11


def network_files(policy: Policy) -> dict[str, bytes]:
    """Return what `wq_onboard` loads a network from, and the same network for other programs."""
    network = policy.network
    if isinstance(network, Mlp | Rnn):
        return {**checked_exports(policy), "policy.npz": to_npz(network, policy.contract)}
    if isinstance(network, TorchScriptNetwork):
        try:
            network = converted(network, policy.contract)
        except WqError as error:
            raise WqError(f"{error}; export it as ONNX from the code that trained it") from None
    if isinstance(network, OnnxTwin):
        return network_files(replace(policy, network=network.graph, source=""))
    assert isinstance(network, OnnxNetwork)
    model = labelled(onnx.load_from_string(network.model), policy)
    return {"policy.onnx": model, "graph.json": replace(network, model=model).to_json().encode()}


def stateless_onnx(policy: Policy) -> bytes | None:
    """Return a graph from `obs` (1, obs) to clipped `actions` (1, actions), if it needs no state.

    C++ controllers size their buffers by these shapes, so none of them may be free.
    """
    if isinstance(policy.network, Rnn):
        return None
    contract = policy.contract
    model = onnx.load_from_string(network_files(policy)["policy.onnx"])
    network = standard_network(model, contract)
    if _remembers(network, contract.obs_width):
        return None
    if isinstance(network, OnnxNetwork):
        model = _behind_plain_ports(network, policy)
    widths = contract.obs_width, contract.action_width
    for ports, name, width in zip(
        (model.graph.input, model.graph.output), ("obs", "actions"), widths, strict=True
    ):
        del ports[:]
        ports.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width]))
    fixed = labelled(model, policy)
    require_alike(OnnxNetwork(fixed, "obs", (1, widths[0]), np.dtype("f4"), "actions"), policy)
    return fixed


def _remembers(network: Network, obs_width: int) -> bool:
    """A graph that was joined with its wiring has a step counter, which it may never read."""
    if not network.initial_state.size:
        return False
    obs = probe_obs(obs_width)
    start = np.tile(network.initial_state, (len(obs), 1))
    first = network.step(obs, start)[0]
    try:
        return any((network.step(obs, start + x)[0] != first).any() for x in _STATE_SHIFTS)
    except WqError:
        return True


def _behind_plain_ports(network: OnnxNetwork, policy: Policy) -> onnx.ModelProto:
    """Return the graph with nodes from `obs` to its input, and from its output to `actions`."""
    inner = compose.add_prefix(onnx.load_from_string(network.model), "inner/")
    graph, clip = inner.graph, policy.contract.action_clip
    # Version 3 wants every weight listed among the inputs.
    inner.ir_version = max(inner.ir_version, 4)
    opset = max(o.version for o in inner.opset_import if o.domain in ("", "ai.onnx"))
    constants = {
        "columns": np.broadcast_to(np.arange(network.input_shape[-1]), network.input_shape),
        "flat": np.array([-1]),
        "first_row": np.arange(policy.contract.action_width)[None],
        **{f"inner/{name}": first for name, first in network.memory.items()},
    }
    ends = {"min": -clip, "max": clip}
    if opset >= _CLIP_INPUTS_OPSET:
        constants |= {name: np.array(end, np.float32) for name, end in ends.items()}
        clipping = helper.make_node("Clip", ["raw", *ends], ["actions"])
    else:
        clipping = helper.make_node("Clip", ["raw"], ["actions"], min=-clip, max=clip)
    kind = helper.np_dtype_to_tensor_dtype(network.input_dtype)
    nodes = [
        helper.make_node("Reshape", ["obs", "flat"], ["row"]),
        helper.make_node("Gather", ["row", "columns"], ["rows"]),
        helper.make_node("Cast", ["rows"], [f"inner/{network.input_name}"], to=kind),
        *graph.node,
        helper.make_node("Reshape", [f"inner/{network.output_name}", "flat"], ["results"]),
        helper.make_node("Gather", ["results", "first_row"], ["result"]),
        helper.make_node("Cast", ["result"], ["raw"], to=TensorProto.FLOAT),
        clipping,
    ]
    del graph.node[:]
    graph.node.extend(nodes)
    graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in constants.items())
    return inner

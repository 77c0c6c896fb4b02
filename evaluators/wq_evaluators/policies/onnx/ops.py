"""Translating between ONNX nodes and the list of operations that spells an MLP."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from wq_evaluators.policies.mlp import PREVIOUS, Earlier, Op

# Both what is written and what is recognised, so an export always reads back as the same Mlp.
ACTIVATION_OPS: Mapping[str, list[Op]] = {
    "elu": [("Elu", PREVIOUS)],
    "relu": [("Relu", PREVIOUS)],
    "tanh": [("Tanh", PREVIOUS)],
    "selu": [("Selu", PREVIOUS)],
    "lrelu": [("LeakyRelu", PREVIOUS)],
    "sigmoid": [("Sigmoid", PREVIOUS)],
    "softplus": [("Softplus", PREVIOUS)],
    "mish": [("Mish", PREVIOUS)],
    "swish": [("Sigmoid", PREVIOUS), ("Mul", Earlier(2), PREVIOUS)],
    "gelu": [
        ("div", PREVIOUS, float(np.float32(np.sqrt(2)))),
        ("Erf", PREVIOUS),
        ("Add", PREVIOUS, 1.0),
        ("Mul", Earlier(4), PREVIOUS),
        ("Mul", PREVIOUS, 0.5),
    ],
    "identity": [],
}
_DEFAULT_ATTRIBUTES: Mapping[str, Mapping[str, float]] = {
    "Elu": {"alpha": 1.0},
    "Selu": {"alpha": 1.6732632423543772, "gamma": 1.0507009873554805},
    "LeakyRelu": {"alpha": 0.01},
    "Gemm": {"alpha": 1.0, "beta": 1.0, "transA": 0},
}
_ONNX_NAMES = {"sub": "Sub", "div": "Div", "linear": "Gemm", "clip": "Clip"}
_OWN_NAMES = {onnx_name: name for name, onnx_name in _ONNX_NAMES.items()}


def write_nodes(
    ops: Sequence[Op], source: str, target: str
) -> tuple[list[onnx.NodeProto], list[onnx.TensorProto]]:
    """Return the nodes and constants that compute the value `target` from `source` by `ops`."""
    values = [source, *(f"x{index}" for index in range(1, len(ops))), target]
    nodes, constants = [], []
    for index, (name, *args) in enumerate(ops, start=1):
        inputs = []
        for position, arg in enumerate(args):
            if isinstance(arg, Earlier):
                inputs.append(values[index - arg.steps])
            else:
                inputs.append(f"{name.lower()}{index}.{position}")
                constants.append(numpy_helper.from_array(np.asarray(arg, np.float32), inputs[-1]))
        attributes: dict[str, Any] = {"transB": 1} if name == "linear" else {}
        op_type: Any = _ONNX_NAMES.get(name, name)
        nodes.append(helper.make_node(op_type, inputs, [values[index]], **attributes))
    return nodes, constants


def read_ops(graph: onnx.GraphProto, source: str, target: str) -> list[Op] | None:
    """Return the operations from `source` to `target`, or None if no MLP could be among them."""
    constants = {tensor.name: _constant(tensor) for tensor in graph.initializer}
    made_by = {source: 0}  # How many operations had run when each value appeared.
    ops: list[Op] = []
    for node in graph.node:
        if node.domain or len(node.output) != 1:
            return None
        (output,) = node.output
        attributes = _unusual_attributes(node)
        if node.op_type == "Constant" and "value" in attributes:
            constants[output] = _constant(attributes["value"])
            continue
        args = [
            Earlier(len(ops) + 1 - made_by[name]) if name in made_by else constants.get(name)
            for name in node.input
        ]
        transposed = node.op_type == "Gemm" and attributes.pop("transB", 0)
        if attributes or any(arg is None for arg in args):
            return None
        match node.op_type, args:
            case "Identity", [np.ndarray() | float() as constant]:
                constants[output] = constant
                continue
            case "Identity", [Earlier(1)]:
                pass
            case "Gemm" | "MatMul", [Earlier(1), np.ndarray() as weight, *bias]:
                ops.append(
                    ("linear", PREVIOUS, weight if transposed else weight.T, *bias, None)[:4]
                )
            case "Add", [Earlier(1), np.ndarray() as offset] if _awaits_bias(ops):
                # The product before the bias is no longer a value that later nodes can use.
                made_by = {name: at for name, at in made_by.items() if at < len(ops)}
                ops[-1] = (*ops[-1][:3], offset)
            case "Gemm", _:
                return None
            case _:
                ops.append((_OWN_NAMES.get(node.op_type, node.op_type), *args))
        made_by[output] = len(ops)
    return ops if made_by.get(target) == len(ops) else None


def _awaits_bias(ops: Sequence[Op]) -> bool:
    return bool(ops) and ops[-1][0] == "linear" and ops[-1][3] is None


def _constant(tensor: onnx.TensorProto) -> Any:
    """Return a float32 tensor as an array or a plain number, and any other as None."""
    if tensor.data_type != onnx.TensorProto.FLOAT:
        return None
    array = numpy_helper.to_array(tensor)
    return array if array.ndim else array.item()


def _unusual_attributes(node: onnx.NodeProto) -> dict[str, Any]:
    defaults = _DEFAULT_ATTRIBUTES.get(node.op_type, {})
    values = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    return {
        name: value
        for name, value in values.items()
        if name not in defaults or value != np.float32(defaults[name])
    }

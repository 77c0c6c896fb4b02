"""Joins graphs and their wiring into one graph from `obs` and `*_in` to `actions` and `*_out`.

The wiring is then part of the network: of its id, and of the file that a run keeps.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper, version_converter

from wq_common.errors import WqError
from wq_evaluators.policies.onnx.plan import Plan

_OLDEST_OPSET = 9  # The first that has every node that is added here.


def join(stages: Sequence[tuple[onnx.ModelProto, Plan]], obs_width: int) -> onnx.ModelProto:
    """Each stage's output joins the pool that feeds the later ones. The last gives the actions."""
    models = _in_one_opset([model for model, _ in stages])
    joined = onnx.ModelProto(ir_version=max(4, *(model.ir_version for model in models)))
    graph = joined.graph
    graph.name = "policy"

    def add(op: Any, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add a node, whose inputs are names or constants, and return its output's name."""
        name = name or f"wire{len(graph.node)}"
        names = [x if isinstance(x, str) else f"{name}.{i}" for i, x in enumerate(inputs)]
        graph.initializer.extend(
            numpy_helper.from_array(np.array(x), label)
            for x, label in zip(inputs, names, strict=True)
            if not isinstance(x, str)
        )
        graph.node.append(helper.make_node(op, names, [name], **attributes))
        return name

    def floats(name: str, shape: Sequence[int] | None) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    graph.input.extend([floats("obs", [obs_width]), floats("step_in", [1])])
    graph.output.extend([floats("actions", None), floats("step_out", [1])])
    add("Add", "step_in", np.float32(1), name="step_out")
    parts = ["obs", "step_in"]
    for index, (model, (_, plan)) in enumerate(zip(models, stages, strict=True)):
        prefix, pool = f"net{index}/", add("Concat", *parts, axis=0)
        inner = compose.add_prefix(model, prefix)
        declared = {value.name: value.type for value in inner.graph.input}
        for name, feed in plan.feeds.items():
            kind = declared[prefix + name].tensor_type.elem_type
            add("Cast", add("Gather", pool, feed.columns), name=prefix + name, to=kind)
        for place, name in enumerate(plan.state):
            state = f"state{index}.{place}"
            graph.input.append(helper.make_value_info(f"{state}_in", declared[prefix + name]))
            add("Identity", f"{state}_in", name=prefix + name)
        graph.node.extend(inner.graph.node)
        graph.initializer.extend(inner.graph.initializer)
        graph.sparse_initializer.extend(inner.graph.sparse_initializer)
        joined.functions.extend(inner.functions)
        for place, output in enumerate(plan.state.values()):
            after = add("Identity", prefix + output, name=f"state{index}.{place}_out")
            graph.output.append(onnx.ValueInfoProto(name=after))
        rows = max((feed.rows for feed in plan.feeds.values()), default=1)
        first_row = add("Gather", add("Reshape", prefix + plan.output, [rows, -1]), 0)
        parts.append(add("Cast", first_row, to=TensorProto.FLOAT))
    add("Identity", parts[-1], name="actions")
    opsets = {opset.domain: opset.version for model in models for opset in model.opset_import}
    joined.opset_import.extend(helper.make_opsetid(*each) for each in sorted(opsets.items()))
    return joined


def _in_one_opset(models: Sequence[onnx.ModelProto]) -> list[onnx.ModelProto]:
    versions = [
        max(o.version for o in m.opset_import if o.domain in ("", "ai.onnx")) for m in models
    ]
    newest = max(_OLDEST_OPSET, *versions)
    try:
        return [
            model if version == newest else version_converter.convert_version(model, newest)
            for model, version in zip(models, versions, strict=True)
        ]
    except (RuntimeError, version_converter.ConvertError):
        raise WqError(
            f"its graphs have the opsets {versions}; export each with opset {newest}"
        ) from None

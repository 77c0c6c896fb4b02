"""Running an ONNX graph on many rows in one call."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from wq_evaluators.policies.checks import probe_obs
from wq_onboard.graphs import OnnxNetwork, open_session
from wq_onboard.networks import Floats, State

# A larger graph takes so long over a row that a call from Python adds nothing to speak of.
_MOST_BYTES = 32 * 2**20


class LoopedNetwork(OnnxNetwork):
    """Its loop over the rows is onnxruntime's own, since a call costs more than a small network.

    Each row still runs alone, through the same kernels, so no bit of its result changes.
    """

    @cached_property
    def _loop(self) -> Any:
        """The loop's session, or None if it fails or rounds otherwise than the graph itself."""
        obs = probe_obs(self.input_shape[-1], rows=4)
        if len(self.model) <= _MOST_BYTES:
            with suppress(Exception):  # onnxruntime's errors have no base class of their own.
                session = open_session(self._in_a_loop().SerializeToString())
                _, state = super().step(obs, np.tile(self.initial_state, (len(obs), 1)))
                looped, alone = self._run(session, obs, state), super().step(obs, state)
                if np.array_equal(looped[0], alone[0]) and np.array_equal(looped[1], alone[1]):
                    return session
        return None

    def step(self, obs: Floats, state: State) -> tuple[Floats, State]:
        if self._loop:
            # Row by row, a failure is put into words.
            with suppress(Exception):
                return self._run(self._loop, obs, state)
        return super().step(obs, state)

    def _run(self, session: Any, obs: Floats, state: State) -> tuple[Floats, State]:
        rows, shape = len(obs), self.input_shape
        spread = obs.reshape(rows, *[1] * (len(shape) - 1), -1)
        given = [np.full((rows, *shape), spread, self.input_dtype)]
        ends = np.cumsum([first.size for first in self.memory.values()], dtype=int)
        for part, first in zip(np.split(state, ends, axis=1), self.memory.values(), strict=False):
            given.append(part.astype(first.dtype).reshape(rows, *first.shape))
        feed = {f"rows/in{place}": array for place, array in enumerate(given)}
        actions, *kept = session.run(None, {"rows/count": np.array(rows, np.int64), **feed})
        after = np.concatenate([state[:, :0], *(x.reshape(rows, -1) for x in kept)], axis=1)
        actions = actions.reshape(rows, given[0].size // obs.size, -1)[:, 0]
        return actions.astype(np.float32), after.reshape(state.shape)

    def _in_a_loop(self) -> onnx.ModelProto:
        """Return the model with an axis of rows before each input and output.

        A Scan would be a little faster, but its rows are views, and a kernel's rounding can depend
        on the address of its data. Gather gives each row an aligned copy.
        """
        model = onnx.load_from_string(self.model)
        graph, port = model.graph, helper.make_tensor_value_info
        declared = {value.name: value.type.tensor_type for value in graph.input}
        inputs, nodes = [port("rows/count", TensorProto.INT64, [])], []
        for place, name in enumerate([self.input_name, *self.memory]):
            sizes = [size.dim_value or size.dim_param or None for size in declared[name].shape.dim]
            inputs.append(port(f"rows/in{place}", declared[name].elem_type, [None, *sizes]))
            nodes.append(helper.make_node("Gather", [inputs[-1].name, "rows/index"], [name]))
        nodes += graph.node
        results = ["rows/go_on", self.output_name, *self.memory_outputs]
        made = [onnx.ValueInfoProto(name=f"rows/one{place}") for place in range(len(results))]
        for name, value in zip(results, made, strict=True):
            nodes.append(helper.make_node("Identity", [name], [value.name]))
        counters = [
            port("rows/index", TensorProto.INT64, []),
            port("rows/go_on", TensorProto.BOOL, []),
        ]
        body = helper.make_graph(nodes, "row", counters, made, graph.initializer)
        outputs = [onnx.ValueInfoProto(name=f"rows/out{place}") for place in range(len(made) - 1)]
        loop = helper.make_node("Loop", ["rows/count", ""], [x.name for x in outputs], body=body)
        graph.CopyFrom(helper.make_graph([loop], "rows", inputs, outputs))
        # Version 3 wants every weight listed among the inputs.
        model.ir_version = max(model.ir_version, 4)
        return model

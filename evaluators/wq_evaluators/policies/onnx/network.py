"""Running an ONNX graph that is not a plain MLP."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wq_common.errors import WqError
from wq_common.files import digest
from wq_evaluators.policies.policy import flatten, unflatten
from wq_onboard.networks import Floats, State


def open_session(model: bytes) -> Any:
    """Return an onnxruntime session on one CPU thread."""
    # Official builds report usage over the network unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime  # Plain MLPs never need it.

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Failures arrive as exceptions; do not print them as well.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


@dataclass(frozen=True, eq=False)
class OnnxNetwork:
    """A serialised model, and how to feed it one observation.

    `input_shape` is (obs,) or (batch, obs), with the smallest batch the graph accepts. A recurrent
    graph has `memory`: each further input, at its first value, and the outputs that feed them.
    """

    model: bytes = field(repr=False)
    input_name: str
    input_shape: tuple[int, ...]
    input_dtype: np.dtype[Any]
    output_name: str
    memory: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    memory_outputs: tuple[str, ...] = ()

    @cached_property
    def _session(self) -> Any:
        return open_session(self.model)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_session"}

    @property
    def initial_state(self) -> State:
        return flatten(list(self.memory.values()))

    def step(self, obs: Floats, state: State) -> tuple[Floats, State]:
        # Row by row even where the batch is free: kernels round differently with its size.
        actions, states = zip(*map(self._act, obs, state), strict=True)
        return np.array(actions, np.float32), np.array(states)

    def _act(self, row: Floats, state: State) -> tuple[Floats, State]:
        batch = np.full(self.input_shape, row, dtype=self.input_dtype)
        feed = dict(zip(self.memory, unflatten(state, list(self.memory.values())), strict=True))
        outputs = [self.output_name, *self.memory_outputs]
        try:
            actions, *kept = self._session.run(outputs, {self.input_name: batch, **feed})
        except Exception as error:  # onnxruntime's errors have no base class of their own.
            raise WqError(f"the policy's graph fails: {' '.join(str(error).split())}") from None
        if len(after := flatten(kept)) != len(state):
            raise WqError("the policy's state changes size from one step to the next")
        return actions.reshape(batch.size // row.size, -1)[0], after

    def fingerprint(self) -> str:
        return digest(self.model)

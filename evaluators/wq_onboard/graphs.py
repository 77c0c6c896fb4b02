"""Running an ONNX graph that is not a plain MLP. Only this needs onnxruntime."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .common import WqError, digest
from .networks import Floats, State


def open_session(model: bytes) -> Any:
    """Return an onnxruntime session on one CPU thread."""
    # Official builds report usage over the network unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime  # Plain MLPs never need it.
    except ImportError:
        raise WqError("this network needs onnxruntime: pip install onnxruntime") from None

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
        return {each.name: getattr(self, each.name) for each in fields(self)}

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

    def to_json(self) -> str:
        """Return all but the model, which takes the onnx library to look into."""
        return json.dumps(
            {
                "fingerprint": self.fingerprint(),
                "input": [self.input_name, self.input_shape, self.input_dtype.name],
                "output": self.output_name,
                "state": {name: [x.shape, x.dtype.name] for name, x in self.memory.items()},
                "state_outputs": self.memory_outputs,
            }
        )

    @classmethod
    def from_json(cls, text: str, model: bytes) -> Self:
        """Its state starts as zeros, as that of every graph does."""
        said = json.loads(text)
        if said["fingerprint"] != digest(model):
            raise WqError("policy.onnx is not the one that was exported; export the bundle again")
        name, shape, dtype = said["input"]
        memory = {key: np.zeros(*form) for key, form in said["state"].items()}
        outputs = said["output"], memory, tuple(said["state_outputs"])
        return cls(model, name, tuple(shape), np.dtype(dtype), *outputs)


def unflatten(state: State, like: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Split one row's state into arrays with the shapes and types of `like`."""
    parts = np.split(state, np.cumsum([array.size for array in like]))
    return [part.astype(x.dtype).reshape(x.shape) for part, x in zip(parts, like, strict=False)]


def flatten(arrays: Sequence[Any]) -> State:
    return np.concatenate([np.zeros(0), *map(np.ravel, arrays)], dtype=float)

"""Running an ONNX graph that is not a plain MLP."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from evaluators.policy import Floats
from wq_common.files import digest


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

    `input_shape` is (obs,) or (batch, obs), with the smallest batch the graph accepts.
    """

    model: bytes = field(repr=False)
    input_name: str
    input_shape: tuple[int, ...]
    input_dtype: np.dtype[Any]
    output_name: str

    @cached_property
    def _session(self) -> Any:
        return open_session(self.model)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_session"}

    def __call__(self, obs: Floats) -> Floats:
        # Row by row even where the batch is free: kernels round differently with its size.
        return np.array([self._act(row) for row in obs], dtype=np.float32)

    def _act(self, row: Floats) -> Any:
        batch = np.full(self.input_shape, row, dtype=self.input_dtype)
        (actions,) = self._session.run([self.output_name], {self.input_name: batch})
        return actions.reshape(batch.size // row.size, -1)[0]

    def fingerprint(self) -> str:
        return digest(self.model)

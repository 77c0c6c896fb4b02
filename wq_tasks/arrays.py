"""The little that differs between NumPy arrays and torch tensors, so terms are written once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wq_onboard.arrays import Array, Host, constant, namespace, take

__all__ = ["Array", "Backend", "assign", "constant", "maybe_any", "namespace", "take", "to_numpy"]


def to_numpy(array: Array) -> NDArray[Any]:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def maybe_any(mask: Array) -> bool:
    """Return False only where `mask` is known to be empty.

    Masked work can then be skipped on a CPU. Asking a GPU would stall it, so there it always runs.
    """
    return bool(getattr(mask, "is_cuda", False) or mask.any())


def assign(mask: Array, target: Array, values: Array | float) -> None:
    """Overwrite the rows of `target` (N, ...) where `mask` (N,) is set."""
    rows = mask.reshape(-1, *[1] * (target.ndim - 1))
    target[...] = namespace(target).where(rows, values, target)


@dataclass(frozen=True)
class Backend(Host):
    """Where arrays live: NumPy in float64, or torch in float32 on `torch_device`."""

    torch_device: str | None = None

    def array(self, values: ArrayLike) -> Array:
        if self.torch_device is None:
            return super().array(values)
        import torch

        tensor = torch.from_numpy(np.array(values))
        return (tensor.float() if tensor.is_floating_point() else tensor).to(self.torch_device)

    def replayable(self, work: Callable[[], None]) -> Callable[[], None]:
        """Return `work`, as one CUDA graph launch on a GPU.

        `work` may only read and overwrite tensors that outlive it, and may not wait for the host.
        """
        on_gpu = self.torch_device is not None and self.torch_device.startswith("cuda")
        return _Replay(work) if on_gpu else work


def unit(vectors: Array, shortest: float = 1e-6) -> Array:
    """Scale vectors (..., D) to length 1. Any under `shortest` are divided by that instead."""
    return vectors / ((vectors * vectors).sum(-1)[..., None] ** 0.5).clip(shortest)


class _Replay:
    def __init__(self, work: Callable[[], None]) -> None:
        self._work = work
        self._graph: Any = None

    def __call__(self) -> None:
        if self._graph is not None:
            self._graph.replay()
            return
        import torch

        # The first call is real and also warms up; capturing runs nothing.
        stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            self._work()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._work()

"""The little that differs between NumPy arrays and torch tensors, so terms are written once."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# A NumPy array or a torch tensor. The two share no static type.
type Array = Any


def namespace(array: Array) -> Any:
    """Return the `numpy` or `torch` module, whichever `array` belongs to."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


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


def constant(values: tuple[Any, ...], like: Array) -> Array:
    """Return `values` with the type and device of `like`. It is shared: do not change it."""
    return _kept(values, namespace(like), like.dtype, like.device)


def take(array: Array, columns: tuple[int, ...] | None) -> Array:
    """Return these columns of `array` (N, width), or all of them for None."""
    if columns is None:
        return array
    if columns == tuple(range(columns[0], columns[-1] + 1)):
        return array[:, columns[0] : columns[-1] + 1]
    xp = namespace(array)
    return array[:, _kept(columns, xp, xp.int64, array.device)]


# A CUDA graph cannot copy from the host, so the copy is made once, in the run before the capture.
@cache
def _kept(values: tuple[Any, ...], xp: Any, dtype: object, device: object) -> Array:
    return xp.asarray(values, dtype=dtype, device=device)


@dataclass(frozen=True)
class Backend:
    """Where arrays live: NumPy in float64, or torch in float32 on `torch_device`."""

    torch_device: str | None = None

    def array(self, values: ArrayLike) -> Array:
        """Copy `values` here."""
        host = np.array(values)
        floating = host.dtype.kind == "f"
        if self.torch_device is None:
            return host.astype(np.float64) if floating else host
        import torch

        tensor = torch.from_numpy(host)
        return (tensor.float() if floating else tensor).to(self.torch_device)

    def zeros(self, *shape: int, dtype: type = float) -> Array:
        return self.array(np.zeros(shape, dtype))

    def replayable(self, work: Callable[[], None]) -> Callable[[], None]:
        """Return `work`, as one CUDA graph launch on a GPU.

        `work` may only read and overwrite tensors that outlive it, and may not wait for the host.
        """
        on_gpu = self.torch_device is not None and self.torch_device.startswith("cuda")
        return _Replay(work) if on_gpu else work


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

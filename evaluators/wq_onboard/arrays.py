"""What lets one function take NumPy arrays and torch tensors alike, without importing torch."""

import sys
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# A NumPy array or a torch tensor. The two share no static type.
type Array = Any


def namespace(array: Array) -> Any:
    """Return the `numpy` or `torch` module, whichever `array` belongs to."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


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


class Host:
    """Makes NumPy arrays, with floats in float64."""

    def array(self, values: ArrayLike) -> Array:
        """Copy `values` here."""
        host = np.array(values)
        return host.astype(np.float64) if host.dtype.kind == "f" else host

    def zeros(self, *shape: int, dtype: type = float) -> Array:
        return self.array(np.zeros(shape, dtype))

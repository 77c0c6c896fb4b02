"""TorchScript's entry points. torch 2.16 still has them, but no longer under `torch.jit`."""

import warnings
from collections.abc import Callable
from typing import Any

from torch.jit import _freeze, _serialization, _trace


def _quiet(function: Callable[..., Any]) -> Callable[..., Any]:
    """Each warns that it is deprecated, which is of no use to whoever brings a policy file."""

    def call(*arguments: Any, **options: Any) -> Any:
        with warnings.catch_warnings(action="ignore"):
            return function(*arguments, **options)

    return call


load, save = _quiet(_serialization.load), _quiet(_serialization.save)
# A trace also warns of an RNN's checks of its input's shape, which need not become part of it.
trace, freeze = _quiet(_trace.trace), _quiet(_freeze.freeze)

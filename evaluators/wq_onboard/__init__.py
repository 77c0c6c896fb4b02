"""The code that a robot runs, and that training and evaluation run too. It needs only NumPy,
and onnxruntime for a network that is no MLP, LSTM or GRU.

A bundle holds this package verbatim as `wq_runtime`, so its imports are relative. It is installed
under another name because a bundle of another release may come first on a user's path.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .controller import Command, Controller

__all__ = ["Command", "Controller"]


def __getattr__(name: str) -> Any:
    # Late, so that the command line gets `common` without waiting for NumPy.
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(".controller", __name__), name)

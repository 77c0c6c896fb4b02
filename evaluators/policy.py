"""A policy as the evaluator holds it: a network, its contract and where it came from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from wq_common.files import digest
from wq_tasks.contract import Contract

type Floats = NDArray[np.float32]


def _gelu(x: Floats) -> Floats:
    from scipy.special import ndtr  # Slow to import, and no other activation needs it.

    return x * ndtr(x)


ACTIVATIONS: Mapping[str, Callable[[Floats], Floats]] = {
    "elu": lambda x: np.maximum(x, np.exp(np.minimum(x, 0)) - 1),
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "selu": lambda x: np.where(x > 0, 1.050701 * x, 1.7580993 * np.expm1(np.minimum(x, 0))),
    "lrelu": lambda x: np.maximum(x, 0.01 * x),
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "softplus": lambda x: np.logaddexp(0, x),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "swish": lambda x: x * np.exp(-np.logaddexp(0, -x)),
    "gelu": _gelu,
    "identity": lambda x: x,
}


class Network(Protocol):
    """Maps observations (N, obs) to actions (N, actions). It must survive pickling."""

    def __call__(self, obs: Floats) -> Floats:
        """Return each row's action, which no other row may influence by so much as a bit."""

    def fingerprint(self) -> str:
        """Return a digest of everything that decides the output."""


@dataclass(frozen=True, eq=False)
class Mlp:
    """A plain multilayer perceptron on `(obs - obs_mean) / obs_scale`, in float32.

    Each layer is a weight (inputs, outputs), C-contiguous, and a bias (outputs,).
    """

    layers: tuple[tuple[Floats, Floats], ...]
    activation: str
    obs_mean: Floats
    obs_scale: Floats

    def __call__(self, obs: Floats) -> Floats:
        # One product per row: `x @ weight` rounds differently with batch size and row order,
        # which is enough to flip an episode's outcome.
        x = ((obs - self.obs_mean) / self.obs_scale)[:, None]
        for weight, bias in self.layers[:-1]:
            x = ACTIVATIONS[self.activation](x @ weight + bias)
        weight, bias = self.layers[-1]
        return (x @ weight + bias)[:, 0]

    def fingerprint(self) -> str:
        arrays = [self.obs_mean, self.obs_scale, *(part for pair in self.layers for part in pair)]
        return digest(self.activation, *(array.tobytes() for array in arrays))


@dataclass(frozen=True)
class Training:
    """How one of our own policies was trained. Exported files carry it along."""

    task: str
    sim: str
    seed: int
    iteration: int
    settings: Mapping[str, Any]

    @property
    def recipe_id(self) -> str:
        """Equal for policies that differ only by training seed and iteration."""
        return digest(self.task, self.sim, dict(self.settings))


@dataclass(frozen=True, eq=False)
class Policy:
    """A named network that honours a contract."""

    name: str
    network: Network
    contract: Contract
    source: str = ""
    training: Training | None = field(default=None, repr=False)

    @cached_property
    def id(self) -> str:
        return digest(self.network.fingerprint(), self.contract.to_json())

    def __call__(self, obs: Floats) -> Floats:
        clip = self.contract.action_clip
        return np.clip(self.network(obs), -clip, clip)

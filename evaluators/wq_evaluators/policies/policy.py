"""A policy as the evaluator holds it: a network, its contract and where it came from."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from wq_common.files import digest
from wq_tasks.contract import Contract

type Floats = NDArray[np.float32]
# All that a network remembers, flat: (state,), or (N, state) for N episodes.
type State = NDArray[np.float64]


def _gelu(x: Floats) -> Floats:
    try:
        from scipy.special import ndtr  # Slow to import, and no other activation needs it.
    except ImportError:
        # In a bundle, which has only NumPy.
        return x * np.vectorize(math.erfc, [np.float32])(-x / math.sqrt(2)) / 2  # type: ignore[no-any-return]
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
    """Maps observations (N, obs) to actions (N, actions). It must survive pickling.

    Its caller holds whatever it remembers. For most networks that state is empty.
    """

    @property
    def initial_state(self) -> State: ...

    def step(self, obs: Floats, state: State) -> tuple[Floats, State]:
        """Return each row's action and next state, which no other row may influence by a bit."""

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

    @property
    def initial_state(self) -> State:
        return np.zeros(0)

    def step(self, obs: Floats, state: State) -> tuple[Floats, State]:
        return self(obs), state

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

    def start(self, rows: int) -> State:
        """Return the state (rows, state) that episodes begin in."""
        return np.tile(self.network.initial_state, (rows, 1))

    def step(self, obs: Floats, state: State) -> tuple[Floats, State]:
        """Return the clipped actions, and the next state."""
        actions, state = self.network.step(obs, state)
        return actions.clip(-self.contract.action_clip, self.contract.action_clip), state

    def __call__(self, obs: Floats) -> Floats:
        """Return the actions that open episodes with these observations."""
        return self.step(obs, self.start(len(obs)))[0]


def unflatten(state: State, like: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Split one row's state into arrays with the shapes and types of `like`."""
    parts = np.split(state, np.cumsum([array.size for array in like]))
    return [part.astype(x.dtype).reshape(x.shape) for part, x in zip(parts, like, strict=False)]


def flatten(arrays: Sequence[Any]) -> State:
    return np.concatenate([np.zeros(0), *map(np.ravel, arrays)], dtype=float)

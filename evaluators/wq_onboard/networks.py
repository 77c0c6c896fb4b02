"""Networks in NumPy: an MLP, alone or after LSTM or GRU layers."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .common import digest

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
_sigmoid = ACTIVATIONS["sigmoid"]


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


class Cell(NamedTuple):
    """One layer. Weights are (inputs, gates x hidden), with the gates in torch's order."""

    weight_ih: Floats
    weight_hh: Floats
    bias_ih: Floats
    bias_hh: Floats


@dataclass(frozen=True, eq=False)
class Rnn:
    """Its state is each layer's hidden vector, followed in an LSTM by each layer's cell."""

    cells: tuple[Cell, ...]
    head: Mlp
    obs_mean: Floats
    obs_scale: Floats

    @property
    def state_shape(self) -> tuple[int, int, int]:
        """How many vectors a layer keeps (2 in an LSTM, 1 in a GRU), the layers, and the width."""
        hidden, gates = self.cells[0].weight_hh.shape
        return gates // hidden - 2, len(self.cells), hidden

    @property
    def initial_state(self) -> State:
        return np.zeros(self.state_shape).ravel()

    def step(self, obs: Floats, state: State) -> tuple[Floats, State]:
        kept = state.astype(np.float32).reshape(len(obs), *self.state_shape)
        x = (obs - self.obs_mean) / self.obs_scale
        for layer, cell in enumerate(self.cells):
            hidden = kept[:, 0, layer]
            # One product per row, as in `Mlp`.
            given = (x[:, None] @ cell.weight_ih)[:, 0] + cell.bias_ih
            recalled = (hidden[:, None] @ cell.weight_hh)[:, 0] + cell.bias_hh
            gates = (given + recalled).reshape(len(obs), -1, hidden.shape[1]).swapaxes(0, 1)
            if len(gates) == 4:
                enter, keep, emit = _sigmoid(gates[[0, 1, 3]])
                kept[:, 1, layer] = keep * kept[:, 1, layer] + enter * np.tanh(gates[2])
                x = emit * np.tanh(kept[:, 1, layer])
            else:
                (reset, keep), last = _sigmoid(gates[:2]), np.s_[:, -hidden.shape[1] :]
                x = (1 - keep) * np.tanh(given[last] + reset * recalled[last]) + keep * hidden
            kept[:, 0, layer] = x
        return self.head(x), kept.reshape(state.shape).astype(float)

    def fingerprint(self) -> str:
        arrays = [self.obs_mean, self.obs_scale, *(part for cell in self.cells for part in cell)]
        return digest(self.head.fingerprint(), *(array.tobytes() for array in arrays))

"""A recurrent network in NumPy: LSTM or GRU layers, then an MLP."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wq_common.files import digest
from wq_evaluators.policies.policy import ACTIVATIONS, Floats, Mlp, State

_sigmoid = ACTIVATIONS["sigmoid"]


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

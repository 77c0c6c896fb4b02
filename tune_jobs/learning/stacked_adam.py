"""Adam with a learning rate, a step count and a gradient clip for each trial of a pack."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from tune_jobs.learning.networks import StackedMlp

_BETAS, _EPS = (0.9, 0.999), 1e-8


class StackedAdam:
    """Saves and loads each slot as `torch.optim.Adam` over the networks' parameters would."""

    def __init__(self, networks: Sequence[StackedMlp]) -> None:
        self._networks = networks
        self._means = [torch.zeros_like(network.flat) for network in networks]
        self._squares = [torch.zeros_like(network.flat) for network in networks]
        self.rate = torch.zeros_like(networks[0].flat[:, 0])
        self._steps = torch.zeros_like(self.rate)

    def reset(self, slot: int, rate: float) -> None:
        for state in (*self._means, *self._squares, self._steps):
            state[slot] = 0
        self.rate[slot] = rate

    def step(self, gradients: Sequence[Tensor], rates: Sequence[Tensor], max_norm: Tensor) -> None:
        """Give each network its gradient (K, size), clipped to `max_norm` (K,), at its rate."""
        self._steps += 1
        mean_correction = 1 - _BETAS[0] ** self._steps
        square_correction = (1 - _BETAS[1] ** self._steps).sqrt()[:, None]
        for network, gradient, rate, mean, square in zip(
            self._networks, gradients, rates, self._means, self._squares, strict=True
        ):
            step_size = (rate / mean_correction)[:, None]
            gradient = gradient * (max_norm / (gradient.norm(dim=1) + 1e-6)).clamp(max=1)[:, None]
            mean.lerp_(gradient, 1 - _BETAS[0])
            square.lerp_(gradient.square(), 1 - _BETAS[1])
            network.flat -= step_size * mean / (square.sqrt() / square_correction + _EPS)

    def state_dict(self, slot: int) -> dict[str, Any]:
        steps = float(self._steps[slot])
        state = [
            {
                "step": torch.tensor(steps),
                "exp_avg": mean.to("cpu", copy=True),
                "exp_avg_sq": square.to("cpu", copy=True),
            }
            for mean, square in self._moments(slot)
        ]
        group = {"lr": float(self.rate[slot]), "betas": _BETAS, "eps": _EPS, "weight_decay": 0}
        return {
            "state": dict(enumerate(state)),
            "param_groups": [{**group, "params": list(range(len(state)))}],
        }

    def load_state_dict(self, slot: int, saved: Mapping[str, Any]) -> None:
        self.rate[slot] = saved["param_groups"][0]["lr"]
        for (mean, square), state in zip(self._moments(slot), saved["state"].values(), strict=True):
            mean.copy_(state["exp_avg"])
            square.copy_(state["exp_avg_sq"])
            self._steps[slot] = float(state["step"])

    def _moments(self, slot: int) -> Iterator[tuple[Tensor, Tensor]]:
        for network, means, squares in zip(self._networks, self._means, self._squares, strict=True):
            for mean, square in zip(network.split(means), network.split(squares), strict=True):
                yield mean[slot], square[slot]

"""Ties a network's weights in pairs, so that mirroring its input mirrors its output.

Every sample then teaches its mirror image too, at no further cost. Each hidden unit's twin is at
the other end of its layer. Adam works entry by entry, so weights that start tied, and get tied
gradients, stay tied.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from wq_tasks.mirror import Reflection


class Ties:
    def __init__(
        self,
        flat: Tensor,
        split: Callable[[Tensor], list[Tensor]],
        inputs: Reflection,
        outputs: Reflection,
    ) -> None:
        """`split` cuts rows like those of `flat` (K, size) into parameters, in rsl-rl's order."""
        twins, signs = torch.arange(flat.shape[1])[None], torch.ones(1, flat.shape[1])
        places, factors = ([part[0] for part in split(row)] for row in (twins, signs))
        # An actor's standard deviations come before its layers.
        if len(places) % 2:
            std = places.pop(0)
            std[...] = std[list(outputs.order)]
            factors.pop(0)
        hidden = [Reflection.swapping(*reversed(range(len(bias)))) for bias in places[1:-1:2]]
        for layer, (before, after) in enumerate(
            zip([inputs, *hidden], [*hidden, outputs], strict=True)
        ):
            weight, bias = places[2 * layer : 2 * layer + 2]
            weight[...] = weight[list(after.order)][:, list(before.order)]
            bias[...] = bias[list(after.order)]
            flips = torch.tensor(after.signs)
            factors[2 * layer][...] = flips[:, None] * torch.tensor(before.signs)
            factors[2 * layer + 1][...] = flips
        self._twins, self._signs = twins[0].to(flat.device), signs.to(flat)
        self._input_order = torch.tensor(inputs.order, device=flat.device)
        self._input_signs = torch.tensor(inputs.signs).to(flat)

    def average(self, flat: Tensor) -> Tensor:
        """Give each entry of (K, size) the mean of its pair."""
        return (flat + self._signs * flat[:, self._twins]) / 2

    def copy_across(self, flat: Tensor) -> Tensor:
        """Tie fresh weights (K, size) and keep their spread, which averaging would shrink."""
        leads = torch.arange(len(self._twins), device=flat.device) <= self._twins
        return self.average(torch.where(leads, flat, self._signs * flat[:, self._twins]))

    def moments(self, var: Tensor, mean: Tensor) -> tuple[Tensor, Tensor]:
        """Return the variance and mean (..., inputs) of a batch together with its mirror image."""
        order = self._input_order
        image = self._input_signs * mean[..., order]
        return (var + var[..., order]) / 2 + ((mean - image) / 2).square(), (mean + image) / 2

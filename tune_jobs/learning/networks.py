"""K actor-critic pairs in one flat tensor, so that one kernel serves every trial."""

import math
from collections.abc import Sequence
from itertools import chain, pairwise

import torch
from rsl_rl.models import MLPModel
from rsl_rl.utils import resolve_nn_activation
from tensordict import TensorDict
from torch import Tensor
from torch.nn.functional import pad

from tune_jobs.learning.symmetry import Ties
from wq_onboard.networks import Mlp
from wq_tasks.mirror import Reflection

# rsl-rl's constants.
_NORMALISER_EPS = 0.01
_STD_RANGE = (1e-6, 1e6)


class StackedMlp:
    """K networks of one shape, each with a running normaliser that it may switch off.

    Row k of `flat` (K, size) holds network k's parameters in rsl-rl's order: an actor's standard
    deviation, then each layer's weight and bias.
    """

    def __init__(
        self,
        slots: int,
        widths: Sequence[int],
        activation: str,
        *,
        actor: bool,
        device: str,
        mirrored: tuple[Reflection, Reflection] | None = None,
    ) -> None:
        """`mirrored` makes the networks symmetric under these reflections of input and output."""
        self._widths, self._activation_name, self._is_actor = widths, activation, actor
        self._activation = resolve_nn_activation(activation)
        self._shapes: list[tuple[int, ...]] = [(widths[-1],)] if actor else []
        for inputs, outputs in pairwise(widths):
            self._shapes += [(outputs, inputs), (outputs,)]
        self._sizes = [math.prod(shape) for shape in self._shapes]
        # The fast matrix kernels need every row to start on a 32-byte boundary.
        self._padding, self._ones = -sum(self._sizes) % 8, 8 - widths[0] % 8
        self.flat = torch.zeros(slots, sum(self._sizes) + self._padding, device=device)
        self._normalises = torch.zeros(slots, 1, 1, dtype=torch.bool, device=device)
        self._mean = torch.zeros(slots, 1, widths[0], device=device)
        self._var, self._std = torch.ones_like(self._mean), torch.ones_like(self._mean)
        self._count = torch.zeros(slots, 1, 1, dtype=torch.long, device=device)
        self._until = torch.ones_like(self._count)
        self._ties = Ties(self.flat, self.split, *mirrored) if mirrored else None

    def split(self, flat: Tensor) -> list[Tensor]:
        """Return views of `flat` (rows, size), one (rows, ...) for each parameter."""
        parts = flat.split([*self._sizes, self._padding], dim=1)
        return [part.unflatten(1, shape) for part, shape in zip(parts, self._shapes, strict=False)]

    def gradient(self, parts: Sequence[Tensor]) -> Tensor:
        """Return the gradient of `flat`, from that of each parameter of each network's copies."""
        padding = parts[0].new_zeros(len(parts[0]), self._padding)
        copies = torch.cat([*(part.flatten(1) for part in parts), padding], dim=1)
        total = copies.view(len(self.flat), -1, self.flat.shape[1]).sum(1)
        return self._ties.average(total) if self._ties else total

    def normalise(self, obs: Tensor) -> Tensor:
        """Turn observations (K, batch, width) into inputs: normalised, and followed by ones."""
        mean = torch.where(self._normalises, self._mean, 0)
        scale = torch.where(self._normalises, self._std + _NORMALISER_EPS, 1)
        return pad((obs - mean) / scale, (0, self._ones), value=1)

    def observe(self, obs: Tensor) -> None:
        """Fold raw observations (K, batch, width) into the normalisers that still learn."""
        var, mean = torch.var_mean(obs, dim=1, correction=0, keepdim=True)
        if self._ties:
            var, mean = self._ties.moments(var, mean)
        added = obs.shape[1] * (self._count < self._until)
        self._count += added
        rate, shift = added / self._count, mean - self._mean
        self._mean += rate * shift
        self._var += rate * (var - self._var + shift * (mean - self._mean))
        self._std.copy_(self._var.sqrt())

    def forward(self, x: Tensor, parameters: Sequence[Tensor] | None = None) -> Tensor:
        """Map what `normalise` returns to outputs (K, batch, outputs).

        `parameters` may hold several copies of each network, which then share out its batch.
        """
        parameters = parameters or self.split(self.flat)
        (weight, bias, *layers), slots = parameters[self._is_actor :], len(x)
        # As the weight of an input of one, the widest layer's bias takes no pass over the batch.
        weight = pad(torch.cat([weight, bias[..., None]], 2), (0, self._ones - 1))
        x = torch.bmm(x.reshape(len(weight), -1, x.shape[-1]), weight.mT)
        for weight, bias in zip(layers[::2], layers[1::2], strict=True):
            # The copy starts on a boundary.
            x = torch.baddbmm(bias[:, None], self._activation(x), weight.contiguous().mT)
        return x.reshape(slots, -1, x.shape[-1])

    def action_std(self, parameters: Sequence[Tensor] | None = None) -> Tensor:
        """Return an actor's standard deviations, (K, 1, actions)."""
        std = (parameters or self.split(self.flat))[0]
        return std[:: len(std) // len(self.flat), None].clamp(*_STD_RANGE)

    def adopt(self, slot: int, network: Mlp) -> None:
        """Copy a network of this shape into `slot`, whose normaliser then stays as it is."""
        layers = [(torch.tensor(weight).T, torch.tensor(bias)) for weight, bias in network.layers]
        mean, scale = torch.tensor(network.obs_mean), torch.tensor(network.obs_scale)
        if self._normalises[slot]:
            self._mean[slot], self._count[slot] = mean, self._until[slot]
            self._var[slot] = (scale - _NORMALISER_EPS).square()
            self._std[slot] = self._var[slot].sqrt()
            # What is left of the scale, which is 1 unless that was under the normaliser's least.
            mean, scale = 0 * mean, scale / (self._std[slot, 0].cpu() + _NORMALISER_EPS)
        weight, bias = layers[0]
        layers[0] = (weight / scale, bias - weight / scale @ mean)
        ours = self.split(self.flat)[self._is_actor :]
        for stacked, theirs in zip(ours, chain(*layers), strict=True):
            stacked[slot] = theirs

    def initialise(self, slot: int, *, normalise: bool, until: int, init_std: float) -> MLPModel:
        """Start `slot` afresh, and return a stock rsl-rl model that shares its memory.

        Its normaliser stops learning after `until` samples.
        """
        width, *hidden, outputs = self._widths
        gaussian = {"class_name": "GaussianDistribution", "init_std": init_std}
        group = "policy" if self._is_actor else "critic"
        model = MLPModel(
            TensorDict({group: torch.zeros(1, width)}, batch_size=[1]),
            {group: [group]},
            group,
            outputs,
            hidden,
            self._activation_name,
            normalise,
            distribution_cfg=gaussian if self._is_actor else None,
        )
        for parameter, stacked in zip(model.parameters(), self.split(self.flat), strict=True):
            parameter.data = stacked[slot].copy_(parameter.data)
        if self._ties:
            self.flat[slot] = self._ties.copy_across(self.flat[slot, None])[0]
        self._normalises[slot], self._until[slot] = normalise, until
        self._mean[slot], self._var[slot], self._std[slot], self._count[slot] = 0, 1, 1, 0
        if normalise:
            shared = model.obs_normalizer
            shared._mean, shared._var = self._mean[slot], self._var[slot]
            shared._std, shared.count = self._std[slot], self._count[slot, 0, 0]
        return model

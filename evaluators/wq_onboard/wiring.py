"""A contract at work: from readings to a policy's input, and from its output to targets."""

from collections.abc import Sequence

import numpy as np

from .arrays import Array, Host
from .contract import Contract, History, Input, Limits

_UNLIMITED = (-np.inf, np.inf)


def layout(inputs: Sequence[Input], history: History) -> list[tuple[int, int]]:
    """Return, for each number of the observation, its column in a frame and its age in steps."""
    columns = [(index, block) for index, block in enumerate(inputs) for _ in range(block.width)]
    sign = -1 if history.order == "oldest_first" else 1
    places = sorted(
        (index if history.layout == "term" else 0, sign * lag, column)
        for column, (index, block) in enumerate(columns)
        for lag in range(block.history)
    )
    return [(column, abs(lag)) for _, lag, column in places]


class Encoder:
    """Clips readings, then scales them, then stacks them with the earlier ones."""

    def __init__(
        self, inputs: Sequence[Input], history: History, backend: Host, num_envs: int
    ) -> None:
        self._clips = any(block.clip for block in inputs)
        self._scales = any(block.scale for block in inputs)
        limits = [block.clip or _UNLIMITED for block in inputs for _ in range(block.width)]
        self._low, self._high = backend.array(np.array(limits, float).T)
        scale = [factor for block in inputs for factor in block.scale or [1] * block.width]
        self._scale = backend.array(np.array(scale, float))
        self._depth = max(block.history for block in inputs)
        self._starts_empty = history.start == "zeros"
        self._column, self._lag = backend.array(np.transpose(layout(inputs, history)))
        self._envs = backend.array(np.arange(num_envs))
        self._ring = backend.zeros(num_envs, self._depth, len(scale))

    def __call__(self, frame: Array, age: Array) -> Array:
        """Return the observation (N, obs) for the readings (N, columns) at step `age` (N,)."""
        if self._clips:
            frame = frame.clip(self._low, self._high)
        if self._scales:
            frame = frame * self._scale
        if self._depth == 1:
            return frame
        self._ring[self._envs, age % self._depth] = frame
        step = age[:, None] - self._lag
        stacked = self._ring[self._envs[:, None], step.clip(0) % self._depth, self._column]
        return stacked * (step >= 0) if self._starts_empty else stacked


class Decoder:
    """Mixes, scales, offsets and limits actions. `limits` are the actuators' own."""

    def __init__(self, contract: Contract, limits: Sequence[Limits], backend: Host) -> None:
        outputs = contract.outputs
        self._mixes, self._offsets = bool(outputs[0].mix), any(out.offset for out in outputs)
        self._mix = backend.array(np.array([out.mix for out in outputs], float))
        self._scale = backend.array([float(out.scale) for out in outputs])
        self._offset = backend.array([float(out.offset) for out in outputs])
        both = np.array([limits, [out.limits or _UNLIMITED for out in outputs]], float)
        self._low = backend.array(both[..., 0].max(0))
        self._high = backend.array(both[..., 1].min(0))

    def __call__(self, action: Array) -> Array:
        """Return targets (N, outputs) for actions (N, actions)."""
        if self._mixes:
            # Not matmul, whose rounding depends on the batch size.
            action = (action[:, None] * self._mix).sum(-1)
        targets = action * self._scale
        if self._offsets:
            targets = targets + self._offset
        return targets.clip(self._low, self._high)

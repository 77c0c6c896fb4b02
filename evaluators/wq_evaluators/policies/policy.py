"""A policy as the evaluator holds it: a network, its contract and where it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from wq_common.files import digest
from wq_onboard.contract import Contract
from wq_onboard.networks import Floats, Network, State


@dataclass(frozen=True)
class Training:
    """How one of our own policies was trained. Exported files carry it along."""

    task: str
    sim: str
    seed: int
    iteration: int
    settings: Mapping[str, Any]
    # The keys whose ranges tuned themselves, with the values that they had come to.
    reached: Mapping[str, float] = field(default_factory=dict)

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

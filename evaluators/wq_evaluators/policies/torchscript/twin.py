"""TorchScript that runs as ONNX. Nothing here imports torch, so its judges need none."""

from dataclasses import dataclass, field
from typing import Any

from wq_onboard.networks import Floats, Network, State


@dataclass(frozen=True, eq=False)
class OnnxTwin:
    """A graph that acts as a module does, under the module's fingerprint.

    `in_torch` is the module, in the process that read the file.
    """

    graph: Network
    module_fingerprint: str
    in_torch: Network | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"in_torch": None}

    @property
    def initial_state(self) -> State:
        return self.graph.initial_state

    def step(self, obs: Floats, state: State) -> tuple[Floats, State]:
        return self.graph.step(obs, state)

    def fingerprint(self) -> str:
        return self.module_fingerprint

"""A saved TorchScript module as a network."""

import io
import re
import zipfile
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from wq_common.errors import WqError
from wq_common.files import digest
from wq_evaluators.policies.torchscript import jit
from wq_evaluators.policies.torchscript import state as torch_state
from wq_onboard.graphs import flatten, unflatten
from wq_onboard.networks import Floats, State


@dataclass(frozen=True, eq=False)
class TorchScriptNetwork:
    """A saved module, run in torch. It remembers in `attributes`, or in further arguments."""

    archive: bytes = field(repr=False)
    attributes: tuple[torch_state.Attribute, ...] = ()

    @cached_property
    def _loaded(self) -> tuple[Any, list[Any], list[Any]]:
        return self.load()

    def load(self) -> tuple[Any, list[Any], list[Any]]:
        """Return the module, its further arguments, and the arrays that all its state starts as."""
        module = jit.load(io.BytesIO(self.archive), map_location="cpu").eval()
        torch_state.clear(module)
        arguments = torch_state.state_arguments(module)
        kept = [torch_state.get(module, attribute) for attribute in self.attributes]
        first = [torch.as_tensor(x).detach().clone() for x in kept + torch_state.flat(arguments)]
        return module, arguments, [tensor.numpy() for tensor in first]

    def __getstate__(self) -> dict[str, Any]:
        return {"archive": self.archive, "attributes": self.attributes}

    @property
    def initial_state(self) -> State:
        return flatten(self._loaded[2])

    def step(self, obs: Floats, state: State) -> tuple[Floats, State]:
        # Row by row: the batch size would change the rounding, and a module may know only one row.
        with torch_state.repeatably():
            actions, states = zip(*map(self._act, obs, state), strict=True)
        return np.array(actions, np.float32), np.array(states)

    def _act(self, row: Floats, state: State) -> tuple[Floats, State]:
        module, like, first = self._loaded
        parts = map(torch.from_numpy, unflatten(state, first))
        for attribute in self.attributes:
            torch_state.put(module, attribute, next(parts))
        given = [
            tuple(next(parts) for _ in x) if isinstance(x, tuple) else next(parts) for x in like
        ]
        results = torch_state.flat(module(torch.tensor(row[None], dtype=torch.float32), *given))
        actions, *kept = results or [None]
        if not isinstance(actions, torch.Tensor) or len(kept) != len(torch_state.flat(like)):
            raise WqError("it does not return one tensor of actions, then any state that it takes")
        kept = [torch_state.get(module, attribute) for attribute in self.attributes] + kept
        after = flatten([torch.as_tensor(x).detach().numpy() for x in kept])
        if len(after) != len(state):
            raise WqError("its state changes size from one step to the next")
        return actions.detach().numpy().ravel().copy(), after

    def fingerprint(self) -> str:
        # The archive's root folder, debug records and save id vary between saves of one module.
        decisive = re.compile(r"[^/]+/((data|constants)(\.pkl|/\d+)|code/.*\.py)")
        with zipfile.ZipFile(io.BytesIO(self.archive)) as archive:
            return digest(
                *map(archive.read, sorted(filter(decisive.fullmatch, archive.namelist())))
            )

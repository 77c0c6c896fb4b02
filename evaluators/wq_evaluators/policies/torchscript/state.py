"""TorchScript policies that remember: in arguments that they return anew, or in attributes."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

import torch
from torch.jit import optimized_execution  # type: ignore[attr-defined]

from wq_common.errors import WqError
from wq_evaluators.policies.checks import probe_obs

# What rsl-rl and Isaac Lab, and legged_gym, call the method that clears a module's memory.
_RESETS = ("reset", "reset_memory")
_PROBE_STEPS = 32

type Attribute = tuple[str, ...]


@contextmanager
def repeatably() -> Iterator[None]:
    """The thread count and the optimiser's warm-up would each change the rounding."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.no_grad(), optimized_execution(False):
            yield
    finally:
        torch.set_num_threads(threads)


def flat(value: Any) -> list[Any]:
    """Return the leaves of nested tuples and lists, but for None."""
    if isinstance(value, tuple | list):
        return [leaf for inner in value for leaf in flat(inner)]
    return [] if value is None else [value]


def state_arguments(module: Any) -> list[Any]:
    """Return zeros for each argument after the observation, shaped for the module's one RNN."""
    arguments = [a for a in module.forward.schema.arguments[2:] if not a.has_default_value()]
    weights = [value for key, value in module.state_dict().items() if "weight_hh" in key]
    if arguments and not weights:
        raise WqError("it takes more than an observation, but holds no LSTM or GRU")
    layered = any("weight_hh_l" in key for key in module.state_dict())

    def zeros(kind: Any) -> Any:
        if isinstance(kind, torch.TupleType):
            return tuple(map(zeros, kind.elements()))
        return torch.zeros(*[len(weights)] * layered, 1, weights[0].shape[1])

    return [zeros(argument.type) for argument in arguments]


def clear(module: Any) -> None:
    """Make a module forget whatever it had seen when it was saved, if it has a way to."""
    for name in _RESETS:
        if hasattr(module, name) and len(getattr(module, name).schema.arguments) == 1:
            with torch.no_grad():
                getattr(module, name)()


def get(module: Any, attribute: Attribute) -> Any:
    return reduce(getattr, attribute, module)


def put(module: Any, attribute: Attribute, values: torch.Tensor) -> None:
    kind = type(get(module, attribute))
    value = values if issubclass(kind, torch.Tensor) else kind(values.item())
    setattr(get(module, attribute[:-1]), attribute[-1], value)


def remembering_attributes(module: Any, obs_width: int) -> tuple[Attribute, ...]:
    """Return the attributes that a call assigns to or changes in place. This runs the module."""
    graph = module.inlined_graph

    def path(value: Any) -> Attribute:
        node = value.node()
        return (*path(node.input()), node.s("name")) if node.kind() == "prim::GetAttr" else ()

    assigned = {(*path(n.inputsAt(0)), n.s("name")) for n in graph.findAllNodes("prim::SetAttr")}
    # A scripted RNN keeps a list of its own weights up to date.
    assigned = {attribute for attribute in assigned if not attribute[-1].startswith("_flat_weight")}
    read = (node.output() for node in graph.findAllNodes("prim::GetAttr"))
    before = {
        path(v): get(module, path(v)).clone() for v in read if v.type().kind() == "TensorType"
    }
    changed: set[Attribute] = set()
    with repeatably():
        for obs in torch.tensor(probe_obs(obs_width, _PROBE_STEPS)):
            module(obs[None])
            changed |= {key for key, old in before.items() if not old.equal(get(module, key))}
    for attribute in assigned:
        if not isinstance(get(module, attribute), torch.Tensor | int | float):
            raise WqError(f"it keeps {'.'.join(attribute)} between calls, which is not a tensor")
    return tuple(sorted(assigned | changed))

"""When a reward counts: under which commands, and how upright."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Concatenate, Literal

from pydantic import Field

from wq_common.config import Config
from wq_tasks.arrays import Array, namespace
from wq_tasks.terms.records import View

type Size = Literal["total", "xy", "norm"]


class Gate(Config):
    """A reward's `when`. Every condition that is given must hold."""

    command_above: float | None = Field(None, ge=0)
    command_below: float | None = Field(None, ge=0)
    size: Size = "total"
    speed_below: float | None = Field(None, ge=0)
    upright: float | None = Field(None, gt=0, le=1)


def once[**P](read: Callable[Concatenate[View, P], Array]) -> Callable[Concatenate[View, P], Array]:
    """Let all the terms that ask one view for the same thing share the answer."""

    @wraps(read)
    def shared(view: View, /, *args: P.args, **named: P.kwargs) -> Array:
        return view.once((read, args, *named.items()), lambda: read(view, *args, **named))

    return shared


def norm(vectors: Array) -> Array:
    return namespace(vectors).linalg.vector_norm(vectors, axis=-1)


@once
def command_size(view: View, size: Size) -> Array:
    """The norm of the command's speeds (`xy`), that plus the yaw rate's size, or that of all."""
    command = view.episode.command
    if size == "total":
        return command_size(view, "xy") + abs(command[:, 2])
    return norm(command[:, :2] if size == "xy" else command)


def gated(value: Array, view: View, size: Size, limits: Mapping[str, Array]) -> Array:
    """Return `value` (N,) where a gate is open. `limits` has the numbers that the gate gives."""
    if "command_above" in limits:
        value = value * (command_size(view, size) > limits["command_above"])
    if "command_below" in limits:
        value = value * (command_size(view, size) < limits["command_below"])
    if "speed_below" in limits:
        value = value * (norm(view.com_lin_vel_b[:, :2]) <= limits["speed_below"])
    if "upright" in limits:
        value = value * (view.rotation[:, 2, 2] / limits["upright"]).clip(0, 1)
    return value

"""Termination terms. Each returns (N,), true where the robot has fallen."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from wq_tasks import frames
from wq_tasks.arrays import Array, constant
from wq_tasks.mdp.records import View


@dataclass(frozen=True)
class Termination:
    """A way to fall. `version` changes whenever `test` does, so that stored runs can tell."""

    name: str
    test: Callable[[View], Array]
    version: str = ""


def tilted(view: View, limit_deg: float) -> Array:
    return view.projected_gravity_b[:, 2] > -math.cos(math.radians(limit_deg))


def too_low(view: View, limit_m: float) -> Array:
    return view.height_m < limit_m


def base_contact(view: View, base_outline_b: tuple[tuple[float, ...], ...]) -> Array:
    """Whether a point of the base's own shapes has reached the ground."""
    outline_b = constant(base_outline_b, view.rotation)
    points = frames.points_to_world(view.rotation, outline_b) + view.robot.base_pos_w[:, None]
    return (points[..., 2] <= view.surface.height_m(points[..., 0], points[..., 1])).any(-1)

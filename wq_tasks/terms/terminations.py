"""Termination terms. Each returns (N,), true where the robot has fallen."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from wq_onboard import frames
from wq_tasks.arrays import Array, constant, namespace
from wq_tasks.terms.bodies import Parts
from wq_tasks.terms.records import View


@dataclass(frozen=True)
class Termination:
    """A way to fall: `test` is true for `held_s` on end.

    `version` changes whenever `test` does, so that stored runs can tell.
    """

    name: str
    test: Callable[[View], Array]
    version: str = ""
    held_s: float = 0.0


def tilted(view: View, limit_deg: float) -> Array:
    return view.projected_gravity_b[:, 2] > -math.cos(math.radians(limit_deg))


def too_low(view: View, limit_m: float) -> Array:
    return view.height_m < limit_m


def sunk(view: View, points_b: tuple[tuple[float, ...], ...], least_m: float) -> Array:
    """Whether the first point is under `least_m` above the ground.

    That is the ground under it or the mean under the other points, whichever is lower, so that a
    bump or a step beneath the base is no collapse.
    """
    points = frames.points_to_world(view.rotation, constant(points_b, view.rotation))
    points = points + view.robot.base_pos_w[:, None]
    ground = view.surface.height_m(points[..., 0], points[..., 1])
    return (
        points[:, 0, 2] - namespace(ground).minimum(ground[:, 0], ground[:, 1:].mean(-1)) < least_m
    )


def base_contact(view: View, base_outline_b: tuple[tuple[float, ...], ...]) -> Array:
    """Whether a point of the base's own shapes has reached the ground."""
    outline_b = constant(base_outline_b, view.rotation)
    points = frames.points_to_world(view.rotation, outline_b) + view.robot.base_pos_w[:, None]
    return (points[..., 2] <= view.surface.height_m(points[..., 0], points[..., 1])).any(-1)


def contact(
    view: View, parts: Parts, above_n: float = 1.0, against: str = "ground", steps: int = 0
) -> Array:
    """Whether a part met more than this force in the last `steps` physics steps, or in any."""
    return (view.contact(parts, against).peak_n(steps) > above_n).any(-1)

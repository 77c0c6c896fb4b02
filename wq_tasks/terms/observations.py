"""Observation terms. Each returns (N, width)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from wq_common.errors import WqError
from wq_onboard import frames
from wq_onboard.contract import Input, Limits
from wq_tasks.arrays import Array, constant, namespace, unit
from wq_tasks.terms.bodies import Parts
from wq_tasks.terms.gates import once
from wq_tasks.terms.records import View

_MOST_RAYS = 10_000
_RAY_ROUNDS = 4
_COM_SHIFTS = ("physics.com_shift_m", "physics.com_left_m", "physics.com_up_m")


@dataclass(frozen=True)
class Observation:
    """A block of the observation. `noise`, a uniform half-width, marks it as a sensor reading.

    Noise comes first, then `clip`, then `scale`. The fields from `scale` on are those of `Input`.
    """

    name: str
    width: int
    read: Callable[[View], Array]
    noise: float | None = None
    scale: float | tuple[float, ...] = 1.0
    clip: Limits | None = None
    history: int = 1
    term: str = ""
    joints: tuple[str, ...] = ()
    offset: tuple[float, ...] = ()
    params: tuple[tuple[str, Any], ...] = ()

    @property
    def input(self) -> Input:
        scale = self.scale if isinstance(self.scale, tuple) else (self.scale,) * self.width
        shared = {name: getattr(self, name) for name in Input.__dataclass_fields__}
        shared["scale"] = () if set(scale) == {1} else tuple(map(float, scale))
        return Input(**shared)


def base_lin_vel(
    view: View, pos_b: tuple[float, ...] | None = None, com_b: tuple[float, ...] = (0, 0, 0)
) -> Array:
    """The velocity of the base's centre of mass, or of the point `pos_b`, in the base's frame."""
    if pos_b is None:
        return view.com_lin_vel_b
    spin, xp = view.robot.base_ang_vel_b, namespace(view.com_lin_vel_b)
    arm = constant((tuple(point - com for point, com in zip(pos_b, com_b, strict=True)),), spin)
    if any(key in view.params for key in _COM_SHIFTS):
        still = xp.zeros_like(spin[:, 0])
        arm = arm - xp.stack([view.params.get(key, still) for key in _COM_SHIFTS], -1)
    return view.com_lin_vel_b + xp.linalg.cross(spin, arm)


def base_height(view: View) -> Array:
    return view.height_m[:, None]


def height_scan(
    view: View,
    size_m: tuple[float, float] = (1.6, 1.0),
    resolution_m: float = 0.1,
    order: str = "xy",
    alignment: str = "yaw",
    centre_m: tuple[float, float] = (0.0, 0.0),
    offset_m: float = 0.5,
    parts: Parts | None = None,
) -> Array:
    """The base's height, less the ground's where each ray of a grid meets it, less `offset_m`.

    The grid turns with the base's `yaw`, or not at all (`world`), or tilts with the `base`.
    One part may stand in for the base.
    """
    if alignment not in ("yaw", "world", "base"):
        raise ValueError("alignment is yaw, world or base")
    pos, rotation = (each[..., None] for each in pose(view, parts))
    ahead, left = constant(grid(size_m, resolution_m, order, centre_m), pos)
    if alignment == "base":
        x, y, z = (
            pos[:, i] + rotation[:, i, 0] * ahead + rotation[:, i, 1] * left for i in (0, 1, 2)
        )
        run_x, run_y = (rotation[:, i, 2] / rotation[:, 2, 2].clip(0.1) for i in (0, 1))
        # Each round follows the ray down to the height that the last one found.
        ground = view.surface.height_m(x, y)
        for _ in range(_RAY_ROUNDS):
            ground = view.surface.height_m(x + run_x * (ground - z), y + run_y * (ground - z))
        return pos[:, 2] - ground - offset_m
    if alignment == "yaw":
        ahead, left = turned(yaw_direction(view, parts), ahead, left)
    return pos[:, 2] - view.surface.height_m(pos[:, 0] + ahead, pos[:, 1] + left) - offset_m


def pose(view: View, parts: Parts | None) -> tuple[Array, Array]:
    """Return the position (N, 3) and rotation (N, 3, 3) of one part, or else of the base."""
    if parts is None:
        return view.robot.base_pos_w, view.rotation
    if len(parts) != 1:
        raise WqError(f"it takes one part, and not {', '.join(parts.names)}")
    motion = view.motion(parts)
    return motion.pos_w[:, 0], motion.rotation[:, 0]


@once
def yaw_direction(view: View, parts: Parts | None) -> Array:
    """Return the level unit vector (N, 2) under the x axis of `pose`."""
    return unit(pose(view, parts)[1][:, :2, 0])


def turned(direction: Array, ahead: Array, left: Array) -> tuple[Array, Array]:
    """Return the world's x and y (N, points) of offsets along and across a `direction` (N, 2)."""
    cos, sin = direction[:, :1], direction[:, 1:]
    return cos * ahead - sin * left, sin * ahead + cos * left


@cache
def grid(
    size_m: tuple[float, float], resolution_m: float, order: str, centre_m: tuple[float, float]
) -> tuple[tuple[float, ...], ...]:
    """Return each ray's x, and each ray's y. The first axis of `order` varies fastest."""
    if order not in ("xy", "yx"):
        raise ValueError("order is xy or yx")
    counts = [math.ceil((side + 1e-9) / resolution_m) for side in size_m]
    if min(counts) < 1 or math.prod(counts) > _MOST_RAYS:
        raise ValueError(f"size_m and resolution_m must give 1 to {_MOST_RAYS:,} rays")
    xs, ys = (
        [centre - side / 2 + index * resolution_m for index in range(count)]
        for centre, side, count in zip(centre_m, size_m, counts, strict=True)
    )
    rays = [(x, y) for y in ys for x in xs] if order == "xy" else [(x, y) for x in xs for y in ys]
    return tuple(zip(*rays, strict=True))


def drawn(view: View, keys: tuple[str, ...]) -> Array:
    """What each environment drew at start-up from these ranges."""
    return namespace(view.rotation).stack([view.params[key] for key in keys], -1)


def ground_along_tyres(
    view: View, hubs_b: tuple[tuple[float, ...], ...], ahead_m: tuple[float, ...]
) -> Array:
    """How far each hub is above the ground that lies `ahead_m` of it, hub after hub."""
    hubs = frames.points_to_world(view.rotation, constant(hubs_b, view.rotation))
    hubs = (hubs + view.robot.base_pos_w[:, None])[:, :, None]
    xy = hubs[..., :2] + view.heading[:, None, None] * constant(ahead_m, hubs)[:, None]
    return (hubs[..., 2] - view.surface.height_m(xy[..., 0], xy[..., 1])).reshape(len(hubs), -1)


def foot_height(view: View, feet: Parts, radius_m: float = 0.0) -> Array:
    return view.clearance_m(feet, radius_m)


def foot_air_time(view: View, feet: Parts) -> Array:
    return view.timing(feet).air_s


def foot_contact(view: View, feet: Parts) -> Array:
    return 1.0 * view.contact(feet).touching


def foot_force(view: View, feet: Parts) -> Array:
    """The ground's force on each foot, in the world's axes, as sign(F) ln(1 + |F|)."""
    force = view.contact(feet).force_w
    xp = namespace(force)
    return xp.copysign(xp.log1p(abs(force)), force).reshape(len(force), -1)

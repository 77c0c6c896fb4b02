"""Observation terms. Each returns (N, width)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from wq_tasks import frames
from wq_tasks.arrays import Array, constant, namespace, take
from wq_tasks.contract import Input, Limits
from wq_tasks.mdp.records import View

type Joints = tuple[int, ...] | None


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


def base_ang_vel(view: View) -> Array:
    return view.robot.base_ang_vel_b


def base_lin_vel(view: View) -> Array:
    return view.com_lin_vel_b


def base_height(view: View) -> Array:
    return view.height_m[:, None]


def projected_gravity(view: View) -> Array:
    return view.projected_gravity_b


def joint_pos_abs(view: View, joints: Joints = None) -> Array:
    return take(view.robot.joint_pos, joints)


def joint_pos(view: View, joints: Joints = None, default_pos: tuple[float, ...] = ()) -> Array:
    """Joint angles less the default pose."""
    angles = take(view.robot.joint_pos, joints)
    return angles - constant(default_pos, angles) if default_pos else angles


def joint_vel(view: View, joints: Joints = None) -> Array:
    return take(view.robot.joint_vel, joints)


def last_action(view: View) -> Array:
    return view.episode.action


def command(view: View) -> Array:
    return view.episode.command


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


def clock(view: View, period_s: float, control_dt_s: float) -> Array:
    """The sine and cosine of a gait's phase, which starts at 0 with the episode."""
    xp, like = namespace(view.episode.age), view.episode.command
    turns = xp.asarray(view.episode.age, dtype=like.dtype) * (control_dt_s / period_s)
    return xp.stack([xp.sin(2 * math.pi * turns), xp.cos(2 * math.pi * turns)], -1)

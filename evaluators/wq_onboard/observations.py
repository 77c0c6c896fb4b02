"""The observation terms that an IMU, encoders and the controller itself can tell: (N, width)."""

import math
from typing import Any

from .arrays import Array, constant, namespace, take

type Joints = tuple[int, ...] | None
# An environment's view, or a controller's, which has only the parts that are read here.
type View = Any


def base_ang_vel(view: View) -> Array:
    return view.robot.base_ang_vel_b


def base_quat(view: View, order: str = "wxyz", unique: bool = False) -> Array:
    """The base's orientation in the world. Of q and -q, `unique` gives the one with w >= 0."""
    if order not in ("wxyz", "xyzw"):
        raise ValueError("order is wxyz or xyzw")
    quat = view.robot.base_quat_w
    if unique:
        quat = namespace(quat).where(quat[:, :1] < 0, -quat, quat)
    return take(quat, tuple(map("wxyz".index, order)))


def projected_gravity(view: View) -> Array:
    return view.projected_gravity_b


def joint_pos_abs(view: View, joints: Joints = None) -> Array:
    return take(view.robot.joint_pos, joints)


def joint_pos(view: View, joints: Joints = None, default_pos: tuple[float, ...] = ()) -> Array:
    """Joint angles less the default pose."""
    angles = take(view.robot.joint_pos, joints)
    return angles - constant(default_pos, angles) if any(default_pos) else angles


def joint_vel(view: View, joints: Joints = None) -> Array:
    return take(view.robot.joint_vel, joints)


def last_action(view: View) -> Array:
    return view.episode.action


def command(view: View) -> Array:
    return view.episode.command


def clock(view: View, period_s: float, control_dt_s: float) -> Array:
    """The sine and cosine of a gait's phase, which starts at 0 with the episode."""
    xp, like = namespace(view.episode.age), view.episode.command
    turns = xp.asarray(view.episode.age, dtype=like.dtype) * (control_dt_s / period_s)
    return xp.stack([xp.sin(2 * math.pi * turns), xp.cos(2 * math.pi * turns)], -1)

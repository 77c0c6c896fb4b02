"""Reward terms. Each returns (N,), to be multiplied by its weight and the control period.

All are costs, which take a negative weight, but for those marked `gain`.
"""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np

from wq_onboard import frames
from wq_onboard.contract import Limits, as_tuples
from wq_onboard.observations import Joints, joint_pos
from wq_tasks.arrays import Array, constant, namespace, take
from wq_tasks.settings import Setting
from wq_tasks.terms.bodies import Parts
from wq_tasks.terms.gates import command_size, norm
from wq_tasks.terms.observations import (
    base_lin_vel,
    grid,
    height_scan,
    pose,
    turned,
    yaw_direction,
)
from wq_tasks.terms.records import StepEffects, View

# A parameter that becomes a key if the file gives it, and is then (N,). With it is its least value.
Tunable = Annotated[Array, 0.0]
Positive = Annotated[Array, 1e-6]
# In a file, a number or a map from patterns. To a term, a number for each of its joints.
type PerJoint = tuple[float, ...]

_PLANE_POINTS = 32


@dataclass(frozen=True)
class Reward:
    """A term and the default of its key, `reward.<name>`. `keys` are those of its parameters."""

    name: str
    weight: float
    value: Callable[[View, StepEffects], Array]
    keys: Mapping[str, Setting] = field(default_factory=dict)

    @property
    def sign(self) -> float:
        """1 for a gain and -1 for a cost. Of another's term only its weight tells, so 0 if none."""
        term = inspect.unwrap(getattr(self.value, "func", self.value))
        if term.__module__.startswith(__package__):
            return getattr(term, "sign", -1)
        # A cost that is off by default may have the weight -0.0.
        return -1 if math.copysign(1, self.weight) < 0 else float(self.weight > 0)


def gain[T: Callable[..., Array]](term: T) -> T:
    vars(term)["sign"] = 1
    return term


def by_row(value: Array) -> Array:
    """Return a parameter as a column, if it has a value for each row."""
    return value[:, None] if hasattr(value, "ndim") else value


@gain
def alive(view: View, step: StepEffects) -> Array:
    return 1.0 * ~step.fell


def termination(view: View, step: StepEffects) -> Array:
    return 1.0 * step.fell


@gain
def arrival(view: View, step: StepEffects) -> Array:
    return 1.0 * step.arrived


def height_error(
    view: View,
    step: StepEffects,
    target_m: Tunable,
    ground_m: tuple[float, float] | None = None,
    resolution_m: float = 0.1,
) -> Array:
    """The height is above the ground under the base, or above the mean of a patch of that size."""
    if ground_m is None:
        return (view.height_m - target_m) ** 2
    return (height_scan(view, ground_m, resolution_m, offset_m=0.0).mean(-1) - target_m) ** 2


def tilt(
    view: View,
    step: StepEffects,
    parts: Parts | None = None,
    ground_m: tuple[float, float] | None = None,
    resolution_m: float = 0.1,
) -> Array:
    """The squared sine of the lean from the vertical, or from the normal of a patch of ground."""
    rotation = pose(view, parts)[1]
    if ground_m is None:
        return _squared_norm(rotation[:, 2, :2])
    pos, direction = view.robot.base_pos_w, yaw_direction(view, None)
    rays, fit = (constant(each, pos) for each in _plane_fit(ground_m, resolution_m))
    x, y = turned(direction, *rays)
    ground = view.surface.height_m(pos[:, :1] + x, pos[:, 1:2] + y)
    rise = (ground[:, None] * fit).sum(-1)
    rise_x, rise_y = turned(direction, rise[:, :1], rise[:, 1:])
    up = rotation[:, :, 2]
    along = up[:, 2] - rise_x[:, 0] * up[:, 0] - rise_y[:, 0] * up[:, 1]
    return 1 - along**2 / (1 + _squared_norm(rise))


@cache
def _plane_fit(size_m: tuple[float, float], resolution_m: float) -> tuple[Any, Any]:
    """Return some of a grid's points, and what turns their heights into a least-squares slope."""
    rays = np.array(grid(size_m, resolution_m, "xy", (0.0, 0.0)))
    rays = rays[:, np.unique(np.linspace(0, rays.shape[1] - 1, _PLANE_POINTS).astype(int))]
    fit = np.linalg.pinv((rays - rays.mean(1, keepdims=True)).T)
    return as_tuples(rays.tolist()), as_tuples(fit.tolist())


@gain
def upright(
    view: View,
    step: StepEffects,
    variance: Positive = 0.2,
    parts: Parts | None = None,
    ground_m: tuple[float, float] | None = None,
    resolution_m: float = 0.1,
) -> Array:
    return _bell(tilt(view, step, parts, ground_m, resolution_m), variance)


@gain
def upward(view: View, step: StepEffects) -> Array:
    """4 when upright and 0 when upside down, with a slope that leads a fallen robot up."""
    return (1 + view.rotation[:, 2, 2]) ** 2


def vertical_speed(view: View, step: StepEffects) -> Array:
    return view.com_lin_vel_b[:, 2] ** 2


def roll_pitch_rate(
    view: View,
    step: StepEffects,
    frame: Literal["base", "world"] = "base",
    parts: Parts | None = None,
) -> Array:
    return _squared_norm(_ang_vel(view, frame, parts)[:, :2])


def _ang_vel(view: View, frame: str, parts: Parts | None = None) -> Array:
    """Return the base's or one part's angular velocity, in its own axes or the world's."""
    rotation = pose(view, parts)[1]
    if parts is None:
        own = view.robot.base_ang_vel_b
        return own if frame == "base" else frames.to_world(rotation, own)
    world = view.motion(parts).ang_vel_w[:, 0]
    return frames.to_base(rotation, world) if frame == "base" else world


def angular_momentum(view: View, step: StepEffects, links: Parts) -> Array:
    return _squared_norm(view.angular_momentum_w(links))


def torque(view: View, step: StepEffects, joints: Joints = None) -> Array:
    return _squared_norm(take(step.joint_torque_nm, joints))


def joint_acc(view: View, step: StepEffects, joints: Joints = None) -> Array:
    return _squared_norm(take(step.joint_acc, joints))


def joint_speed(view: View, step: StepEffects, joints: Joints = None) -> Array:
    return _squared_norm(take(view.robot.joint_vel, joints))


def power(view: View, step: StepEffects, joints: Joints = None, braking: bool = True) -> Array:
    """The joints' mechanical power. Without `braking`, only that which the motors put in."""
    power_w = take(step.joint_torque_nm * view.robot.joint_vel, joints)
    return (abs(power_w) if braking else power_w.clip(0)).sum(-1)


def joint_deviation(
    view: View,
    step: StepEffects,
    joints: Joints,
    default_pos: tuple[float, ...],
    size: Literal["sum", "norm"] = "sum",
) -> Array:
    angles = joint_pos(view, joints, default_pos)
    return abs(angles).sum(-1) if size == "sum" else norm(angles)


@gain
def posture(
    view: View,
    step: StepEffects,
    joints: Joints,
    default_pos: tuple[float, ...],
    std: PerJoint,
    walking_std: PerJoint = (),
    running_std: PerJoint = (),
    walking_from: Tunable = 0.05,
    running_from: Tunable = 1.5,
    looseness: Positive = 1.0,
) -> Array:
    """A bell around the default pose. Its width is by joint, and may grow with the command."""
    if min(std + walking_std + running_std) <= 0:
        raise ValueError("a std must be above 0")
    angles = joint_pos(view, joints, default_pos)
    width = constant(std, angles)
    for wider, least in ((walking_std, walking_from), (running_std, running_from)):
        if wider:
            reached = (command_size(view, "total") >= least)[:, None]
            width = namespace(angles).where(reached, constant(wider, angles), width)
    return _bell(((angles / width) ** 2).mean(-1), looseness * looseness)


def joint_mirror(
    view: View, step: StepEffects, joints: tuple[int, ...], signs: PerJoint = ()
) -> Array:
    """How far the first half of the joints is from the second, each times its sign."""
    if len(joints) % 2:
        raise ValueError("it needs an even number of joints: some, and then their twins")
    angles, half = take(view.robot.joint_pos, joints), len(joints) // 2
    angles = angles * constant(signs, angles) if signs else angles
    return _squared_norm(angles[:, :half] - angles[:, half:])


def joint_limits(
    view: View,
    step: StepEffects,
    joints: Joints,
    joint_ranges: tuple[Limits, ...],
    share: Positive = None,
) -> Array:
    """How far the joints are past their ranges, or past the middle `share` of each."""
    angles = take(view.robot.joint_pos, joints)
    if share is None:
        low, high = constant(joint_ranges, angles).T
        return abs(angles - angles.clip(low, high)).sum(-1)
    middle = tuple(sum(ends) / 2 if math.isfinite(ends[0]) else 0.0 for ends in joint_ranges)
    reach = constant(tuple((high - low) / 2 for low, high in joint_ranges), angles)
    return (abs(angles - constant(middle, angles)) - reach * by_row(share)).clip(0).sum(-1)


def action_rate(view: View, step: StepEffects) -> Array:
    return _squared_norm(view.episode.action - view.episode.previous_action)


@gain
def track_lin_vel(
    view: View,
    step: StepEffects,
    variance: Positive = None,
    frame: Literal["base", "yaw"] = "base",
    vertical: bool = False,
    pos_b: tuple[float, ...] | None = None,
    com_b: tuple[float, ...] = (0, 0, 0),
) -> Array:
    """With `vertical`, speed along the frame's z axis is an error too."""
    velocity, command = base_lin_vel(view, pos_b, com_b), view.episode.command[:, :2]
    if frame == "yaw":
        # Turning the command into the world gives an error of the same size.
        velocity = frames.to_world(view.rotation, velocity)
        axes = turned(yaw_direction(view, None), command[:, :1], command[:, 1:])
        command = namespace(command).concatenate(axes, -1)
    error = _squared_norm(command - velocity[:, :2])
    error = error + velocity[:, 2] ** 2 if vertical else error
    return _bell(error, view.params["reward.lin_vel_variance"] if variance is None else variance)


@gain
def track_yaw_rate(
    view: View,
    step: StepEffects,
    variance: Positive = None,
    frame: Literal["base", "world"] = "base",
    roll_pitch: bool = False,
) -> Array:
    """With `roll_pitch`, turning about the frame's other two axes is an error too."""
    spin = _ang_vel(view, frame)
    error = (view.episode.command[:, 2] - spin[:, 2]) ** 2
    error = error + _squared_norm(spin[:, :2]) if roll_pitch else error
    return _bell(error, view.params["reward.yaw_rate_variance"] if variance is None else variance)


def lin_vel_error(view: View, step: StepEffects) -> Array:
    return _squared_norm(view.episode.command[:, :2] - view.com_lin_vel_b[:, :2]) ** 0.5


def forward_error(view: View, step: StepEffects) -> Array:
    return abs(view.episode.command[:, 0] - view.com_lin_vel_b[:, 0])


def rocking(view: View, step: StepEffects, com_height_m: float) -> Array:
    """The squared amplitude of the sideways swing of a pendulum of this height.

    Up to 0.1 rad, which bumps force on it, is free. Past a third of a radian it is falling anyway.
    """
    lean, rate = view.projected_gravity_b[:, 1], view.robot.base_ang_vel_b[:, 0]
    return (lean**2 + rate**2 * (com_height_m / 9.81) - 0.01).clip(0, 0.1)


def yaw_rate_error(view: View, step: StepEffects) -> Array:
    return abs(view.episode.command[:, 2] - view.robot.base_ang_vel_b[:, 2])


def _bell(error: Array, variance: Array) -> Array:
    return namespace(error).exp(-error / variance)


def _squared_norm(vectors: Array) -> Array:
    return (vectors * vectors).sum(-1)

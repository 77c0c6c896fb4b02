"""Reward terms. Each returns (N,), to be multiplied by its weight and the control period.

All are costs, which take a negative weight, but for those in `_GAINS`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from wq_onboard.contract import Limits
from wq_onboard.observations import Joints, joint_pos
from wq_tasks.arrays import Array, constant, namespace, take
from wq_tasks.terms.records import StepEffects, View


@dataclass(frozen=True)
class Reward:
    """A term and the default of its key, `reward.<name>`."""

    name: str
    weight: float
    value: Callable[[View, StepEffects], Array]

    @property
    def sign(self) -> float:
        """1 for a gain and -1 for a cost. Of another's term only its weight tells, so 0 if none."""
        term = getattr(self.value, "func", self.value)
        if term.__module__ == __name__:
            return 1 if term in _GAINS else -1
        # A cost that is off by default may have the weight -0.0.
        return -1 if math.copysign(1, self.weight) < 0 else float(self.weight > 0)


def alive(view: View, step: StepEffects) -> Array:
    return 1.0 * ~step.fell


def termination(view: View, step: StepEffects) -> Array:
    return 1.0 * step.fell


def arrival(view: View, step: StepEffects) -> Array:
    return 1.0 * step.arrived


def height_error(view: View, step: StepEffects, target_m: float) -> Array:
    return (view.height_m - target_m) ** 2


def tilt(view: View, step: StepEffects) -> Array:
    return _squared_norm(view.projected_gravity_b[:, :2])


def vertical_speed(view: View, step: StepEffects) -> Array:
    return view.com_lin_vel_b[:, 2] ** 2


def roll_pitch_rate(view: View, step: StepEffects) -> Array:
    return _squared_norm(view.robot.base_ang_vel_b[:, :2])


def torque(view: View, step: StepEffects, joints: Joints = None) -> Array:
    return _squared_norm(take(step.joint_torque_nm, joints))


def joint_acc(view: View, step: StepEffects, joints: Joints = None) -> Array:
    return _squared_norm(take(step.joint_acc, joints))


def joint_speed(view: View, step: StepEffects, joints: Joints = None) -> Array:
    return _squared_norm(take(view.robot.joint_vel, joints))


def joint_deviation(
    view: View, step: StepEffects, joints: Joints, default_pos: tuple[float, ...]
) -> Array:
    return abs(joint_pos(view, joints, default_pos)).sum(-1)


def joint_limits(
    view: View, step: StepEffects, joints: Joints, joint_ranges: tuple[Limits, ...]
) -> Array:
    """How far the joints are past their ranges."""
    angles = take(view.robot.joint_pos, joints)
    low, high = constant(joint_ranges, angles).T
    return abs(angles - angles.clip(low, high)).sum(-1)


def action_rate(view: View, step: StepEffects) -> Array:
    return _squared_norm(view.episode.action - view.episode.previous_action)


def track_lin_vel(view: View, step: StepEffects) -> Array:
    error = _squared_norm(view.episode.command[:, :2] - view.com_lin_vel_b[:, :2])
    return namespace(error).exp(-error / view.params["reward.lin_vel_variance"])


def track_yaw_rate(view: View, step: StepEffects) -> Array:
    error = (view.episode.command[:, 2] - view.robot.base_ang_vel_b[:, 2]) ** 2
    return namespace(error).exp(-error / view.params["reward.yaw_rate_variance"])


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


_GAINS = (alive, arrival, track_lin_vel, track_yaw_rate)


def _squared_norm(vectors: Array) -> Array:
    return (vectors * vectors).sum(-1)

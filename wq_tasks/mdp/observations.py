"""Observation terms. Each returns (N, width)."""

from collections.abc import Callable
from dataclasses import dataclass

from wq_tasks.arrays import Array
from wq_tasks.mdp.records import View


@dataclass(frozen=True)
class Observation:
    """A block of the observation. `noise`, a uniform half-width, marks it as a sensor reading."""

    name: str
    width: int
    read: Callable[[View], Array]
    noise: float | None = None


def base_ang_vel(view: View) -> Array:
    return view.robot.base_ang_vel_b


def base_lin_vel(view: View) -> Array:
    return view.com_lin_vel_b


def base_height(view: View) -> Array:
    return view.height_m[:, None]


def projected_gravity(view: View) -> Array:
    return view.projected_gravity_b


def joint_pos(view: View, joints: slice) -> Array:
    return view.robot.joint_pos[:, joints]


def joint_vel(view: View) -> Array:
    return view.robot.joint_vel


def last_action(view: View) -> Array:
    return view.episode.action


def command(view: View) -> Array:
    return view.episode.command

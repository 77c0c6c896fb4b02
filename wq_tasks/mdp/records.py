"""The batched records that terms read. Every array has one row per environment."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from wq_tasks import frames
from wq_tasks.arrays import Array, namespace
from wq_tasks.sims.seam import RobotState
from wq_tasks.terrain.surface import Surface

# A setting's key to its value in each environment, (N,).
type Params = Mapping[str, Array]


class Episode(NamedTuple):
    """What an environment remembers besides its robot. Arrays are (N,) unless noted."""

    key: Array
    age: Array  # control steps since the reset
    deadline: Array  # the age at which it times out
    next_push: Array  # the age at which it is pushed
    tile_row: Array
    tile_column: Array
    command: Array  # (N, 3): forward and sideways m/s, yaw rad/s
    action: Array  # (N, joints), unscaled
    previous_action: Array  # (N, joints)
    travel_m: Array  # (N, 2): displacement in the world, unaffected by the seam
    commanded_m: Array  # the distance that the commands so far asked for


@dataclass(frozen=True)
class View:
    """One instant, as terms see it. Derived quantities are computed when first asked for."""

    robot: RobotState
    episode: Episode
    params: Params
    surface: Surface

    @cached_property
    def rotation(self) -> Array:
        return frames.rotation_matrix(self.robot.base_quat_w)

    @cached_property
    def com_lin_vel_b(self) -> Array:
        return frames.to_base(self.rotation, self.robot.com_lin_vel_w)

    @cached_property
    def projected_gravity_b(self) -> Array:
        return -self.rotation[:, 2]

    @cached_property
    def height_m(self) -> Array:
        """The base's height above the terrain under it."""
        x, y, z = self.robot.base_pos_w.T
        return z - self.surface.height_m(x, y)

    @cached_property
    def blew_up(self) -> Array:
        """Whether the state is non-finite or faster than any robot."""
        xp, robot = namespace(self.robot.joint_vel), self.robot
        speeds = xp.concatenate([robot.com_lin_vel_w, robot.base_ang_vel_b, robot.joint_vel], -1)
        pose = xp.concatenate([robot.base_pos_w, robot.base_quat_w, robot.joint_pos], -1)
        return ~((abs(speeds) < _IMPOSSIBLE_SPEED).all(-1) & xp.isfinite(pose).all(-1))


_IMPOSSIBLE_SPEED = 1e3


class StepEffects(NamedTuple):
    """What the last control step did, which only rewards need."""

    joint_torque_nm: Array  # (N, joints), in the last physics step
    joint_acc: Array  # (N, joints), over the last physics step
    fell: Array  # (N,)

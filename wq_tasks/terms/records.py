"""The batched records that terms read. Every array has one row per environment."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Self

from wq_onboard import frames
from wq_tasks.arrays import Array, Backend, namespace
from wq_tasks.terrain.surface import Surface

# A setting's key to its value in each environment, (N,). A range that is drawn at start-up has
# the drawn value, under its key without `.low` or `.high`.
type Params = Mapping[str, Array]


class RobotState(NamedTuple):
    """The whole state of N robots. Linear velocity is that of the base's centre of mass."""

    base_pos_w: Array  # (N, 3)
    base_quat_w: Array  # (N, 4)
    com_lin_vel_w: Array  # (N, 3)
    base_ang_vel_b: Array  # (N, 3)
    joint_pos: Array  # (N, joints)
    joint_vel: Array  # (N, joints)

    @classmethod
    def at_rest(cls, backend: Backend, num_envs: int, joints: int) -> Self:
        state = cls(*(backend.zeros(num_envs, width) for width in (3, 4, 3, 3, joints, joints)))
        state.base_quat_w[:, 0] = 1
        return state


class Episode(NamedTuple):
    """What an environment remembers besides its robot. Arrays are (N,) unless noted."""

    key: Array
    age: Array  # control steps since the reset
    deadline: Array  # the age at which it times out
    next_push: Array  # the age at which it is pushed
    tile_row: Array
    tile_column: Array
    command: Array  # (N, 3): forward and sideways m/s, yaw rad/s
    action: Array  # (N, actions), unscaled
    previous_action: Array  # (N, actions)
    travel_m: Array  # (N, 2): displacement in the world, unaffected by the seam
    commanded_m: Array  # the distance that the commands so far asked for
    all_memory: Array  # (N, widths), so that one operation clears it
    memory: Mapping[str, Array]  # its columns, by the names that terms give them, each (N, width)

    @classmethod
    def blank(
        cls, backend: Backend, num_envs: int, actions: int, memory: Mapping[str, int] | None = None
    ) -> Self:
        whole_numbers = ("key", "age", "deadline", "next_push", "tile_row", "tile_column")
        widths = memory or {}
        block, ends = backend.zeros(num_envs, sum(widths.values())), accumulate(widths.values())
        return cls(
            **{name: backend.zeros(num_envs, dtype=int) for name in whole_numbers},
            command=backend.zeros(num_envs, 3),
            action=backend.zeros(num_envs, actions),
            previous_action=backend.zeros(num_envs, actions),
            travel_m=backend.zeros(num_envs, 2),
            commanded_m=backend.zeros(num_envs),
            all_memory=block,
            memory={
                name: block[:, end - widths[name] : end]
                for name, end in zip(widths, ends, strict=True)
            },
        )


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
    def heading(self) -> Array:
        """The level unit vector (N, 2) across the base's y axis, which no pitch disturbs."""
        left = self.rotation[:, :2, 1]
        ahead = namespace(left).stack([left[:, 1], -left[:, 0]], -1)
        return ahead / ((ahead * ahead).sum(-1)[:, None] ** 0.5).clip(1e-6)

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
    arrived: Array  # (N,)

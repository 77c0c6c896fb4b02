"""The seam between tasks and physics engines.

Joints are in the robot's action order and quaternions are wxyz. An engine's own conventions are
converted behind this seam and nowhere else.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from wq_tasks.arrays import Array, Backend
from wq_tasks.mdp.records import RobotState
from wq_tasks.robots import Robot
from wq_tasks.terrain.ground import Terrain

# Each `physics.` key to its value in every one of some rows.
type Physics = Mapping[str, NDArray[np.float64]]


class Simulator(ABC):
    """N independent robots on one terrain.

    Data crosses the seam in arrays that are never replaced, only overwritten, so that the code on
    either side can be captured in a CUDA graph.

    Attributes:
        targets: (N, channels) angles or speeds, which the caller fills before `step`.
        state: Filled by `step`. The caller may change it, and then calls `write`.
        earlier_joint_pos, earlier_joint_vel: (N, joints), one physics step before `state`.
    """

    # How many physics a trial's rows share. Each costs MuJoCo a model and PhysX a material.
    most_variants: int | None = 64

    def __init__(self, robot: Robot, terrain: Terrain, num_envs: int, backend: Backend) -> None:
        self.robot, self.terrain, self.num_envs, self.backend = robot, terrain, num_envs, backend
        joints = len(robot.joints)
        self.targets = backend.zeros(num_envs, len(robot.channels))
        self.state = RobotState.at_rest(backend, num_envs, joints)
        self.earlier_joint_pos = backend.zeros(num_envs, joints)
        self.earlier_joint_vel = backend.zeros(num_envs, joints)

    @abstractmethod
    def step(self, active: Array | None = None) -> None:
        """Advance by one control step. A row that blew up comes back as NaN or absurdly fast.

        Rows where `active` (N,) is false may be left as they are, to save time.
        """

    @abstractmethod
    def write(self, mask: Array) -> None:
        """Move the robots where `mask` (N,) is set to their rows of `state`."""

    @abstractmethod
    def set_physics(self, rows: slice, physics: Physics) -> None:
        """Set physical parameters, ignoring those that the engine lacks. Waits for the host."""

    def check_health(self) -> None:  # noqa: B027
        """Raise if the engine has silently dropped contacts. Waits for the host."""

    def close(self) -> None:  # noqa: B027
        """Release the engine."""

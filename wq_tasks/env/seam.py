"""The seam between tasks and physics engines.

Joints are in the robot's action order and quaternions are wxyz. An engine's own conventions are
converted behind this seam and nowhere else.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from wq_tasks.arrays import Array, Backend
from wq_tasks.robots.actuators import Drives, rotor_inputs
from wq_tasks.task import Task
from wq_tasks.terms.bodies import Motion, Parts, locate
from wq_tasks.terms.contacts import Touch
from wq_tasks.terms.records import RobotState
from wq_tasks.terrain.ground import Terrain
from wq_tasks.world import COM_SHIFTS, GAIN_SCALES

# Each `physics.` key to its value in every one of some rows, (rows,) or (rows, parts).
type Physics = Mapping[str, NDArray[np.float64]]


class Simulator(ABC):
    """N independent robots on one terrain.

    Data crosses the seam in arrays that are never replaced, only overwritten, so that the code on
    either side can be captured in a CUDA graph.

    Attributes:
        targets: (N, substeps, joints), which the caller fills before `step`.
        thrust_n: (N, substeps, inputs), likewise: the `rotor_inputs` of each physics step.
        state: Filled by `step`. The caller may change it, and then calls `write`.
        earlier_joint_pos, earlier_joint_vel: (N, joints), one physics step before `state`.
        restarted: (N,), the rows in which `write` also puts ball joints back at rest.
        com_b: (N, 3), the base's centre of mass, which `set_physics` keeps.
        contact_force_w: (N, substeps, touches, 3), the net force on each of the touches given to
            `watch`, in each physics step. Filled by `step`.
    """

    def __init__(self, task: Task, terrain: Terrain, num_envs: int, backend: Backend) -> None:
        robot = task.robot
        self.robot, self.terrain, self.num_envs, self.backend = robot, terrain, num_envs, backend
        joints = len(robot.joints)
        self.targets = backend.zeros(num_envs, task.substeps, joints)
        self.restarted = backend.zeros(num_envs, dtype=bool)
        self.drives = Drives(robot.joints, backend, num_envs)
        self.thrust_n = backend.zeros(num_envs, task.substeps, len(rotor_inputs(robot.rotors)))
        self.state = RobotState.at_rest(backend, num_envs, joints)
        self.earlier_joint_pos = backend.zeros(num_envs, joints)
        self.earlier_joint_vel = backend.zeros(num_envs, joints)
        self.com_b = backend.array(np.tile(robot.base_com_b, (num_envs, 1)))
        self.contact_force_w = backend.zeros(num_envs, task.substeps, 0, 3)

    def most_variants(self, *, stressed: bool) -> int:
        """Return how many distinct physics a trial's rows share, `stressed` by tuned ranges or not.

        Each costs MuJoCo a model, and PhysX a material.
        """
        return 64

    @abstractmethod
    def watch(self, touches: tuple[Touch, ...]) -> None:
        """Report these of the task's touches. Call it before `set_physics` and `step`."""
        self.contact_force_w = self.backend.zeros(*self.targets.shape[:2], len(touches), 3)

    def locate(self, parts: Parts, state: RobotState, com_b: Array) -> Motion:
        """Return the parts' motion. An engine may know a faster way to the same answer."""
        return locate(parts, state, com_b)

    @abstractmethod
    def step(self, active: Array | None = None) -> None:
        """Advance by one control step. A row that blew up comes back as NaN or absurdly fast.

        Rows where `active` (N,) is false may be left as they are, to save time.
        """

    @abstractmethod
    def write(self, mask: Array) -> None:
        """Move the robots where `mask` (N,) is set to their rows of `state`."""

    def torque_nm(self) -> Array:
        """Return the motors' torque (N, joints) as the last physics step began."""
        targets = self.targets[:, -1]
        return self.drives.torque_nm(targets, self.earlier_joint_pos, self.earlier_joint_vel)

    @abstractmethod
    def set_physics(self, rows: slice, physics: Physics) -> None:
        """Set physical parameters, ignoring those that the engine lacks. Waits for the host."""
        self.drives.strength[rows, 0] = self.backend.array(physics["physics.motor_strength"])
        self.drives.gain[rows, 0] = self.backend.array(physics.get("physics.gain_scale", 1.0))
        self.drives.scale_gains(
            rows, *(self.backend.array(physics.get(k, 1.0)) for k in GAIN_SCALES)
        )
        for axis, (own, name) in enumerate(zip(self.robot.base_com_b, COM_SHIFTS, strict=True)):
            self.com_b[rows, axis] = self.backend.array(own + physics.get(f"physics.{name}", 0.0))

    def check_health(self) -> None:  # noqa: B027
        """Raise if the engine has silently dropped contacts. Waits for the host."""

    def close(self) -> None:  # noqa: B027
        """Release the engine."""

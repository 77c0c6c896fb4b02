"""The forces that we work out for Isaac Lab's engines, since their own drives cannot."""

import mujoco
import numpy as np

from wq_tasks.arrays import Array, Backend
from wq_tasks.env.seam import Physics
from wq_tasks.robots import Robot
from wq_tasks.robots.actuators import Drives, Joint, rotor_inputs
from wq_tasks.sims.masses import drawn_masses
from wq_tasks.task import Task
from wq_tasks.world import WRENCH

SPRING_SCALE = "physics.spring_scale"


def is_explicit(joint: Joint, sim: str) -> bool:
    """Return whether the engine is given this motor's torque, and not its target."""
    return joint.drive == "torque" or (sim != "newton" and bool(joint.back_emf))


def added_armature(joint: Joint, sim: str, physics_dt_s: float) -> float:
    """Return `Joint.servo_armature`, which PhysX's own drives do not need."""
    return joint.servo_armature(physics_dt_s) * (sim == "newton" or is_explicit(joint, sim))


class JointForces:
    """The torque of explicit motors, and in PhysX of springs, for one physics step."""

    def __init__(self, robot: Robot, sim: str, drives: Drives, backend: Backend) -> None:
        joints = [robot.model.joint(joint.name) for joint in robot.joints]
        explicit = [float(is_explicit(joint, sim)) for joint in robot.joints]
        springs = [joint.stiffness[0] * (sim != "newton") for joint in joints]
        self.any = any(explicit + springs)
        self._drives, self._backend = drives, backend
        self.explicit, self._stiffness, self._rest = backend.array(
            [explicit, springs, [joint.qpos_spring[0] for joint in joints]]
        )
        self._springs = self._stiffness + 0 * drives.gain

    def configure(self, rows: slice, physics: Physics) -> None:
        if SPRING_SCALE in physics:
            scale = self._backend.array(physics[SPRING_SCALE])
            self._springs[rows] = scale[:, None] * self._stiffness

    def __call__(self, targets: Array, pos: Array, vel: Array) -> Array:
        motors = self.explicit * self._drives.torque_nm(targets, pos, vel)
        return motors + self._springs * (self._rest - pos)


class BodyForces:
    """The force and the torque that rotors, and a steady wrench, put on each of `bodies`.

    Newton applies a force at the centre of mass, and PhysX at the origin, whatever Isaac Lab says.
    """

    def __init__(self, task: Task, sim: str, backend: Backend, num_envs: int) -> None:
        model, inputs, at_com = task.robot.model, rotor_inputs(task.robot.rotors), sim == "newton"
        sites = [model.site(rotor.site) for rotor, _, _ in inputs]
        is_steady = f"{WRENCH[0]}.low" in task.schema
        self._ids = ids = list(dict.fromkeys([1] * is_steady + [s.bodyid[0] for s in sites]))
        self.bodies = [model.body(index).name for index in ids]
        # For one unit of each input: force then torque, on each body, in its own frame.
        unit = np.zeros((2, 1, len(ids), 3, len(inputs)))
        for index, ((_, push, twist), site) in enumerate(zip(inputs, sites, strict=True)):
            axis, body = np.zeros(3), site.bodyid[0]
            mujoco.mju_rotVecQuat(axis, np.array([0.0, 0, 1]), site.quat)
            lever = np.cross(site.pos - at_com * model.body_ipos[body], axis)
            unit[:, 0, ids.index(body), :, index] = push * axis, push * lever + twist * axis
        self._robot, self._backend, self._at_com, self._nominal = task.robot, backend, at_com, unit
        self._unit = backend.array(unit.repeat(num_envs, 1))
        self._steady = backend.zeros(2, num_envs, len(ids), 3) if is_steady else None

    def configure(self, rows: slice, physics: Physics) -> None:
        shift_m = drawn_masses(self._robot, physics).com_shift_m
        unit = self._nominal.repeat(len(shift_m), 1)
        if self._at_com:
            unit[1] += np.cross(unit[0], shift_m[:, [i - 1 for i in self._ids], :, None], axis=2)
        self._unit[:, rows] = self._backend.array(unit)
        if self._steady is not None:
            force, torque = (physics[key] for key in WRENCH)
            if not self._at_com:
                torque = torque + np.cross(self._robot.base_com_b + shift_m[:, 0], force)
            self._steady[:, rows, 0] = self._backend.array([force, torque])

    def __call__(self, thrust_n: Array) -> Array:
        """Return (2, N, bodies, 3) for `thrust_n` (N, inputs)."""
        if not self._robot.rotors:
            return self._steady
        wrench = (self._unit * thrust_n[:, None, None]).sum(-1)
        return wrench if self._steady is None else wrench + self._steady

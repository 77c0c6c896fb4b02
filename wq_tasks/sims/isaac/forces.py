"""The forces that we work out for Isaac Lab's engines, since their own drives cannot."""

import mujoco
import numpy as np

from wq_tasks.arrays import Array, Backend
from wq_tasks.robots import Robot
from wq_tasks.robots.actuators import Drives, Joint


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
        self._drives = drives
        self.explicit, self._springs, self._rest = backend.array(
            [explicit, springs, [joint.qpos_spring[0] for joint in joints]]
        )

    def __call__(self, targets: Array, pos: Array, vel: Array) -> Array:
        motors = self.explicit * self._drives.torque_nm(targets, pos, vel)
        return motors + self._springs * (self._rest - pos)


class RotorForces:
    """The force and the torque that rotors put on each of `bodies`.

    Newton applies a force at the centre of mass, and PhysX at the origin, whatever Isaac Lab says.
    """

    def __init__(self, robot: Robot, sim: str, backend: Backend, num_envs: int) -> None:
        model, rotors, at_com = robot.model, robot.rotors, sim == "newton"
        sites = [model.site(rotor.site) for rotor in rotors]
        ids = list(dict.fromkeys(site.bodyid[0] for site in sites))
        self.bodies = [model.body(index).name for index in ids]
        # For one newton of each rotor: force then torque, on each body, in its own frame.
        unit = np.zeros((2, len(ids), 3, len(rotors)))
        for index, (rotor, site) in enumerate(zip(rotors, sites, strict=True)):
            axis, body = np.zeros(3), site.bodyid[0]
            mujoco.mju_rotVecQuat(axis, np.array([0.0, 0, 1]), site.quat)
            lever = np.cross(site.pos - at_com * model.body_ipos[body], axis)
            unit[:, ids.index(body), :, index] = axis, lever + rotor.torque_per_n_m * axis
        shifted = np.zeros_like(unit)
        if at_com and 1 in ids:
            shifted[1, ids.index(1)] = np.cross([-1, 0, 0], unit[0, ids.index(1)], axis=0)
        self._backend, self._nominal, self._per_shift_m = backend, unit[:, None], shifted[:, None]
        self._unit = backend.array(self._nominal.repeat(num_envs, 1))

    def shift(self, rows: slice, com_shift_m: np.ndarray) -> None:
        moved = self._per_shift_m * com_shift_m[:, None, None, None]
        self._unit[:, rows] = self._backend.array(self._nominal + moved)

    def __call__(self, thrust_n: Array) -> Array:
        """Return (2, N, bodies, 3) for `thrust_n` (N, rotors)."""
        return (self._unit * thrust_n[:, None, None]).sum(-1)

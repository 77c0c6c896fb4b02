"""Rotors and their tilt servos, which follow their commands late. Every engine gets the result."""

import math

import numpy as np

from wq_tasks.arrays import Array, Backend, namespace
from wq_tasks.mdp.records import Episode
from wq_tasks.sims.seam import Physics, Simulator
from wq_tasks.task import Task


class Rotors:
    """Keeps each rotor's thrust, before its own error, in the episode's memory as `thrust_n`."""

    def __init__(self, task: Task, backend: Backend, num_envs: int) -> None:
        joints, rotors = task.robot.joints, task.robot.rotors
        self._backend, self._joints, self._control_dt_s = backend, len(joints), task.control_dt_s
        self._is_servo = backend.array([joint.drive == "position" for joint in joints])
        self._ceiling_n = backend.array([rotor.ceiling_n for rotor in rotors])
        self._stride_rad = backend.zeros(num_envs, 1)
        self._gain = backend.zeros(num_envs, 1, len(rotors))
        # What is left of a step in the command, in the middle of each physics step and at the end.
        middles_s = (np.arange(task.substeps)[:, None] + 0.5) * task.physics_dt_s
        self._left = backend.array(np.exp(-middles_s / task.robot.rotor_lag_s))
        self._left_at_end = math.exp(-task.control_dt_s / task.robot.rotor_lag_s)

    def configure(self, rows: slice, drawn: Physics) -> None:
        stride = drawn["physics.servo_speed_rad_s"] * self._control_dt_s
        gains = [drawn[f"physics.{side}_thrust_scale"] for side in ("left", "right")]
        self._stride_rad[rows, 0] = self._backend.array(stride)
        self._gain[rows, 0] = self._backend.array(np.stack(gains, -1))

    def drive(self, sim: Simulator, episode: Episode, wanted: Array) -> None:
        """Fill the simulator's targets and thrust from the `wanted` targets (N, channels)."""
        xp, joints = namespace(wanted), wanted[:, : self._joints]
        before = xp.where((episode.age == 0)[:, None], sim.state.joint_pos, sim.targets)
        slewed = before + (joints - before).clip(-self._stride_rad, self._stride_rad)
        sim.targets[...] = xp.where(self._is_servo, slewed, joints)

        thrust, command = episode.memory["thrust_n"], wanted[:, self._joints :]
        path = command[:, None] + (thrust - command)[:, None] * self._left
        sim.thrust_n[...] = xp.minimum(path * self._gain, self._ceiling_n)
        thrust[...] = command + (thrust - command) * self._left_at_end

"""Rotors, which follow their commands late. Every engine gets the result."""

import math

import numpy as np

from wq_tasks.arrays import Array, Backend, assign, namespace
from wq_tasks.sims.seam import Physics, Simulator
from wq_tasks.task import Task
from wq_tasks.terms.records import Episode


class Rotors:
    """Keeps each rotor's thrust, before its own error.

    A task that remembers `thrust_n` says where it starts. Otherwise it starts at its first command.
    """

    def __init__(self, task: Task, backend: Backend, num_envs: int) -> None:
        rotors, self._backend = task.robot.rotors, backend
        self._thrust_n = backend.zeros(num_envs, len(rotors))
        self._ceiling_n = backend.array([rotor.ceiling_n for rotor in rotors])
        self._keys = [keys.strength for keys in task.action_keys[len(task.robot.joints) :]]
        self._gain = backend.zeros(num_envs, 1, len(rotors))
        # What is left of a step in the command, in the middle of each physics step and at the end.
        lags_s = [rotor.lag_s or 1e-9 for rotor in rotors]
        middles_s = (np.arange(task.substeps)[:, None] + 0.5) * task.physics_dt_s
        self._left = backend.array(np.exp(-middles_s / lags_s))
        self._left_at_end = backend.array([math.exp(-task.control_dt_s / lag) for lag in lags_s])

    def configure(self, rows: slice, drawn: Physics) -> None:
        self._gain[rows, 0] = self._backend.array(np.stack([drawn[key] for key in self._keys], -1))

    def drive(self, sim: Simulator, episode: Episode, command: Array) -> None:
        """Fill the simulator's thrust from the `command` (N, rotors)."""
        thrust = episode.memory.get("thrust_n", self._thrust_n)
        if thrust is self._thrust_n:
            assign(episode.age == 0, thrust, command)
        path = command[:, None] + (thrust - command)[:, None] * self._left
        sim.thrust_n[...] = namespace(path).minimum(path * self._gain, self._ceiling_n)
        thrust[...] = command + (thrust - command) * self._left_at_end

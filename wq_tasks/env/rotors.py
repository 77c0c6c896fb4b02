"""Rotors, which follow their commands late. Every engine gets the result."""

import math
from functools import partial

import numpy as np

from wq_tasks.arrays import Array, Backend, assign, namespace
from wq_tasks.env.seam import Physics, Simulator
from wq_tasks.task import Task
from wq_tasks.terms.records import Episode


class Rotors:
    """Keeps each rotor's thrust, before its own error, in the episode's memory `thrust_n`.

    A reset event that remembers it says where it starts. Otherwise it starts at its first command.
    """

    def __init__(self, task: Task, backend: Backend, num_envs: int) -> None:
        rotors, self._backend = task.robot.rotors, backend
        self._spun_up = any(
            "thrust_n" in getattr(partial(event).func, "memory", ()) for event in task.events.reset
        )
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
        thrust = episode.memory["thrust_n"]
        if not self._spun_up:
            assign(episode.age == 0, thrust, command)
        path = command[:, None] + (thrust - command)[:, None] * self._left
        sim.thrust_n[...] = namespace(path).minimum(path * self._gain, self._ceiling_n)
        thrust[...] = command + (thrust - command) * self._left_at_end

"""Rotors, which follow their commands late. Every engine gets the result."""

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
        self._curve = rotors[0].curve
        self._ceiling_n = backend.array([rotor.ceiling_n for rotor in rotors])
        self._keys = [keys.strength for keys in task.action_keys[len(task.robot.joints) :]]
        self._gain = backend.zeros(num_envs, 1, len(rotors))
        self._lags_s = np.array([rotor.lag_s or 1e-9 for rotor in rotors])
        # What is left of a step in the command, in the middle of each physics step and at the end.
        middles_s = (np.arange(task.substeps) + 0.5) * task.physics_dt_s
        self._times_s = np.append(middles_s, task.control_dt_s)[:, None]
        self._left = backend.zeros(num_envs, task.substeps + 1, len(rotors))

    def configure(self, rows: slice, drawn: Physics) -> None:
        self._gain[rows, 0] = self._backend.array(np.stack([drawn[key] for key in self._keys], -1))
        lags_s = np.reshape(drawn.get("physics.lag_scale", 1.0), (-1, 1, 1)) * self._lags_s
        self._left[rows] = self._backend.array(np.exp(-self._times_s / lags_s.clip(1e-9)))

    def drive(self, sim: Simulator, episode: Episode, command: Array) -> None:
        """Fill the simulator's thrust from the `command` (N, rotors)."""
        xp, thrust, rotors = namespace(command), episode.memory["thrust_n"], command.shape[1]
        if not self._spun_up:
            assign(episode.age == 0, thrust, command)
        if self._curve:
            path, torque = self._curve.at(
                self._follow(*map(self._curve.throttle, (thrust, command)))
            )
            sim.thrust_n[..., rotors:] = torque[:, :-1] * self._gain
        else:
            path = self._follow(thrust, command)
        sim.thrust_n[..., :rotors] = xp.minimum(path[:, :-1] * self._gain, self._ceiling_n)
        thrust[...] = path[:, -1]

    def _follow(self, start: Array, command: Array) -> Array:
        """Return what lags, (N, substeps + 1, rotors)."""
        return command[:, None] + (start - command)[:, None] * self._left

"""The robot's electronics: from actions to joint targets, and from true values to readings."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from wq_tasks.arrays import Array, Backend, maybe_any, namespace
from wq_tasks.draws import Purpose, uniform
from wq_tasks.mdp.records import Episode
from wq_tasks.mdp.rotors import Rotors
from wq_tasks.mdp.wiring import Decoder, Encoder
from wq_tasks.settings import Setting, Settings
from wq_tasks.sims.seam import Simulator
from wq_tasks.task import Task

# A start-up range's key to the value drawn for each environment of a slot.
type Drawn = Mapping[str, NDArray[np.float64]]


class DelayLine:
    """Gives each environment what it was given `steps` (N,) control steps before."""

    def __init__(self, backend: Backend, num_envs: int, width: int, steps: Setting) -> None:
        self.steps = backend.zeros(num_envs, dtype=int)
        self._envs = backend.array(np.arange(num_envs))
        self._ring = backend.zeros(num_envs, int(steps.maximum) + 1, width)

    def __call__(self, values: Array, age: Array) -> Array:
        """Record `values` (N, width). An episode younger than its delay gets its first ones."""
        if not maybe_any(self.steps):
            return values
        length = self._ring.shape[1]
        self._ring[self._envs, age % length] = values
        return self._ring[self._envs, (age - self.steps).clip(0) % length]


class Actuators:
    """Scales, delays and limits actions, and knows the torque that results."""

    def __init__(self, task: Task, backend: Backend, num_envs: int) -> None:
        joints, longest = task.robot.joints, task.schema["delay.action_steps.high"]
        self._backend = backend
        self._delay = DelayLine(backend, num_envs, task.contract.action_width, longest)
        self._strength, self._gain = backend.zeros(num_envs, 1), backend.zeros(num_envs, 1)
        self._rotors = None
        if task.robot.rotors:
            self._rotors, channels = Rotors(task, backend, num_envs), task.robot.channels
            longest = task.schema["delay.rotor_steps.high"]
            self._rotor_delay = DelayLine(backend, num_envs, task.contract.action_width, longest)
            self._is_wheel = backend.array([channel.drive == "velocity" for channel in channels])
        self._decode = Decoder(task.contract, task.robot.target_limits, backend)
        self._stiffness = backend.array([joint.stiffness for joint in joints])
        self._damping = backend.array([joint.damping for joint in joints])
        self._effort_limit = backend.array([joint.effort_limit_nm for joint in joints])
        self._speed_driven = backend.array([float(joint.drive == "velocity") for joint in joints])

    def configure(self, rows: slice, drawn: Drawn) -> None:
        self._delay.steps[rows] = self._backend.array(drawn["delay.action_steps"].astype(int))
        self._strength[rows, 0] = self._backend.array(drawn["physics.motor_strength"])
        self._gain[rows, 0] = self._backend.array(drawn.get("physics.gain_scale", 1.0))
        if self._rotors:
            self._rotors.configure(rows, drawn)
            self._rotor_delay.steps[rows] = self._backend.array(
                drawn["delay.rotor_steps"].astype(int)
            )

    def drive(self, sim: Simulator, episode: Episode) -> None:
        """Give the simulator what the actuators are to do in the coming step."""
        targets = self._targets(self._delay, episode)
        if self._rotors:
            # Rotors and their servos are further from the computer than the wheels are.
            late = self._targets(self._rotor_delay, episode)
            self._rotors.drive(sim, episode, namespace(late).where(self._is_wheel, targets, late))
        else:
            sim.targets[...] = targets

    def _targets(self, delay: DelayLine, episode: Episode) -> Array:
        """Return targets (N, channels): those of a zero action until the first one arrives."""
        arrived = (episode.age >= delay.steps)[:, None]
        return self._decode(delay(episode.action, episode.age) * arrived)

    def torque_nm(self, sim: Simulator) -> Array:
        """Return the servos' torque (N, joints) as the last physics step began."""
        spring = self._stiffness * (sim.targets - sim.earlier_joint_pos)
        damper = self._damping * (self._speed_driven * sim.targets - sim.earlier_joint_vel)
        wanted = self._gain * (spring + damper)
        return self._strength * wanted.clip(-self._effort_limit, self._effort_limit)


class Sensors:
    """Adds noise, gyro bias and delay to the actor's sensor readings, and to nothing else."""

    def __init__(self, task: Task, backend: Backend, num_envs: int) -> None:
        self._backend = backend
        self._columns = [term for term in task.actor for _ in range(term.width)]
        self._is_sensor = backend.array([term.noise is not None for term in self._columns])
        self._noise = backend.zeros(num_envs, len(self._columns))
        self._bias = backend.zeros(num_envs, len(self._columns))
        longest = task.schema["delay.sensor_steps.high"]
        self._delay = DelayLine(backend, num_envs, len(self._columns), longest)
        self._encode = Encoder(task.contract.inputs, task.history, backend, num_envs)

    def configure(
        self, rows: slice, settings: Settings, drawn: Drawn, keys: NDArray[np.int64]
    ) -> None:
        noise = np.array([settings.get(f"noise.{term.name}", 0.0) for term in self._columns])
        self._noise[rows] = self._backend.array(noise * settings["noise.scale"])
        is_gyro = np.array(["base_ang_vel" in (term.name, term.term) for term in self._columns])
        sign = np.where(uniform(keys, Purpose.GYRO_SIGN, len(is_gyro)) < 0.5, -1.0, 1.0)
        bias = is_gyro * sign * drawn["noise.gyro_bias_rad_s"][:, None]
        self._bias[rows] = self._backend.array(bias)
        self._delay.steps[rows] = self._backend.array(drawn["delay.sensor_steps"].astype(int))

    def read(self, true_values: Array, episode: Episode) -> Array:
        """Return the actor's observation (N, obs), from its terms' values side by side."""
        draw = uniform(episode.key, Purpose.NOISE, len(self._columns), episode.age)
        readings = true_values + self._noise * (2 * draw - 1) + self._bias
        delayed = self._delay(readings, episode.age)
        frame = namespace(draw).where(self._is_sensor, delayed, true_values)
        return self._encode(frame, episode.age)

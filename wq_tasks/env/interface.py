"""The robot's electronics: from actions to joint targets, and from true values to readings."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from wq_onboard.wiring import Decoder, Encoder
from wq_tasks.arrays import Array, Backend, maybe_any, namespace
from wq_tasks.draws import Purpose, uniform
from wq_tasks.env.rotors import Rotors
from wq_tasks.env.seam import Simulator
from wq_tasks.settings import Setting, Settings
from wq_tasks.task import Task
from wq_tasks.terms.records import Episode
from wq_tasks.world import LATENCY, SCAN_FAULTS

# A start-up range's key to the value drawn for each environment of a slot.
type Drawn = Mapping[str, NDArray[np.float64]]

# A servo works from its encoder too, so it stops short of its target by what the reading adds.
_ENCODER_BIAS = "noise.encoder_bias_rad"
_READ_FROM_ENCODERS = ("joint_pos", "joint_pos_abs")
# A ray that misses reads the ground as this much further down.
_MISS_M = 1.0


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


class LateTargets:
    """Gives each joint its target from a whole number of physics steps before.

    One draw an episode places every joint's delay in its range. An episode's first target counts as
    sent before it began, as in Isaac Lab. `further` (N, 1) are steps that come on top.
    """

    def __init__(self, task: Task, backend: Backend, num_envs: int) -> None:
        joints, self._substeps = task.robot.joints, task.substeps
        steps = np.rint(np.array([joint.delay_s for joint in joints]) / task.physics_dt_s)
        self._least, self._choices = backend.array([steps[:, 0], np.ptp(steps, axis=1) + 1])
        further = task.schema.get(f"{LATENCY}.high")
        self.further = backend.zeros(num_envs, 1) if further else None
        longest = int(steps.max() + (further.maximum if further else 0))
        self._ring = backend.zeros(num_envs, longest // task.substeps + 2, len(joints))
        self._envs, self._substep, self._joints = (
            backend.array(np.arange(size)) for size in (num_envs, task.substeps, len(joints))
        )

    def __call__(self, targets: Array, episode: Episode) -> Array:
        """Return (N, substeps, joints) for this step's `targets` (N, joints)."""
        xp, length = namespace(targets), self._ring.shape[1]
        self._ring[self._envs, episode.age % length] = targets
        draw = uniform(episode.key, Purpose.DELAY, 1)
        least = self._least if self.further is None else self._least + self.further
        late = xp.asarray(least + self._choices * draw, dtype=xp.int64)
        back = (self._substep[:, None] - late[:, None]) // self._substeps
        sent = (episode.age[:, None, None] + back).clip(0) % length
        return self._ring[self._envs[:, None, None], sent, self._joints]


class Actuators:
    """Scales, delays and limits actions, and gives them to the simulator."""

    def __init__(self, task: Task, backend: Backend, num_envs: int) -> None:
        robot, width, keys = task.robot, task.contract.action_width, task.action_keys
        self._backend, self._joints = backend, len(robot.joints)
        self._control_dt_s = task.control_dt_s
        self._decode = Decoder(task.contract, robot.target_limits, backend)
        self._delays = {
            key: DelayLine(backend, num_envs, width, task.schema[f"{key}.high"])
            for key in dict.fromkeys(each.delay for each in keys)
        }
        self._delayed_by = [backend.array([k.delay == key for k in keys]) for key in self._delays]
        self._slew_keys = {joint: each.slew for joint, each in enumerate(keys) if each.slew}
        self._slews = backend.array([bool(each.slew) for each in keys[: self._joints]])
        self._stride_rad, self._sent = (backend.zeros(num_envs, self._joints) for _ in range(2))
        is_late = any(joint.delay_s[1] for joint in robot.joints)
        is_late |= bool(robot.joints) and f"{LATENCY}.low" in task.schema
        self._late = LateTargets(task, backend, num_envs) if is_late else None
        self._rotors = Rotors(task, backend, num_envs) if robot.rotors else None
        self._by_position = np.array([joint.drive == "position" for joint in robot.joints])
        is_biased = f"{_ENCODER_BIAS}.low" in task.schema
        self._bias = backend.zeros(num_envs, self._joints) if is_biased else None

    def configure(self, rows: slice, drawn: Drawn) -> None:
        for key, delay in self._delays.items():
            delay.steps[rows] = self._backend.array(drawn[key].astype(int))
        for joint, key in self._slew_keys.items():
            self._stride_rad[rows, joint] = self._backend.array(drawn[key] * self._control_dt_s)
        if self._late and self._late.further is not None:
            self._late.further[rows, 0] = self._backend.array(drawn[LATENCY])
        if self._rotors:
            self._rotors.configure(rows, drawn)
        if self._bias is not None:
            self._bias[rows] = self._backend.array(drawn[_ENCODER_BIAS] * self._by_position)

    def drive(self, sim: Simulator, episode: Episode) -> None:
        """Give the simulator what the actuators are to do in the coming step."""
        xp = namespace(episode.action)
        targets, *further = (self._targets(delay, episode) for delay in self._delays.values())
        for channels, theirs in zip(self._delayed_by[1:], further, strict=True):
            targets = xp.where(channels, theirs, targets)
        if self._rotors:
            self._rotors.drive(sim, episode, targets[:, self._joints :])
            targets = targets[:, : self._joints]
        if self._bias is not None:
            targets = targets - self._bias
        if self._slew_keys:
            before = xp.where((episode.age == 0)[:, None], sim.state.joint_pos, self._sent)
            slewed = before + (targets - before).clip(-self._stride_rad, self._stride_rad)
            self._sent[...] = targets = xp.where(self._slews, slewed, targets)
        sim.targets[...] = self._late(targets, episode) if self._late else targets[:, None]

    def _targets(self, delay: DelayLine, episode: Episode) -> Array:
        """Return targets (N, channels): those of a zero action until the first one arrives."""
        arrived = (episode.age >= delay.steps)[:, None]
        return self._decode(delay(episode.action, episode.age) * arrived)


class Sensors:
    """Adds noise, bias and delay to the actor's sensor readings, and to nothing else."""

    def __init__(self, task: Task, backend: Backend, num_envs: int) -> None:
        self._backend = backend
        self._columns = [term for term in task.actor for _ in range(term.width)]
        self._is_sensor = backend.array([term.noise is not None for term in self._columns])
        self._noise = backend.zeros(num_envs, len(self._columns))
        self._bias = backend.zeros(num_envs, len(self._columns))
        # (columns, joints): which encoder each column reads, if any.
        self._encoders = np.array(
            [
                [joint.name == name for joint in task.robot.joints]
                for term in task.actor
                for name in (term.joints if term.term in _READ_FROM_ENCODERS else [""] * term.width)
            ]
        )
        self._is_ray = np.array([term.term == "height_scan" for term in self._columns])
        has_faults = f"{SCAN_FAULTS[0]}.low" in task.schema
        self._loss = backend.zeros(num_envs, len(self._columns)) if has_faults else None
        longest = task.schema["delay.sensor_steps.high"]
        self._delay = DelayLine(backend, num_envs, len(self._columns), longest)
        self._encode = Encoder(task.contract.inputs, task.history, backend, num_envs)

    def configure(
        self, rows: slice, settings: Settings, drawn: Drawn, keys: NDArray[np.int64]
    ) -> None:
        noise = np.array([settings.get(f"noise.{term.name}", 0.0) for term in self._columns])
        noise = noise * settings["noise.scale"]
        is_gyro = np.array(["base_ang_vel" in (term.name, term.term) for term in self._columns])
        sign = np.where(uniform(keys, Purpose.GYRO_SIGN, len(is_gyro)) < 0.5, -1.0, 1.0)
        bias = is_gyro * sign * drawn["noise.gyro_bias_rad_s"][:, None]
        if _ENCODER_BIAS in drawn:
            bias += drawn[_ENCODER_BIAS] @ self._encoders.T
        if self._loss is not None:
            error_m, offset_m, loss = (drawn[key][:, None] * self._is_ray for key in SCAN_FAULTS)
            noise, bias = noise + error_m, bias + offset_m * sign[:, self._is_ray.argmax(), None]
            self._loss[rows] = self._backend.array(loss)
        self._noise[rows] = self._backend.array(noise)
        self._bias[rows] = self._backend.array(bias)
        self._delay.steps[rows] = self._backend.array(drawn["delay.sensor_steps"].astype(int))

    def read(self, true_values: Array, episode: Episode) -> Array:
        """Return the actor's observation (N, obs), from its terms' values side by side."""
        draw = uniform(episode.key, Purpose.NOISE, len(self._columns), episode.age)
        readings = true_values + self._noise * (2 * draw - 1) + self._bias
        if self._loss is not None and maybe_any(self._loss):
            width = len(self._columns)
            luck = uniform(episode.key, Purpose.NOISE, 2 * width, episode.age)[:, width:]
            readings = readings + _MISS_M * (luck < self._loss)
        delayed = self._delay(readings, episode.age)
        frame = namespace(draw).where(self._is_sensor, delayed, true_values)
        return self._encode(frame, episode.age)

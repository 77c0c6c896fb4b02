"""From a robot's raw readings to its actuators' commands. Every bundle holds a copy of this."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evaluators.formats.checks import checked_policy
from evaluators.formats.npz import read_npz
from wq_common.errors import WqError
from wq_tasks.arrays import Backend
from wq_tasks.contract import Contract, as_tuples
from wq_tasks.mdp import observations, power
from wq_tasks.mdp.records import Episode, RobotState, View
from wq_tasks.mdp.wiring import Decoder, Encoder

type Vector = NDArray[np.float64]

FORMAT_VERSION = 1
_STALE_AFTER_STEPS = 3
_QUAT_TOLERANCE = 0.1
_CHECK_TOLERANCE = 1e-3
_NO_GROUND: Any = None


class Command(NamedTuple):
    """An entry for each of `Controller.outputs`. `stopped` is the reason for a stop, if in one.

    `target` is in rad, rad/s or N, for a `drive` of position, velocity or thrust.
    """

    target: Vector
    drive: NDArray[np.str_]
    stiffness: Vector
    damping: Vector
    effort_limit_nm: Vector
    stopped: str | None = None

    @property
    def pwm_us(self) -> Vector:
        """Each rotor's pulse width, by the measured curve of DoubleBee's motors."""
        return np.asarray(power.pwm_us(self.target[self.drive == "thrust"]))

    def torque_nm(self, joint_pos: Vector, joint_vel: Vector) -> Vector:
        """Return the joints' PD torque, for motors that have no servo. It is always finite."""
        columns: Iterable[Any] = self[:5]
        target, drive, stiffness, damping, limit = (x[: len(joint_pos)] for x in columns)
        with np.errstate(all="ignore"):
            spring = np.where(stiffness > 0, stiffness * (target - joint_pos), 0)
            torque = spring + damping * (target * (drive == "velocity") - joint_vel)
        return np.asarray(np.where(np.isfinite(torque), torque, 0).clip(-limit, limit))


class Controller:
    """Call `step` once every `period_s`. After a stop it stays stopped until `reset`.

    Attributes:
        joints: The order of joint readings.
        outputs: The order of a command's entries: the joints, then any rotors.
        obs: What the policy was last given, (1, obs).
        widths: Each reading that `step` takes, and how many numbers it has.
    """

    def __init__(self, folder: str | Path, max_age_s: float | None = None) -> None:
        """Readings older than `max_age_s`, by default three periods, are stale."""
        self._folder = Path(folder)
        wiring = as_tuples(json.loads((self._folder / "wiring.json").read_bytes()))
        if wiring["format_version"] != FORMAT_VERSION:
            raise WqError(f"{folder} has format {wiring['format_version']}; use its own runtime")
        contract = Contract.from_json((self._folder / "contract.json").read_text())
        network, stored, _ = read_npz(self._folder / "policy.npz", contract)
        self._policy = checked_policy("policy", network, stored, contract)
        self.period_s, self.joints = contract.control_period_s, wiring["joints"]
        self.outputs = tuple(output.joint for output in contract.outputs)
        self._max_age_s = _STALE_AFTER_STEPS * self.period_s if max_age_s is None else max_age_s
        self._upright = math.cos(math.radians(wiring["fall_tilt_deg"]))

        backend, joints = Backend(), len(self.joints)
        self._robot = robot = RobotState.at_rest(backend, 1, joints)
        self._episode = Episode.blank(backend, 1, contract.action_width)
        self._readings = {
            "quat_wxyz": robot.base_quat_w,
            "ang_vel_b": robot.base_ang_vel_b,
            "joint_pos": robot.joint_pos,
            "joint_vel": robot.joint_vel,
            **({"command": self._episode.command} if wiring["takes_commands"] else {}),
        }
        self._terms: list[Callable[[View], Any]] = []
        for block, term in zip(contract.inputs, wiring["terms"], strict=True):
            if "function" in term:
                function = getattr(observations, term["function"])
                self._terms.append(partial(function, **term["keywords"]))
            else:
                given = self._readings[term["reading"]] = backend.zeros(1, block.width)
                self._terms.append(partial(_given, given))
        self.widths = {name: array.shape[1] for name, array in self._readings.items()}
        self._encode = Encoder(contract.inputs, contract.history, backend, 1)
        limits = np.array(wiring["limits"], float).tolist()
        self._decode = Decoder(contract, limits, backend)

        def column(name: str) -> Any:
            values = np.array([getattr(output, name) for output in contract.outputs])
            values.flags.writeable = False
            return values

        gains = column("stiffness"), column("damping"), column("effort_limit_nm")
        self._running = Command(column("offset"), column("drive"), *gains)
        self._rest = np.array(wiring["stop_targets"], float)
        self.reset()

    def reset(self) -> None:
        """Forget the history, the last action, the network's memory and any stop."""
        self._episode.age[...], self._episode.action[...] = 0, 0
        self._memory = self._policy.start(1)
        self._stopped: str | None = None
        self._stamp_s = -math.inf

    def step(self, readings: Mapping[str, ArrayLike], stamp_s: float, now_s: float) -> Command:
        """Return the command for readings taken at `stamp_s`, on the same clock as `now_s`."""
        self._stopped = self._stopped or self._take(readings, stamp_s, now_s)
        if self._stopped:
            return self.stop(self._stopped)
        episode, view = self._episode, View(self._robot, self._episode, {}, _NO_GROUND)
        if view.rotation[0, 2, 2] < self._upright:
            return self.stop("the robot has fallen")
        with np.errstate(all="ignore"):
            frame = np.concatenate([term(view) for term in self._terms], -1)
            self.obs = self._encode(frame, episode.age).astype(np.float32)
            action, self._memory = self._policy.network.step(self.obs, self._memory)
        if not np.isfinite(action).all():
            return self.stop("the policy's action is not finite")
        clip = self._policy.contract.action_clip
        episode.action[...] = action.clip(-clip, clip)
        episode.age[...] += 1
        return Command(self._decode(episode.action)[0], *self._running[1:])

    def stop(self, reason: str = "it was told to") -> Command:
        """Return the command that only damps: no stiffness, no speed, and no thrust."""
        self._stopped = reason
        limp = 0 * self._running.stiffness
        return self._running._replace(target=self._rest.copy(), stiffness=limp, stopped=reason)

    def check(self) -> float:
        """Replay the test vectors and return the largest error, or raise. This resets."""
        with np.load(self._folder / "vectors.npz", allow_pickle=False) as file:
            vectors = dict(file)
        self.reset()
        errors = []
        for step, wanted in enumerate(vectors["target"]):
            command = self.step({name: vectors[name][step] for name in self.widths}, step, step)
            if command.stopped:
                raise WqError(f"it stops at step {step} of its test vectors: {command.stopped}")
            for ours, theirs in ((self.obs[0], vectors["obs"][step]), (command.target, wanted)):
                errors.append(abs(ours - theirs) / (1 + abs(theirs)))
            # The readings did not come from this action, so an error in it must not feed back.
            self._episode.action[...] = vectors["action"][step]
        self.reset()
        if not (worst := float(np.concatenate(errors).max())) <= _CHECK_TOLERANCE:
            raise WqError(f"it misses its test vectors by {worst:.3g}")
        return worst

    def _take(self, readings: Mapping[str, ArrayLike], stamp_s: float, now_s: float) -> str | None:
        """Copy the readings in, or return what is wrong with them."""
        if not abs(now_s - stamp_s) <= self._max_age_s or stamp_s < self._stamp_s:
            return f"the readings are stale: stamped {stamp_s} s, at {now_s} s"
        self._stamp_s = stamp_s
        for name, slot in self._readings.items():
            try:
                slot[...] = np.asarray(readings[name], float).reshape(slot.shape)
            except (KeyError, TypeError, ValueError):
                return f"{name} is not given as {slot.size} numbers"
            if not np.isfinite(slot).all():
                return f"{name} is not finite"
        quat = self._robot.base_quat_w
        length = math.hypot(*quat[0])
        if abs(length - 1) > _QUAT_TOLERANCE:
            return "quat_wxyz is not a unit quaternion"
        quat /= length
        return None


def _given(values: Vector, view: View) -> Vector:
    return values

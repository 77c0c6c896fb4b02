"""From a robot's raw readings to its actuators' commands."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import frames, observations
from .arrays import Host
from .common import WqError
from .contract import Contract, as_tuples
from .graphs import OnnxNetwork
from .guards import Pace, impossible, reading_bounds
from .networks import Cell, Mlp, Network, Rnn, State
from .wiring import Decoder, Encoder

type Vector = NDArray[np.float64]

FORMAT_VERSION = 3
_STALE_AFTER_STEPS = 3
_QUAT_TOLERANCE = 0.1
_CHECK_TOLERANCE = 1e-3
_SENSED = ("quat_wxyz", "ang_vel_b", "joint_pos", "joint_vel")


class Command(NamedTuple):
    """An entry for each of `Controller.outputs`. `stopped` is the reason for a stop, if in one.

    `target` is in rad, rad/s, N m or N, for a `drive` of position, velocity, torque or thrust.
    A DC motor's torque falls from `saturation_effort_nm` at rest to zero at its `free_speed`.
    `pwm_curve` is a row of thrusts in N over a row of pulse widths in microseconds, or empty.
    """

    target: Vector
    drive: NDArray[np.str_]
    stiffness: Vector
    damping: Vector
    effort_limit_nm: Vector
    stopped: str | None
    saturation_effort_nm: Vector
    free_speed: Vector
    pwm_curve: Vector

    @property
    def pwm_us(self) -> Vector:
        """Each rotor's pulse width, by the task's `robot.pwm_curve`."""
        thrust_n: Vector = self.target[self.drive == "thrust"]
        if not thrust_n.size:
            return thrust_n
        if not self.pwm_curve.size:
            raise WqError(
                "no curve is known for these rotors; give the task a `robot.pwm_curve`, or convert "
                "`target`, which is in N"
            )
        return np.asarray(np.interp(thrust_n, self.pwm_curve[0], self.pwm_curve[1]))

    def torque_nm(self, joint_pos: Vector, joint_vel: Vector) -> Vector:
        """Return the joints' torque, for motors that have no servo. It is always finite."""
        columns: Iterable[Any] = (*self[:5], self.saturation_effort_nm, self.free_speed)
        target, drive, stiffness, damping, limit, stall, free_speed = (
            x[: len(joint_pos)] for x in columns
        )
        with np.errstate(all="ignore"):
            spring = np.where(stiffness > 0, stiffness * (target - joint_pos), 0)
            damper = damping * (target * (drive == "velocity") - joint_vel)
            torque = spring + damper + target * (drive == "torque")
            spent = joint_vel / free_speed
            available = torque.clip(stall * (-1 - spent), stall * (1 - spent))
        return np.asarray(np.where(np.isfinite(torque), available, 0).clip(-limit, limit))


class Controller:
    """Call `step` once every `period_s`. After a stop it stays stopped until `reset`.

    Attributes:
        joints: The order of joint readings.
        default_pose: Their default angles.
        outputs: The order of a command's entries: the joints, then any rotors.
        obs: What the policy was last given, (1, obs).
        widths: Each reading that `step` takes, and how many numbers it has.
        standing: Whether `stand_up` has reached the end of its ramp, and holds it.
    """

    _memory: State

    def __init__(
        self, folder: str | Path, max_age_s: float | None = None, *, paced: bool = True
    ) -> None:
        """Readings older than `max_age_s`, by default three periods, are stale.

        Without `paced`, steps may come at any rate, as in a simulation that has no clock to give.
        """
        self._paced = paced
        self._folder = Path(folder)
        wiring = as_tuples(json.loads((self._folder / "wiring.json").read_bytes()))
        if wiring["format_version"] != FORMAT_VERSION:
            raise WqError(f"{folder} has format {wiring['format_version']}; use its own runtime")
        contract = Contract.from_json((self._folder / "contract.json").read_text())
        self._network = _read_network(self._folder, contract)
        self._action_clip = contract.action_clip
        self.period_s, self.joints = contract.control_period_s, wiring["joints"]
        self.outputs = tuple(output.joint for output in contract.outputs)
        self._max_age_s = _STALE_AFTER_STEPS * self.period_s if max_age_s is None else max_age_s
        self._upright = math.cos(math.radians(wiring["fall_tilt_deg"]))

        backend, joints = Host(), len(self.joints)
        self._robot = robot = SimpleNamespace(
            base_quat_w=np.zeros((1, 4)),
            base_ang_vel_b=np.zeros((1, 3)),
            joint_pos=np.zeros((1, joints)),
            joint_vel=np.zeros((1, joints)),
        )
        self._episode = SimpleNamespace(
            age=np.zeros(1, int),
            command=np.zeros((1, 3)),
            action=np.zeros((1, contract.action_width)),
        )
        self._readings = {
            "quat_wxyz": robot.base_quat_w,
            "ang_vel_b": robot.base_ang_vel_b,
            "joint_pos": robot.joint_pos,
            "joint_vel": robot.joint_vel,
            **({"command": self._episode.command} if wiring["takes_commands"] else {}),
        }
        self._terms: list[Callable[[SimpleNamespace], Any]] = []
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
        self._commands = np.array(wiring["command_ranges"], float).T
        ranges, speeds = (
            np.array(wiring[key], float) for key in ("possible_pos", "possible_speed")
        )
        self._bounds = reading_bounds(self.joints, ranges.reshape(-1, 2), speeds)

        def column(name: str) -> Any:
            if name in wiring:
                values = np.array(wiring[name], float)
            else:
                values = np.array([getattr(output, name) for output in contract.outputs])
            values.flags.writeable = False
            return values

        servos = map(column, ("offset", "drive", "stiffness", "damping", "effort_limit_nm"))
        motors = map(column, ("saturation_effort_nm", "free_speed", "pwm_curve"))
        self._running = Command._make([*servos, None, *motors])
        self._rest, self._stands = np.array(wiring["stop_targets"], float), wiring["stands"]
        self.default_pose = np.array(wiring["default_pose"], float)
        self.reset()

    def reset(self) -> None:
        """Forget the history, the last action, the network's memory and any stop."""
        self._start_policy_afresh()
        self._ramp: tuple[float, Vector] | None = None
        self.standing = False
        self._stopped: str | None = None
        self._stamp_s, self._pace = -math.inf, Pace(self.period_s)

    def step(self, readings: Mapping[str, ArrayLike], stamp_s: float, now_s: float) -> Command:
        """Return the command for readings taken at `stamp_s`, on the same clock as `now_s`."""
        self._ramp, self.standing = None, False
        if fault := self._stopped or self._take(self._readings, readings, stamp_s, now_s):
            return self.stop(fault)
        episode, gravity_b = self._episode, self._gravity_b
        view = SimpleNamespace(robot=self._robot, episode=episode, projected_gravity_b=gravity_b)
        episode.command[...] = episode.command.clip(*self._commands)
        with np.errstate(all="ignore"):
            frame = np.concatenate([term(view) for term in self._terms], -1)
            self.obs = self._encode(frame, episode.age).astype(np.float32)
            try:
                action, self._memory = self._network.step(self.obs, self._memory)
            except WqError as error:
                return self.stop(str(error))
        if not np.isfinite(action).all():
            return self.stop("the policy's action is not finite")
        episode.action[...] = action.clip(-self._action_clip, self._action_clip)
        episode.age[...] += 1
        return Command(self._decode(episode.action)[0], *self._running[1:])

    def stand_up(
        self,
        readings: Mapping[str, ArrayLike],
        stamp_s: float,
        now_s: float,
        *,
        duration_s: float = 2.0,
        supported: bool = False,
    ) -> Command:
        """Call this in place of `step`, to ramp from the present pose to the default, and hold it.

        It reads only the IMU and the encoders. The next `step` starts the policy afresh. A robot
        that needs its policy to stay up is refused, unless it is `supported`, as by a gantry.
        """
        if not (self._stands or supported):
            raise WqError(
                "in simulation this robot falls if it only holds its default pose; hold it up, and "
                "give supported=True"
            )
        if not 0 < duration_s < math.inf:
            raise WqError(f"duration_s must be a positive time, got {duration_s}")
        if fault := self._stopped or self._take(_SENSED, readings, stamp_s, now_s):
            return self.stop(fault)
        if self._ramp is None:
            self._start_policy_afresh()
            start = self._rest.copy()
            start[: len(self.joints)] = self._robot.joint_pos[0]
            self._ramp = now_s, np.where(self._running.stiffness > 0, start, self._rest)
        began_s, start = self._ramp
        share = min(max((now_s - began_s) / duration_s, 0), 1)
        self.standing = share == 1
        # It sets out and arrives at no speed.
        eased = (1 - math.cos(math.pi * share)) / 2
        return self._running._replace(target=start + eased * (self._rest - start))

    def stop(self, reason: str = "it was told to") -> Command:
        """Return the command that only damps: no stiffness, no speed, and no thrust."""
        self._stopped, self.standing = reason, False
        limp = 0 * self._running.stiffness
        return self._running._replace(target=self._rest.copy(), stiffness=limp, stopped=reason)

    def check(self) -> float:
        """Replay the test vectors and return the largest error, or raise. This resets."""
        with np.load(self._folder / "vectors.npz", allow_pickle=False) as file:
            vectors = dict(file)
        self.reset()
        errors = []
        for step, wanted in enumerate(vectors["target"]):
            now_s = step * self.period_s
            command = self.step({name: vectors[name][step] for name in self.widths}, now_s, now_s)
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

    def _start_policy_afresh(self) -> None:
        self._episode.age[...], self._episode.action[...] = 0, 0
        self._memory = self._network.initial_state[None]

    def _take(
        self, names: Iterable[str], readings: Mapping[str, ArrayLike], stamp_s: float, now_s: float
    ) -> str | None:
        """Copy these readings in, or return what is wrong with them."""
        if not abs(now_s - stamp_s) <= self._max_age_s or stamp_s < self._stamp_s:
            return f"the readings are stale: stamped {stamp_s} s, at {now_s} s"
        self._stamp_s = stamp_s
        if self._paced and (fault := self._pace.fault(now_s)):
            return fault
        for name in names:
            slot = self._readings[name]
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
        self._gravity_b = -frames.rotation_matrix(quat)[:, 2]
        fallen = -self._gravity_b[0, 2] < self._upright
        return impossible(self._readings, self._bounds) or (
            "the robot has fallen" if fallen else None
        )


def _given(values: Vector, view: SimpleNamespace) -> Vector:
    return values


def _read_network(folder: Path, contract: Contract) -> Network:
    """Read a bundle's own network, which its export has checked."""
    if (feeds := folder / "graph.json").is_file():
        graph = OnnxNetwork.from_json(feeds.read_text(), (folder / "policy.onnx").read_bytes())
        # The first step opens the session, which takes longer than a control period.
        graph.step(np.zeros((1, contract.obs_width), np.float32), graph.initial_state[None])
        return graph
    path = folder / "policy.npz"
    with np.load(path, allow_pickle=False) as file:
        # The file has torch's layout, and the order in memory decides how a product rounds.
        arrays = {name: file[name].T.copy() for name in file}
    if str(arrays.get("contract")) != contract.to_json():
        raise WqError(f"{path} was not exported with this contract.json; export the bundle again")
    layers = tuple((arrays[f"W{i}"], arrays[f"b{i}"]) for i in range(arrays["n_layers"]))
    depth = sum(name.startswith("weight_hh") for name in arrays)
    cells = tuple(Cell(*(arrays[f"{part}_l{i}"] for part in Cell._fields)) for i in range(depth))
    activation, normaliser = str(arrays["activation"]), (arrays["obs_mean"], arrays["obs_scale"])
    if not cells:
        return Mlp(layers, activation, *normaliser)
    zeros = np.zeros(len(layers[0][0]), np.float32)
    return Rnn(cells, Mlp(layers, activation, zeros, zeros + 1), *normaliser)

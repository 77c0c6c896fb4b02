"""What a training environment did for a few steps, kept to check a task file against."""

import io
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from wq_common.errors import WqError

# A file of this name vouches for the policies beside it.
TRACE_FILE = "port.trace"
_FORMAT_VERSION = 2
_MOST_BYTES = 2**28

# Format 1 has these of a robot's quantities, and no flights.
_FIRST_BUILD = (
    "body_mass_kg", "joint_range", "armature", "stiffness", "damping", "effort_limit_nm"
)  # fmt: skip
# The kinds of target that Isaac Lab holds for every joint.
TARGETS = ("position", "velocity", "torque")
# How a flight drives a joint: gently, as do all the others or not; past its torque; or at speed.
MANNERS = ("gently", "beside others that strain", "at full torque", "at speed")

type Floats = NDArray[np.float64]
# Quantities of some robots, (robots, J) under the names of a `Joint`'s fields, and `joint_range`
# (robots, J, 2), and `static_friction_nm`, which PhysX has for a joint at rest. Of the bodies:
# `body_mass_kg`, `body_inertia`, which is the sum of the three moments, and `body_com_b`
# (robots, B, 3). A limit that does not exist is infinite.
type Build = dict[str, Floats]


class Motion(NamedTuple):
    """A state that has no place, as nothing in the air depends on one."""

    base_quat_w: Floats
    com_lin_vel_w: Floats
    base_ang_vel_w: Floats
    joint_pos: Floats
    joint_vel: Floats


class Engine(NamedTuple):
    """How a robot is integrated. `integrator` is `physx`, or the name of one of MuJoCo's.

    A physics step is split into `solver_steps`, each of which goes over the joints `solver_sweeps`
    times. A joint is `explicit` (J,) if its torque is worked out once a physics step, and held.
    """

    physics_dt_s: float
    integrator: str
    solver_steps: int = 1
    solver_sweeps: int = 4
    most_link_spin: float = np.inf  # rad/s, past which the engine brakes a link
    explicit: NDArray[np.bool] | bool = True


@dataclass(frozen=True)
class Flights:
    """F flights of S control steps, in the air, each from a reset of the actuators."""

    engine: Engine
    opaque: NDArray[np.bool]  # (J,): its actuator follows a law of its own, such as a network
    manner: NDArray[np.int64]  # (F, J), into MANNERS
    states: Motion  # (F, S + 1, ...)
    targets: Floats  # (F, S, J, 3): as in TARGETS
    drawn: Build  # the robot of each flight, as randomised


@dataclass(frozen=True)
class Paid:
    """What each of R rewards paid at the end of each step, before any reset, and what it saw.

    Arrays are (T, N, ...). A contact sensor watches the S bodies of `sensed`.
    """

    names: list[str]
    per_s: Floats  # (T, N, R), weighted
    motion: Motion
    base_pos_w: Floats
    com_b: Floats  # the point of the base that `motion` has the speed of
    torque_nm: Floats
    joint_acc: Floats
    fell: Floats
    sensed: list[str]
    forces_w: Floats  # (T, N, samples, S, 3), oldest first
    timing: Floats  # (T, N, S, 4): air time, stance time, last air time and touchdown


@dataclass(frozen=True)
class PortTrace:
    """T control steps of N robots with J joints and B bodies, from a reset on, without noise.

    Arrays are (T, N, ...) unless noted, and quaternions are wxyz. A step's action follows its
    observation, and its targets follow that action. `built` is the robot before randomisation;
    where that is not known, its rows differ.
    """

    control_dt_s: float
    joints: list[str]
    bodies: list[str]
    age: NDArray[np.int64]
    base_pos_w: Floats
    base_quat_w: Floats
    com_lin_vel_w: Floats
    base_ang_vel_w: Floats
    joint_pos: Floats
    joint_vel: Floats
    body_quat_w: Floats
    body_com_w: Floats
    command: Floats  # 0 wide if the environment does not tell
    obs: Floats
    policy_action: Floats  # 0 wide without a policy
    action: Floats
    position_target: Floats
    velocity_target: Floats
    torque_target: Floats  # NaN in format 1
    built: Build
    flights: Flights | None
    paid: Paid | None = None

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez_compressed(file, format_version=_FORMAT_VERSION, **_flat(self))
        return file.getvalue()

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise WqError(f"there is no trace file {path}")
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                    raise WqError(f"{path} holds more than {_MOST_BYTES // 2**20} MiB")
            with np.load(path, allow_pickle=False) as kept:
                parts = _nested(kept)
            if (version := parts.pop("format_version")) not in (1, _FORMAT_VERSION):
                raise WqError(f"{path} has format {version}; upgrade wq-lab to read it")
            if version == 1:
                parts["built"] = {name: parts.pop(name) for name in _FIRST_BUILD}
                parts["torque_target"] = np.full_like(parts["position_target"], np.nan)
            if flights := parts.setdefault("flights", None):
                engine, states = Engine(**flights["engine"]), Motion(**flights["states"])
                parts["flights"] = Flights(**flights | {"engine": engine, "states": states})
            if paid := parts.get("paid"):
                parts["paid"] = Paid(**paid | {"motion": Motion(**paid["motion"])})
            return cls(**parts)
        except (zipfile.BadZipFile, zlib.error, ValueError, KeyError, TypeError, EOFError) as error:
            raise WqError(f"{path} is not a trace from `record_trace`: {error}") from None


def _flat(node: Any, name: str = "") -> dict[str, Any]:
    """Return the arrays in nested records, each under its dotted path."""
    if isinstance(node, PortTrace | Flights | Paid):
        node = vars(node)
    elif isinstance(node, Engine | Motion):
        node = node._asdict()
    if not isinstance(node, dict):
        return {} if node is None else {name[1:]: node}
    return {k: x for key, child in node.items() for k, x in _flat(child, f"{name}.{key}").items()}


def _nested(arrays: Any) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for path, array in arrays.items():
        node, (*above, name) = root, path.split(".")
        for each in above:
            node = node.setdefault(each, {})
        node[name] = array if array.ndim and array.dtype.kind != "U" else array.tolist()
    return root

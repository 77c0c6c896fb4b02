"""What drives a robot: joints with their motors and losses, and rotors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import mujoco
import numpy as np

from wq_onboard.contract import Drive, Limits
from wq_tasks.arrays import Array, Backend, namespace

# What may differ from one copy of a joint to the next, as a task file names it.
Loss = Literal["armature", "friction", "viscous_friction"]


@dataclass(frozen=True)
class Joint:
    """A hinge or a slide, its motor and its losses. Speeds are in rad/s, or m/s.

    A servo wants `stiffness * position error + damping * speed error`. A torque drive wants its
    target instead of the position's term. It gets that within `effort_limit_nm`, and from a DC
    motor within a line from `saturation_effort_nm` at rest to nothing at `free_speed`.

    `speed_limit` is a stop that no torque passes. A target arrives late by a time drawn from
    `delay_s`.
    """

    name: str
    drive: Drive
    stiffness: float
    damping: float
    effort_limit_nm: float
    target_limit: float = np.inf
    default_pos: float = 0.0
    armature: float = 0.0
    inertia: float = 0.0  # of all that it turns, where that is known
    friction_nm: float = 0.0
    viscous_friction: float = 0.0
    speed_limit: float = np.inf
    saturation_effort_nm: float = np.inf
    free_speed: float = np.inf
    delay_s: Limits = (0.0, 0.0)

    @property
    def rest_target(self) -> float:
        """The target that holds the default pose."""
        return self.default_pos if self.drive == "position" else 0.0

    @property
    def target_gain(self) -> float:
        """The torque wanted for each unit of the target."""
        return {"position": self.stiffness, "velocity": self.damping}.get(self.drive, 1.0)

    @property
    def back_emf(self) -> float:
        """The torque that a DC motor loses for each unit of speed, and 0 for any other."""
        return self.saturation_effort_nm / self.free_speed if self.free_speed < np.inf else 0.0

    @property
    def losses(self) -> dict[Loss, float]:
        return {
            "armature": self.armature,
            "friction": self.friction_nm,
            "viscous_friction": self.viscous_friction,
        }

    def key(self, loss: Loss) -> str:
        """Return the key of a range that this loss is drawn from, in a task that has one."""
        return f"physics.joint.{self.name}.{loss}"

    def drawn_losses(self, physics: Mapping[str, Any]) -> list[Any]:
        """Return `losses`, but for those that `physics` has other values of."""
        return [physics.get(self.key(loss), own) for loss, own in self.losses.items()]

    def servo_armature(self, physics_dt_s: float) -> float:
        """Return the inertia, in kg m^2, that lets MuJoCo's solver see a velocity servo's damping.

        Without it a stiff servo on a light wheel does not converge. It is a numerical device that
        vanishes with the time step, so it is no part of the robot.
        """
        wanted = self.damping * physics_dt_s if self.drive == "velocity" else 0.0
        return wanted if wanted > self.inertia else 0.0


class ThrottleCurve(NamedTuple):
    """A rotor's thrust and the size of its torque, each c0 + c1 u + c2 u^2 of its throttle u."""

    thrust_n: tuple[float, float, float]
    torque_nm: tuple[float, float, float]

    def at(self, throttle: Array) -> list[Array]:
        """Return the thrust and the torque."""
        return [c0 + throttle * (c1 + throttle * c2) for c0, c1, c2 in self]

    def throttle(self, thrust_n: Array) -> Array:
        """Return what gives this thrust, and 0 for one below the curve."""
        c0, c1, c2 = self.thrust_n
        rise = (thrust_n - c0).clip(0)
        # This form of the root also holds where either coefficient is 0.
        return 2 * rise / (c1 + (c1 * c1 + 4 * c2 * rise).clip(1e-30) ** 0.5)


@dataclass(frozen=True)
class Rotor:
    """Pushes along its site's z axis, and twists about it by `torque_per_n_m` of that.

    With a `curve` it is the throttle that lags, and `torque_per_n_m` gives only the twist's sign.
    """

    name: str
    site: str
    floor_n: float
    ceiling_n: float
    torque_per_n_m: float
    lag_s: float
    curve: ThrottleCurve | None = None

    @property
    def channel(self) -> Joint:
        return Joint(self.name, "thrust", 0, 0, self.ceiling_n, max(self.ceiling_n, -self.floor_n))


def rotor_inputs(rotors: Sequence[Rotor]) -> list[tuple[Rotor, float, float]]:
    """Return what an engine is given: each one's rotor, and the push and twist of one unit of it.

    Every rotor's thrust comes first, and then the torque of each that has a curve.
    """
    thrusts = [(rotor, 1.0, 0.0 if rotor.curve else rotor.torque_per_n_m) for rotor in rotors]
    return thrusts + [(r, 0.0, float(np.sign(r.torque_per_n_m))) for r in rotors if r.curve]


def read_rotors(model: mujoco.MjModel, curve: ThrottleCurve | None = None) -> tuple[Rotor, ...]:
    return tuple(
        Rotor(
            each.name,
            model.site(each.trnid[0]).name,
            floor_n=float(each.ctrlrange[0]),
            ceiling_n=float(each.ctrlrange[1]),
            torque_per_n_m=float(each.gear[5]),
            lag_s=float(each.dynprm[0]) if each.dyntype[0] else 0.0,
            curve=curve,
        )
        for each in map(model.actuator, range(model.nu))
        if each.trntype[0] == mujoco.mjtTrn.mjTRN_SITE
    )


class Drives:
    """The torque law of some joints, batched.

    `strength` and `gain` (N, 1), and `stiffness` and `damping` (N, joints), are each row's own.
    """

    def __init__(self, joints: Sequence[Joint], backend: Backend, num_envs: int) -> None:
        def column(values: Any) -> Array:
            return backend.array(np.fromiter(values, float))

        self.strength, self.gain = (backend.array(np.ones((num_envs, 1))) for _ in range(2))
        self.by_position, self.by_speed, self.by_torque = (
            column(joint.drive == drive for joint in joints)
            for drive in ("position", "velocity", "torque")
        )
        self._gains = column(j.stiffness for j in joints), column(j.damping for j in joints)
        self.stiffness, self.damping = (self.gain * each for each in self._gains)
        self._limit = column(joint.effort_limit_nm for joint in joints)
        self._saturation = column(joint.saturation_effort_nm for joint in joints)
        self._back_emf = column(joint.back_emf for joint in joints)
        self._takes_torque = any(joint.drive == "torque" for joint in joints)
        self._has_curve = any(joint.back_emf for joint in joints)

    def scale_gains(self, rows: slice, stiffness: Array, damping: Array) -> None:
        """Give these rows such multiples of each joint's own gains."""
        self.stiffness[rows] = stiffness * self._gains[0]
        self.damping[rows] = damping * self._gains[1]

    def torque_nm(self, targets: Array, pos: Array, vel: Array) -> Array:
        """Return the motors' torque. All four are (N, joints)."""
        wanted = self.stiffness * (targets - pos) + self.damping * (self.by_speed * targets - vel)
        if self._takes_torque:
            wanted = wanted + self.by_torque * targets
        wanted = self.gain * wanted
        if self._has_curve:
            xp, lost = namespace(vel), self._back_emf * vel
            wanted = xp.clip(wanted, -self._saturation - lost, self._saturation - lost)
        return self.strength * wanted.clip(-self._limit, self._limit)


def add_actuators(spec: mujoco.MjSpec, joints: Sequence[Joint], rotors: Sequence[Rotor]) -> None:
    """Replace the model's actuators: one for each joint, rotor's input, and DC motor's back EMF.

    MuJoCo clamps an actuator between constants. So a DC motor's asks for its torque plus its back
    EMF, within its stall torque; a second takes the back EMF off, and the joint limits the sum.
    """

    def add(target: str, gain: float, bias: list[float], **more: Any) -> None:
        # Every field is given, or the model's own defaults for actuators would apply.
        fields = {
            "trntype": mujoco.mjtTrn.mjTRN_JOINT,
            "gear": [1, 0, 0, 0, 0, 0],
            "dyntype": mujoco.mjtDyn.mjDYN_NONE,
            "gaintype": mujoco.mjtGain.mjGAIN_FIXED,
            "gainprm": [gain] + [0] * 9,
            "biastype": mujoco.mjtBias.mjBIAS_AFFINE,
            "biasprm": [0, *bias] + [0] * 7,
            "inheritrange": 0,
            "ctrllimited": False,
            "forcelimited": "forcerange" in more,
        }
        spec.add_actuator(target=target, **fields | more)

    for actuator in spec.actuators:
        spec.delete(actuator)
    for joint in joints:
        own, limit = spec.joint(joint.name), joint.effort_limit_nm
        own.armature, own.frictionloss = joint.armature, joint.friction_nm
        own.damping[0] = joint.viscous_friction
        own.actfrclimited, own.actfrcrange = bool(joint.back_emf), [-limit, limit]
        most = joint.saturation_effort_nm if joint.back_emf else limit
        # Where the first matches its gain exactly, MuJoCo reads a positive second as a ratio.
        bias = [-joint.stiffness - 1e-9 * bool(joint.back_emf), joint.back_emf - joint.damping]
        add(joint.name, joint.target_gain, bias, name=joint.name, forcerange=[-most, most])
    for rotor, push, twist in rotor_inputs(rotors):
        on_site = {"trntype": mujoco.mjtTrn.mjTRN_SITE, "gear": [0, 0, push, 0, 0, twist]}
        add(rotor.site, 1, [0, 0], name=rotor.name if push else "", **on_site)
    for joint in joints:
        if joint.back_emf:
            add(joint.name, 0, [0, -joint.back_emf])


def scale_actuators(
    model: mujoco.MjModel, joints: Sequence[Joint], strength: float, gain: float
) -> None:
    """Multiply the torque of `add_actuators`' motors by `strength`, and their gains by `gain`."""
    on_joints = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
    for column in (model.actuator_gainprm, model.actuator_biasprm, model.actuator_forcerange):
        column[on_joints] *= strength
    model.jnt_actfrcrange *= strength
    for column in (model.actuator_gainprm, model.actuator_biasprm):
        column[: len(joints)] *= gain
    back_emf = strength * np.array([joint.back_emf for joint in joints])
    model.actuator_biasprm[: len(joints), 2] += (1 - gain) * back_emf

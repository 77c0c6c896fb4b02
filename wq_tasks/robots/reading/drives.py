"""A model's actuators. The task file drives the joints, so what belongs to them moves there."""

from collections import defaultdict
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray

from wq_common.errors import WqError, blaming
from wq_tasks.robots.reading import Remarks, listed
from wq_tasks.robots.reading.options import is_off

type Span = NDArray[np.float64]

_TRN, _DYN, _BIAS = mujoco.mjtTrn, mujoco.mjtDyn, mujoco.mjtBias
_ONE_AXIS = (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)
_LAGS = (_DYN.mjDYN_FILTER, _DYN.mjDYN_FILTEREXACT)
_UNLIMITED = np.array([-np.inf, np.inf])


@dataclass(frozen=True)
class Servo:
    """What drives a joint in the model, in the joint's units. A plain motor has no gains."""

    stiffness: float
    damping: float
    targets: tuple[float, float] | None
    delay_s: float


@dataclass(frozen=True)
class _Actuator:
    """An actuator as written, and what compiling resolves of it."""

    spec: mujoco.MjsActuator
    name: str
    bias: NDArray[np.float64]  # constant, by length, by speed
    controls: Span

    @property
    def is_linear(self) -> bool:
        """Whether it settles to `gain * control + bias`."""
        return bool(
            self.spec.gaintype == mujoco.mjtGain.mjGAIN_FIXED
            and self.spec.biastype in (_BIAS.mjBIAS_NONE, _BIAS.mjBIAS_AFFINE)
            and self.spec.dyntype in (_DYN.mjDYN_NONE, *_LAGS)
            and not (self.spec.plugin.active or self.spec.actrange.any())
        )

    @property
    def commanded(self) -> Span:
        """The range of its force at rest and at zero length."""
        gain = self.spec.gainprm[0]
        is_known = self.is_linear and gain
        return np.sort(gain * self.controls + self.bias[0]) if is_known else _UNLIMITED

    @property
    def forces(self) -> Span:
        wanted = _UNLIMITED if self.bias[1:].any() else self.commanded
        return np.clip(wanted, *_span(self.spec.forcelimited, self.spec.forcerange))


def take_drives(
    spec: mujoco.MjSpec, scene: mujoco.MjModel, base: mujoco.MjsBody, remarks: Remarks
) -> dict[str, Servo]:
    """Delete all actuators but the rotors, and return what drove each joint of `scene`."""
    on_joints: dict[str, list[_Actuator]] = defaultdict(list)
    dropped = []
    for index, written in enumerate(spec.actuators):
        control = scene.actuator_ctrladr[index]
        is_clamped = scene.actuator_ctrllimited[control] and not is_off(scene.opt, "clampctrl")
        actuator = _Actuator(
            written,
            written.name or f"number {index + 1}",
            scene.actuator_biasprm[index, :3] * (written.biastype == _BIAS.mjBIAS_AFFINE),
            scene.actuator_ctrlrange[control] if is_clamped else _UNLIMITED,
        )
        is_on_joint = written.trntype in (_TRN.mjTRN_JOINT, _TRN.mjTRN_JOINTINPARENT)
        with blaming(f"actuator {actuator.name}"):
            if 0 <= written.group <= 30 and scene.opt.disableactuator >> written.group & 1:
                remarks.notes.append(f"Actuator {actuator.name} is disabled, and so left out.")
            elif is_on_joint and spec.joint(written.target).type in _ONE_AXIS:
                on_joints[written.target] += [actuator] * bool(written.gear[0])
            elif written.trntype == _TRN.mjTRN_SITE and not written.refsite:
                _make_rotor(spec, scene, actuator, index)
                continue
            else:
                raise WqError("it drives something other than one hinge, one slide or a rotor")
        dropped.append(written)
    servos = {}
    for joint in base.find_all("joint"):
        _move_to_joint(joint, actuators := on_joints[joint.name], remarks)
        if actuators:
            servos[joint.name] = _servo(actuators)
    _account([on_joints[name] for name in servos], remarks)
    for written in dropped:
        spec.delete(written)
    return servos


def _span(limited: int, ends: Span) -> Span:
    is_limited = limited != mujoco.mjtLimited.mjLIMITED_FALSE and ends.any()
    return np.array(ends) if is_limited else _UNLIMITED


def _move_to_joint(joint: mujoco.MjsJoint, actuators: list[_Actuator], remarks: Remarks) -> None:
    """Give a joint its actuators' torque limit, inertia and losses, through their gears."""
    torques = [np.sort(each.spec.gear[0] * each.forces) for each in actuators] or [_UNLIMITED]
    low, high = np.clip(np.sum(torques, 0), *_span(joint.actfrclimited, joint.actfrcrange))
    joint.actfrcrange = [low, high] if np.isfinite([low, high]).all() else [0, 0]
    if not np.isclose(-low, high):
        remarks.todo.append(
            f"The model limits {joint.name} to efforts of {low:g} to {high:g}, and a drive here is "
            "as strong one way as the other. Give its robot.effort_limit"
        )
    for each in actuators:
        joint.armature += each.spec.gear[0] ** 2 * each.spec.armature
        joint.damping += each.spec.gear[0] ** 2 * each.spec.damping
    if joint.actgravcomp:
        remarks.todo.append(
            f"In the model, the drive of {joint.name} compensates gravity. Here that is outside "
            "its torque limit"
        )


def _servo(actuators: list[_Actuator]) -> Servo:
    stiffness, damping = -np.sum([a.bias[1:] * a.spec.gear[0] ** 2 for a in actuators], 0) + 0.0
    # The target is where the force is zero: a position if there is stiffness, or else a speed.
    column = 1 if stiffness else 2
    lead = max(actuators, key=lambda each: abs(each.bias[column]))
    targets = None
    if lead.bias[column] and np.isfinite(lead.commanded).all():
        low, high = sorted((lead.commanded / -(lead.bias[column] * lead.spec.gear[0])).round(9))
        targets = float(low), float(high)
    return Servo(float(stiffness), float(damping), targets, float(lead.spec.delay))


def _account(by_joint: list[list[_Actuator]], remarks: Remarks) -> None:
    actuators = [each for group in by_joint for each in group]
    for names, what in (
        (
            [group[0].spec.target for group in by_joint if len(group) > 1],
            "Several actuators drive {}, and here one does, with the sum of their gains and limits",
        ),
        (
            [each.spec.target for each in actuators if not each.is_linear],
            "The actuator of {} is no plain motor or servo, and its law is not carried over",
        ),
        (
            [
                f"{a.spec.target} ({a.spec.dynprm[0]:g} s)"
                for a in actuators
                if a.spec.dyntype in _LAGS
            ],
            "The filter on the target of {} is not carried over; robot.delay_s is the nearest",
        ),
        (
            [each.spec.target for each in actuators if each.bias[0]],
            "The actuator of {} has a constant bias, which belongs in its action's offset",
        ),
    ):
        if names:
            remarks.todo.append(what.format(listed(names)))


def _make_rotor(
    spec: mujoco.MjSpec, scene: mujoco.MjModel, actuator: _Actuator, index: int
) -> None:
    """Restate an actuator on a site as one whose control is newtons along its site's z axis."""
    rotor, push, twist = actuator.spec, *np.split(np.array(actuator.spec.gear), 2)
    size = np.linalg.norm(push)
    if not size or not np.allclose(np.cross(push, twist), 0):
        raise WqError("a rotor must push along one axis, and twist about no other")
    is_plain = actuator.is_linear and not (
        actuator.bias.any() or rotor.delay or rotor.damping.any()
    )
    if not is_plain or not np.isfinite(actuator.forces).all():
        raise WqError("a rotor must be a plain motor with a ctrlrange, or one with a filter")
    # A rotor that is only ever given negative controls pushes the other way.
    way = 1 if actuator.forces[1] > 0 else -1
    thrusts, rotor.name = np.sort(way * size * actuator.forces), rotor.name or f"rotor_{index}"
    if not np.allclose(way * push / size, [0, 0, 1]):
        site, turn, quat = scene.site(rotor.target), np.zeros(4), np.zeros(4)
        mujoco.mju_quatZ2Vec(turn, way * push)
        mujoco.mju_mulQuat(quat, site.quat, turn)
        turned = spec.site(rotor.target).parent.add_site(name=f"{rotor.name}_axis", pos=site.pos)
        turned.alt.type, turned.quat = mujoco.mjtOrientation.mjORIENTATION_QUAT, quat
        rotor.target = turned.name
    rotor.gear, rotor.gainprm[0] = [0, 0, 1, 0, 0, push @ twist / size**2], 1
    rotor.ctrllimited, rotor.ctrlrange = True, thrusts
    rotor.forcelimited, rotor.forcerange = False, [0, 0]

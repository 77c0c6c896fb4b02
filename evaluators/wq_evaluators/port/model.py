"""Is the evaluator's robot the one that was trained?"""

import copy
from collections.abc import Iterator, Mapping

import mujoco
import numpy as np
from numpy.typing import NDArray

from wq_evaluators.port.finding import Finding
from wq_evaluators.port.quantities import CAUSES, quantities, same_bodies
from wq_onboard import frames
from wq_tasks.robots import Robot
from wq_tasks.sims.port_trace import Floats, PortTrace

# Two descriptions of one robot seldom agree exactly. Past these they are of two robots.
_MOST_MASS_SHARE, _MOST_LIMIT_SHARE = 0.1, 0.05
_MOST_TURN_RAD = 0.05
_MOST_START_TILT_DEG = 30
_NOTED_SHARE, _NOTED_SHIFT_M = 0.01, 0.01
# Engines write "no limit" as various huge numbers.
_UNLIMITED = 1e6
# No legged or wheeled robot's joint turns so fast, and no robot feels such a share of its mass.
_UNREACHED_SPEED, _SLIGHT_MASS_SHARE = 100, 5e-4
_OF_JOINTS = [key for key in CAUSES if not key.startswith(("body", "spring", "gravity"))]
_POSES = 64


def compare_models(robot: Robot, trace: PortTrace) -> Iterator[Finding]:
    yield from _start(trace)
    yield from _joints(robot, trace)
    yield from _bodies(copy.copy(robot.model), trace)


def single_joints(model: mujoco.MjModel) -> list[str]:
    """Return the names of the hinges and slides."""
    single = model.jnt_type >= mujoco.mjtJoint.mjJNT_SLIDE.value
    return [model.joint(index).name for index in np.flatnonzero(single)]


def _apart(ours: float, theirs: Floats, share: float = _NOTED_SHARE) -> str:
    """Say so if a value lies outside training's, which may be randomised."""
    ours, low, high = np.clip([ours, theirs.min(), theirs.max()], -_UNLIMITED, _UNLIMITED)
    if abs(ours - np.clip(ours, low, high)) <= share * max(abs(low), abs(high)) + 1e-6:
        return ""
    here, *ends = ("none" if abs(x) == _UNLIMITED else f"{x:.4g}" for x in (ours, low, high))
    return f"{' to '.join(dict.fromkeys(ends))} in training and {here} here"


def _start(trace: PortTrace) -> Iterator[Finding]:
    upright = frames.rotation_matrix(trace.base_quat_w[0])[:, 2, 2].max()
    if (tilt_deg := np.degrees(np.arccos(upright.clip(-1, 1)))) > _MOST_START_TILT_DEG:
        detail = f"training starts it tilted by {tilt_deg:.0f} degrees, and suites upright"
        yield Finding("base", "frame", f"{detail}; Isaac Lab 3 reads `rot` as x, y, z, w")


def _masses(model: mujoco.MjModel, trace: PortTrace, twins: NDArray[np.bool]) -> Iterator[Finding]:
    masses, inertias = trace.built["body_mass_kg"], trace.built.get("body_inertia")
    total = model.body_mass.sum()
    if detail := _apart(total, masses.sum(1)):
        yield Finding("robot", "mass", detail, bool(_apart(total, masses.sum(1), _MOST_MASS_SHARE)))
    # Links may have been merged or renamed, so those that move as one are weighed as one.
    named = {theirs: model.body_weldid[ours] for ours, theirs in same_bodies(model, trace).items()}
    parts = [
        {named[body]} if body in named else set(model.body_weldid[1:][twins[1:, body]])
        for body in range(len(trace.bodies))
    ]
    for part in np.unique(model.body_weldid[1:]) if all(len(p) == 1 for p in parts) else ():
        ours, theirs = model.body_weldid == part, np.array([part in each for each in parts])
        pair = model.body_mass[ours].sum(), masses[:, theirs].sum(1)
        if detail := _apart(*pair):
            matters = abs(pair[0] - pair[1]).min() > _SLIGHT_MASS_SHARE * total
            fault = bool(matters and _apart(*pair, _MOST_MASS_SHARE))
            yield Finding(model.body(part).name, "mass", detail, fault)
        if inertias is not None and ours.sum() == theirs.sum() == 1:
            moments = model.body_inertia[part].sum(), inertias[:, theirs]
            if detail := _apart(*moments, _MOST_LIMIT_SHARE):
                yield Finding(model.body(part).name, "inertia", detail, fault=False)


def _joints(robot: Robot, trace: PortTrace) -> Iterator[Finding]:
    build, flights = quantities(robot, trace.joints), trace.flights
    for column, name in enumerate(trace.joints):
        ours = {key: build[key][column] for key in _OF_JOINTS}
        theirs = {key: trace.built[key][:, column] for key in _OF_JOINTS if key in trace.built}
        if not (ours["stiffness"] or ours["damping"] or trace.torque_target[..., column].std() > 0):
            del theirs["effort_limit_nm"]
        # Where training has no gains, as with an actuator network, the task's only stand in.
        is_servo = bool(theirs["stiffness"].any() or theirs["damping"].any())
        is_plain = is_servo if flights is None else not flights.opaque[column]
        for key, values in theirs.items():
            if detail := _apart(ours[key], values):
                yield Finding(name, CAUSES[key], detail, is_plain and _is_fault(key, ours, values))
        for end, cause in enumerate(("lower limit", "upper limit")):
            trained = trace.built["joint_range"][:, column, end]
            if detail := _apart(build["joint_range"][column, end], trained):
                yield Finding(name, cause, detail, fault=False)
        own, here = robot.bare_model.joint(name).armature[0], ours["armature"]
        if _apart(own, theirs["armature"]) and not _apart(here, theirs["armature"]):
            detail = f"{here:.4g} in training and here, but {own:.4g} in the model's file"
            yield Finding(name, "armature", detail, fault=False)


def _is_fault(key: str, ours: Mapping[str, float], theirs: Floats) -> bool:
    """Whether a difference is a fault even if no flight shows it."""
    here, is_far = ours[key], bool(_apart(ours[key], theirs, _MOST_LIMIT_SHARE))
    match key:
        case "stiffness" | "damping":
            # Gains decide what an action means.
            return True
        case "viscous_friction":
            # It adds to the servo's damping.
            gain = ours["damping"]
            return is_far and bool(gain and _apart(gain + here, gain + theirs))
        case "effort_limit_nm":
            # A task file must give a limit, where training need not.
            return is_far and bool(max(here, theirs.max()) < _UNLIMITED)
        case "speed_limit" | "free_speed":
            return is_far and bool(min(here, theirs.min()) < _UNREACHED_SPEED)
    return is_far and key == "saturation_effort_nm"


def _bodies(model: mujoco.MjModel, trace: PortTrace) -> Iterator[Finding]:
    """Pose the model as the trace's robots were. No body's name or own axes enter into this."""
    # Just after a reset, an engine may not have moved the bodies yet.
    moved = np.argwhere(trace.age > 0)
    steps, robots = moved[:: max(1, len(moved) // _POSES)].T
    to_base = frames.rotation_matrix(trace.base_quat_w[steps, robots]).swapaxes(1, 2)
    bodies_w = frames.rotation_matrix(trace.body_quat_w[steps, robots].reshape(-1, 4))
    theirs = _turns(to_base[:, None] @ bodies_w.reshape(len(steps), -1, 3, 3))
    joints = [model.joint(name) for name in single_joints(model)]
    qpos = np.tile(np.r_[0, 0, 0, 1, 0, 0, 0, model.qpos0[7:]], (len(steps), 1))
    for joint in joints:
        qpos[:, joint.qposadr[0]] = trace.joint_pos[steps, robots, trace.joints.index(joint.name)]

    def twins() -> NDArray[np.bool]:
        """Return which of our bodies turn as which of theirs."""
        ours = _turns(_pose(model, qpos)[0])[:, :, None]
        return np.asarray(abs(ours - theirs[:, None]).max((0, 3, 4)) < _MOST_TURN_RAD)

    alike = twins()
    for joint in joints:
        if alike[joint.bodyid[0]].any():
            continue
        joint.axis *= -1
        if not (alike := twins())[joint.bodyid[0]].any():
            detail = "it turns about another axis in training; so may the joints after it"
            yield Finding(joint.name, "frame", detail)
            return
        yield Finding(joint.name, "sign", "the model's joint turns the other way")
    yield from _masses(model, trace, alike)

    masses = trace.built["body_mass_kg"][robots, :, None]
    centre_w = (masses * trace.body_com_w[steps, robots]).sum(1) / masses.sum(1)
    centre_b = (to_base @ (centre_w - trace.base_pos_w[steps, robots])[..., None])[..., 0]
    shift_m = np.median(np.linalg.norm(centre_b - _pose(model, qpos)[1], axis=1))
    if shift_m > _NOTED_SHIFT_M:
        yield Finding("robot", "centre of mass", f"{shift_m:.3f} m from training's", fault=False)


def _pose(model: mujoco.MjModel, qpos: Floats) -> tuple[Floats, Floats]:
    """Return the bodies' axes (poses, bodies, 3, 3) and the centre of mass, in the base's frame."""
    data, axes, centres = mujoco.MjData(model), [], []
    for row in qpos:
        data.qpos = row
        mujoco.mj_kinematics(model, data)
        axes.append(data.xmat.reshape(-1, 3, 3).copy())
        centres.append(model.body_mass @ data.xipos / model.body_mass.sum())
    return np.array(axes), np.array(centres)


def _turns(axes: Floats) -> Floats:
    """Return how each body has turned since the first pose."""
    turns: Floats = axes @ axes[0].swapaxes(1, 2)
    return turns

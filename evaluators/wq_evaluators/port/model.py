"""Is the evaluator's robot the one that was trained?"""

from collections.abc import Iterator

import mujoco
import numpy as np

from wq_evaluators.port.finding import Finding
from wq_onboard import frames
from wq_tasks.robots import Robot, joint_range
from wq_tasks.sims.port_trace import Floats, PortTrace

# Two descriptions of one robot seldom agree exactly. Past these they are of two robots.
_MOST_MASS_SHARE = 0.1
_MOST_TURN_RAD = 0.05
_MOST_START_TILT_DEG = 30
_NOTED_SHARE, _NOTED_SHIFT_M = 0.01, 0.01
# Engines write "no limit" as various huge numbers.
_UNLIMITED = 1e6
_POSES = 64


def compare_models(robot: Robot, trace: PortTrace) -> Iterator[Finding]:
    model = robot.spec().compile()
    yield from _start(trace)
    yield from _masses(model, trace)
    yield from _joints(robot, model, trace)
    yield from _motion(model, trace)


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


def _masses(model: mujoco.MjModel, trace: PortTrace) -> Iterator[Finding]:
    ours, theirs = model.body_mass.sum(), trace.body_mass_kg.sum(1)
    if detail := _apart(ours, theirs):
        yield Finding("robot", "mass", detail, bool(_apart(ours, theirs, _MOST_MASS_SHARE)))
    # Otherwise links have been merged or renamed, and do not compare one by one.
    if {model.body(index).name for index in range(1, model.nbody)} == set(trace.bodies):
        for name, masses in zip(trace.bodies, trace.body_mass_kg.T, strict=True):
            if detail := _apart(model.body(name).mass[0], masses):
                yield Finding(name, "mass", detail, fault=False)


def _joints(robot: Robot, model: mujoco.MjModel, trace: PortTrace) -> Iterator[Finding]:
    for joint in robot.joints:
        name, column = joint.name, trace.joints.index(joint.name)
        (low, high), ends = joint_range(model, name), trace.joint_range[:, column]
        compared = {
            "stiffness": (joint.stiffness, trace.stiffness[:, column]),
            "damping": (joint.damping, trace.damping[:, column]),
            "armature": (joint.armature, trace.armature[:, column]),
            "lower limit": (low, ends[:, 0]),
            "upper limit": (high, ends[:, 1]),
        }
        if joint.stiffness or joint.damping:
            compared["effort limit"] = (joint.effort_limit_nm, trace.effort_limit_nm[:, column])
        # Gains decide what an action means. Where training has none, as with an actuator network,
        # the task's only stand in.
        is_servo = bool(trace.stiffness[:, column].any() or trace.damping[:, column].any())
        for cause, pair in compared.items():
            if detail := _apart(*pair):
                yield Finding(name, cause, detail, is_servo and cause in ("stiffness", "damping"))
        own, trained = robot.bare_model.joint(name).armature[0], trace.armature[:, column]
        if _apart(own, trained) and not _apart(joint.armature, trained):
            detail = f"{joint.armature:.4g} in training and here, but {own:.4g} in the model's file"
            yield Finding(name, "armature", detail, fault=False)


def _motion(model: mujoco.MjModel, trace: PortTrace) -> Iterator[Finding]:
    """Pose the model as the trace's robots were. No body's name or own axes enter into this."""
    # Just after a reset, an engine may not have moved the bodies yet.
    moved = np.argwhere(trace.age > 0)
    steps, robots = moved[:: max(1, len(moved) // _POSES)].T
    to_base = frames.rotation_matrix(trace.base_quat_w[steps, robots]).swapaxes(1, 2)
    bodies_w = frames.rotation_matrix(trace.body_quat_w[steps, robots].reshape(-1, 4))
    theirs = _turns(to_base[:, None] @ bodies_w.reshape(len(steps), -1, 3, 3))
    joints = [model.joint(index) for index in range(1, model.njnt)]
    angles = trace.joint_pos[steps, robots][:, [trace.joints.index(j.name) for j in joints]]

    def has_twin(body: int) -> bool:
        ours = _turns(_pose(model, angles)[0])[:, body, None]
        return bool(abs(ours - theirs).max((0, 2, 3)).min() < _MOST_TURN_RAD)

    for joint in joints:
        if has_twin(joint.bodyid[0]):
            continue
        joint.axis *= -1
        if not has_twin(joint.bodyid[0]):
            detail = "it turns about another axis in training; so may the joints after it"
            yield Finding(joint.name, "frame", detail)
            return
        yield Finding(joint.name, "sign", "the model's joint turns the other way")

    masses = trace.body_mass_kg[robots, :, None]
    centre_w = (masses * trace.body_com_w[steps, robots]).sum(1) / masses.sum(1)
    centre_b = (to_base @ (centre_w - trace.base_pos_w[steps, robots])[..., None])[..., 0]
    shift_m = np.median(np.linalg.norm(centre_b - _pose(model, angles)[1], axis=1))
    if shift_m > _NOTED_SHIFT_M:
        yield Finding("robot", "centre of mass", f"{shift_m:.3f} m from training's", fault=False)


def _pose(model: mujoco.MjModel, angles: Floats) -> tuple[Floats, Floats]:
    """Return the bodies' axes (poses, bodies, 3, 3) and the centre of mass, in the base's frame."""
    data, axes, centres = mujoco.MjData(model), [], []
    for row in angles:
        data.qpos = 0, 0, 0, 1, 0, 0, 0, *row
        mujoco.mj_kinematics(model, data)
        axes.append(data.xmat.reshape(-1, 3, 3).copy())
        centres.append(model.body_mass @ data.xipos / model.body_mass.sum())
    return np.array(axes), np.array(centres)


def _turns(axes: Floats) -> Floats:
    """Return how each body has turned since the first pose."""
    turns: Floats = axes @ axes[0].swapaxes(1, 2)
    return turns

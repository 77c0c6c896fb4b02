"""A task file's joints and actions, checked against its model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import mujoco
import numpy as np

from wq_common.errors import WqError, blaming, unknown
from wq_onboard.contract import Limits, as_tuples
from wq_tasks.files.schema import ActionEntry, TaskFile, per_joint, select
from wq_tasks.robots import Robot, follower_pose, joint_range, modelled_joint
from wq_tasks.robots.actuators import Joint, ThrottleCurve, read_rotors
from wq_tasks.robots.reading import NO_SPEED_LIMIT
from wq_tasks.settings import Setting, term_keys
from wq_tasks.task import ChannelKeys

# Each per-joint key of `robot`, and the field that it sets.
_FIELDS = {
    "default_pose": "default_pos",
    "stiffness": "stiffness",
    "damping": "damping",
    "effort_limit": "effort_limit_nm",
    "armature": "armature",
    "inertia": "inertia",
    "target_limit": "target_limit",
    "friction": "friction_nm",
    "viscous_friction": "viscous_friction",
    "speed_limit": "speed_limit",
    "saturation_effort": "saturation_effort_nm",
    "free_speed": "free_speed",
    "delay_s": "delay_s",
}
# For these, 0 or a huge number means that there is none.
_BOUNDS = ("target_limit", "speed_limit", "saturation_effort", "free_speed")
_MOST_DELAY_STEPS = 1000


def servos(file: TaskFile, model: mujoco.MjModel) -> tuple[Joint, ...]:
    """Return every hinge and slide: those with actions in that order, then those held still."""
    robot, one_axis = file.robot, (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)
    in_model = [j.name for j in map(model.joint, range(model.njnt)) if int(j.type[0]) in one_axis]
    given: dict[str, dict[str, Any]] = {name: {} for name in in_model}
    followers = follower_pose(model, {})
    with blaming("robot.joints"):
        for name in robot.joints:
            if name not in in_model:
                raise unknown("hinge or slide joint", name, in_model)
        select(robot.joints, in_model)
        if left_out := [name for name in in_model if name not in [*robot.joints, *followers]]:
            raise WqError(f"it lacks the model's {', '.join(left_out)}; list passive joints too")
    for key, field in _FIELDS.items():
        with blaming(f"robot.{key}"):
            for name, value in per_joint(getattr(robot, key), robot.joints).items():
                unbounded = key in _BOUNDS and not 0 < value < NO_SPEED_LIMIT
                given[name][field] = np.inf if unbounded else value
    pose = {name: values.get("default_pos", 0.0) for name, values in given.items()}
    for name, angle in follower_pose(model, pose).items():
        given[name].setdefault("damping", 0.0)
        if abs(pose[name] - angle) > 1e-3:
            given[name]["default_pos"] = angle
    rotors = [rotor.name for rotor in read_rotors(model)]
    drives = {n: e.drive for e, names in _groups(file, rotors) for n in names if n not in rotors}
    order = dict.fromkeys([*drives, *robot.joints, *in_model])
    return tuple(_servo(model, name, drives.get(name), given[name]) for name in order)


def _servo(model: mujoco.MjModel, name: str, drive: Any, given: Mapping[str, Any]) -> Joint:
    joint = replace(modelled_joint(model, name), drive=drive or "position", **given)
    (low, high), ends = joint_range(model, name), model.jnt_actfrcrange[model.joint(name).id]
    if joint.saturation_effort_nm < np.inf and joint.free_speed == np.inf:
        joint = replace(joint, free_speed=joint.speed_limit, speed_limit=np.inf)
    with blaming(name):
        if "damping" not in given:
            raise WqError("robot.damping gives it no value")
        if drive == "position" and not joint.stiffness:
            raise WqError("a position drive needs robot.stiffness")
        if drive == "velocity" and (joint.stiffness or not joint.damping):
            raise WqError("a velocity drive needs robot.damping, and no robot.stiffness")
        if drive == "torque" and joint.stiffness:
            raise WqError("a torque drive has no robot.stiffness")
        if (joint.saturation_effort_nm < np.inf) != (joint.free_speed < np.inf):
            raise WqError(
                "a DC motor needs robot.saturation_effort, and its speed_limit or free_speed"
            )
        if not joint.effort_limit_nm and (drive or joint.stiffness or joint.damping):
            raise WqError("the model has no torque limit for it; give robot.effort_limit")
        if "effort_limit_nm" not in given and ends[0] != -ends[1]:
            raise WqError(
                f"the model limits it to {ends[0]:g} to {ends[1]:g}, and a drive is as strong "
                "both ways; give robot.effort_limit"
            )
        if not low - 1e-3 <= joint.default_pos <= high + 1e-3:
            raise WqError(
                f"its default pose, {joint.default_pos:g}, is outside its {low:g} to {high:g}"
            )
    # A passive joint exerts nothing, but MuJoCo refuses an empty range.
    return replace(joint, effort_limit_nm=joint.effort_limit_nm or 1.0)


def throttle_curve(file: TaskFile, model: mujoco.MjModel) -> ThrottleCurve | None:
    """Return the rotors' curve, if the file gives one."""
    if not file.robot.throttle_curve:
        return None
    curve, rotors = ThrottleCurve(**dict(file.robot.throttle_curve)), read_rotors(model)
    idle_n, slope, bend = curve.thrust_n
    full_n = idle_n + slope + bend
    with blaming("robot.throttle_curve"):
        if not rotors:
            raise WqError("it needs a rotor, which is an actuator on a site")
        if min(slope, slope + 2 * bend) < 0 or full_n <= idle_n:
            raise WqError("its thrust must rise all the way from a throttle of 0 to 1")
        for rotor in rotors:
            if rotor.floor_n < 0 or rotor.ceiling_n > full_n * 1.001:
                raise WqError(
                    f"it reaches {full_n:g} N at full throttle, and never reverses, but the model "
                    f"gives {rotor.name} {rotor.floor_n:g} to {rotor.ceiling_n:g} N"
                )
    return curve


def action_fields(
    file: TaskFile, robot: Robot, settings: Mapping[str, Setting]
) -> tuple[int, dict[str, Any]]:
    """Return the number of actions, and the `action_` fields of a task with this robot."""
    joints, places = robot.channels, []
    scales: dict[str, float] = {}
    offsets: dict[str, float] = {}
    limits: dict[str, Limits] = {}
    keys: dict[str, ChannelKeys] = {}
    blocks = []
    for index, (entry, names) in enumerate(_groups(file, [r.name for r in robot.rotors])):
        with blaming(f"actions.{index}"):
            scales |= per_joint(entry.scale, names)
            offsets |= per_joint(entry.offset, names)
            limits |= per_joint(entry.clip, names)
            keys |= _keys(entry, names, settings)
            if missing := [name for name in names if name not in scales]:
                raise WqError(f"its scale gives {missing[0]} no value")
            rows = entry.mix or np.eye(len(names)).tolist()
            if len(rows) != len(names) or len(set(map(len, rows))) > 1:
                raise WqError(
                    f"its mix needs {len(names)} rows of equal length, one for each joint"
                )
            blocks.append(np.array(rows))
            places.append([[joint.name for joint in joints].index(name) for name in names])
    width = sum(block.shape[1] for block in blocks)
    if not width:
        raise WqError("the actions take no numbers")
    mix, column = np.zeros((len(joints), width)), 0
    for block, channels in zip(blocks, places, strict=True):
        mix[channels, column : column + block.shape[1]] = block
        column += block.shape[1]
    return width, {
        "action_scales": tuple(scales.get(joint.name, 0.0) for joint in joints),
        "action_offsets": tuple(offsets.get(joint.name, joint.rest_target) for joint in joints),
        "action_limits": tuple(limits.get(joint.name) for joint in joints),
        "action_keys": tuple(keys.get(joint.name, ChannelKeys()) for joint in joints),
        "action_mix": () if np.array_equal(mix, np.eye(len(joints))) else as_tuples(mix.tolist()),
    }


def _keys(
    entry: ActionEntry, names: Sequence[str], settings: Mapping[str, Setting]
) -> dict[str, ChannelKeys]:
    if entry.slew_key and entry.drive != "position":
        raise WqError("only a position drive has a slew_key")
    if entry.strength_key and entry.drive != "thrust":
        raise WqError("only a thrust drive has a strength_key")
    given: dict[str, dict[str, str]] = {name: {} for name in names}
    drawn = term_keys(settings)[1]
    for role in ChannelKeys._fields:
        for name, key in per_joint(getattr(entry, f"{role}_key"), names).items():
            if key not in drawn:
                raise unknown("range that is drawn for each robot", key, drawn)
            given[name][role] = key
    keys = {name: ChannelKeys(**roles) for name, roles in given.items()}
    for key in {each.delay for each in keys.values()}:
        steps = settings[f"{key}.high"]
        if type(steps.default) is not int or steps.minimum < 0 or steps.maximum > _MOST_DELAY_STEPS:
            raise WqError(f"{key} must be `whole`, and `within` 0 to {_MOST_DELAY_STEPS} at most")
    return keys


def _groups(file: TaskFile, rotors: Sequence[str]) -> list[tuple[ActionEntry, list[str]]]:
    """Return each entry with what it drives: rotors for a thrust, and joints otherwise."""
    groups = []
    with blaming("actions"):
        for entry in file.actions:
            if entry.drive == "thrust" and not rotors:
                raise WqError("a thrust drive needs a rotor, which is an actuator on a site")
            names = rotors if entry.drive == "thrust" else file.robot.joints
            groups.append((entry, select(entry.joints, names)))
        driven = [name for _, names in groups for name in names]
        select(driven, driven)
    return groups

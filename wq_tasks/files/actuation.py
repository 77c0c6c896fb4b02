"""A task file's joints and actions, checked against its model."""

from collections.abc import Mapping, Sequence
from typing import Any

import mujoco
import numpy as np

from wq_common.errors import WqError, blaming, unknown
from wq_tasks.contract import Limits, as_tuples
from wq_tasks.files.schema import ActionEntry, TaskFile, per_joint, select
from wq_tasks.robots import Joint
from wq_tasks.robots.imported import joint_range


def servos(file: TaskFile, model: mujoco.MjModel) -> tuple[Joint, ...]:
    """Return every joint of the model: those with actions in that order, then those held still."""
    robot, in_model = file.robot, [model.joint(index).name for index in range(1, model.njnt)]
    with blaming("robot.joints"):
        for name in robot.joints:
            if name not in in_model:
                raise unknown("joint", name, in_model)
        select(robot.joints, in_model)
        if left_out := [name for name in in_model if name not in robot.joints]:
            raise WqError(f"it lacks the model's {', '.join(left_out)}; list passive joints too")
    given = {}
    for key in ("default_pose", "stiffness", "damping", "effort_limit", "armature"):
        with blaming(f"robot.{key}"):
            given[key] = per_joint(getattr(robot, key), robot.joints)
    drives = {name: entry.drive for entry, names in _groups(file) for name in names}
    order = [*drives, *(name for name in robot.joints if name not in drives)]
    return tuple(
        _servo(model, name, drives.get(name), {k: v[name] for k, v in given.items() if name in v})
        for name in order
    )


def _servo(model: mujoco.MjModel, name: str, drive: Any, given: Mapping[str, float]) -> Joint:
    joint = model.joint(name)
    stiffness, damping = given.get("stiffness", 0.0), given.get("damping")
    default, (low, high) = given.get("default_pose", 0.0), joint_range(model, name)
    limit = given.get("effort_limit", float(model.jnt_actfrcrange[joint.id, 1]))
    with blaming(name):
        if damping is None:
            raise WqError("robot.damping gives it no value")
        if drive == "position" and not stiffness:
            raise WqError("a position drive needs robot.stiffness")
        if drive == "velocity" and (stiffness or not damping):
            raise WqError("a velocity drive needs robot.damping, and no robot.stiffness")
        if not limit and (stiffness or damping):
            raise WqError("the model has no torque limit for it; give robot.effort_limit")
        if not low - 1e-3 <= default <= high + 1e-3:
            raise WqError(f"its default pose, {default:g}, is outside its {low:g} to {high:g}")
    armature = given.get("armature", float(joint.armature[0]))
    # A passive joint exerts nothing, but MuJoCo refuses an empty range.
    return Joint(
        name, drive or "position", stiffness, damping, limit or 1.0, np.inf, default, armature
    )


def action_fields(file: TaskFile, joints: Sequence[Joint]) -> tuple[int, dict[str, Any]]:
    """Return the number of actions, and the `action_` fields of a task with these joints."""
    scales: dict[str, float] = {}
    offsets: dict[str, float] = {}
    limits: dict[str, Limits] = {}
    blocks = []
    for index, (entry, names) in enumerate(_groups(file)):
        with blaming(f"actions.{index}"):
            scales |= per_joint(entry.scale, names)
            offsets |= per_joint(entry.offset, names)
            limits |= per_joint(entry.clip, names)
            if missing := [name for name in names if name not in scales]:
                raise WqError(f"its scale gives {missing[0]} no value")
            rows = entry.mix or np.eye(len(names)).tolist()
            if len(rows) != len(names) or len(set(map(len, rows))) > 1 or not rows[0]:
                raise WqError(
                    f"its mix needs {len(names)} rows of equal length, one for each joint"
                )
            blocks.append(np.array(rows))
    width = sum(block.shape[1] for block in blocks)
    mix, row, column = np.zeros((len(joints), width)), 0, 0
    for block in blocks:
        mix[row : row + len(block), column : column + block.shape[1]] = block
        row, column = row + len(block), column + block.shape[1]
    return width, {
        "action_scales": tuple(scales.get(joint.name, 0.0) for joint in joints),
        "action_offsets": tuple(offsets.get(joint.name, joint.rest_target) for joint in joints),
        "action_limits": tuple(limits.get(joint.name) for joint in joints),
        "action_mix": () if np.array_equal(mix, np.eye(len(joints))) else as_tuples(mix.tolist()),
    }


def _groups(file: TaskFile) -> list[tuple[ActionEntry, list[str]]]:
    with blaming("actions"):
        select([pattern for entry in file.actions for pattern in entry.joints], file.robot.joints)
        return [(entry, select(entry.joints, file.robot.joints)) for entry in file.actions]

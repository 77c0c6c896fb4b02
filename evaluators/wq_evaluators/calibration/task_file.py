"""A task with the gains that a log was recorded at, and the file of a calibrated one."""

import json
import os
import textwrap
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from wq_common.errors import WqError, blaming
from wq_common.text import printable
from wq_evaluators.calibration.result import LOSSES, Calibration
from wq_tasks.files.build import build_task
from wq_tasks.files.drafting.draft import Draft
from wq_tasks.files.extending import extended
from wq_tasks.files.schema import Gains, RobotSection, per_joint
from wq_tasks.plugins import named_files
from wq_tasks.task import Task

# One value for every joint, or one for each pattern, as in a task file.
type Given = float | Mapping[str, float] | None


def listed_joints(task: Task) -> list[str]:
    """Return `robot.joints`, whose order need not be that of the actions."""
    return _robot_section(task).joints


def with_gains(task: Task, stiffness: Given, damping: Given) -> Task:
    joints = {joint.name: joint for joint in task.robot.joints}
    if not joints:
        raise WqError(f"{task.name} has no joints to calibrate")
    for key, given in (("stiffness", stiffness), ("damping", damping)):
        with blaming(f"--{key}"):
            try:
                gains = TypeAdapter(Gains, config={"allow_inf_nan": False}).validate_python(
                    {} if given is None else given
                )
            except ValidationError:
                raise WqError(
                    f"expected a gain of 0 or more, or one for each pattern, got {given!r}"
                ) from None
            # A wheel or a passive joint gets no gain that it lacks, unless it is named.
            driven = [j for j in joints.values() if j.target_gain]
            having = [j.name for j in driven if key == "damping" or j.drive == "position"]
            names = [*joints] if isinstance(given, Mapping) else having
            for name, gain in per_joint(gains, names).items():
                change: dict[str, Any] = {key: gain}
                joints[name] = replace(joints[name], **change)
    return replace(task, robot=replace(task.robot, joints=tuple(joints.values())))


def base_name(task: str | Path, folder: Path) -> str:
    """Return what a file in `folder` must say to extend this task."""
    if str(task) in named_files("tasks"):
        return str(task)
    path, folder = Path(task).resolve(), folder.resolve()
    if path.name == "task.json" or not path.is_file():
        raise WqError(f"a calibrated task extends a task file, and {task} is none; give that file")
    is_near = path.parts[:2] == folder.parts[:2]
    return Path(os.path.relpath(path, folder) if is_near else path).as_posix()


def calibrated_file(task: Task, base: str, found: Calibration, folder: Path) -> bytes:
    """Return a file for `folder` that lays the fitted values and their ranges over `base`."""
    own, written = _robot_section(task), extended({"extends": base}, folder.resolve())["robot"]

    def laid_over(before: Any, patterns: Mapping[str, Any], fitted: dict[str, Any]) -> Any:
        # No joint may match two patterns, so the base's are taken away, and spelt out.
        taken_away = dict.fromkeys(before if isinstance(before, dict) else ())
        return taken_away | per_joint(patterns, own.joints) | fitted

    robot: dict[str, Any] = {}
    ranges = {}
    for key in LOSSES:
        fits = {
            name: [float(f"{number:.4g}") for number in getattr(fit, key)]
            for name, fit in found.joints.items()
        }
        values = {name: value for name, (value, *_) in fits.items()}
        ends = {name: pair for name, (_, *pair) in fits.items()}
        robot[key] = laid_over(written.get(key), getattr(own, key), values)
        ranges[key] = laid_over(written.get("ranges", {}).get(key), own.ranges.get(key, {}), ends)
    # No range for the delay, since the judge would draw from it too.
    robot |= {"delay_s": round(found.delay_s.value, 9), "ranges": ranges}
    document = {"extends": base, "robot": robot}
    with blaming("the calibrated task would be refused"):
        build_task(json.loads(json.dumps(document)), folder.resolve(), task.name)
    sentences = ["Written by `wq calibrate`.", *found.sentences()]
    notes = [line for each in sentences for line in textwrap.wrap(printable(each), 98)]
    return Draft(document=document, notes=notes).to_yaml()


def _robot_section(task: Task) -> RobotSection:
    return RobotSection.model_validate(json.loads(task.record)["file"]["robot"])

"""The files of a bundle, which our own runtime reads."""

import json
from pathlib import Path
from typing import Any

import numpy as np

import wq_onboard
from wq_evaluators.export.episodes import stands, vectors, wire
from wq_evaluators.export.limits import (
    command_ranges,
    possible_readings,
    target_limits,
    trained_commands,
)
from wq_evaluators.export.networks import network_files
from wq_evaluators.policies.policy import Policy
from wq_onboard.controller import FORMAT_VERSION
from wq_tasks.settings import Settings
from wq_tasks.task import Task

RUNTIME = "wq_runtime"
_SOURCES = Path(wq_onboard.__file__).parent


def bundle_files(policy: Policy, task: Task) -> dict[str, bytes]:
    commands = trained_commands(policy, task)
    return {
        **network_files(policy),
        "contract.json": json.dumps(json.loads(task.contract.to_json()), indent=1).encode(),
        "wiring.json": json.dumps(_wiring(task, commands), indent=1).encode(),
        "vectors.npz": vectors(policy, task, commands, target_limits(task.robot)),
        **{f"{RUNTIME}/{source.name}": source.read_bytes() for source in _SOURCES.glob("*.py")},
    }


def _wiring(task: Task, commands: Settings) -> dict[str, Any]:
    robot = task.robot
    numbers = {
        "limits": target_limits(robot),
        "command_ranges": command_ranges(commands),
        **possible_readings(robot),
        "saturation_effort_nm": [c.saturation_effort_nm for c in robot.channels],
        "free_speed": [c.free_speed for c in robot.channels],
        "pwm_curve": np.transpose(robot.pwm_curve),
    }
    return {
        "format_version": FORMAT_VERSION,
        "task": task.name,
        "joints": [joint.name for joint in robot.joints],
        "terms": [wire(term) for term in task.actor],
        "takes_commands": task.takes_commands,
        # As text, since JSON has no infinity.
        **{name: np.array(values, float).astype(str).tolist() for name, values in numbers.items()},
        "fall_tilt_deg": task.fall_tilt_deg,
        "default_pose": [joint.default_pos for joint in robot.joints],
        "stands": stands(task),
        "stop_targets": [channel.rest_target for channel in robot.channels],
    }

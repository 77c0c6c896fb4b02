"""The limits that a bundle is written with: of commands, of targets, and of what can be read."""

import math

import mujoco

from evaluators.policy import Policy
from wq_tasks.contract import Limits
from wq_tasks.robots import Robot
from wq_tasks.settings import Settings
from wq_tasks.task import Task

_COMMANDS = ("command.forward_m_s", "command.sideways_m_s", "command.yaw_rate_rad_s")
# How far past its end a joint may read: soft limits give, and an encoder's zero is never exact.
_HINGE_MARGIN_RAD, _SLIDE_MARGIN_M = 0.5, 0.1
# An impact can turn a joint much faster than its motor does.
_OVERSPEED = 3
# In rad/s. A joint with ends has no room to gain the speed of a wheel.
_FAST_LIMB, _FAST_WHEEL = 100.0, 1000.0


def trained_commands(policy: Policy, task: Task) -> Settings:
    """Return the ends of the commands: as the policy records them, or else as the task has them."""
    own = policy.training.settings if policy.training else {}
    ends = [key for key in task.schema if key.startswith(_COMMANDS)]
    settings = task.resolve({key: own[key] for key in ends if key in own})
    return {key: settings[key] for key in ends}


def command_ranges(commands: Settings) -> list[Limits]:
    """Each range is widened to zero, since an order to halt must never become one to move."""
    return [
        (min(commands.get(f"{key}.low", 0), 0), max(commands.get(f"{key}.high", 0), 0))
        for key in _COMMANDS
    ]


def target_limits(robot: Robot) -> list[Limits]:
    """Also hold each angle to where its servo would give full torque at the end of its range.

    Policies aim past a joint's end to press harder, so the range itself would weaken them.
    """
    limits, model = robot.target_limits, robot.spec().compile()
    for index, joint in enumerate(robot.joints):
        if joint.drive == "position" and joint.stiffness:
            low, high = _range(model, joint.name, joint.effort_limit_nm / joint.stiffness)
            limits[index] = max(low, limits[index][0]), min(high, limits[index][1])
    return limits


def possible_readings(robot: Robot) -> dict[str, list[Limits] | list[float]]:
    """Return the range of each joint's position and the most of its speed, both generous."""
    model, ranges, speeds = robot.spec().compile(), [], []
    for joint in robot.joints:
        slides = model.joint(joint.name).type[0] == mujoco.mjtJoint.mjJNT_SLIDE
        ranges.append(_range(model, joint.name, _SLIDE_MARGIN_M if slides else _HINGE_MARGIN_RAD))
        rated = [speed for speed in (joint.target_limit,) if 0 < speed < math.inf]
        turns_freely = math.isinf(ranges[-1][1])
        top = _OVERSPEED * min(rated, default=math.inf) if turns_freely else 0
        speeds.append(min(max(top, _FAST_LIMB), _FAST_WHEEL))
    return {"possible_pos": ranges, "possible_speed": speeds}


def _range(model: mujoco.MjModel, name: str, margin: float) -> Limits:
    joint = model.joint(name)
    low, high = map(float, joint.range) if joint.limited[0] else (-math.inf, math.inf)
    return low - margin, high + margin

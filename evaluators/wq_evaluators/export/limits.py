"""The limits that a bundle is written with: of commands, of targets, and of what can be read."""

import math

import mujoco

from wq_evaluators.policies.policy import Policy
from wq_onboard.contract import Limits
from wq_tasks.robots import Robot, joint_range
from wq_tasks.robots.actuators import Joint
from wq_tasks.settings import Settings
from wq_tasks.task import Task
from wq_tasks.world import at_iteration

_COMMANDS = ("command.forward_m_s", "command.sideways_m_s", "command.yaw_rate_rad_s")
# How far past its end a joint may read: soft limits give, and an encoder's zero is never exact.
_HINGE_MARGIN_RAD, _SLIDE_MARGIN_M = 0.5, 0.1
# An impact can turn a joint much faster than its motor does.
_OVERSPEED = 3
# In rad/s. A joint with ends has no room to gain the speed of a wheel.
_FAST_LIMB, _FAST_WHEEL = 100.0, 1000.0


def trained_commands(policy: Policy, task: Task) -> Settings:
    """Return the ends of the commands: as the policy records them, or else as the task has them."""
    training = policy.training
    own = at_iteration(training.settings, training.iteration - 1) if training else {}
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
    """Also hold each target to where its drive gives full torque anyway.

    Policies aim past a joint's end to press harder, so the range itself would weaken them.
    """
    limits = robot.target_limits
    for index, joint in enumerate(robot.joints):
        if joint.drive == "position" and joint.stiffness:
            low, high = _range(robot, joint, joint.effort_limit_nm / joint.stiffness)
        elif joint.drive == "torque" and not joint.damping:
            low, high = -joint.effort_limit_nm, joint.effort_limit_nm
        else:
            continue
        limits[index] = max(low, limits[index][0]), min(high, limits[index][1])
    return limits


def possible_readings(robot: Robot) -> dict[str, list[Limits] | list[float]]:
    """Return the range of each joint's position and the most of its speed, both generous."""
    ranges, speeds = [], []
    for joint in robot.joints:
        slides = robot.model.joint(joint.name).type[0] == mujoco.mjtJoint.mjJNT_SLIDE
        margin = _SLIDE_MARGIN_M if slides else _HINGE_MARGIN_RAD
        # A passive joint may have no encoder, and then its caller gives any number for it.
        passive = joint.drive == "position" and not joint.stiffness
        ranges.append(_range(robot, joint, math.inf if passive else margin))
        top = _OVERSPEED * min(joint.speed_limit, joint.free_speed)
        turns_freely = math.isinf(ranges[-1][1])
        speeds.append(min(max(top, _FAST_LIMB), _FAST_WHEEL) if turns_freely else _FAST_LIMB)
    return {"possible_pos": ranges, "possible_speed": speeds}


def _range(robot: Robot, joint: Joint, margin: float) -> Limits:
    low, high = joint_range(robot.model, joint.name)
    return low - margin, high + margin

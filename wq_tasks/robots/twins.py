"""Which joint or part of a robot is the mirror image of which, found from where they lie."""

from collections.abc import Sequence

import mujoco
import numpy as np

from wq_common.errors import WqError
from wq_tasks.mirror import Reflection
from wq_tasks.robots import Robot
from wq_tasks.robots.shapes import Points

_ACROSS = np.array([1, -1, 1])
# Models that come from CAD are a few millimetres and degrees out of true.
_NEAR_SHARE = 0.05
_PARALLEL = 0.99


def tolerance_m(robot: Robot) -> float:
    """Return how far a point may lie from its twin's image."""
    return _NEAR_SHARE * float(robot.model.stat.extent) / 2


def twins_of_points(
    names: Sequence[str], points_b: Points, within_m: float, alike: Points | bool = True
) -> tuple[int, ...]:
    """Return the index of each point's image. Only pairs that are `alike` can be twins."""
    gaps = np.linalg.norm(points_b[:, None] * _ACROSS - points_b, axis=-1)
    gaps = np.where(alike, gaps, np.inf)
    twins = gaps.argmin(1)
    for own, (name, twin) in enumerate(zip(names, twins, strict=True)):
        if gaps[own, twin] > within_m or twins[twin] != own:
            raise WqError(f"{name} has no twin on the other side")
    return tuple(twins.tolist())


def joint_reflection(robot: Robot) -> Reflection:
    """Return the reflection of `robot.joints` that mirrors its default pose in the base's y."""
    model, data = robot.model, robot.posed()
    names = [joint.name for joint in robot.joints]
    ids = [model.joint(name).id for name in names]
    is_hinge = model.jnt_type[ids] == mujoco.mjtJoint.mjJNT_HINGE.value
    # A mirror reverses the sense of a turn.
    images = data.xaxis[ids] * _ACROSS * np.where(is_hinge, -1, 1)[:, None]
    cosines = images @ data.xaxis[ids].T
    alike = (abs(cosines) > _PARALLEL) & (is_hinge[:, None] == is_hinge)
    twins = twins_of_points(names, data.xanchor[ids], tolerance_m(robot), alike)
    return Reflection(twins, tuple(np.sign(cosines[range(len(ids)), twins]).tolist()))

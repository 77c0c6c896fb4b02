"""A robot's legs, found from its model alone."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from wq_tasks.robots import Robot


@dataclass(frozen=True)
class Legs:
    """`joints` and `knees` index the robot's joints. Both are empty if it stands on no leg.

    `length_m` is the height of the hips in the default pose, or with no legs that of the base.
    """

    length_m: float
    joints: tuple[int, ...]
    knees: tuple[int, ...]


@lru_cache(maxsize=8)
def legs_of(robot: Robot) -> Legs:
    """A leg is the driven joints, other than wheels, between the base and a shape it stands on."""
    model, data, soles_b = robot.model, robot.posed(), robot.soles_b
    own = [model.joint(joint.name) for joint in robot.joints]
    bending = [
        index
        for index, joint in enumerate(robot.joints)
        if joint.stiffness or (joint.drive == "torque" and own[index].limited[0])
    ]
    anchors_b = data.xanchor[[joint.id for joint in own]]
    joints, knees, hips_z = set[int](), set[int](), []
    for shape, sole_b in zip(robot.left_tyres + robot.right_tyres, soles_b, strict=True):
        body, leg = model.geom(shape).bodyid[0], list[int]()
        while body > 1:
            leg += [index for index in bending if own[index].bodyid[0] == body]
            body = model.body_parentid[body]
        if not leg:
            continue
        hip_b = anchors_b[leg][anchors_b[leg, 2].argmax()]
        # A knee is the joint that is furthest from both ends of its leg.
        apart_m = np.linalg.norm(anchors_b[leg, None] - [hip_b, sole_b], axis=-1).min(1)
        knees.add(leg[apart_m.round(6).argmax()])
        joints.update(leg)
        hips_z.append(hip_b[2])
    length_m = max(hips_z) - soles_b[:, 2].min() if hips_z else robot.standing_height_m
    return Legs(round(float(length_m), 3), tuple(sorted(joints)), tuple(sorted(knees)))

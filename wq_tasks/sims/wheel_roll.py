"""One loaded wheel coasting on a plane and on a flat height field, which should be the same.

MuJoCo 3 collides a height field prism by prism. A soft contact sinks a little, meets the next
prism's edge, and is slowed by it. MuJoCo 4 rolls almost freely.
"""

from dataclasses import dataclass

import mujoco
import numpy as np

from wq_tasks.sims.mujoco_model import add_ground
from wq_tasks.task import Task
from wq_tasks.terrain.ground import Ground, Plane, Tiles, build
from wq_tasks.terrain.tiles import Bumps

# Too small to feel, but enough that the ground is not built as a plane.
FLAT_FIELD = Tiles((Bumps(1e-6),))
_SPEED_M_S, _DURATION_S = 1.0, 4.0
# Off the grid's axes, so that the wheel crosses every kind of edge.
_HEADING_RAD = 0.3


@dataclass(frozen=True)
class Roll:
    """`resistance` is the slowing force as a share of the load, like a tyre's coefficient."""

    distance_m: float
    sink_m: float
    resistance: float


def roll_wheel(task: Task) -> tuple[Roll, Roll]:
    """Return the roll on a plane, and on a flat height field."""
    return _roll(task, Plane()), _roll(task, build(FLAT_FIELD))


def _roll(task: Task, ground: Plane | Ground) -> Roll:
    robot = task.robot.model
    tyres = task.robot.left_tyres + task.robot.right_tyres
    tyre, load_kg = robot.geom(tyres[0]), robot.body_mass.sum() / len(tyres)
    spin_inertia = robot.body_inertia[tyre.bodyid[0]].max()
    # Any other shape is stood in for by the cylinder that fills its bounding box.
    is_ball = tyre.type[0] == mujoco.mjtGeom.mjGEOM_SPHERE
    shape = mujoco.mjtGeom.mjGEOM_SPHERE if is_ball else mujoco.mjtGeom.mjGEOM_CYLINDER
    narrow, radius, wide = np.sort(robot.geom_aabb[tyre.id, 3:])
    half_width = narrow if radius - narrow > wide - radius else wide

    spec = mujoco.MjSpec()
    spec.option.timestep = task.physics_dt_s
    heading = [np.cos(_HEADING_RAD / 2), 0, 0, np.sin(_HEADING_RAD / 2)]
    wheel = spec.worldbody.add_body(pos=[-_SPEED_M_S * _DURATION_S / 2, 0, radius], quat=heading)
    wheel.explicitinertial, wheel.ipos = True, [0, 0, 0]
    wheel.mass, wheel.inertia = load_kg, [spin_inertia] * 3
    wheel.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=[1, 0, 0])
    wheel.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=[0, 0, 1])
    wheel.add_joint(axis=[0, 1, 0])
    wheel.add_geom(type=shape, size=[radius, half_width, 0], quat=[1, -1, 0, 0])
    add_ground(spec, ground)

    model = spec.compile()
    data = mujoco.MjData(model)
    data.qvel[:] = _SPEED_M_S, 0, _SPEED_M_S / radius
    mujoco.mj_step(model, data, round(_DURATION_S / task.physics_dt_s))
    force_n = (load_kg + spin_inertia / radius**2) * (_SPEED_M_S - data.qvel[0]) / _DURATION_S
    weight_n = -load_kg * model.opt.gravity[2]
    return Roll(float(data.qpos[0]), float(-data.qpos[1]), float(force_n / weight_n))

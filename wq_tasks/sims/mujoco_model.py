"""Builds MuJoCo models: the robot on its terrain, and physical variants of that."""

import copy
from collections.abc import Mapping
from functools import lru_cache

import mujoco
import numpy as np

from wq_tasks.robots import Robot
from wq_tasks.robots.shapes import mesh_vertices
from wq_tasks.task import Task
from wq_tasks.terrain.ground import Ground, Plane, Terrain, geometry

# A wheel sinks about a centimetre into this. `solmix` lets it prevail over the tyre's hardness.
_FOAM = {"solref": [0.1, 1], "solimp": [0.6, 0.8, 0.02, 0.5, 2], "solmix": 1e3}


@lru_cache(maxsize=4)
def physics_model(task: Task, terrain: Terrain) -> mujoco.MjModel:
    """Return the robot on the terrain, without what only rendering needs. Do not change it."""
    spec = task.robot.spec()
    spec.option.timestep = task.physics_dt_s
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_EULER
    for joint in task.robot.joints:
        spec.joint(joint.name).armature += joint.servo_armature(task.physics_dt_s)
    add_ground(spec, geometry(terrain))
    spec.compiler.discardvisual = True
    # One robot is one island, and looking for more costs a tenth of the step.
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND
    spec.memory = 2**24
    return spec.compile()


def variant(
    nominal: mujoco.MjModel, scratch: mujoco.MjData, robot: Robot, physics: Mapping[str, float]
) -> mujoco.MjModel:
    """Return a copy of `nominal` with these physical parameters."""
    model = copy.copy(nominal)
    model.geom_friction[model.geom_bodyid > 0, 0] = physics["physics.friction"]
    for tyre in map(model.geom, robot.right_tyres):
        tyre.friction[0] *= physics["physics.right_friction_scale"]
        tyre.size[0] *= physics["physics.right_radius_scale"]
        if tyre.type[0] == mujoco.mjtGeom.mjGEOM_MESH:
            mesh_vertices(model, tyre.id)[...] *= physics["physics.right_radius_scale"]

    base = model.body(robot.base_body)
    mass_ratio = 1 + physics["physics.added_mass_kg"] / base.mass[0]
    base.mass *= mass_ratio
    base.inertia *= mass_ratio
    base.ipos[0] += physics["physics.com_shift_m"]
    # A body's bounding volumes are stored relative to its centre of mass.
    first = model.body_bvhadr[base.id]
    volumes = model.bvh_aabb[first : first + model.body_bvhnum[base.id]]
    volumes[:, 3:] += abs(physics["physics.com_shift_m"])

    for column in (model.actuator_gainprm, model.actuator_biasprm, model.actuator_forcerange):
        column[: len(robot.joints)] *= physics["physics.motor_strength"]
    for column in (model.actuator_gainprm, model.actuator_biasprm):
        column[: len(robot.joints)] *= physics.get("physics.gain_scale", 1.0)
    mujoco.mj_setConst(model, scratch)
    return model


def add_ground(spec: mujoco.MjSpec, ground: Plane | Ground) -> None:
    def add(kind: mujoco.mjtGeom, **shape: object) -> None:
        # A contact takes the larger friction of its two surfaces, so with none here it has the
        # robot's.
        spec.worldbody.add_geom(type=kind, contype=0, conaffinity=1, friction=[0, 0, 0], **shape)

    if isinstance(ground, Plane):
        add(mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], quat=ground.quat)
        return
    floor = [0, 0, ground.floor_m]
    if ground.is_level:
        add(mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], pos=floor)
    else:
        spec.add_hfield(
            name="ground",
            size=[*ground.half_extent_m, np.ptp(ground.heights_m), 0.5],
            nrow=ground.heights_m.shape[1],
            ncol=ground.heights_m.shape[0],
            userdata=ground.heights_m.T.ravel(),
        )
        add(mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname="ground", pos=floor)
    for box, (centre, half_size) in zip(ground.boxes, ground.box_shapes(), strict=True):
        add(mujoco.mjtGeom.mjGEOM_BOX, pos=centre, size=half_size, **(_FOAM if box.soft else {}))

"""Builds MuJoCo models: the robot on its terrain, and physical variants of that."""

import copy
import itertools
from collections.abc import Mapping
from functools import lru_cache

import mujoco
import numpy as np

from wq_tasks.robots import Robot
from wq_tasks.robots.actuators import Joint, scale_actuators
from wq_tasks.robots.shapes import YIELDS, grips, mesh_vertices
from wq_tasks.sims.mujoco_contacts import add_contact_sensors
from wq_tasks.task import Task
from wq_tasks.terms.contacts import Touch
from wq_tasks.terrain.ground import Ground, Plane, Terrain, geometry

# A wheel sinks about a centimetre into this.
_FOAM = {"solref": [0.1, 1], "solimp": [0.6, 0.8, 0.02, 0.5, 2]}
# In MuJoCo 3 this lets it prevail over a usual tyre's hardness. In 4 only a pair does.
_PREVAILS = {"solmix": 1e3} if hasattr(mujoco.MjsGeom, "solmix") else {}
# The speed of the joint that paces speed limits. It is so fast that no joint's pull can change it.
PACE_M_S = 1e5
# The share of the impulse that a speed limit applies. The rest keeps the solver well conditioned.
SPEED_LIMIT_FIRMNESS = 0.999
# The keys that `variant` reads, with a robot's `loss_keys`. Rows that agree in these share a model.
VARIANT_KEYS = {
    f"physics.{name}"
    for name in (
        "friction",
        "right_friction_scale",
        "right_radius_scale",
        "added_mass_kg",
        "com_shift_m",
        "motor_strength",
        "gain_scale",
    )
}


@lru_cache(maxsize=4)
def physics_model(task: Task, terrain: Terrain, touches: tuple[Touch, ...] = ()) -> mujoco.MjModel:
    """Return the robot on the terrain, without what only rendering needs. Do not change it."""
    spec = physics_spec(task, terrain)
    if touches:
        add_contact_sensors(spec, task.robot, touches)
    return spec.compile()


def physics_spec(task: Task, terrain: Terrain) -> mujoco.MjSpec:
    spec = task.robot.spec()
    spec.option.timestep = task.physics_dt_s
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_EULER
    for joint in task.robot.joints:
        spec.joint(joint.name).armature += joint.servo_armature(task.physics_dt_s)
    if limited := [joint for joint in task.robot.joints if joint.speed_limit < np.inf]:
        _limit_speeds(spec, limited)
    add_ground(spec, geometry(terrain))
    # MuJoCo would discard a wing too.
    spec.compiler.discardvisual = not any(geom.fluid_ellipsoid for geom in spec.geoms)
    # One robot is one island, and looking for more costs a tenth of the step.
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND
    spec.memory = 2**24
    return spec


def _limit_speeds(spec: mujoco.MjSpec, joints: list[Joint]) -> None:
    """Have the solver hold these joints to their speed limits, which MuJoCo does not have.

    One more joint, the model's last, slides at `PACE_M_S`. A tendon is a joint's angle less that
    one's, scaled so that it lengthens only past the limit. It is always out of its range, with
    damping and no stiffness, so the solver lets it shorten but not lengthen.
    """
    pacer = spec.worldbody.add_body(mass=1e-9, inertia=[1e-9] * 3, ipos=[0, 0, 0], gravcomp=1)
    pacer.explicitinertial = True
    # A fresh default, since the model's own would apply otherwise.
    plain = mujoco.MjSpec().default
    pace = pacer.add_joint(plain, type=mujoco.mjtJoint.mjJNT_SLIDE, axis=[1, 0, 0], armature=1)
    pace.name = "speed_limit/pace"
    for joint, way in itertools.product(joints, (1, -1)):
        tendon = spec.add_tendon(plain, limited=True, range=[-3e9, -1e9])
        tendon.solref_limit = [0, -1 / spec.option.timestep]
        tendon.solimp_limit[:2] = SPEED_LIMIT_FIRMNESS
        tendon.wrap_joint(joint.name, way)
        tendon.wrap_joint(pace.name, -joint.speed_limit / PACE_M_S)


def variant(
    nominal: mujoco.MjModel, scratch: mujoco.MjData, robot: Robot, physics: Mapping[str, float]
) -> mujoco.MjModel:
    """Return a copy of `nominal` with these physical parameters."""
    model = copy.copy(nominal)
    own = model.geom_bodyid > 0
    model.geom_friction[own, 0] = physics["physics.friction"] * grips(model)[own]
    for tyre in map(model.geom, robot.right_tyres):
        tyre.friction[0] *= physics["physics.right_friction_scale"]
        tyre.size[0] *= physics["physics.right_radius_scale"]
        if tyre.type[0] == mujoco.mjtGeom.mjGEOM_MESH:
            mesh_vertices(model, tyre.id)[...] *= physics["physics.right_radius_scale"]
    if model.npair:
        sides = np.stack([model.pair_geom1, model.pair_geom2])
        on_foam = ~own[sides].all(0)
        model.pair_friction[on_foam, :2] = model.geom_friction[sides, 0].max(0)[on_foam, None]

    base = model.body(robot.base_body)
    mass_ratio = 1 + physics["physics.added_mass_kg"] / base.mass[0]
    base.mass *= mass_ratio
    base.inertia *= mass_ratio
    base.ipos[0] += physics["physics.com_shift_m"]
    # A body's bounding volumes are stored relative to its centre of mass.
    first = model.body_bvhadr[base.id]
    volumes = model.bvh_aabb[first : first + model.body_bvhnum[base.id]]
    volumes[:, 3:] += abs(physics["physics.com_shift_m"])

    strength, gain = physics["physics.motor_strength"], physics.get("physics.gain_scale", 1.0)
    scale_actuators(model, robot.joints, strength, gain)
    for joint in robot.varied_joints:
        dof, (armature, dry, viscous) = model.joint(joint.name).dofadr, joint.drawn_losses(physics)
        model.dof_armature[dof] += armature - joint.armature
        model.dof_frictionloss[dof], model.dof_damping[dof] = dry, viscous
    mujoco.mj_setConst(model, scratch)
    return model


def add_ground(spec: mujoco.MjSpec, ground: Plane | Ground) -> None:
    def add(kind: mujoco.mjtGeom, **shape: object) -> mujoco.MjsGeom:
        # A contact takes the larger friction of its two surfaces, so with none here it has the
        # robot's.
        return spec.worldbody.add_geom(
            type=kind, contype=0, conaffinity=1, friction=[0, 0, 0], **shape
        )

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
    hard = [
        geom
        for geom in spec.geoms
        if spec.numeric(YIELDS + geom.name) or (geom.contype & 1 and not _PREVAILS)
    ]
    for index, (box, (centre, half)) in enumerate(
        zip(ground.boxes, ground.box_shapes(), strict=True)
    ):
        softness = _FOAM | _PREVAILS if box.soft else {}
        block = add(mujoco.mjtGeom.mjGEOM_BOX, pos=centre, size=half, **softness)
        for number, geom in enumerate(hard if box.soft else []):
            block.name, geom.name = f"ground/foam_{index}", geom.name or f"on_foam_{number}"
            _pair_with_foam(spec, geom, block)


def _pair_with_foam(spec: mujoco.MjSpec, geom: mujoco.MjsGeom, foam: mujoco.MjsGeom) -> None:
    """Give a contact the foam's softness and the geom's friction, which no priority can do."""
    pair = spec.add_pair(geomname1=geom.name, geomname2=foam.name, solreffriction=[0, 0])
    pair.solref, pair.solimp, pair.margin, pair.gap = (
        foam.solref,
        foam.solimp,
        geom.margin,
        geom.gap,
    )
    pair.condim = geom.condim if geom.priority > foam.priority else max(geom.condim, foam.condim)
    pair.friction = geom.friction[[0, 0, 1, 2, 2]]

"""Builds MuJoCo models: the robot on its terrain, and physical variants of that."""

import copy
import itertools
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import mujoco
import numpy as np

from wq_tasks.env.seam import Physics
from wq_tasks.robots import Robot
from wq_tasks.robots.actuators import Joint, scale_actuators
from wq_tasks.robots.legs import legs_of
from wq_tasks.robots.shapes import YIELDS, grips, mesh_vertices
from wq_tasks.sims.masses import Masses, drawn_masses
from wq_tasks.sims.mujoco_contacts import add_contact_sensors
from wq_tasks.task import Task
from wq_tasks.terms.contacts import Touch
from wq_tasks.terrain.ground import Ground, Plane, Terrain, geometry
from wq_tasks.world import (
    COM_SHIFTS,
    GAIN_SCALES,
    LEG_FRICTION,
    TURNING_FRICTIONS,
    WEAK_KNEE,
    WRENCH,
    turning_friction_m,
)

# A wheel sinks about a centimetre into this.
FOAM = {"solref": [0.1, 1], "solimp": [0.6, 0.8, 0.02, 0.5, 2]}
# In MuJoCo 3 this lets it prevail over a usual tyre's hardness. In 4 only a pair does.
_PREVAILS = {"solmix": 1e3} if hasattr(mujoco.MjsGeom, "solmix") else {}
# A pair has two sliding frictions, a spinning one and two rolling ones.
_PAIR_FRICTION = [0, 0, 1, 2, 2]
# The speed of the joint that paces speed limits. It is so fast that no joint's pull can change it.
PACE_M_S = 1e5
# The share of the impulse that a speed limit applies. The rest keeps the solver well conditioned.
SPEED_LIMIT_FIRMNESS = 0.999
# The site at which a steady force and torque act, by an actuator for each axis.
_WRENCH_SITE = "steady_wrench"
# The keys that `variant` reads, by how they start. Rows that agree in these share a model.
_VARIANT_KEYS = (
    *WRENCH,
    *TURNING_FRICTIONS,
    *(f"physics.{name}" for name in COM_SHIFTS),
    *(f"physics.{name}_scale" for name in ("right_friction", "right_radius", "mass", "link_mass")),
    *GAIN_SCALES,
    *WEAK_KNEE,
    LEG_FRICTION,
    "physics.spring_scale",
    *(f"physics.{name}" for name in ("friction", "added_mass_kg", "motor_strength", "gain_scale")),
    *("physics.body.", "physics.joint."),
)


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
    if f"{WRENCH[0]}.low" in task.schema:
        _add_wrench(spec, task.robot)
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


def _add_wrench(spec: mujoco.MjSpec, robot: Robot) -> None:
    """Add six actuators whose whole force is their bias, after all others."""
    plain = mujoco.MjSpec().default
    spec.body(robot.base_body).add_site(plain, name=_WRENCH_SITE, pos=robot.base_com_b)
    for gear in np.eye(6):
        on_site = {"target": _WRENCH_SITE, "trntype": mujoco.mjtTrn.mjTRN_SITE, "gear": gear}
        spec.add_actuator(plain, biastype=mujoco.mjtBias.mjBIAS_AFFINE, **on_site)


def variants(
    nominal: mujoco.MjModel, scratch: mujoco.MjData, robot: Robot, physics: Physics
) -> list[mujoco.MjModel]:
    """Return a model for each row of `physics`."""
    read = {key: values for key, values in physics.items() if key.startswith(_VARIANT_KEYS)}
    if WEAK_KNEE[0] in read:
        # Sound robots share a model, whichever knee they have drawn.
        read[WEAK_KNEE[1]] = read[WEAK_KNEE[1]] * (read[WEAK_KNEE[0]] < 1)
    table = np.column_stack([*read.values()])
    _, firsts, which = np.unique(table, axis=0, return_index=True, return_inverse=True)
    pool = [
        variant(nominal, scratch, robot, {k: v[row] for k, v in read.items()}) for row in firsts
    ]
    return [pool[index] for index in which]


def variant(
    nominal: mujoco.MjModel, scratch: mujoco.MjData, robot: Robot, physics: Mapping[str, Any]
) -> mujoco.MjModel:
    """Return a copy of `nominal` with the physical parameters of one robot."""
    model = copy.copy(nominal)
    _vary_shapes(model, robot, physics)
    _vary_bodies(model, drawn_masses(robot, physics))
    _vary_joints(model, robot, physics)
    if WRENCH[0] in physics:
        model.actuator_biasprm[-6:, 0] = np.concatenate([physics[key] for key in WRENCH])
        model.site(_WRENCH_SITE).pos = model.body_ipos[1]
    mujoco.mj_setConst(model, scratch)
    return model


def _vary_shapes(model: mujoco.MjModel, robot: Robot, physics: Mapping[str, Any]) -> None:
    own = model.geom_bodyid > 0
    model.geom_friction[own, 0] = physics["physics.friction"] * grips(model)[own]
    for key in TURNING_FRICTIONS.keys() & physics.keys():
        scale = physics[key] / turning_friction_m(robot, key)
        model.geom_friction[own, TURNING_FRICTIONS[key][0]] *= scale
    for tyre in map(model.geom, robot.right_tyres):
        tyre.friction[0] *= physics["physics.right_friction_scale"]
        tyre.size[0] *= physics["physics.right_radius_scale"]
        if tyre.type[0] == mujoco.mjtGeom.mjGEOM_MESH:
            mesh_vertices(model, tyre.id)[...] *= physics["physics.right_radius_scale"]
    if model.npair:
        sides = np.stack([model.pair_geom1, model.pair_geom2])
        on_foam = ~own[sides].all(0)
        model.pair_friction[on_foam] = model.geom_friction[sides].max(0)[on_foam][:, _PAIR_FRICTION]


def _vary_bodies(model: mujoco.MjModel, masses: Masses) -> None:
    changed = (masses.added_kg != 0) | (masses.scale != 1) | masses.com_shift_m.any(-1)
    for index in np.flatnonzero(changed & (model.body_mass[1 : 1 + len(changed)] > 0)):
        body, (added_kg, scale, shift_m) = model.body(1 + index), (each[index] for each in masses)
        ratio = (1 + added_kg / body.mass[0]) * scale
        body.mass *= ratio
        body.inertia *= ratio
        body.ipos += shift_m
        # A body's bounding volumes are stored relative to its centre of mass.
        first = model.body_bvhadr[body.id]
        model.bvh_aabb[first : first + model.body_bvhnum[body.id], 3:] += np.linalg.norm(shift_m)


def _vary_joints(model: mujoco.MjModel, robot: Robot, physics: Mapping[str, Any]) -> None:
    joints = robot.joints
    if any(key in physics for key in GAIN_SCALES):
        stiffer, damper = (physics.get(key, np.ones(len(joints))) for key in GAIN_SCALES)
        for index, joint in enumerate(joints):
            by_drive = {"position": stiffer[index], "velocity": damper[index]}
            model.actuator_gainprm[index, 0] *= by_drive.get(joint.drive, 1)
            model.actuator_biasprm[index, 1] *= stiffer[index]
            model.actuator_biasprm[index, 2] += (1 - damper[index]) * joint.damping
    strength, gain = physics["physics.motor_strength"], physics.get("physics.gain_scale", 1.0)
    scale_actuators(model, joints, strength, gain)
    model.jnt_stiffness *= physics.get("physics.spring_scale", 1.0)
    for joint in robot.varied_joints:
        dof, (armature, dry, viscous) = model.joint(joint.name).dofadr, joint.drawn_losses(physics)
        model.dof_armature[dof] += armature - joint.armature
        model.dof_frictionloss[dof], model.dof_damping[dof] = dry, viscous
    if LEG_FRICTION in physics:
        dofs = [model.joint(joints[index].name).dofadr[0] for index in legs_of(robot).joints]
        model.dof_frictionloss[dofs] += physics[LEG_FRICTION]
    if WEAK_KNEE[0] in physics:
        share, which = (physics[key] for key in WEAK_KNEE)
        knee = model.joint(joints[legs_of(robot).knees[int(which)]].name).id
        its = model.actuator_trnid[:, 0] == knee
        its &= model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
        for column in (model.actuator_gainprm, model.actuator_biasprm, model.actuator_forcerange):
            column[its] *= share
        model.jnt_actfrcrange[knee] *= share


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
        softness = FOAM | _PREVAILS if box.soft else {}
        block = add(mujoco.mjtGeom.mjGEOM_BOX, pos=centre, size=half, **softness)
        if box.friction is not None:
            # By its priority a contact has this friction, even where the robot's is larger.
            block.priority = 1 + max(geom.priority for geom in spec.geoms)
            block.friction[0], block.condim = box.friction, 3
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
    pair.friction = geom.friction[_PAIR_FRICTION]

"""The parts of a MuJoCo model that do not reach Newton, or PhysX, as they are.

Each finder yields the engines that lack something, and a phrase that names it in the model.
"""

from collections.abc import Iterator

import mujoco
import numpy as np

from wq_tasks.robots.shapes import colliding
from wq_tasks.sims.self_contacts import are_neighbours, named_pairs, self_pairs

type Lacks = Iterator[tuple[tuple[str, ...], str]]

SELF_CONTACT = "self-contact"
_PHYSX, _BOTH = ("physx-5",), ("physx-5", "mujoco-warp")
_EQ, _GEOM = mujoco.mjtEq, mujoco.mjtGeom
# Under this, a gap or a margin is lost in how far any contact or equality gives.
_SLACK_M = 0.002
# An equality slower than this is meant as a spring. MuJoCo's default is 0.02.
_RIGID_S = 0.03
_LOST_ON_JOINTS = {
    mujoco.mjtJoint.mjJNT_BALL: ("ball", ("limited", "stiffness", "frictionloss")),
    mujoco.mjtJoint.mjJNT_FREE: ("free", ("stiffness", "frictionloss", "damping", "armature")),
}


def lacks(model: mujoco.MjModel) -> list[tuple[tuple[str, ...], str]]:
    finders = (_shapes, _self_contacts, _joints, _equalities, _tendons, _forces)
    return [found for finder in finders for found in finder(model)]


def has_fluid(model: mujoco.MjModel) -> bool:
    return bool(model.opt.density or model.opt.viscosity)


def acting_tendons(model: mujoco.MjModel) -> list[int]:
    """Return the tendons that exert a force. The others only measure or draw."""
    parts = ("stiffness", "damping", "frictionloss", "armature", "limited")
    return np.flatnonzero(np.any([getattr(model, f"tendon_{p}") for p in parts], 0)).tolist()


def anchors(model: mujoco.MjModel, equality: int) -> tuple[list[int], np.ndarray, np.ndarray]:
    """Return a connect's or weld's two bodies, and its frame in each: (2, 3) and wxyz (2, 4)."""
    ends = [int(model.eq_obj1id[equality]), int(model.eq_obj2id[equality])]
    if model.eq_objtype[equality] == mujoco.mjtObj.mjOBJ_SITE:
        return model.site_bodyid[ends].tolist(), model.site_pos[ends], model.site_quat[ends]
    data, quats = model.eq_data[equality], np.array([[1.0, 0, 0, 0]] * 2)
    if model.eq_type[equality] == _EQ.mjEQ_CONNECT:
        return ends, data[:6].reshape(2, 3), quats
    quats[0] = data[6:10]
    return ends, data[:6].reshape(2, 3)[::-1], quats


def _named(kind: str, name: str, index: int) -> str:
    return f"{kind} {name!r}" if name else f"{kind} number {index + 1}"


def _shape(model: mujoco.MjModel, geom: int) -> str:
    return _named("shape", model.geom(geom).name, geom)


def _shapes(model: mujoco.MjModel) -> Lacks:
    for geom in colliding(model):
        shape = _shape(model, geom)
        if _GEOM(model.geom_type[geom]) in (_GEOM.mjGEOM_HFIELD, _GEOM.mjGEOM_SDF):
            yield _BOTH, f"{shape}, a height field or a distance field"
        if model.geom_margin[geom] > _SLACK_M:
            yield _BOTH, f"the contact margin of {shape}, which is over {_SLACK_M * 1000:g} mm"
        for key in ("surfacevel", "adhesion"):
            if np.any(getattr(model, f"geom_{key}")[geom]):
                yield _BOTH, f"the {key} of {shape}"
        condim, (_, spinning, rolling) = model.geom_condim[geom], model.geom_friction[geom]
        if (condim > 3 and spinning) or (condim > 4 and rolling):
            yield _PHYSX, f"the spinning and rolling friction of {shape} (condim {condim})"


def _self_contacts(model: mujoco.MjModel) -> Lacks:
    def condim(pair: tuple[int, int]) -> int:
        return int(max((model.geom_priority[geom], model.geom_condim[geom]) for geom in pair)[1])

    def between(pair: tuple[int, int]) -> str:
        return f"between {_shape(model, pair[0])} and {_shape(model, pair[1])}"

    pairs = sorted(self_pairs(model))
    for geom in sorted({geom for pair in pairs for geom in pair} - set(colliding(model))):
        yield _BOTH, f"{SELF_CONTACT} of {_shape(model, geom)}, which passes through the ground"
    for pair in pairs:
        if are_neighbours(model, pair):
            yield _BOTH, f"{SELF_CONTACT} {between(pair)}, whose links are joined"
        if condim(pair) == 1:
            yield _PHYSX, f"{SELF_CONTACT} with no friction (condim 1) {between(pair)}"
    for index, pair in enumerate(named_pairs(model)):
        friction = model.pair_friction[index, :2] if model.pair_dim[index] > 1 else 1
        usual = model.pair_dim[index] == condim(pair) and np.allclose(friction, 1)
        if pair in pairs and (not usual or model.pair_margin[index] > _SLACK_M):
            yield _BOTH, f"{SELF_CONTACT} with its own friction, condim or margin {between(pair)}"


def _joints(model: mujoco.MjModel) -> Lacks:
    for joint in map(model.joint, range(model.njnt)):
        name = _named("joint", joint.name, joint.id)
        if model.jnt_actgravcomp[joint.id]:
            yield _BOTH, f"the actuatorgravcomp of {name}"
        kind, lost = _LOST_ON_JOINTS.get(mujoco.mjtJoint(joint.type[0]), ("", ()))
        for key in lost:
            if getattr(joint, key).any():
                yield _BOTH, f"the {key.replace('limited', 'range')} of {kind} {name}"


def _equalities(model: mujoco.MjModel) -> Lacks:
    data, followers = mujoco.MjData(model), set()
    mujoco.mj_kinematics(model, data)
    for index in np.flatnonzero(model.eq_active0).tolist():
        equality = model.equality(index)
        name, kind = _named("equality", equality.name, index), _EQ(equality.type[0])
        if not 0 < equality.solref[0] <= _RIGID_S:
            yield _PHYSX, f"the softness of {name} (solref)"
        if kind == _EQ.mjEQ_JOINT:
            follower = model.joint(equality.obj1id[0]).name
            if follower in followers:
                yield _BOTH, f"{name}, the second that joint {follower!r} follows"
            if equality.data[2:5].any():
                yield _PHYSX, f"{name}, by which joint {follower!r} follows a curve (polycoef)"
            followers.add(follower)
        elif kind in (_EQ.mjEQ_CONNECT, _EQ.mjEQ_WELD):
            bodies, points, _ = anchors(model, index)
            ends = data.xpos[bodies] + np.matvec(data.xmat[bodies].reshape(2, 3, 3), points)
            if 0 in bodies:
                yield _BOTH, f"{name}, which ties the robot to the world"
            elif kind == _EQ.mjEQ_CONNECT and np.linalg.norm(ends[0] - ends[1]) > _SLACK_M:
                yield _BOTH, f"{name}, whose sites are apart in the model's own pose"
            elif kind == _EQ.mjEQ_WELD and not equality.data[10]:
                yield _PHYSX, f"{name}, a weld that holds no torque (torquescale)"
        else:
            yield _BOTH, f"{name}, between tendons or in a flex"


def _tendons(model: mujoco.MjModel) -> Lacks:
    for index in acting_tendons(model):
        name = _named("tendon", model.tendon(index).name, index)
        if model.wrap_type[model.tendon_adr[index]] == mujoco.mjtWrap.mjWRAP_JOINT:
            yield _PHYSX, name
        else:
            yield _BOTH, f"spatial {name}"


def _forces(model: mujoco.MjModel) -> Lacks:
    if model.nflex or model.nplugin:
        yield _BOTH, "a flex or a plugin"
    for body in map(model.body, range(model.nbody)):
        name = _named("body", body.name, body.id)
        if model.body_gravcomp[body.id] not in (0, 1):
            yield _PHYSX, f"the gravcomp of {name}, which is neither 0 nor 1"
        if has_fluid(model) and (body.jntnum[0] > 1 or (body.id and not body.mass[0])):
            yield _BOTH, f"fluid drag on {name}, which has several joints or no mass"
    if has_fluid(model):
        yield _PHYSX, "fluid drag (the model's density and viscosity)"
        for geom in np.flatnonzero(model.geom_fluid[:, 0]).tolist():
            yield _BOTH, f"the fluidshape of {_shape(model, geom)}"

"""The same robot in the part of MJCF that survives conversion to USD.

There a link has one joint and some mass, a joint is at 0 in the model's pose, an equality is
between bodies, and a name is an identifier. Geom `i` of the robot's model is `shape_i`, and its
friction is its grip.
"""

import re
from collections.abc import Collection
from xml.etree import ElementTree

import mujoco
import numpy as np

from wq_tasks.robots import Robot
from wq_tasks.robots.shapes import colliding, grips
from wq_tasks.sims.abilities import acting_tendons, anchors

# Of the lightest link, for one that has no mass. PhysX would give it a kilogram.
_TOKEN_SHARE = 1e-3
_ELLIPSOID_VERTICES = 256
# In radians or metres: too little to matter, and more than float32 rounds by.
_PLAY = 1e-5


def usd_name(name: str) -> str:
    """Return what Isaac Lab calls a joint or a body."""
    return re.sub(r"\W|^\d", lambda match: f"_{ord(match[0]):x}_", name, flags=re.ASCII)


def rest_pose(robot: Robot) -> dict[str, float]:
    """Return all of Isaac Lab's joints in order, the robot's own first, and their default pose.

    A ball joint is three, the parts of a rotation vector.
    """
    model, plain = robot.model, mujoco.MjModel.from_xml_string(plain_xml(robot, "newton"))
    pose = {usd_name(j.name): j.default_pos - model.joint(j.name).qpos0[0] for j in robot.joints}
    for joint in map(plain.joint, range(plain.njnt)):
        if joint.type[0] == mujoco.mjtJoint.mjJNT_BALL:
            pose |= {f"{joint.name}:{axis}": 0.0 for axis in range(3)}
        elif joint.type[0] != mujoco.mjtJoint.mjJNT_FREE:
            # Isaac Lab refuses a pose that is past a limit, even by rounding.
            inside = joint.range + np.array([_PLAY, -_PLAY]) if joint.limited[0] else (None, None)
            pose[joint.name] = float(np.clip(pose.get(joint.name, 0.0), *inside))
    return pose


def plain_xml(robot: Robot, sim: str, pads: Collection[int] = ()) -> str:
    """Each geom of `pads` gets a body of its own, fixed to its link."""
    spec = robot.spec()
    twin = spec.copy()
    model = twin.compile()
    for kind, own, compiled in (
        ("body", spec.bodies, twin.bodies),
        ("joint", spec.joints, twin.joints),
    ):
        for element, other in zip(own, compiled, strict=True):
            element.name = element.name or f"{kind}_{other.id}"
    names = {body.id: own.name for own, body in zip(spec.bodies, twin.bodies, strict=True)}
    # Isaac Lab's actuators do the driving, and USD has its own way to say what collides.
    for kind in ("keys", "sensors", "actuators", "pairs", "excludes", "cameras", "lights"):
        for element in getattr(spec, kind):
            spec.delete(element)
    for index, equality in enumerate(spec.equalities):
        if not equality.active:
            spec.delete(equality)
        elif equality.type != mujoco.mjtEq.mjEQ_JOINT:
            _tie_bodies(equality, model, index, names)
        elif not equality.name2:
            # USD has no equality of one joint, but a range holds it as well.
            joint = spec.joint(equality.name1)
            joint.limited = True
            joint.range = joint.ref + equality.data[0] + np.array([-2, 2]) * _PLAY
            joint.solref_limit, joint.solimp_limit = equality.solref, equality.solimp
            spec.delete(equality)
        elif sim != "newton":
            # PhysX reads the ratio of a slide to a hinge in degrees, and Newton in radians.
            ends = model.jnt_type[[model.eq_obj1id[index], model.eq_obj2id[index]]]
            follower, leader = np.where(ends == mujoco.mjtJoint.mjJNT_HINGE, 180 / np.pi, 1)
            equality.data[1] *= follower / leader
    _zero_joints(spec, model)
    for site in spec.sites:
        spec.delete(site)
    for geom, compiled in zip(spec.geoms, twin.geoms, strict=True):
        _make_plain(spec, geom, model, compiled.id)
    spec.modelname, spec.body(robot.base_body).pos = "robot", [0, 0, 0]

    root = ElementTree.fromstring(spec.to_xml())
    for body in root.findall("worldbody//body"):
        _split(body, model)
    for geom in pads:
        (pad,) = root.findall(f"worldbody//geom[@name='shape_{geom}']")
        pad[:] = [_token_inertial(model), ElementTree.Element("geom", pad.attrib)]
        pad.tag, pad.attrib = "body", {"name": f"pad_of_shape_{geom}"}
    if model.njnt == 1:
        # Isaac Lab needs a joint. This link is too small for the air to drag.
        idler = ElementTree.SubElement(root.findall("worldbody//body")[0], "body", name="idler")
        ElementTree.SubElement(idler, "joint", name="idler", armature="1e-3")
        idler.append(_token_inertial(model))
        idler[-1].set("diaginertia", "1e-9 1e-9 1e-9")
    for element in root.iter():
        named = ["name"] * (element.tag in ("body", "joint"))
        for key in {*named, "joint", "joint1", "joint2", "body1", "body2"} & set(element.attrib):
            element.set(key, usd_name(element.attrib[key]))
    return ElementTree.tostring(root, "unicode")


def _tie_bodies(
    equality: mujoco.MjsEquality, model: mujoco.MjModel, index: int, names: dict[int, str]
) -> None:
    bodies, points, quats = anchors(model, index)
    equality.objtype = mujoco.mjtObj.mjOBJ_BODY
    equality.name1, equality.name2 = (names[body] for body in bodies)
    if equality.type == mujoco.mjtEq.mjEQ_CONNECT:
        equality.data[:3] = points[0]
        return
    # The converter and MuJoCo agree on a weld only if its anchor is the second body's origin.
    turn, arm = np.zeros(4), np.zeros(3)
    mujoco.mju_mulQuat(turn, quats[0], quats[1] * [1, -1, -1, -1])
    mujoco.mju_rotVecQuat(arm, points[1].copy(), turn)
    equality.data[:10] = [0, 0, 0, *(points[0] - arm), *turn]


def _zero_joints(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """Count each joint from its `ref`, and each tendon's length likewise."""
    for joint in spec.joints:
        if joint.range.any():
            joint.range -= joint.ref
        joint.springref, joint.ref = joint.springref - joint.ref, 0
    for index, tendon in enumerate(spec.tendons):
        if index not in acting_tendons(model):
            spec.delete(tendon)
            continue
        tendon.limited = bool(model.tendon_limited[index])
        tendon.range = model.tendon_range[index] - model.tendon_length0[index]
        tendon.springlength = model.tendon_lengthspring[index] - model.tendon_length0[index]


def _make_plain(
    spec: mujoco.MjSpec, geom: mujoco.MjsGeom, model: mujoco.MjModel, index: int
) -> None:
    if index not in colliding(model):
        # Shapes that are only for show slow Isaac Lab's cloning.
        spec.delete(geom)
        return
    geom.name, geom.friction[0] = f"shape_{index}", grips(model)[index]
    _blend_with_ground(geom, spec.default.geom)
    if geom.type == mujoco.mjtGeom.mjGEOM_ELLIPSOID:
        # The converter leaves ellipsoids out. This spiral covers a sphere evenly.
        z = np.linspace(-1, 1, _ELLIPSOID_VERTICES)
        xy = np.sqrt(1 - z**2) * np.exp(1j * np.pi * (3 - 5**0.5) * np.arange(len(z)))
        vertices = np.c_[xy.real, xy.imag, z] * model.geom_size[index]
        mesh = spec.add_mesh(name=geom.name, uservert=vertices.ravel())
        mesh.scale, geom.type, geom.meshname = [1, 1, 1], mujoco.mjtGeom.mjGEOM_MESH, mesh.name
        geom.fromto, geom.alt.type = [np.nan] * 6, mujoco.mjtOrientation.mjORIENTATION_QUAT
        geom.pos, geom.quat = model.geom_pos[index], model.geom_quat[index]


def _blend_with_ground(geom: mujoco.MjsGeom, ground: mujoco.MjsGeom) -> None:
    """Give a shape the softness of its contact with MuJoCo's ground, and let that prevail.

    That ground is the model's default geom, whereas Newton's is the stock one.
    """
    stock = mujoco.MjSpec().default.geom
    geom.priority -= ground.priority
    if geom.priority or np.array_equal(*(np.r_[g.solref, g.solimp] for g in (ground, stock))):
        return
    weights, solrefs = (geom.solmix, ground.solmix), np.array([geom.solref, ground.solref])
    geom.solref = np.average(solrefs, 0, weights) if solrefs.min() > 0 else solrefs.min(0)
    geom.solimp = np.average([geom.solimp, ground.solimp], 0, weights)
    geom.solmix *= 1e3


def _split(body: ElementTree.Element, model: mujoco.MjModel) -> None:
    """Make a body with several joints a chain of links, of which the last is the body itself."""
    for joint in body.findall("joint")[:-1]:
        inner = ElementTree.Element("body", name=body.attrib["name"])
        inner[:], body[:] = [child for child in body if child is not joint], [joint, inner]
        body.set("name", f"{joint.attrib['name']}_link")
        body.insert(0, _token_inertial(model))
        if gravcomp := body.attrib.pop("gravcomp", None):
            inner.set("gravcomp", gravcomp)
        body = inner
    inertial = body.find("inertial")
    if inertial is not None and not float(inertial.attrib["mass"]):
        inertial.attrib = _token_inertial(model).attrib


def _token_inertial(model: mujoco.MjModel) -> ElementTree.Element:
    lightest = np.where(model.body_mass > 0, model.body_mass, np.inf).argmin()
    mass, inertia = model.body_mass[lightest], model.body_inertia[lightest].max()
    moments = " ".join([str(_TOKEN_SHARE * inertia)] * 3)
    return ElementTree.Element(
        "inertial", pos="0 0 0", mass=str(_TOKEN_SHARE * mass), diaginertia=moments
    )

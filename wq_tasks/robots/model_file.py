"""From a user's MJCF or URDF to one self-contained text that holds the bare robot.

That text travels to other machines and into run folders, and MuJoCo keeps a copy of its model for
each physical variant, so everything that only rendering needs is left out.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np

from wq_common.errors import WqError
from wq_tasks.robots.shapes import mesh_vertices

# A tyre's rim is then round to a few parts in ten thousand.
_MOST_HULL_VERTICES = 256
_MOST_BASE_TILT_DEG = 30
_FREE, _MESH = mujoco.mjtJoint.mjJNT_FREE, mujoco.mjtGeom.mjGEOM_MESH
_ONE_AXIS = (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)


@contextmanager
def mujoco_errors() -> Iterator[None]:
    # MuJoCo's own handler would litter the current folder.
    mujoco.set_mju_user_warning(lambda message: None)
    try:
        yield
    except (ValueError, mujoco.FatalError) as error:
        raise WqError(" ".join(str(error).removeprefix("Error: ").split())) from None


def read_spec(path: Path) -> mujoco.MjSpec:
    if not path.is_file():
        raise WqError("the file is missing")
    if path.suffix == ".xacro":
        raise WqError("it is a template; `xacro` turns it into a URDF")
    if path.suffix in (".xml", ".urdf"):
        spec = mujoco.MjSpec.from_file(str(path))
    else:
        # MuJoCo opens no other name, such as `.mjcf`.
        spec = mujoco.MjSpec.from_string(path.read_text("utf-8-sig"))
        spec.modelfiledir = str(path.absolute().parent)
    for mesh in spec.meshes:
        mesh.file = _in_package(mesh.file, path)
    return spec


def open_model(path: Path) -> mujoco.MjSpec:
    """Return the file's robot alone: floating, with no actuators, and colliding with our ground."""
    spec = read_spec(path)
    base = _floating_base(spec)
    own = {geom.name for geom in base.find_all("geom")} | {""}
    scenery = [geom for geom in spec.geoms if geom.name not in own] + list(spec.worldbody.geoms)
    _collide_with_ground(spec, base, scenery)
    _keep_effort_limits(spec)
    world = spec.worldbody
    for element in (*spec.keys, *spec.sensors, *spec.actuators, *spec.lights, *spec.cameras):
        spec.delete(element)
    for element in (*world.geoms, *(body for body in world.bodies if body != base)):
        spec.delete(element)
    for field in spec.hfields:
        spec.delete(field)
    return spec


def bare_xml(path: Path) -> str:
    """Return the robot as MJCF that names no other file. Meshes that collide become their hulls."""
    with mujoco_errors():
        spec = open_model(path)
        # Compiling ties a spec to assets that are about to go, so a twin is compiled.
        spec.compiler.discardvisual = spec.compiler.fusestatic = False
        twin = spec.copy()
        model = twin.compile()
        if np.linalg.norm(model.body_quat[1, 1:3]) > np.sin(np.radians(_MOST_BASE_TILT_DEG) / 2):
            raise WqError("its base is turned over; the base's own axes must be x ahead and z up")
        data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, data)
        for body, compiled in zip(spec.bodies[1:], twin.bodies[1:], strict=True):
            _gather_mass(body, model, data, compiled.id)
        spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
        spec.meshdir = spec.texturedir = spec.comment = ""
        assets = [*spec.meshes, *spec.materials, *spec.textures, *spec.skins]
        paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
        for geom, compiled in zip(spec.geoms, twin.geoms, strict=True):
            if geom.contype or geom.conaffinity or geom.name in paired:
                _make_plain(spec, model, geom, compiled.id)
            else:
                spec.delete(geom)
        for element in (*spec.geoms, *spec.sites, *spec.tendons):
            element.material = ""
        for asset in assets:
            spec.delete(asset)
        root = ElementTree.fromstring(spec.to_xml())
    # A spec offers no way to list its default classes, which still name the assets.
    for default in root.iterfind("default//*"):
        default.attrib.pop("material", None)
        default.attrib.pop("mesh", None)
    _dissolve_fixed_links(root, model)
    return ElementTree.tostring(root, "unicode")


def _dissolve_fixed_links(root: ElementTree.Element, model: mujoco.MjModel) -> None:
    """Turn the links that have given up their mass into frames, which every engine can take."""
    constrained = {name for each in root.iterfind("equality/*") for name in each.attrib.values()}
    merged_into = {}
    for body in root.findall("worldbody//body"):
        if body.find("joint") is None and body.get("name") not in constrained:
            body.tag = "frame"
            body[:] = [child for child in body if child.tag != "inertial"]
            body.attrib = {
                k: v for k, v in body.items() if k in ("name", "childclass", "pos", "quat")
            }
            if name := body.get("name"):
                merged_into[name] = model.body(model.body(name).weldid[0]).name
    for exclude in root.iterfind("contact/exclude"):
        exclude.attrib = {key: merged_into.get(name, name) for key, name in exclude.items()}


def _in_package(file: str, model: Path) -> str:
    """Return a ROS `package://name/...` as a path, by looking in the folders above the model."""
    if not file.startswith("package://"):
        return file.removeprefix("file://")
    package, _, inside = file.removeprefix("package://").partition("/")
    places = (up / name / inside for up in model.resolve().parents for name in (package, ""))
    return str(next((place for place in places if place.is_file()), file))


def _floating_base(spec: mujoco.MjSpec) -> mujoco.MjsBody:
    """Return the body at the top of the largest tree, and make sure that it floats."""
    if not spec.worldbody.bodies:
        raise WqError("it holds no robot")
    base = max(spec.worldbody.bodies, key=lambda body: len(body.find_all("joint")))
    if not base.joints:
        base.add_freejoint()
    for joint in base.find_all("joint"):
        if joint.type not in ((_FREE,) if joint.parent == base else _ONE_AXIS):
            raise WqError(
                f"joint {joint.name!r} is not supported: the base must float, and every other "
                "joint must be a hinge or a slide"
            )
        if joint.parent != base and not joint.name:
            raise WqError(f"a joint of body {joint.parent.name!r} has no name")
    base.name = base.name or "base"
    return base


def _collide_with_ground(
    spec: mujoco.MjSpec, base: mujoco.MjsBody, scenery: list[mujoco.MjsGeom]
) -> None:
    """Give our ground the first collision bit, on whatever could touch the model's own floor."""
    outside, paired = {geom.name for geom in scenery} - {""}, set()
    for pair in spec.pairs:
        if outside & (names := {pair.geomname1, pair.geomname2}):
            paired |= names
            spec.delete(pair)
    floors = [
        (geom.contype, geom.conaffinity) for geom in scenery if geom.contype | geom.conaffinity
    ]
    if not floors and not paired:
        floors = [(-1, -1)]
    for geom in base.find_all("geom"):
        meets = any(geom.contype & affinity or geom.conaffinity & kind for kind, affinity in floors)
        geom.contype = (geom.contype % 2**30) << 1 | (meets or geom.name in paired)
        geom.conaffinity = (geom.conaffinity % 2**30) << 1


def _keep_effort_limits(spec: mujoco.MjSpec) -> None:
    """Move each actuator's torque limit to its joint."""
    for actuator in spec.actuators:
        if actuator.trntype != mujoco.mjtTrn.mjTRN_JOINT:
            raise WqError(f"actuator {actuator.name!r} drives something other than one joint")
        joint, gear = spec.joint(actuator.target), actuator.gear[0]
        if joint is None:
            raise WqError(f"actuator {actuator.name!r} drives no joint of the model")
        is_motor = actuator.biastype == mujoco.mjtBias.mjBIAS_NONE
        ranges = [joint.actfrcrange, gear * actuator.forcerange]
        ranges += [gear * actuator.gainprm[0] * actuator.ctrlrange] * is_motor
        if limits := [abs(ends).max() for ends in ranges if ends.any()]:
            joint.actfrcrange = [-min(limits), min(limits)]


def _gather_mass(
    body: mujoco.MjsBody, model: mujoco.MjModel, data: mujoco.MjData, index: int
) -> None:
    """Give a body the mass of all that is fixed to it, and none if it is itself fixed.

    The top link is often a massless frame, while payloads and speeds need the whole base.
    """
    parts = (model.body_weldid == index) & (model.body_mass > 0)
    mass, frame = model.body_mass[parts], data.xmat[index].reshape(3, 3)
    body.explicitinertial, body.fullinertia = True, [np.nan] * 6
    body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    body.mass, body.inertia, body.ipos, body.iquat = mass.sum(), [0] * 3, [0] * 3, [1, 0, 0, 0]
    if not parts.any():
        return
    centres = (data.xipos[parts] - data.xpos[index]) @ frame
    body.ipos = mass @ centres / mass.sum()
    arms, axes = centres - body.ipos, frame.T @ data.ximat[parts].reshape(-1, 3, 3)
    spread = arms.T * mass @ arms
    tensor = np.einsum("bij,bj,bkj->ik", axes, model.body_inertia[parts], axes)
    tensor += np.trace(spread) * np.eye(3) - spread
    body.fullinertia = tensor[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]].round(12)


def _make_plain(
    spec: mujoco.MjSpec, model: mujoco.MjModel, geom: mujoco.MjsGeom, index: int
) -> None:
    """Name a collision shape, make it visible, and free it of every file."""
    from scipy.spatial import ConvexHull

    geom.name, geom.group, geom.rgba = geom.name or f"shape_{index}", 0, [0.6, 0.62, 0.66, 1]
    if not geom.meshname:
        return
    geom.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    geom.pos, geom.quat = model.geom_pos[index], model.geom_quat[index]
    geom.meshname, geom.size = "", model.geom_size[index]
    if geom.type == _MESH:
        vertices = mesh_vertices(model, index)
        hull = ConvexHull(vertices, qhull_options=f"Qt TA{_MOST_HULL_VERTICES - 4}")
        # One mesh to a geom, so that one tyre can shrink alone.
        mesh = spec.add_mesh(name=f"hull_{index}", uservert=vertices[hull.vertices].ravel())
        mesh.scale, mesh.inertia = [1, 1, 1], mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
        geom.meshname = mesh.name

"""A URDF as ROS defines it. MuJoCo's reader skips much in silence, and misreads some."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from wq_common.errors import WqError, blaming, unknown
from wq_tasks.robots.reading import HUGE, NO_SPEED_LIMIT, Remarks, by_direction, listed
from wq_tasks.robots.reading.document import MOST_BODIES, MOST_LEVELS
from wq_tasks.robots.shapes import SPEED_LIMIT

_ONE_AXIS = ("revolute", "continuous", "prismatic")
_MOMENTS = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
# The attributes and children that are carried over, or that change no motion.
_KNOWN = {
    "link": "name type inertial collision visual contact",
    "inertial": "origin mass inertia",
    "origin": "xyz rpy",
    "mass": "value",
    "inertia": " ".join(_MOMENTS),
    "collision": "name origin geometry material",
    "geometry": "box cylinder sphere capsule mesh",
    "box": "size",
    "cylinder": "radius length",
    "capsule": "radius length",
    "sphere": "radius",
    "mesh": "filename scale",
    "contact": "lateral_friction",
    "joint": "name type dont_collapse origin parent child axis limit dynamics mimic calibration",
    "parent": "link",
    "child": "link",
    "axis": "xyz",
    "limit": "lower upper effort velocity",
    "dynamics": "damping friction",
    "mimic": "joint multiplier offset",
    "mujoco": "compiler option size",
    "gazebo": "reference material visual sensor light mu1 mu2 preserveFixedJoint "
    "disableFixedJointLumping provideFeedback",
    "robot": "name version link joint material sensor gazebo mujoco transmission ros2_control",
}
# MuJoCo's default gives way under a load, and a gear does not.
_RIGID = {"solref": [0.01, 1], "solimp": [0.99, 0.999, 0.001, 0.5, 2]}


def read_urdf(root: Element, path: Path, remarks: Remarks) -> mujoco.MjSpec:
    """Return the robot. `root` is changed, so that MuJoCo reads it rightly."""
    joints = {joint.get("name", ""): joint for joint in root.iterfind("joint")}
    _require_tree(root)
    for origin in root.iterfind(".//origin[@quat_xyzw]"):
        turn = Rotation.from_quat(_numbers(origin, "quat_xyzw", 0, 0, 0, 1))
        origin.set("rpy", " ".join(map(str, turn.as_euler("xyz", suppress_warnings=True))))
        del origin.attrib["quat_xyzw"]
    _account(root, remarks)
    for inertial in root.iterfind("link/inertial"):
        _turn_inertia(inertial)
    _free_the_root(root)
    locked = _settle_limits(joints, remarks)
    files = _tell_meshes_apart(root)

    spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, "unicode"))
    # MuJoCo 4 makes a soft equality of each <mimic>, and MuJoCo 3 none.
    for equality in spec.equalities:
        spec.delete(equality)
    for mesh in spec.meshes:
        file = files[mesh.file].replace("\\", "/")
        file = file.rpartition("/")[2] if spec.strippath else file
        mesh.file = _in_package(file, path, path.absolute().parent / spec.meshdir)
    if len(tops := spec.worldbody.bodies) > 1:
        remarks.todo.append(
            f"No joint joins {listed(top.name for top in tops)}, so only one is kept"
        )
    _leave_massless(spec, remarks)
    _add_friction(spec, root, remarks)
    for name, joint in joints.items():
        if joint.get("type") in _ONE_AXIS:
            with blaming(f"joint {name!r}"):
                _add_ties(spec, name, joints, locked.get(name))
                if speed := _numbers(joint.find("limit"), "velocity", 0)[0]:
                    spec.add_numeric(name=SPEED_LIMIT + name, data=[speed], size=1)
    if spec.numerics:
        remarks.notes.append(
            "The URDF's velocity limits are hard limits, unless robot.speed_limit gives others."
        )
    return spec


def _numbers(element: Element | None, key: str, *default: float) -> list[float]:
    """Return an attribute's numbers, or with no key, those of the element's text."""
    if element is None or not (text := element.get(key) if key else element.text):
        return list(default)
    try:
        return [float(word) for word, _ in zip(text.split(), default, strict=True)]
    except ValueError:
        raise WqError(f"<{element.tag}> has {text!r} for {len(default)} number(s)") from None


def _link(joint: Element, end: str) -> str:
    found = joint.find(end)
    return "" if found is None else found.get("link", "")


def _require_tree(root: Element) -> None:
    if len(root.findall("link")) > MOST_BODIES:
        raise WqError(f"it has more than {MOST_BODIES:,} links")
    parents = {_link(joint, "child"): _link(joint, "parent") for joint in root.iterfind("joint")}
    for name in filter(None, parents):
        link = name
        for _ in range(MOST_LEVELS):
            link = parents.get(link, "") if link else ""
        if link:
            raise WqError(f"link {name!r} is in a loop of joints, or over {MOST_LEVELS} deep")


def _account(root: Element, remarks: Remarks) -> None:
    """Name all that is not carried over."""
    owners = defaultdict(list)
    for part, owner in _unknown_parts(root, ""):
        owners[part].append(owner)
    for part, names in owners.items():
        where = f" (of {listed(filter(None, names))})" * any(names)
        remarks.todo.append(
            f"The URDF's {part}{where} is not carried over. See whether the trainer used it"
        )
    drives = [*root.iterfind("transmission"), *root.iterfind("ros2_control")]
    geared = [
        drive.get("name", "")
        for drive in drives
        for part in drive.iter()
        if (
            "reduction" in part.tag.lower() and not re.fullmatch(r"\s*1(\.0*)?\s*", part.text or "")
        )
        or (part.tag == "transmission" and len(part.findall("joint")) > 1)
        or part.get("name") == "mimic"
    ]
    if geared:
        remarks.todo.append(
            f"The gears or couplings in {listed(geared)} are not carried over. Give gains, limits "
            "and actions as they are at the joints"
        )
    driven = {joint.get("name") for drive in drives for joint in drive.iter("joint")}
    idle = [
        joint.get("name", "")
        for joint in root.iterfind("joint")
        if joint.get("type") in _ONE_AXIS and joint.find("mimic") is None
        if joint.get("name") not in driven
    ]
    if driven and idle:
        remarks.todo.append(
            f"No transmission drives {listed(idle)}. A passive joint takes no action and no gains"
        )


def _unknown_parts(element: Element, owner: str) -> Iterator[tuple[str, str]]:
    """Yield each part that is not known, with the link or joint that it belongs to."""
    known = _KNOWN[element.tag].split()
    for key in element.attrib:
        if key not in known and not key.startswith(("xmlns", "xsi:")):
            yield f"<{element.tag} {key}>", owner
    for child in element:
        name = owner or child.get("reference") or child.get("name", "")
        # Gazebo's friction is read only where it names its link.
        if child.tag not in known or (child.tag in ("mu1", "mu2") and not owner):
            yield f"<{element.tag}><{child.tag}>", name
        elif child.tag in _KNOWN:
            yield from _unknown_parts(child, name)


def _turn_inertia(inertial: Element) -> None:
    """State a tensor in its link's axes, since MuJoCo drops the rotation of its origin."""
    origin, inertia = inertial.find("origin"), inertial.find("inertia")
    angles = _numbers(origin, "rpy", 0, 0, 0)
    if origin is not None and inertia is not None and any(angles):
        turn = Rotation.from_euler("xyz", angles).as_matrix()
        moments = np.ravel([_numbers(inertia, key, 0) for key in _MOMENTS])
        tensor = turn @ moments[[[0, 3, 4], [3, 1, 5], [4, 5, 2]],] @ turn.T
        for key in _MOMENTS:
            inertia.set(key, str(tensor["xyz".index(key[1]), "xyz".index(key[2])]))
        del origin.attrib["rpy"]


def _free_the_root(root: Element) -> None:
    """Make the world of an empty link from which the robot floats, whatever its name."""
    children = {_link(joint, "child") for joint in root.iterfind("joint")}
    for link in root.iterfind("link"):
        hung = [j for j in root.iterfind("joint") if _link(j, "parent") == link.get("name")]
        if link.get("name") not in children and [j.get("type") for j in hung] == ["floating"]:
            link[:], link.attrib = [], {"name": "world"}
            hung[0].findall("parent")[0].set("link", "world")
            return


def _settle_limits(joints: dict[str, Element], remarks: Remarks) -> dict[str, float]:
    """Give each joint the limits that URDF gives it, and return those with no room, and where."""
    locked, unclear = {}, []
    for name, joint in joints.items():
        limit = joint.find("limit")
        if limit is None or joint.get("type") not in _ONE_AXIS:
            continue
        low, high = (_numbers(limit, end, 0)[0] for end in ("lower", "upper"))
        # Files say "no limit" with 0, Gazebo's -1, or the largest number that their exporter has.
        bounds = {key: _numbers(limit, key, 0)[0] for key in ("effort", "velocity")}
        limit.attrib = {key: str(min(x, HUGE)) for key, x in bounds.items() if x > 0}
        if bounds["velocity"] >= NO_SPEED_LIMIT:
            del limit.attrib["velocity"]
        if joint.get("type") == "continuous":
            continue
        if low < high:
            limit.attrib |= {"lower": str(low), "upper": str(high)}
        elif low == high != 0:
            locked[name] = low
        else:
            unclear.append(name)
    if unclear:
        remarks.todo.append(
            f"The limits of {listed(unclear)} are empty or reversed, and are taken to mean none. "
            "If the trainer held such a joint still, make it `fixed`"
        )
    return locked


def _tell_meshes_apart(root: Element) -> dict[str, str]:
    """Rename each mesh, and return its file by that name. MuJoCo confuses files of one stem."""
    names: dict[tuple[str, str], str] = {}
    for mesh in root.iterfind("link/*/geometry/mesh[@filename]"):
        key = mesh.attrib["filename"], mesh.get("scale", "")
        mesh.set("filename", names.setdefault(key, f"mesh_{len(names)}.stl"))
    return {name: file for (file, _), name in names.items()}


def _in_package(file: str, model: Path, start: Path) -> str:
    """Return a ROS `package://name/...` as a path from `start`, by looking above the model."""
    scheme, _, rest = file.partition("://")
    if scheme not in ("package", "model"):
        return file.removeprefix("file://")
    package, _, inside = rest.partition("/")
    places = (up / name / inside for up in model.resolve().parents for name in (package, ""))
    return next((os.path.relpath(place, start) for place in places if place.is_file()), file)


def _leave_massless(spec: mujoco.MjSpec, remarks: Remarks) -> None:
    """Give no mass to a link that states none, where MuJoCo would fill its shapes with water."""
    if spec.compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE:
        return
    hollow = [
        body
        for body in spec.bodies[1:]
        if not body.explicitinertial and any(geom.contype for geom in body.geoms)
    ]
    for body in hollow:
        body.explicitinertial, body.ipos = True, [0, 0, 0]
    if hollow:
        remarks.todo.append(
            f"Links with no <inertial> have no mass here: {listed(b.name for b in hollow)}. Some "
            "importers guess one from the shapes. If the trainer's did, write it into the URDF"
        )


def _add_friction(spec: mujoco.MjSpec, root: Element, remarks: Remarks) -> None:
    """Carry over Gazebo's and Bullet's coefficients, where they are lower than the ground's."""
    given: dict[str, list[float]] = defaultdict(list)
    for link in root.iterfind("link"):
        for friction in link.iterfind("contact/lateral_friction"):
            given[link.get("name", "")] += _numbers(friction, "value", 1)
    for gazebo in root.iterfind("gazebo[@reference]"):
        for friction in (*gazebo.iterfind("mu1"), *gazebo.iterfind("mu2")):
            value = _numbers(friction, "value" * ("value" in friction.attrib), 1)
            given[gazebo.attrib["reference"]] += value
    for name, values in given.items():
        low, high = np.clip([min(values), max(values)], 0, 1)
        geoms = body.geoms if (body := spec.body(name)) else []
        if geoms and low < high:
            remarks.todo.append(by_direction(name, low, high))
        for geom in geoms if high < 1 else []:
            geom.friction[0], geom.priority = high, 1


def _add_ties(
    spec: mujoco.MjSpec, name: str, joints: dict[str, Element], locked_at: float | None
) -> None:
    """Make an equality of a joint's `<mimic>`, or of limits that leave it no room."""
    mimic, leader, terms = joints[name].find("mimic"), "", [locked_at or 0.0]
    if mimic is not None:
        leader, others = mimic.get("joint", ""), [other for other in joints if other != name]
        if leader not in others:
            raise unknown("joint to mimic", leader, others)
        terms = [*_numbers(mimic, "offset", 0), *_numbers(mimic, "multiplier", 1)]
    elif locked_at is None:
        return
    moves = leader and joints[leader].get("type") != "fixed"
    tie = spec.add_equality(
        type=mujoco.mjtEq.mjEQ_JOINT, objtype=mujoco.mjtObj.mjOBJ_JOINT, **_RIGID
    )
    tie.name1, tie.name2 = name, leader if moves else ""
    tie.data = np.pad(terms, (0, len(tie.data) - len(terms)))

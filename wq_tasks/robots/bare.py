"""From a user's MJCF or URDF to one self-contained text that holds the bare robot.

That text travels to other machines and into run folders, and MuJoCo keeps a copy of its model for
each physical variant, so everything that only rendering needs is left out.
"""

from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np

from wq_common.errors import WqError
from wq_tasks.robots.model_file import Edit, Reading, mujoco_errors, read_model
from wq_tasks.robots.reading.inertia import Tensors, nearest_solid
from wq_tasks.robots.reading.meshes import acting_geoms
from wq_tasks.robots.shapes import Points, mesh_vertices

# A tyre's rim is then round to a few parts in ten thousand.
_MOST_HULL_VERTICES = 256
_MOST_BASE_TILT_DEG = 30


def bare_xml(path: Path, edit: Edit = None) -> str:
    """Return the robot as MJCF that names no other file. Meshes that collide become their hulls."""
    return make_bare(read_model(path, edit))


@mujoco_errors()
def make_bare(reading: Reading) -> str:
    """Return `bare_xml` of a file that has been read. This uses up its spec."""
    spec = reading.spec
    # Compiling ties a spec to assets that are about to go, so a twin is compiled.
    twin = spec.copy()
    model = twin.compile()
    if np.linalg.norm(model.body_quat[1, 1:3]) > np.sin(np.radians(_MOST_BASE_TILT_DEG) / 2):
        raise WqError("its base is turned over; the base's own axes must be x ahead and z up")
    bodies = {compiled.id: body for body, compiled in zip(spec.bodies, twin.bodies, strict=True)}
    apart = _merge_masses(bodies, model, reading.withheld)
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    spec.meshdir = spec.texturedir = spec.comment = ""
    meshes, acting = spec.meshes, acting_geoms(spec)
    for geom, compiled in zip(spec.geoms, twin.geoms, strict=True):
        if geom in acting:
            _make_plain(spec, model, geom, compiled.id)
        else:
            spec.delete(geom)
    for mesh in meshes:
        spec.delete(mesh)
    for (geom, kind), value in reading.marks.items():
        if not spec.numeric(kind + geom.name):
            spec.add_numeric(name=kind + geom.name, data=[value], size=1)
    root = ElementTree.fromstring(spec.to_xml())
    # Only MuJoCo 4 writes this, and the text decides the robot's id.
    for compiler in root.iterfind("compiler"):
        compiler.attrib.pop("inertiafromgeom", None)
    # A spec offers no way to list its default classes, which still name the assets.
    for default in root.iterfind("default//*"):
        default.attrib.pop("material", None)
        default.attrib.pop("mesh", None)
    _dissolve_fixed_links(root, model, apart)
    return ElementTree.tostring(root, "unicode")


def _dissolve_fixed_links(
    root: ElementTree.Element, model: mujoco.MjModel, apart: set[str]
) -> None:
    """Turn the links that have given up their mass into frames, which every engine can take."""
    kept = apart | {name for each in root.iterfind("equality/*") for name in each.attrib.values()}
    merged_into = {}
    for body in root.findall("worldbody//body"):
        if body.find("joint") is None and body.get("name") not in kept:
            body.tag = "frame"
            body[:] = [child for child in body if child.tag != "inertial"]
            body.attrib = {
                k: v for k, v in body.items() if k in ("name", "childclass", "pos", "quat")
            }
            if name := body.get("name"):
                merged_into[name] = model.body(model.body(name).weldid[0]).name
    for exclude in root.iterfind("contact/exclude"):
        exclude.attrib = {key: merged_into.get(name, name) for key, name in exclude.items()}


def _merge_masses(
    bodies: dict[int, mujoco.MjsBody], model: mujoco.MjModel, withheld: Tensors
) -> set[str]:
    """Give each moving body the mass of all that is fixed to it. Return the links that keep theirs.

    The top link is often a massless frame, while payloads and speeds need the whole base. A link
    with a lift of its own, such as a balloon, stays apart so that its lift acts where it is.
    """
    data, hosts, lifts = mujoco.MjData(model), model.body_weldid.copy(), model.body_gravcomp
    mujoco.mj_kinematics(model, data)
    axes = data.ximat.reshape(-1, 3, 3)
    tensors_w = np.einsum("bij,bj,bkj->bik", axes, model.body_inertia, axes)
    apart = set()
    for index, body in bodies.items():
        if body in withheld:
            frame = data.xmat[index].reshape(3, 3)
            tensors_w[index] += frame @ withheld[body] @ frame.T
        parts = np.flatnonzero((model.body_weldid == hosts[index]) & (model.body_mass > 0))
        if hosts[index] == index and len(parts):
            body.gravcomp = lifts[parts[0]]
        elif index in parts and lifts[index] != lifts[parts[0]]:
            hosts[index], body.name = index, body.name or f"link_{index}"
            apart.add(body.name)
    for index in bodies.keys() - {0}:
        parts = (hosts == index) & (model.body_mass > 0)
        frame = data.xmat[index].reshape(3, 3)
        centres = (data.xipos[parts] - data.xpos[index]) @ frame
        tensor = frame.T @ tensors_w[parts].sum(0) @ frame
        _set_mass(bodies[index], model.body_mass[parts], centres, tensor)
    return apart


def _set_mass(body: mujoco.MjsBody, masses: Points, centres: Points, own_inertia: Points) -> None:
    """Make a body the sum of parts whose tensors, about their centres, add to `own_inertia`."""
    body.explicitinertial, body.fullinertia = True, [np.nan] * 6
    body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    body.mass, body.inertia, body.ipos, body.iquat = masses.sum(), [0] * 3, [0] * 3, [1, 0, 0, 0]
    if not len(masses):
        return
    body.ipos = masses @ centres / masses.sum()
    arms = centres - body.ipos
    spread = arms.T * masses @ arms
    tensor = own_inertia + np.trace(spread) * np.eye(3) - spread
    tensor = nearest_solid(tensor, body.name)
    body.fullinertia = tensor[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]].round(12)


def _make_plain(
    spec: mujoco.MjSpec, model: mujoco.MjModel, geom: mujoco.MjsGeom, index: int
) -> None:
    """Name a collision shape, make it visible, and free it of every file."""
    geom.name, geom.group, geom.rgba = geom.name or f"shape_{index}", 0, [0.6, 0.62, 0.66, 1]
    if not geom.meshname:
        return
    if geom.frame:
        # The compiled place already has that of its frame.
        geom.set_frame(geom.parent.add_frame())
    geom.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    geom.pos, geom.quat = model.geom_pos[index], model.geom_quat[index]
    geom.meshname, geom.size = "", model.geom_size[index]
    if geom.type == mujoco.mjtGeom.mjGEOM_MESH:
        from scipy.spatial import ConvexHull

        vertices = mesh_vertices(model, index)
        hull = ConvexHull(vertices, qhull_options=f"Qt TA{_MOST_HULL_VERTICES - 4}")
        # One mesh to a geom, so that one tyre can shrink alone.
        mesh = spec.add_mesh(name=f"hull_{index}", uservert=vertices[hull.vertices].ravel())
        mesh.scale, mesh.inertia = [1, 1, 1], mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
        geom.meshname = mesh.name

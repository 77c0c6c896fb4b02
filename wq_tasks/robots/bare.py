"""From a user's MJCF or URDF to one self-contained text that holds the bare robot.

That text travels to other machines and into run folders, and MuJoCo keeps a copy of its model for
each physical variant, so everything that only rendering needs is left out.
"""

from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np

from wq_common.errors import WqError
from wq_tasks.robots.model_file import mujoco_errors, open_model
from wq_tasks.robots.shapes import mesh_vertices

# A tyre's rim is then round to a few parts in ten thousand.
_MOST_HULL_VERTICES = 256
_MOST_BASE_TILT_DEG = 30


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
    if geom.type == mujoco.mjtGeom.mjGEOM_MESH:
        vertices = mesh_vertices(model, index)
        hull = ConvexHull(vertices, qhull_options=f"Qt TA{_MOST_HULL_VERTICES - 4}")
        # One mesh to a geom, so that one tyre can shrink alone.
        mesh = spec.add_mesh(name=f"hull_{index}", uservert=vertices[hull.vertices].ravel())
        mesh.scale, mesh.inertia = [1, 1, 1], mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
        geom.meshname = mesh.name

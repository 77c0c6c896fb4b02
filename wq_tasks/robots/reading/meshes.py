"""Spares MuJoCo the files that only drawing needs, and reads the meshes that it cannot."""

import io
import logging
import os
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np

from wq_common.errors import WqError, blaming
from wq_tasks.robots.reading import Remarks
from wq_tasks.robots.reading.document import read_xml
from wq_tasks.robots.shapes import Points

_GEOM = mujoco.mjtGeom
# A binary STL is a header and its faces, of which MuJoCo takes only so many.
_STL_HEADER_BYTES, _STL_FACE_BYTES, _MOST_STL_FACES = 84, 50, 200_000
_MOST_COLLADA_PARTS = 10_000
_COLLADA_LOOKS = (
    "library_images",
    "library_effects",
    "library_materials",
    "library_animations",
    "library_lights",
    "library_cameras",
    "bind_material",
    "instance_light",
    "instance_camera",
)


def acting_geoms(spec: mujoco.MjSpec) -> list[mujoco.MjsGeom]:
    """Return the geoms that collide, meet the air, or guide a tendon."""
    named = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    wraps = [wrap.target for tendon in spec.tendons for wrap in tendon.path]
    named |= {target.name for target in wraps if isinstance(target, mujoco.MjsGeom)}
    return [
        g for g in spec.geoms if g.contype or g.conaffinity or g.fluid_ellipsoid or g.name in named
    ]


def undress(spec: mujoco.MjSpec, base: mujoco.MjsBody) -> None:
    """Drop every asset but the meshes that move the robot. Geoms stay, and keep their numbers."""
    needed = {*acting_geoms(spec), *filter(has_mass, spec.geoms)} & set(base.find_all("geom"))
    for geom in spec.geoms:
        if geom not in needed and (geom.meshname or geom.hfieldname):
            is_ground = geom.hfieldname and geom.parent == spec.worldbody
            geom.type = _GEOM.mjGEOM_PLANE if is_ground else _GEOM.mjGEOM_SPHERE
            geom.meshname, geom.hfieldname, geom.size = "", "", [0.01] * 3
    # Only in MuJoCo 4 can a site be drawn as a mesh.
    for site in [site for site in spec.sites if site.type == _GEOM.mjGEOM_MESH]:
        site.type, site.meshname = _GEOM.mjGEOM_SPHERE, ""
    for element in (*spec.geoms, *spec.sites, *spec.tendons, *spec.meshes):
        element.material = ""
    used = {geom.meshname for geom in needed}
    unused = [mesh for mesh in spec.meshes if (mesh.name or _file(mesh).stem) not in used]
    for asset in (*unused, *spec.materials, *spec.textures, *spec.skins, *spec.hfields):
        spec.delete(asset)


def has_mass(geom: mujoco.MjsGeom) -> bool:
    source, rule = mujoco.mjtInertiaFromGeom, geom.compiler.inertiafromgeom
    is_asked = rule == source.mjINERTIAFROMGEOM_TRUE or (
        rule == source.mjINERTIAFROMGEOM_AUTO and not geom.parent.explicitinertial
    )
    low, high = geom.compiler.inertiagrouprange
    amount = geom.density if np.isnan(geom.mass) else geom.mass
    return bool(is_asked and low <= geom.group <= high and amount)


def decode_meshes(spec: mujoco.MjSpec, folder: Path, remarks: Remarks) -> None:
    """Replace each file that MuJoCo has no reader for by its vertices."""
    for mesh in spec.meshes:
        file = Path(os.path.normpath(folder / mesh.compiler.meshdir / _file(mesh)))
        if file.is_file() and not mesh.content_type and not _is_native(file):
            with blaming(file):
                vertices = _vertices(file, remarks)
            mesh.name, mesh.file = mesh.name or file.stem, ""
            mesh.uservert = np.unique(vertices, axis=0).ravel()


def _file(mesh: mujoco.MjsMesh) -> Path:
    try:
        return Path(mesh.file)
    except UnicodeDecodeError as error:
        # An included file's mesh has the folders above it, whose names need not be UTF-8.
        return Path(os.fsdecode(error.object))


def _is_native(file: Path) -> bool:
    if file.suffix.lower() != ".stl":
        return file.suffix.lower() in (".obj", ".msh")
    with file.open("rb") as stream:
        faces = int.from_bytes(stream.read(_STL_HEADER_BYTES)[-4:], "little")
    is_binary = file.stat().st_size == _STL_HEADER_BYTES + faces * _STL_FACE_BYTES
    return is_binary and faces <= _MOST_STL_FACES


def _vertices(file: Path, remarks: Remarks) -> Points:
    if file.suffix.lower() not in (".dae", ".stl", ".ply"):
        raise WqError("a mesh must be STL, OBJ, COLLADA or PLY")
    try:
        points = _collada(file, remarks) if file.suffix.lower() == ".dae" else _triangles(file)
    except WqError:
        raise
    # On a damaged file, these readers raise whatever the damage happens to cause.
    except Exception as error:
        raise WqError(f"it is not a readable mesh: {' '.join(str(error).split())}") from None
    if len(points) < 4 or not np.isfinite(points).all():
        raise WqError("it holds no solid shape")
    return points


def _triangles(file: Path) -> Points:
    import trimesh

    logging.getLogger("trimesh").setLevel(logging.CRITICAL)
    return np.array(trimesh.load_mesh(file, process=False, skip_materials=True).vertices, float)


def _collada(file: Path, remarks: Remarks) -> Points:
    """Return the scene's vertices in metres. As in ROS, the file's up axis turns nothing."""
    import collada

    root = read_xml(file)
    # Exporters often break these, and the reader then drops the geometry that they colour.
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child.tag not in _COLLADA_LOOKS]
    document = collada.Collada(io.BytesIO(ElementTree.tostring(root)))
    parts = list(islice(document.scene.objects("geometry"), _MOST_COLLADA_PARTS + 1))
    if len(parts) > _MOST_COLLADA_PARTS:
        raise WqError(f"it has more than {_MOST_COLLADA_PARTS:,} parts")
    if (up := root.findtext("asset/up_axis", "Z_UP").strip()) != "Z_UP":
        remarks.todo.append(
            f"{file.name} says {up}, which is ignored, as in ROS. See whether the trainer turned it"
        )
    points = [
        each.vertex[np.unique(each.vertex_index)]
        for part in parts
        for each in part.primitives()
        if len(each)
    ]
    return np.concatenate([np.zeros((0, 3)), *points]) * float(document.assetInfo.unitmeter or 1)

"""USD files for Isaac Lab, derived from the MJCF and the terrain, and cached by content.

Isaac Lab's stock ground and materials load from a remote server, so none of them is used.
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from wq_common.files import cache_folder, digest
from wq_tasks.robots import Robot
from wq_tasks.terrain.ground import Ground, Plane, Terrain, geometry
from wq_tasks.terrain.tiles import GRID_M

# Newton takes the larger friction of two surfaces, so its ground has next to none. PhysX is told to
# multiply, so its ground has 1. Either way a contact has the robot's coefficient.
NEWTON_GROUND_FRICTION = 1e-4


def robot_usd(robot: Robot) -> Path:
    return _cached(robot.description, lambda folder: _convert_robot(robot, folder))


def ground_usd(terrain: Terrain, sim: str) -> Path:
    friction = NEWTON_GROUND_FRICTION if sim == "newton" else 1.0
    shape = geometry(terrain)
    content = repr(shape) if isinstance(shape, Plane) else shape.fingerprint()
    return _cached([content, friction], lambda folder: _author_ground(shape, friction, folder))


def _cached(content: object, make: Callable[[Path], Path]) -> Path:
    # This file's text is part of the name, so a change to the authoring never meets an old file.
    path = cache_folder() / "usd" / f"{digest(content, Path(__file__).read_bytes())}.usdc"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                make(Path(folder)).replace(path)
    return path


def _convert_robot(robot: Robot, folder: Path) -> Path:
    # Isaac Sim brings its own `pxr`, which must not be loaded before it starts.
    from mujoco_usd_converter import Converter
    from pxr import Usd, UsdPhysics

    spec = robot.spec()
    # Isaac Lab's actuators do the driving, and shapes that are only for show slow its cloning.
    for actuator in spec.actuators:
        spec.delete(actuator)
    for geom in spec.geoms:
        if not (geom.contype or geom.conaffinity):
            spec.delete(geom)
    for mesh in spec.meshes:
        # The converter reads meshes only from files.
        hull = folder / f"{mesh.name}.obj"
        hull.write_text(_hull_obj(np.reshape(mesh.uservert, (-1, 3))))
        mesh.file, mesh.uservert = str(hull), []
    spec.body(robot.base_body).pos = [0, 0, 0]
    source = folder / "robot.xml"
    source.write_text(spec.to_xml())
    asset = Converter(layer_structure=False, scene=False).convert(str(source), str(folder / "usd"))

    stage = Usd.Stage.Open(asset.path)
    for prim in stage.Traverse():
        # Without a drive, PhysX ignores the gains and the robot collapses.
        if prim.IsA(UsdPhysics.RevoluteJoint):
            UsdPhysics.DriveAPI.Apply(prim, "angular").CreateTypeAttr("force")
        elif prim.IsA(UsdPhysics.PrismaticJoint):
            UsdPhysics.DriveAPI.Apply(prim, "linear").CreateTypeAttr("force")
    stage.Export(os.fspath(folder / "robot.usdc"))
    return folder / "robot.usdc"


def _hull_obj(vertices: NDArray[np.floating]) -> str:
    from scipy.spatial import ConvexHull

    faces = ConvexHull(vertices).simplices
    inward = np.linalg.det(vertices[faces] - vertices.mean(0)) < 0
    faces[inward] = faces[inward, ::-1]
    rows = [("v", *vertex) for vertex in vertices] + [("f", *face) for face in faces + 1]
    return "\n".join(" ".join(map(str, row)) for row in rows)


def _author_ground(shape: Plane | Ground, friction: float, folder: Path) -> Path:
    from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics, UsdShade, Vt

    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, "Z")
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, "/ground").GetPrim())

    material = UsdShade.Material.Define(stage, "/ground/material")
    contact = UsdPhysics.MaterialAPI.Apply(material.GetPrim())
    contact.CreateStaticFrictionAttr(friction)
    contact.CreateDynamicFrictionAttr(friction)
    contact.CreateRestitutionAttr(1.0)
    material.GetPrim().AddAppliedSchema("PhysxMaterialAPI")
    for quantity in ("friction", "restitution"):
        name = f"physxMaterial:{quantity}CombineMode"
        material.GetPrim().CreateAttribute(name, Sdf.ValueTypeNames.Token).Set("multiply")

    if isinstance(shape, Plane) or shape.is_level:
        floor = UsdGeom.Plane.Define(stage, "/ground/floor")
        floor.CreateAxisAttr("Z")
        if isinstance(shape, Plane):
            floor.AddOrientOp().Set(Gf.Quatf(*shape.quat))
        else:
            floor.AddTranslateOp().Set(Gf.Vec3d(0, 0, shape.floor_m))
    else:
        points, triangles = shape.mesh()
        floor = UsdGeom.Mesh.Define(stage, "/ground/floor")
        floor.CreatePointsAttr(Vt.Vec3fArray.FromNumpy(points.astype(np.float32)))
        floor.CreateFaceVertexIndicesAttr(Vt.IntArray.FromNumpy(triangles.ravel()))
        floor.CreateFaceVertexCountsAttr(Vt.IntArray.FromNumpy(np.full(len(triangles), 3)))
        # Newton's own pipeline then collides with a height field, which is cheaper than a mesh.
        resolution = "newton:heightfield:resolution"
        floor.GetPrim().CreateAttribute(resolution, Sdf.ValueTypeNames.Double).Set(GRID_M)

    solids = [floor]
    for index, (centre, half_size) in enumerate(
        [] if isinstance(shape, Plane) else shape.box_shapes()
    ):
        block = UsdGeom.Cube.Define(stage, f"/ground/block_{index}")
        block.CreateSizeAttr(2.0)
        block.AddTranslateOp().Set(Gf.Vec3d(*centre))
        block.AddScaleOp().Set(Gf.Vec3f(*half_size))
        solids.append(block)
    for solid in solids:
        UsdPhysics.CollisionAPI.Apply(solid.GetPrim())
        UsdShade.MaterialBindingAPI.Apply(solid.GetPrim()).Bind(material, materialPurpose="physics")
    stage.Export(os.fspath(folder / "ground.usdc"))
    return folder / "ground.usdc"

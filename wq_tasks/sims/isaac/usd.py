"""USD files for Isaac Lab, derived from the MJCF and the terrain, and cached by content.

Isaac Lab's stock ground and materials load from a remote server, so none of them is used.
"""

import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from wq_common.files import cache_folder, digest
from wq_tasks.robots import Robot
from wq_tasks.sims.isaac.plain import plain_xml
from wq_tasks.sims.self_contacts import Pair, self_pairs
from wq_tasks.terrain.ground import Ground, Plane, Terrain, geometry
from wq_tasks.terrain.tiles import GRID_M

# Newton takes the larger friction of two surfaces, so its ground has next to none. PhysX is told to
# multiply, so its ground has 1. Either way a contact has the robot's coefficient.
NEWTON_GROUND_FRICTION = 1e-4
# PhysX couples only hinges that have limits. A wheel at 100 rad/s needs two days to reach these.
_ENDLESS_DEG = 1e9


def robot_usd(robot: Robot, sim: str, pads: Sequence[int] = (), sensed: Sequence[int] = ()) -> Path:
    """`pads` are those of `plain_xml`, and `sensed` the geoms whose bodies report contacts."""
    xml, pairs = plain_xml(robot, sim, pads), self_pairs(robot.model)
    return _cached([xml, sorted(pairs), sensed], partial(_convert_robot, xml, pairs, sensed))


def carriers(usd: Path) -> dict[int, str]:
    """Return the rigid body of each geom, as a path below the robot's own prim."""
    from pxr import Usd

    stage = Usd.Stage.Open(os.fspath(usd))
    root = stage.GetDefaultPrim().GetPath()
    return {
        geom: str(prim.GetParent().GetPath().MakeRelativePath(root))
        for geom, prim in _shapes(list(stage.Traverse())).items()
    }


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


def _convert_robot(xml: str, pairs: set[Pair], sensed: Sequence[int], folder: Path) -> Path:
    # Isaac Sim brings its own `pxr`, which must not be loaded before it starts.
    from mujoco_usd_converter import Converter
    from pxr import Usd

    spec = mujoco.MjSpec.from_string(xml)
    for index, mesh in enumerate(spec.meshes):
        # The converter reads meshes only from files.
        hull = folder / f"hull_{index}.obj"
        hull.write_text(_hull_obj(np.reshape(mesh.uservert, (-1, 3))))
        mesh.file, mesh.uservert = str(hull), []
    source = folder / "robot.xml"
    source.write_text(spec.to_xml())
    asset = Converter(layer_structure=False, scene=False).convert(str(source), str(folder / "usd"))

    stage = Usd.Stage.Open(asset.path)
    prims = list(stage.Traverse())
    _complete_joints(prims)
    _complete_bodies(prims)
    _report_contacts(prims, sensed)
    _filter_contacts(prims, pairs)
    stage.Export(os.fspath(folder / "robot.usdc"))
    return folder / "robot.usdc"


def _complete_joints(prims: list[Any]) -> None:
    from pxr import UsdPhysics

    followers = [prim for prim in prims if prim.HasAPI("NewtonMimicAPI")]
    leaders = [each.GetRelationship("newton:mimicJoint").GetTargets()[0] for each in followers]
    for prim in prims:
        # Without a drive, PhysX ignores the gains and the robot collapses.
        if prim.IsA(UsdPhysics.RevoluteJoint):
            UsdPhysics.DriveAPI.Apply(prim, "angular").CreateTypeAttr("force")
            hinge = UsdPhysics.RevoluteJoint(prim)
            coupled = prim in followers or prim.GetPath() in leaders
            if coupled and np.isinf(hinge.GetUpperLimitAttr().Get()):
                hinge.CreateLowerLimitAttr(-_ENDLESS_DEG)
                hinge.CreateUpperLimitAttr(_ENDLESS_DEG)
        elif prim.IsA(UsdPhysics.PrismaticJoint):
            UsdPhysics.DriveAPI.Apply(prim, "linear").CreateTypeAttr("force")
        elif (joint := UsdPhysics.Joint(prim)) and joint.GetExcludeFromArticulationAttr().Get():
            # In MuJoCo, an equality does not keep its two bodies from touching.
            joint.CreateCollisionEnabledAttr(True)


def _shapes(prims: list[Any]) -> dict[int, Any]:
    from pxr import UsdPhysics

    solid = (prim for prim in prims if prim.HasAPI(UsdPhysics.CollisionAPI))
    return {int(prim.GetName().split("_")[1]): prim for prim in solid}


def _report_contacts(prims: list[Any], geoms: Sequence[int]) -> None:
    from pxr import Sdf

    shapes = _shapes(prims)
    for body in (shapes[geom].GetParent() for geom in geoms):
        body.AddAppliedSchema("PhysxContactReportAPI")
        body.CreateAttribute("physxContactReport:threshold", Sdf.ValueTypeNames.Float).Set(0)


def _complete_bodies(prims: list[Any]) -> None:
    from pxr import Sdf

    for prim in prims:
        # The converter's name for it is read by neither engine.
        if gravcomp := prim.GetAttribute("mjc:body:gravcomp").Get():
            prim.CreateAttribute("mjc:gravcomp", Sdf.ValueTypeNames.Float).Set(gravcomp)
            prim.AddAppliedSchema("PhysxRigidBodyAPI")
            prim.CreateAttribute("physxRigidBody:disableGravity", Sdf.ValueTypeNames.Bool).Set(True)


def _filter_contacts(prims: list[Any], pairs: set[Pair]) -> None:
    """Let just these pairs of the robot's shapes touch. By default, all would."""
    from pxr import Sdf, UsdPhysics

    base = next(prim for prim in prims if prim.HasAPI(UsdPhysics.RigidBodyAPI))
    UsdPhysics.ArticulationRootAPI.Apply(base)
    base.AddAppliedSchema("PhysxArticulationAPI")
    for name in ("newton:selfCollisionEnabled", "physxArticulation:enabledSelfCollisions"):
        base.CreateAttribute(name, Sdf.ValueTypeNames.Bool).Set(bool(pairs))
    shapes = _shapes(prims) if pairs else {}
    for a, b in combinations(sorted(shapes), 2):
        if (a, b) not in pairs and shapes[a].GetParent() != shapes[b].GetParent():
            filtered = UsdPhysics.FilteredPairsAPI.Apply(shapes[a]).CreateFilteredPairsRel()
            filtered.AddTarget(shapes[b].GetPath())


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

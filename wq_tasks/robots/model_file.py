"""Opens a user's MJCF or URDF, and takes the robot out of the scene around it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import mujoco

from wq_common.errors import WqError
from wq_tasks.robots.reading import Remarks, listed
from wq_tasks.robots.reading.document import read_document
from wq_tasks.robots.reading.drives import Servo, take_drives
from wq_tasks.robots.reading.floor import Marks, meet_our_ground
from wq_tasks.robots.reading.inertia import Tensors, stand_in_inertias, weigh_empty_links
from wq_tasks.robots.reading.meshes import decode_meshes, undress
from wq_tasks.robots.reading.options import replace_options

# A change to a model's file, made before anything is read from it.
type Edit = Callable[[mujoco.MjSpec], None] | None

_JOINT, _GEOM = mujoco.mjtJoint, mujoco.mjtGeom
_NOT_CONVEX = (_GEOM.mjGEOM_PLANE, _GEOM.mjGEOM_HFIELD, _GEOM.mjGEOM_SDF)


@dataclass(frozen=True)
class Reading:
    """A file's robot alone: floating, with no actuators but rotors, and colliding with our ground.

    `scene` is the whole file, compiled. `withheld` is the inertia that `spec` could not hold.
    """

    spec: mujoco.MjSpec
    scene: mujoco.MjModel
    servos: dict[str, Servo]
    marks: Marks
    withheld: Tensors
    remarks: Remarks


@contextmanager
def mujoco_errors() -> Iterator[None]:
    # MuJoCo's own handler would litter the current folder.
    mujoco.set_mju_user_warning(lambda message: None)
    try:
        yield
    except (ValueError, mujoco.FatalError) as error:
        # A message fails to decode if it names a folder whose name is not UTF-8.
        text = os.fsdecode(error.object) if isinstance(error, UnicodeDecodeError) else str(error)
        raise WqError(" ".join(text.removeprefix("Error: ").split())) from None


def open_model(path: Path, edit: Edit = None) -> mujoco.MjSpec:
    """Return the file's robot to draw. It is refused if a mesh or a texture cannot be read."""
    return read_model(path, edit, dressed=True).spec


@mujoco_errors()
def read_model(path: Path, edit: Edit = None, *, dressed: bool = False) -> Reading:
    remarks = Remarks()
    spec = _parse(path, remarks)
    if edit:
        edit(spec)
    spec.compiler.discardvisual = spec.compiler.fusestatic = False
    base = _base(spec)
    for element in (*spec.sensors, *spec.lights, *spec.cameras):
        spec.delete(element)
    if not dressed:
        undress(spec, base)
    decode_meshes(spec, path.absolute().parent, remarks)
    weigh_empty_links(base, remarks)
    withheld = stand_in_inertias(spec, base, remarks)
    # Compiling ties a spec to parts that are about to go, so a twin is compiled.
    scene = spec.copy().compile()
    spec.compiler.autolimits = True
    if spec.compiler.settotalmass > 0:
        spec.compiler.settotalmass = scene.body(base.name).subtreemass[0]
    servos = take_drives(spec, scene, base, remarks)
    replace_options(spec, remarks)
    marks = meet_our_ground(spec, scene, base, remarks)
    _drop_scenery(spec, base, remarks)
    if not base.joints:
        base.add_freejoint()
        remarks.notes.append(f"The model has no free joint, so {base.name} is given one.")
    return Reading(spec, scene, servos, marks, withheld, remarks)


def _parse(path: Path, remarks: Remarks) -> mujoco.MjSpec:
    # As bytes, since MuJoCo takes only those names as text that are UTF-8.
    root, name = read_document(path), os.fsencode(path.absolute())
    if root.tag == "robot":
        # It needs SciPy, which is slow to import.
        from wq_tasks.robots.reading.urdf import read_urdf

        spec = read_urdf(root, path, remarks)
        spec.modelfiledir = os.path.dirname(name)  # noqa: PTH120
        return spec
    if path.suffix == ".xml":
        return mujoco.MjSpec.from_file(name)
    # MuJoCo opens no other name, such as `.mjcf`, and looks for includes as it reads.
    with mujoco.MjVfs() as files:
        files[name + b".xml"] = path.read_bytes()
        return mujoco.MjSpec.from_file(name + b".xml", vfs=files)


def _base(spec: mujoco.MjSpec) -> mujoco.MjsBody:
    """Return the body at the top of the largest tree, if that is a robot that we can simulate."""
    if not spec.worldbody.bodies:
        raise WqError("it holds no robot")
    base = max(spec.worldbody.bodies, key=lambda body: len(body.find_all("joint")))
    base.name = base.name or "base"
    for index, joint in enumerate(base.find_all("joint")):
        if (joint.type == _JOINT.mjJNT_FREE) != (joint.parent == base):
            raise WqError(
                f"joint {joint.name!r} is not supported: the base must float, and every other "
                "joint must be a hinge, a slide or a ball"
            )
        if joint.type == _JOINT.mjJNT_BALL:
            joint.name = joint.name or f"ball_{index}"
        if joint.parent != base and not joint.name:
            raise WqError(f"a joint of body {joint.parent.name!r} has no name")
    for body in (base, *base.find_all("body")):
        solid = [geom for geom in body.geoms if geom.contype or geom.conaffinity]
        if body.plugin.active or any(geom.type in _NOT_CONVEX for geom in solid):
            raise WqError(
                f"body {body.name!r} has a plugin, or a shape that is a plane or a field, and "
                "those are not supported"
            )
    return base


def _drop_scenery(spec: mujoco.MjSpec, base: mujoco.MjsBody, remarks: Remarks) -> None:
    """Delete all but the robot, and whatever ties it to the rest."""
    world, own = spec.worldbody, {base, *base.find_all("body")}
    ends = {tendon: {w.target.parent for w in tendon.path if w.target} for tendon in spec.tendons}
    for tie in spec.equalities:
        if tie.type in (mujoco.mjtEq.mjEQ_CONNECT, mujoco.mjtEq.mjEQ_WELD):
            pair = tie.name1, tie.name2 or "world"
            on_sites = tie.objtype == mujoco.mjtObj.mjOBJ_SITE
            ends[tie] = {spec.site(name).parent if on_sites else spec.body(name) for name in pair}
    tethers = [tie for tie, bodies in ends.items() if bodies & own and bodies - own]
    if holding := [
        tie.name or "one with no name" for tie in tethers if getattr(tie, "active", True)
    ]:
        remarks.todo.append(
            f"What ties the robot to its scene is dropped, so it moves freely: {listed(holding)}"
        )
    others = [body for body in world.bodies if body != base]
    names = listed(body.name or "a body with no name" for body in others)
    if any(j.type != _JOINT.mjJNT_FREE for body in others for j in body.find_all("joint")):
        remarks.todo.append(f"The robot is taken to be {base.name}, and these are dropped: {names}")
    elif others:
        remarks.notes.append(f"These are not joined to {base.name}, and are dropped: {names}.")
    for element in (*spec.keys, *tethers, *world.geoms, *others, *spec.hfields):
        spec.delete(element)

"""Opens a user's MJCF or URDF, and takes the robot out of the scene around it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mujoco

from wq_common.errors import WqError

_FREE = mujoco.mjtJoint.mjJNT_FREE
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

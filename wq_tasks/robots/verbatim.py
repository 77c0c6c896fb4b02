"""A model that is bare already, and is simulated to its last digit."""

from pathlib import Path
from xml.etree import ElementTree

import mujoco

from wq_common.errors import WqError
from wq_tasks.robots.model_file import mujoco_errors
from wq_tasks.robots.shapes import colliding


def verbatim_xml(path: Path) -> str:
    """Return the text of an MJCF file, if it holds one robot and nothing else."""
    try:
        xml = path.read_text("utf-8-sig")
        root = ElementTree.fromstring(xml)
    except (OSError, ValueError, ElementTree.ParseError) as error:
        raise WqError(f"it cannot be read as MJCF: {error}") from None
    _require(root.tag == "mujoco", "be MJCF")
    _require(root.find(".//*[@file]") is None, "name no other file")
    with mujoco_errors():
        model = mujoco.MjModel.from_xml_string(xml)
    floats = model.njnt and model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE
    _require(floats and (model.body_rootid[1:] == 1).all(), "hold one robot, on a free joint")
    _require(model.body_jntnum[1:].all(), "give every body a joint")
    _require(model.geom_bodyid.all(), "have no floor")
    _require(all(model.geom(geom).name for geom in colliding(model)), "name each colliding shape")
    return xml


def _require(holds: object, what: str) -> None:
    if not holds:
        raise WqError(f"with robot.verbatim, it must {what}")

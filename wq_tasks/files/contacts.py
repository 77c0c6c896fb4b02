"""A task file's changes to how its model's shapes make contact."""

from collections.abc import Callable
from functools import partial

import mujoco
import numpy as np

from wq_common.errors import WqError, blaming
from wq_tasks.files.schema import RobotSection, select

_CONES = {"pyramidal": mujoco.mjtCone.mjCONE_PYRAMIDAL, "elliptic": mujoco.mjtCone.mjCONE_ELLIPTIC}


def contact_edit(section: RobotSection) -> Callable[[mujoco.MjSpec], None] | None:
    """Return what writes the section's settings into a model, as if its file had them."""
    if not (section.shapes or section.cone or section.impratio):
        return None
    if section.verbatim:
        raise WqError("with robot.verbatim, shapes, cone and impratio are the model file's own")
    return partial(_edit, section)


def _edit(section: RobotSection, spec: mujoco.MjSpec) -> None:
    if section.cone:
        spec.option.cone = _CONES[section.cone]
    spec.option.impratio = section.impratio or spec.option.impratio
    geoms = [geom for geom in spec.geoms if geom.parent != spec.worldbody]
    for pattern, entry in section.shapes.items():
        with blaming("robot.shapes"):
            names = select([pattern], list({geom.name: None for geom in geoms}), "shape")
        for geom in (geom for geom in geoms if geom.name in names):
            for key, value in entry.model_dump(exclude_none=True).items():
                # As in MJCF, a short list leaves the rest of its numbers.
                rest = np.atleast_1d(getattr(geom, key))[np.size(value) :]
                setattr(geom, key, [*value, *rest] if isinstance(value, list) else value)

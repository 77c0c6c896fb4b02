"""Lets a link have no mass, or an inertia that no solid has, where the robot is still sound."""

from collections.abc import Iterator

import mujoco
import numpy as np
from numpy.typing import NDArray

from wq_common.errors import WqError
from wq_tasks.robots.reading import Remarks, listed
from wq_tasks.robots.reading.meshes import has_mass

type Tensors = dict[mujoco.MjsBody, NDArray[np.float64]]

# MuJoCo cannot move a body that has less.
_TOKEN_KG, _TOKEN_KG_M2 = 1e-6, 1e-10


def stand_in_inertias(spec: mujoco.MjSpec, base: mujoco.MjsBody, remarks: Remarks) -> Tensors:
    """Take out each tensor that MuJoCo would refuse, and return those, in their links' axes."""
    withheld = {}
    for body in (base, *base.find_all("body")):
        tensor = _stated_tensor(spec, body)
        is_full = not np.isnan(body.fullinertia[0])
        least, middle, most = np.linalg.eigvalsh(tensor) if is_full else sorted(body.inertia)
        is_lopsided = least + middle < most and not body.compiler.balanceinertia
        is_flat = is_full and least <= 1e-14
        if (is_lopsided or is_flat or least < 0) and (not body.joints or [*_fixed_to(body)][1:]):
            withheld[body] = tensor - _TOKEN_KG_M2 * np.eye(3)
            _set_moments(body, _TOKEN_KG_M2)
    if withheld:
        remarks.notes.append(
            f"No solid has the inertia of {listed(body.name for body in withheld)}. It is added as "
            "it is to the links that it is fixed to, and the sum is sound."
        )
    return withheld


def weigh_empty_links(base: mujoco.MjsBody, remarks: Remarks) -> None:
    """Give a token mass to each empty frame between two joints, and refuse other massless links."""
    frames = []
    for body in (base, *base.find_all("body")):
        parts = [*_fixed_to(body)]
        is_solid = any(part.mass or any(map(has_mass, part.geoms)) for part in parts)
        if is_solid or body.compiler.boundmass or not (body.joints or body == base):
            continue
        if body == base or any(geom.contype for part in parts for geom in part.geoms):
            raise WqError(f"its link {body.name!r} moves, but has no mass; give it an <inertial>")
        body.explicitinertial, body.mass, body.ipos = True, _TOKEN_KG, [0, 0, 0]
        _set_moments(body, _TOKEN_KG_M2)
        frames.append(body.name)
    if frames:
        remarks.notes.append(f"{listed(frames)} moves but has no mass, and is given a milligram.")


def _set_moments(body: mujoco.MjsBody, moment: float) -> None:
    body.ialt.type, body.iquat = mujoco.mjtOrientation.mjORIENTATION_QUAT, [1, 0, 0, 0]
    body.fullinertia, body.inertia = [np.nan] * 6, [moment] * 3


def _fixed_to(body: mujoco.MjsBody) -> Iterator[mujoco.MjsBody]:
    yield body
    for child in body.bodies:
        if not child.joints:
            yield from _fixed_to(child)


def _stated_tensor(spec: mujoco.MjSpec, body: mujoco.MjsBody) -> NDArray[np.float64]:
    if not np.isnan(body.fullinertia[0]):
        return np.array(body.fullinertia[[[0, 3, 4], [3, 1, 5], [4, 5, 2]],])
    quat, axes = np.array(body.iquat), np.zeros(9)
    if body.ialt.type != mujoco.mjtOrientation.mjORIENTATION_QUAT:
        quat[:] = spec.resolve_orientation(body.compiler.degree, body.compiler.eulerseq, body.ialt)
    mujoco.mju_normalize4(quat)
    mujoco.mju_quat2Mat(axes, quat)
    return np.array(axes.reshape(3, 3) * body.inertia @ axes.reshape(3, 3).T)

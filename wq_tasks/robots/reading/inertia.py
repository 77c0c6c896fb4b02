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
# A wheel's moments, rounded to a digit or two, often break A + B >= C by this much.
_MOST_EXCESS = 0.1


def stand_in_inertias(spec: mujoco.MjSpec, base: mujoco.MjsBody, remarks: Remarks) -> Tensors:
    """Take out each tensor that MuJoCo would refuse, and return those, in their links' axes."""
    withheld = {}
    for body in (base, *base.find_all("body")):
        tensor, is_full = _stated_tensor(spec, body), not np.isnan(body.fullinertia[0])
        least, middle, most = np.linalg.eigvalsh(tensor) if is_full else sorted(body.inertia)
        is_lopsided = least + middle < most and not body.compiler.balanceinertia
        if is_lopsided or least < 0 or (is_full and least <= 1e-14):
            withheld[body] = tensor - _TOKEN_KG_M2 * np.eye(3)
            _set_moments(body, _TOKEN_KG_M2)
    if withheld:
        remarks.notes.append(
            f"No solid has the inertia of {listed(body.name for body in withheld)}. With all that "
            f"is fixed to it, it is within {_MOST_EXCESS:.0%} of a solid's, which is used."
        )
    return withheld


def nearest_solid(tensor: NDArray[np.float64], link: str) -> NDArray[np.float64]:
    """Return a moving link's tensor, with its lesser moments raised if they fall a little short."""
    moments, axes = np.linalg.eigh(tensor)
    excess = moments[2] - moments[0] - moments[1]
    if moments[0] <= 0 or excess > _MOST_EXCESS * moments[2]:
        raise WqError(
            f"no solid has the inertia of its link {link!r}: of the principal moments, "
            f"{listed(f'{m:.3g} ({axis})' for m, axis in zip(moments, 'ABC', strict=True))}, "
            "each must be positive, and A + B >= C"
        )
    # The bare model has six digits, and rounding to them must leave it sound.
    lift = max(0, excess + 1e-5 * moments[2]) / 2
    return tensor + lift * axes[:, :2] @ axes[:, :2].T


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
        remarks.notes.append(f"Empty links that move are given a milligram: {listed(frames)}.")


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

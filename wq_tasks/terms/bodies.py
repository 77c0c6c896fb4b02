"""Named parts of a robot, and where they are.

Their motion follows from the robot's state alone. An engine's own copy is a physics step old, and
knows nothing of a reset or a push until its next step.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from wq_onboard import frames
from wq_tasks.arrays import Array, namespace, take, unit


class Chains(NamedTuple):
    """The joints from each of P parts in to the base, as they lie in the base's frame at rest.

    Shorter chains are padded with joints that have no axis.
    """

    column: Array  # (P, depth), of `RobotState.joint_pos`
    rest: Array  # (P, depth): the joint's position in that pose
    anchor: Array  # (P, depth, 3)
    turn: Array  # (P, depth, 3): a hinge's axis
    slide: Array  # (P, depth, 3): a slide's axis
    pos: Array  # (P, 3), of the part
    rotation: Array  # (P, 3, 3)


class Hulls(NamedTuple):
    """Each part's surface in its own frame, as ellipsoids: balls, discs and mere points."""

    centre: Array  # (P, pieces, 3)
    half_axes: Array  # (P, pieces, 3, 3), one a row


@dataclass(frozen=True, eq=False)
class Parts:
    """Bodies, sites or groups of shapes, each fixed to one link. `View` reads them.

    `shapes` are those whose contacts count. Parts that hang from a ball joint are `loose`. Of each
    part's link as built, `com_b` (P, 3) is the centre of mass at rest, and `moments` the principal
    moments of inertia.
    """

    names: tuple[str, ...]
    shapes: tuple[tuple[str, ...], ...]
    loose: tuple[str, ...]
    chains: Chains
    hulls: Hulls
    com_b: Array
    mass_kg: tuple[float, ...]
    moments: tuple[tuple[float, ...], ...]

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def are_points(self) -> bool:
        return not any(table.any() for table in self.hulls)

    @cached_property
    def at_com(self) -> Self:
        """The same parts, each with its origin at its link's centre of mass."""
        shift = ((self.chains.pos - self.com_b)[..., None] * self.chains.rotation).sum(1)
        hulls = self.hulls._replace(centre=self.hulls.centre + shift[:, None])
        return replace(self, chains=self.chains._replace(pos=self.com_b), hulls=hulls)


class Motion(NamedTuple):
    """The frames of P parts, in the world."""

    pos_w: Array  # (N, P, 3)
    rotation: Array  # (N, P, 3, 3), part to world
    lin_vel_w: Array  # (N, P, 3), of the frame's origin
    ang_vel_w: Array  # (N, P, 3)

    def to_part(self, vector_w: Array) -> Array:
        """Return vectors (N, P, 3) in each part's own frame."""
        return (self.rotation * vector_w[..., None]).sum(-2)

    def to_world(self, vector: Array) -> Array:
        return (self.rotation * vector[..., None, :]).sum(-1)


def cross(a: Array, b: Array) -> Array:
    (ax, ay, az), (bx, by, bz) = ([v[..., axis] for axis in range(3)] for v in (a, b))
    return namespace(a).stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], -1)


def locate(parts: Parts, state: Sequence[Array], com_b: Array) -> Motion:
    """Return the parts' motion, given a `RobotState` and each base's centre of mass (N, 3)."""
    base_pos_w, base_quat_w, com_lin_vel_w, base_ang_vel_b, joint_pos, joint_vel = state
    xp = namespace(com_b)
    chains, skew, squared, start = _tables(parts, xp, com_b.dtype, com_b.device)[1:]
    # Columns: the part's three axes, its place, its velocity and its spin.
    frame = start + xp.zeros_like(com_b[:, :1, None, None])
    for level, columns in enumerate(parts.chains.column.T.tolist()):
        moved = take(joint_pos, tuple(columns)) - chains.rest[:, level]
        speed = take(joint_vel, tuple(columns))[..., None]
        sin, cos = xp.sin(moved)[..., None, None], xp.cos(moved)[..., None, None]
        anchor, slide = chains.anchor[:, level], chains.slide[:, level]
        frame[..., 3] -= anchor
        frame[..., 4] += speed * ((skew[:, level] * frame[..., None, :, 3]).sum(-1) + slide)
        frame[..., 5] += speed * chains.turn[:, level]
        frame += _times(sin * skew[:, level] + (1 - cos) * squared[:, level], frame)
        frame[..., 3] += anchor + moved[..., None] * slide
    spin_b = base_ang_vel_b[:, None]
    frame[..., 4] += cross(spin_b, frame[..., 3] - com_b[:, None])
    frame[..., 5] += spin_b
    frame = _times(frames.rotation_matrix(base_quat_w)[:, None], frame)
    pos_w = frame[..., 3] + base_pos_w[:, None]
    lin_vel_w = frame[..., 4] + com_lin_vel_w[:, None]
    return Motion(pos_w, frame[..., :3], lin_vel_w, frame[..., 5])


def furthest_w(parts: Parts, motion: Motion, way_w: Array) -> Array:
    """Return where each piece reaches furthest along `way_w` (N, P, 3), as (N, P, pieces, 3).

    The points are offsets from their part's origin.
    """
    like = motion.pos_w
    hulls = _tables(parts, namespace(like), like.dtype, like.device)[0]
    along = (hulls.half_axes * motion.to_part(way_w)[:, :, None, None]).sum(-1)
    along = unit(along, 1e-9)
    points = hulls.centre + (hulls.half_axes * along[..., None]).sum(-2)
    return (motion.rotation[:, :, None] * points[..., None, :]).sum(-1)


def _times(left: Array, right: Array) -> Array:
    """Multiply matrices of inner size 3. Unlike matmul's, the rounding ignores the batch's size."""
    a, b, c = (left[..., axis, None] * right[..., None, axis, :] for axis in range(3))
    return a + b + c


# Never dropped, since a CUDA graph may hold their addresses.
@cache
def _tables(parts: Parts, xp: Any, dtype: object, device: object) -> tuple[Any, ...]:
    def here(values: Array) -> Array:
        return xp.asarray(values, dtype=dtype, device=device)

    chains = parts.chains
    skew = np.cross(np.eye(3), chains.turn[..., None, :])
    start = np.dstack([chains.rotation, chains.pos, np.zeros((len(parts), 3, 2))])
    tables = Hulls._make(map(here, parts.hulls)), Chains._make(map(here, chains))
    return *tables, here(skew), here(skew @ skew), here(start)

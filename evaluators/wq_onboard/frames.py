"""Rotations, batched. Quaternions are wxyz. `_w` is the world frame and `_b` the base's."""

from functools import cache
from typing import Any

from .arrays import Array, namespace

# Each entry of the matrix is the identity's, plus twice these two signed products.
_ENTRIES = (
    "-yy -zz", "+xy -wz", "+xz +wy",
    "+xy +wz", "-xx -zz", "+yz -wx",
    "+xz -wy", "+yz +wx", "-xx -yy",
)  # fmt: skip


def rotation_matrix(quat: Array) -> Array:
    """Return (N, 3, 3) matrices, base to world, for unit quaternions (N, 4)."""
    left, right, weight, identity = _tables(namespace(quat), quat.device)
    products = quat[:, left] * quat[:, right] * weight
    return (identity + products[:, :9] + products[:, 9:]).reshape(-1, 3, 3)


@cache
def _tables(xp: Any, device: object) -> list[Array]:
    """Gathering takes a fifth of the calls that nine separate expressions would."""
    terms = [entry.split()[half] for half in (0, 1) for entry in _ENTRIES]
    left, right = (["wxyz".index(term[place]) for term in terms] for place in (1, 2))
    weight, identity = [float(f"{term[0]}2") for term in terms], [1.0, 0, 0, 0, 1, 0, 0, 0, 1]
    return [xp.asarray(table, device=device) for table in (left, right, weight, identity)]


def from_euler(roll: Array, pitch: Array, yaw: Array) -> Array:
    """Return quaternions (N, 4) that yaw, then pitch, then roll, by angles (N,) in radians."""
    xp = namespace(yaw)
    cr, cp, cy = (xp.cos(angle / 2) for angle in (roll, pitch, yaw))
    sr, sp, sy = (xp.sin(angle / 2) for angle in (roll, pitch, yaw))
    w, x = cr * cp * cy + sr * sp * sy, sr * cp * cy - cr * sp * sy
    return xp.stack([w, x, cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy], -1)


# These sum products instead of calling matmul, whose rounding depends on the batch size.
def to_world(rotation: Array, vector_b: Array) -> Array:
    return (rotation * vector_b[:, None, :]).sum(2)


def to_base(rotation: Array, vector_w: Array) -> Array:
    return (rotation * vector_w[:, :, None]).sum(1)


def points_to_world(rotation: Array, points_b: Array) -> Array:
    """Turn points (points, 3) that all robots share into offsets from each base, (N, points, 3)."""
    return (rotation[:, None] * points_b[:, None]).sum(-1)

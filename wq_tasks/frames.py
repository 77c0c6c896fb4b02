"""Rotations, batched. Quaternions are wxyz. `_w` is the world frame and `_b` the base's."""

from wq_tasks.arrays import Array, namespace


def rotation_matrix(quat: Array) -> Array:
    """Return (N, 3, 3) matrices, base to world, for unit quaternions (N, 4)."""
    products = 2 * quat[:, :, None] * quat[:, None, :]
    wx, wy, wz = products[:, 0, 1], products[:, 0, 2], products[:, 0, 3]
    xx, xy, xz = products[:, 1, 1], products[:, 1, 2], products[:, 1, 3]
    yy, yz, zz = products[:, 2, 2], products[:, 2, 3], products[:, 3, 3]
    entries = [
        *(1 - yy - zz, xy - wz, xz + wy),
        *(xy + wz, 1 - xx - zz, yz - wx),
        *(xz - wy, yz + wx, 1 - xx - yy),
    ]
    return namespace(quat).stack(entries, -1).reshape(-1, 3, 3)


# These sum products instead of calling matmul, whose rounding depends on the batch size.
def to_world(rotation: Array, vector_b: Array) -> Array:
    return (rotation * vector_b[:, None, :]).sum(2)


def to_base(rotation: Array, vector_w: Array) -> Array:
    return (rotation * vector_w[:, :, None]).sum(1)

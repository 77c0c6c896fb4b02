"""`bodies.locate` as one Warp kernel, in place of some thirty of torch's for each joint."""

from functools import cache
from typing import Any

import numpy as np
import torch
import warp as wp

from wq_tasks.arrays import Array
from wq_tasks.terms.bodies import Motion, Parts
from wq_tasks.terms.records import RobotState


@wp.kernel(enable_backward=False)
def _locate(
    column: wp.array2d[int],
    rest: wp.array2d[float],
    anchor: wp.array2d[wp.vec3],
    turn: wp.array2d[wp.vec3],
    slide: wp.array2d[wp.vec3],
    rest_pos: wp.array[wp.vec3],
    rest_rotation: wp.array[wp.mat33],
    base_pos: wp.array[wp.vec3],
    base_quat: wp.array[wp.vec4],
    com_vel: wp.array[wp.vec3],
    base_spin: wp.array[wp.vec3],
    joint_pos: wp.array2d[float],
    joint_vel: wp.array2d[float],
    com: wp.array[wp.vec3],
    pos_w: wp.array2d[wp.vec3],
    rotation: wp.array2d[wp.mat33],
    lin_vel_w: wp.array2d[wp.vec3],
    ang_vel_w: wp.array2d[wp.vec3],
) -> None:
    row, part = wp.tid()
    pos = rest_pos[part]
    axes = rest_rotation[part]
    velocity = wp.vec3()
    spin = wp.vec3()
    for level in range(column.shape[1]):
        joint = column[part, level]
        moved, speed = joint_pos[row, joint] - rest[part, level], joint_vel[row, joint]
        axis, arm = turn[part, level], pos - anchor[part, level]
        skew = wp.skew(axis)
        turned = wp.identity(3, float) + wp.sin(moved) * skew + (1.0 - wp.cos(moved)) * skew * skew
        velocity = turned * (velocity + speed * (wp.cross(axis, arm) + slide[part, level]))
        spin = turned * spin + speed * axis
        pos = turned * arm + anchor[part, level] + moved * slide[part, level]
        axes = turned * axes
    wxyz = base_quat[row]
    base = wp.quat_to_matrix(wp.quat(wxyz[1], wxyz[2], wxyz[3], wxyz[0]))
    pos_w[row, part] = base_pos[row] + base * pos
    rotation[row, part] = base * axes
    lin_vel_w[row, part] = com_vel[row] + base * (
        velocity + wp.cross(base_spin[row], pos - com[row])
    )
    ang_vel_w[row, part] = base * (spin + base_spin[row])


def locate(parts: Parts, state: RobotState, com_b: Array) -> Motion:
    shape = len(com_b), len(parts)
    motion = Motion._make(com_b.new_empty(*shape, *each) for each in ([3], [3, 3], [3], [3]))
    tensors = [*_tables(parts, com_b.device), *state, com_b, *motion]
    arrays = [
        wp.from_torch(tensor, dtype=wanted.type.dtype)
        for tensor, wanted in zip(tensors, _locate.adj.args, strict=True)
    ]
    # On torch's own stream, so that a graph which torch is capturing takes the kernel in.
    device = wp.device_from_torch(com_b.device)
    stream = _warp_stream(torch.cuda.current_stream(com_b.device)) if device.is_cuda else None
    wp.launch(_locate, shape, arrays, device=device, stream=stream)
    return motion


_warp_stream = cache(wp.stream_from_torch)


@cache
def _tables(parts: Parts, device: Any) -> list[Array]:
    column, *rest = parts.chains
    tables = [column.astype(np.int32), *(table.astype(np.float32) for table in rest)]
    # Through a flat copy, since Warp refuses the strides that NumPy gives an empty array.
    return [torch.tensor(table.ravel(), device=device).view(table.shape) for table in tables]

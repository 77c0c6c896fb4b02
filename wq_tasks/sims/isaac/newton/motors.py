"""DC motors and speed limits for Newton, which has neither, as kernels inside its physics step."""

from typing import Any

import mujoco
import numpy as np
import warp as wp

from wq_common.errors import WqError
from wq_tasks.arrays import Array
from wq_tasks.robots import Robot
from wq_tasks.sims.isaac.plain import usd_name
from wq_tasks.sims.mujoco_model import SPEED_LIMIT_FIRMNESS

_LIMIT_ROW = int(mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT)
_SOFTNESS = 1 / SPEED_LIMIT_FIRMNESS - 1


@wp.kernel(enable_backward=False)
def _follow_curve(
    places: wp.array[wp.vec2i],
    motors: wp.array[wp.vec3],
    strength: wp.array2d[float],
    qvel: wp.array2d[float],
    force_range: wp.array2d[wp.vec2],
) -> None:
    """`places` are a joint and its degree of freedom, `motors` its limit, stall torque and EMF."""
    world, index = wp.tid()
    limit, stall = motors[index][0], motors[index][1]
    lost = motors[index][2] * qvel[world, places[index][1]]
    ends = wp.vec2(wp.clamp(-stall - lost, -limit, limit), wp.clamp(stall - lost, -limit, limit))
    force_range[world, places[index][0]] = strength[world, 0] * ends


@wp.kernel(enable_backward=False)
def _limit_speed(
    places: wp.array[wp.vec2i],
    limits: wp.array[wp.vec2],
    dt_s: float,
    most_rows: int,
    invweight: wp.array2d[float],
    qvel: wp.array2d[float],
    rows: wp.array[int],
    kind: wp.array2d[int],
    owner: wp.array2d[int],
    stiffness: wp.array2d[float],
    wanted_acc: wp.array2d[float],
    friction: wp.array2d[float],
    jacobian: wp.array3d[float],
    entries: wp.array2d[int],
    first_entry: wp.array2d[int],
    column: wp.array3d[int],
    block_start: wp.array2d[int],
    block_rows: wp.array2d[int],
    blocks: wp.array[int],
) -> None:
    """Give the solver a row for each joint that may pass its limit. `limits`: speed, torque."""
    world, index, side = wp.tid()
    dof, way, limit = places[index][1], float(2 * side - 1), limits[index][0]
    speed, give = way * qvel[world, dof], invweight[world % invweight.shape[0], dof]
    if speed + wp.max(0.5 * limit, 2.0 * limits[index][1] * give * dt_s) < limit:
        return
    row = wp.atomic_add(rows, world, 1)
    if row >= most_rows:
        return
    kind[world, row] = _LIMIT_ROW
    owner[world, row] = places[index][0]
    stiffness[world, row] = 1.0 / (give * _SOFTNESS)
    wanted_acc[world, row] = (speed - limit) / dt_s
    friction[world, row] = 0.0
    # MuJoCo Warp fills the Jacobian's entries from the front, so these take the last.
    entry = jacobian.shape[2] - 1 - (2 * index + side)
    entries[world, row] = 1
    first_entry[world, row] = entry
    column[world, 0, entry] = dof
    jacobian[world, 0, entry] = -way
    block = wp.atomic_add(blocks, world, 1)
    block_start[world, block] = row
    block_rows[world, block] = 1


def add_motors(solver: Any, robot: Robot, strength: Array, dt_s: float) -> None:
    """Have the solver apply the robot's curves and speed limits. `strength` (N, 1) is shared."""
    model, device = solver.mjw_model, solver.model.device
    names = [label.rpartition("/")[2] for label in solver.model.joint_label]
    ours = {names[index]: own for own, index in enumerate(solver.mjc_jnt_to_newton_jnt.numpy()[0])}

    def table(rows: list[tuple[str, list[float]]], kind: Any) -> list[Any]:
        joints = [ours[usd_name(name)] for name, _ in rows]
        places = np.c_[joints, solver.mj_model.jnt_dofadr[joints]]
        values = [values for _, values in rows]
        return [wp.array(places, wp.vec2i, device=device), wp.array(values, kind, device=device)]

    curves = [
        (joint.name, [joint.effort_limit_nm, joint.saturation_effort_nm, joint.back_emf])
        for joint in robot.joints
        if joint.back_emf
    ]
    limits = [
        (joint.name, [joint.speed_limit, joint.effort_limit_nm])
        for joint in robot.joints
        if joint.speed_limit < np.inf
    ]
    if limits and not model.is_sparse:
        raise WqError("speed limits on Newton need its solver's `jacobian` to be sparse")
    of_curves = curves and [*table(curves, wp.vec3), wp.from_torch(strength)]
    of_limits = limits and table(limits, wp.vec2)

    def control(model: Any, data: Any) -> None:
        efc = data.efc
        if curves:
            arrays = [*of_curves, data.qvel, model.jnt_actfrcrange]
            wp.launch(_follow_curve, (data.nworld, len(curves)), arrays, device=device)
        if limits:
            arrays = [
                *of_limits,
                dt_s,
                data.njmax,
                model.dof_invweight0,
                data.qvel,
            ]
            arrays += [data.nefc, efc.type, efc.id, efc.D, efc.aref, efc.frictionloss, efc.J]
            arrays += [efc.J_rownnz, efc.J_rowadr, efc.J_colind]
            arrays += [efc.jtdaj_adr, efc.jtdaj_nrow, efc.jtdaj_nblock]
            wp.launch(_limit_speed, (data.nworld, len(limits), 2), arrays, device=device)

    if curves or limits:
        model.callback.control = control

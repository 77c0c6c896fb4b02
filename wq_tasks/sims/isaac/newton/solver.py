"""MuJoCo's Newton solver as one kernel, in which each world iterates until it has converged.

MuJoCo Warp's own makes every world wait for the slowest, and each of its iterations is a dozen
kernels over buffers that are sized for a robot lying on the ground. That was two thirds of a
quadruped's training. The problem and its answer are the same.
"""

from functools import cache
from typing import Any

import mujoco_warp
import numpy as np
import warp as wp

from wq_tasks.sims.isaac.newton.lanes import GPU_LANES, lanes, shared_floats, sync, total
from wq_tasks.sims.isaac.newton.solver_rows import Rows, evaluate, start_row
from wq_tasks.sims.isaac.newton.structs import sharing

# Two matrices of this size fill the memory that a GPU gives one block.
MOST_DOFS = 90
MOST_ITERATIONS = 30
# The rows of a pyramidal contact with rolling friction, or of an elliptic one and its two products.
_MOST_SPAN = 10
# A line search ends once the slope has fallen to this share.
_FLAT, _MOST_SEARCH_STEPS = 0.01, 20


@wp.struct
class Motion:
    """MuJoCo Warp's arrays of these names. `M` is the inertia's lower triangle, as it stores it."""

    nefc: wp.array[int]
    M: wp.array2d[float]
    qfrc_smooth: wp.array2d[float]
    qfrc_passive: wp.array2d[float]
    qfrc_bias: wp.array2d[float]
    qfrc_actuator: wp.array2d[float]
    qfrc_applied: wp.array2d[float]
    qacc_warmstart: wp.array2d[float]
    qacc: wp.array2d[float]
    Ma: wp.array2d[float]
    solver_niter: wp.array[int]


@wp.func
def _packed(i: int, j: int) -> int:
    high = wp.max(i, j)
    return (high * (high + 1)) // 2 + wp.min(i, j)


@cache
def _kernel(dofs: int) -> Any:
    # Where each triangle and each vector starts in the shared memory.
    triangle = dofs * (dofs + 1) // 2
    inertia, hessian = 0, triangle
    unbalanced, descent, search = (2 * triangle + index * dofs for index in range(3))
    # One contact's columns, its rows of the Jacobian, and those times their curvature.
    columns = search + dofs
    plain, weighted = columns + dofs, columns + (1 + _MOST_SPAN) * dofs
    get, put = shared_floats(weighted + _MOST_SPAN * dofs)

    @wp.func
    def apply_search(rows: Rows, world: int, lane: int, count: int) -> wp.vec2:
        """Note what `search` does to each row, and put the force that it takes in `descent`.

        Returns the two derivatives of the cost without constraints.
        """
        for row in range(lane, count, lanes()):
            rate = float(0.0)
            first = rows.J_rowadr[world, row]
            for entry in range(first, first + rows.J_rownnz[world, row]):
                rate += rows.J[world, 0, entry] * get(search + rows.J_colind[world, 0, entry])
            rows.state[world, row][1] = rate
        free = wp.vec2()
        for i in range(lane, dofs, lanes()):
            force = float(0.0)
            for j in range(dofs):
                force += get(inertia + _packed(i, j)) * get(search + j)
            put(descent + i, force)
            free += get(search + i) * wp.vec2(get(unbalanced + i), force)
        sync()
        return wp.vec2(total(free[0]), total(free[1]))

    @wp.func
    def add_rows(rows: Rows, pairs: wp.array[wp.vec2i], world: int, lane: int, row: int) -> None:
        """Add a row, or a contact's, to the Hessian and the descent. They have the same columns."""
        # Rows that an overflow left stale may look like one long contact.
        span, width = wp.min(rows.span[world, row], _MOST_SPAN), rows.J_rownnz[world, row]
        pushes = float(0.0)
        for k in range(lane, span, lanes()):
            pushes += wp.abs(rows.force[world, row + k])
        if total(pushes) == 0.0:
            return
        first, cone = rows.J_rowadr[world, row], rows.curvature[world, row]
        slides = cone[2] != 0.0
        for a in range(lane, width, lanes()):
            pushed = float(0.0)
            slip = float(0.0)
            for k in range(span):
                value = rows.J[world, 0, rows.J_rowadr[world, row + k] + a]
                curvature = rows.curvature[world, row + k]
                put(plain + k * dofs + a, value)
                put(weighted + k * dofs + a, curvature[0] * value)
                slip += curvature[1] * value
                pushed += rows.force[world, row + k] * value
            if slides:
                # The normal's row has no curvature of its own, so it holds one product.
                off = get(plain + a) - slip
                put(plain + a, off)
                put(weighted + a, cone[2] * off)
                put(plain + span * dofs + a, slip)
                put(weighted + span * dofs + a, -cone[3] * slip)
            i = rows.J_colind[world, 0, first + a]
            put(columns + a, float(i))
            put(descent + i, get(descent + i) + pushed)
        sync()
        for index in range(lane, (width * (width + 1)) // 2, lanes()):
            pair = pairs[index]
            added = float(0.0)
            for k in range(span + int(slides)):
                added += get(weighted + k * dofs + pair[0]) * get(plain + k * dofs + pair[1])
            place = hessian + _packed(int(get(columns + pair[0])), int(get(columns + pair[1])))
            put(place, get(place) + added)
        sync()

    @wp.func
    def find_search(pairs: wp.array[wp.vec2i], lane: int) -> float:
        """Solve `hessian @ search = descent`, using both up. Returns twice the fall in cost."""
        fall = float(0.0)
        for k in range(dofs - 1, -1, -1):
            start = hessian + _packed(k, 0)
            inverse, last = 1.0 / wp.max(get(start + k), 1e-9), get(descent + k)
            fall += last * last * inverse
            for index in range(lane, start - hessian, lanes()):
                pair = pairs[index]
                lost = get(start + pair[0]) * get(start + pair[1]) * inverse
                put(hessian + index, get(hessian + index) - lost)
            for i in range(lane, k, lanes()):
                put(descent + i, get(descent + i) - get(start + i) * inverse * last)
            sync()
        for k in range(dofs):
            found = get(descent + k) / wp.max(get(hessian + _packed(k, k)), 1e-9)
            put(search + k, found)
            for i in range(k + 1 + lane, dofs, lanes()):
                put(descent + i, get(descent + i) - get(hessian + _packed(i, k)) * found)
            sync()
        return fall

    @wp.func
    def line_search(rows: Rows, world: int, lane: int, count: int, free: wp.vec2, fall: float):  # type: ignore[no-untyped-def]
        """Newton's method on the slope, kept between the steps known to be short and long."""
        short = float(0.0)
        long = float(1000000.0)
        step = float(1.0)
        for _ in range(_MOST_SEARCH_STEPS):
            own = wp.vec2()
            for row in range(lane, count, lanes()):
                own += evaluate(rows, world, row, step, False)
            slope = total(own[0]) + free[0] + step * free[1]
            if not wp.abs(slope) > _FLAT * fall:
                return step
            short = wp.where(slope < 0.0, step, short)
            long = wp.where(slope < 0.0, long, step)
            step -= slope / (total(own[1]) + free[1])
            step = wp.where(step > short and step < long, step, 0.5 * (short + long))
        return short

    @wp.kernel(
        enable_backward=False,
        module="unique",
        module_options={"max_unroll": 0, "fast_math": True},
        launch_bounds=(GPU_LANES, 24),
    )
    def solve(
        rows: Rows,
        motion: Motion,
        pairs: wp.array[wp.vec2i],
        stored_at: wp.array[int],
        least_fall: float,
    ) -> None:
        world, lane = wp.tid()
        count = wp.min(motion.nefc[world], rows.span.shape[1])
        for index in range(lane, triangle, lanes()):
            stored = stored_at[index]
            put(inertia + index, wp.where(stored < 0, 0.0, motion.M[world, wp.max(stored, 0)]))
        # From no acceleration at all, the first step leads to the last solution.
        for i in range(lane, dofs, lanes()):
            motion.qfrc_smooth[world, i] = (
                motion.qfrc_smooth[world, i]
                + motion.qfrc_passive[world, i]
                - motion.qfrc_bias[world, i]
                + motion.qfrc_actuator[world, i]
                + motion.qfrc_applied[world, i]
            )
            put(unbalanced + i, -motion.qfrc_smooth[world, i])
            before = motion.qacc_warmstart[world, i]
            put(search + i, wp.where(wp.abs(before) < 1e6, before, 0.0))
            motion.qacc[world, i] = 0.0
        for row in range(lane, count, lanes()):
            start_row(rows, world, row, count)
        sync()
        fall = float(0.0)
        iteration = int(0)
        while True:
            free = apply_search(rows, world, lane, count)
            step = float(1.0)
            if iteration > 0:
                step = line_search(rows, world, lane, count, free, fall)
                sync()
            for row in range(lane, count, lanes()):
                state = rows.state[world, row]
                rows.state[world, row] = state + wp.vec4(step * state[1], 0.0, 0.0, 0.0)
            for i in range(lane, dofs, lanes()):
                motion.qacc[world, i] = motion.qacc[world, i] + step * get(search + i)
                put(unbalanced + i, get(unbalanced + i) + step * get(descent + i))
                put(descent + i, -get(unbalanced + i))
            for index in range(lane, triangle, lanes()):
                put(hessian + index, get(inertia + index))
            sync()
            for row in range(lane, count, lanes()):
                evaluate(rows, world, row, 0.0, True)
            sync()
            row = int(0)
            while row < count:
                add_rows(rows, pairs, world, lane, row)
                row += rows.span[world, row]
            fall = find_search(pairs, lane)
            # A world that has blown up stops here too.
            if not fall > least_fall or step == 0.0 or iteration == MOST_ITERATIONS:
                break
            iteration += 1
        # What is left is too small to change a force, but a robot in the air needs it exactly.
        apply_search(rows, world, lane, 0)
        last = wp.where(fall > least_fall, 0.0, 1.0)
        for i in range(lane, dofs, lanes()):
            motion.qacc[world, i] = motion.qacc[world, i] + last * get(search + i)
            left = get(unbalanced + i) + last * get(descent + i)
            motion.Ma[world, i] = left + motion.qfrc_smooth[world, i]
        motion.solver_niter[world] = iteration
        sync()

    return solve


def use_own_solver(solver: Any) -> None:
    """Give Newton's MuJoCo solver a step that is MuJoCo Warp's but for `solve`."""
    host, model, data, device = (
        solver.mj_model,
        solver.mjw_model,
        solver.mjw_data,
        solver.model.device,
    )
    if host.nv > MOST_DOFS or not model.is_sparse:
        return
    with wp.ScopedDevice(device):
        pairs = np.transpose(np.tril_indices(host.nv))
        stored_at = np.full((host.nv, host.nv), -1)
        stored_at[np.arange(host.nv).repeat(host.M_rownnz), host.M_colind] = np.arange(host.nC)
        tables = [wp.array(pairs, wp.vec2i), wp.array(stored_at[*pairs.T], int)]
        kinds = {"span": int, "state": wp.vec4, "curvature": wp.vec4}
        notes = {name: wp.zeros((data.nworld, data.njmax), kind) for name, kind in kinds.items()}
    least_fall = 2 * host.opt.tolerance * host.stat.meaninertia * host.nv
    kernel, width = _kernel(int(host.nv)), GPU_LANES if device.is_cuda else 1

    def step() -> None:
        mujoco_warp.fwd_position(model, data, factorize=False)
        mujoco_warp.fwd_velocity(model, data)
        if model.callback.control:
            model.callback.control(model, data)
        mujoco_warp.fwd_actuation(model, data)
        data.qfrc_smooth.zero_()
        mujoco_warp.xfrc_accumulate(model, data, data.qfrc_smooth)
        known = {"friction": data.contact.friction, "impratio_invsqrt": model.opt.impratio_invsqrt}
        rows = sharing(Rows(), data.efc, **known, **notes)
        arrays = [rows, sharing(Motion(), data, Ma=data.efc.Ma), *tables]
        wp.launch(kernel, (data.nworld, width), [*arrays, least_fall], block_dim=GPU_LANES)
        mujoco_warp.euler(model, data)

    solver._mujoco_warp_step = step

"""How much room and how many iterations Newton needs for one robot."""

import mujoco
import numpy as np

from wq_tasks.robots import Robot
from wq_tasks.robots.shapes import colliding
from wq_tasks.sims.abilities import acting_tendons
from wq_tasks.sims.self_contacts import self_pairs
from wq_tasks.terrain.ground import Plane, Terrain

_EQUALITY_ROWS = {mujoco.mjtEq.mjEQ_CONNECT: 3, mujoco.mjtEq.mjEQ_WELD: 6}
_HULLS = {mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_MESH, mujoco.mjtGeom.mjGEOM_ELLIPSOID}
_ROUNDED = {mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_CAPSULE}
_SIMPLE = {*_ROUNDED, mujoco.mjtGeom.mjGEOM_BOX}
# A base and six joints.
_SMALL_DOFS = 12
# Among this many, only the mean robot needs room, and that is never a heap of all its shapes.
_MANY_WORLDS = 1024
# A row's own fields, besides its Jacobian; a contact; and all else, by the body or shape.
_ROW_BYTES, _CONTACT_BYTES, _PART_BYTES = 92, 200, 4000
# Each contact's scratch space, if a pair of the robot's shapes has no closed-form test.
_CONVEX_BYTES = 5000


def room(robot: Robot, terrain: Terrain, num_envs: int = 0) -> tuple[int, int]:
    """Return the most contacts and the most constraint rows: `nconmax` and `njmax`.

    Each world has its own rows, but all share the contacts, and a dozen kernels run over those.
    """
    model = robot.model
    pairs, condim = self_pairs(model), model.geom_condim[colliding(model)].clip(3)
    rows_each = condim if _is_elliptic(model) else 2 * (condim - 1)
    # A tyre may have four, two on each rim, but not every shape touches at once. On tiled
    # ground, a hull may touch at each of its corners.
    has_hulls = not isinstance(terrain, Plane) and set(robot.shapes) & _HULLS
    each = 3 if robot.is_round else 8 if has_hulls else 4
    own = min(4 * len(pairs), 2 * len(condim))
    rows = (
        each * rows_each.sum()
        + own * rows_each.max()
        + (model.njnt - 1)  # limits
        + 2 * sum(joint.speed_limit < np.inf for joint in robot.joints)
        + np.count_nonzero(model.dof_frictionloss)
        + sum(not joint.friction_nm for joint in robot.varied_joints)
        + sum(_EQUALITY_ROWS.get(mujoco.mjtEq(kind), 1) for kind in model.eq_type)
        + 2 * len(acting_tendons(model))
    )
    contacts = each * len(condim) + own
    if num_envs >= _MANY_WORLDS:
        contacts = min(contacts, 2 * len(condim) + 8)
    return contacts, int(rows)


def row_entries(model: mujoco.MjModel) -> int:
    """Return the most degrees of freedom in a constraint's row: those of two limbs."""
    return int(model.nv if model.ntendon else min(model.nv, 2 * model.M_rownnz.max()))


def bytes_per_world(robot: Robot, terrain: Terrain) -> int:
    """Return the device memory of one environment of a pack."""
    model, (contacts, rows) = robot.model, room(robot, terrain, _MANY_WORLDS)
    row = _ROW_BYTES + 8 * row_entries(model)
    kinds = ({mujoco.mjtGeom(model.geom_type[g]) for g in pair} for pair in self_pairs(model))
    is_convex = not all(pair & _ROUNDED and pair <= _SIMPLE for pair in kinds)
    contact = _CONTACT_BYTES + _CONVEX_BYTES * is_convex
    return rows * row + contact * contacts + _PART_BYTES * int(model.nbody + model.ngeom)


def solver_options(model: mujoco.MjModel) -> dict[str, object]:
    # For MuJoCo Warp's own solver, which a robot too large for ours gets.
    # The whole pack waits for its slowest world, but a solve that is cut short can kick the robot.
    # With these, about 1 step in 1,000 or fewer is.
    is_stiff = _is_elliptic(model) or model.opt.impratio > 1 or model.neq
    iterations = 20 if is_stiff else 10 if model.nv > _SMALL_DOFS else 6
    return {
        "cone": "elliptic" if _is_elliptic(model) else "pyramidal",
        "impratio": float(model.opt.impratio),
        "iterations": iterations,
        "ls_iterations": 2 * iterations,
    }


def _is_elliptic(model: mujoco.MjModel) -> bool:
    return bool(model.opt.cone == mujoco.mjtCone.mjCONE_ELLIPTIC)

"""How much room and how many iterations Newton needs for one robot."""

import mujoco
import numpy as np

from wq_tasks.robots import Robot
from wq_tasks.robots.shapes import colliding
from wq_tasks.sims.abilities import acting_tendons
from wq_tasks.sims.self_contacts import self_pairs
from wq_tasks.terrain.ground import Plane, Terrain
from wq_tasks.terrain.tiles import GRID_M

_EQUALITY_ROWS = {mujoco.mjtEq.mjEQ_CONNECT: 3, mujoco.mjtEq.mjEQ_WELD: 6}
# Newton looks for contacts this far from each of two shapes.
_GAP_M = 0.01
# A base and six joints.
_SMALL_DOFS = 12


def uses_grid_contacts(robot: Robot, terrain: Terrain) -> bool:
    """Return whether `GridContacts`, which knows round shapes on the ground, finds them all."""
    tiled = not isinstance(terrain, Plane)
    return tiled and robot.is_round and not self_pairs(robot.model)


def room(robot: Robot, terrain: Terrain) -> tuple[int, int]:
    """Return the most contacts and the most constraint rows: `nconmax` and `njmax`."""
    model = robot.model
    pairs, condim = self_pairs(model), model.geom_condim[colliding(model)].clip(3)
    rows_each = condim if _is_elliptic(model) else 2 * (condim - 1)
    # A tyre may have four, two on each rim, but not every shape touches at once. Other shapes have
    # more, above all from Newton's own pipeline on tiled ground.
    if isinstance(terrain, Plane):
        each = 3 if robot.is_round else 4
    else:
        each = 3 if uses_grid_contacts(robot, terrain) else 8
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
    return each * len(condim) + own, int(rows)


def triangle_pairs(robot: Robot) -> int:
    """Return how many of the ground's triangles may lie under all of the robot's shapes."""
    model = robot.model
    cells = np.ceil(2 * (model.geom_rbound[colliding(model)] + 2 * _GAP_M) / GRID_M) + 1
    return int(2 * (cells**2).sum())


def solver_options(model: mujoco.MjModel) -> dict[str, object]:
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

"""Kernels of every physics step whose results nothing reads. They were 6% of a humanoid's training.

It reaches into libraries whose versions are pinned. A GPU runs this Python only to capture a graph.
"""

from typing import Any
from unittest.mock import patch

from mujoco_warp import DisableBit
from mujoco_warp._src import passive
from newton._src.solvers.mujoco import solver_mujoco


def spare_link_poses(solver: Any) -> None:
    """Have a step update Newton's joints and root alone. Its links' poses and speeds go stale."""
    update = solver._update_newton_state

    def joints_only(*args: Any, **options: Any) -> None:
        with patch.object(solver_mujoco, "eval_fk", lambda *_: None):
            update(*args, **options)

    solver._update_newton_state = joints_only


def spare_gravity_compensation(solver: Any) -> None:
    """It is summed over every pair of a link and a joint, even where no link has any."""
    if solver.mjw_model.body_gravcomp.numpy().any():
        return
    step, forces = solver._mujoco_warp_step, passive.passive

    def weightless(model: Any, data: Any) -> None:
        with patch.object(model.opt, "disableflags", model.opt.disableflags | DisableBit.GRAVITY):
            forces(model, data)

    def spared() -> None:
        with patch.object(passive, "passive", weightless):
            step()

    solver._mujoco_warp_step = spared

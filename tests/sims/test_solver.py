"""Our solver on Newton gives MuJoCo Warp's own converged answer."""

from contextlib import closing

import numpy as np
import pytest

from tests.own_robot import cart, mjcf
from tests.support import configure
from wq_tasks.env import Env
from wq_tasks.sims import open_simulator
from wq_tasks.terrain.ground import Plane

pytestmark = pytest.mark.isaac
ROWS = 6


def test_tumbling_robots_accelerate_as_under_the_librarys_solver(tmp_path):
    import mujoco_warp
    import warp as wp

    from wq_tasks.sims.isaac.newton.solver import MOST_ITERATIONS

    option = '<option cone="elliptic" impratio="10"/><compiler'
    model = mjcf().replace("<compiler", option).replace('mass="0.5"', 'mass="0.5" condim="6"')
    task = cart(tmp_path, model, {"armature": 0.01, "friction": 0.05, "speed_limit": 12})
    rough_start = {"reset.ang_vel_rad_s": 6, "reset.lin_vel_m_s": 2, "physics.friction": [0.1, 1]}
    with closing(open_simulator("newton", task, Plane(), ROWS)) as sim:
        env = configure(Env(task, sim, training=False), rough_start)
        solver, rng = sim._context.physics_manager._solver, np.random.default_rng(0)
        model, data = solver.mjw_model, solver.mjw_data
        model.opt.iterations = model.opt.ls_iterations = 50
        model.opt.tolerance.fill_(1e-8)
        most_rows = 0
        for _ in range(20):
            env.step(sim.backend.array(3 * rng.normal(size=tuple(env.action.shape))))
            with wp.ScopedDevice(solver.model.device):
                mujoco_warp.forward(model, data)
                theirs = data.qacc.numpy().copy()
                solver._mujoco_warp_step()
            scale = 10 + abs(theirs).max(1, keepdims=True)
            np.testing.assert_allclose(data.qacc.numpy() / scale, theirs / scale, atol=2e-3)
            assert data.solver_niter.numpy().max() < MOST_ITERATIONS
            most_rows = max(most_rows, data.nefc.numpy().max())
        assert most_rows > 24

"""Controllers written by hand, which hop, hover or do nothing. Each maps a view to actions."""

from contextlib import closing

import numpy as np

from tests.support import configure
from wq_tasks.catalog import get_task
from wq_tasks.catalog.hopper import terms
from wq_tasks.env import Env
from wq_tasks.sims import open_simulator
from wq_tasks.terrain.ground import Plane

HOPPER = get_task("Hopper-Velocity-v0")


def _steer(view, thrust_n, lean):
    """Return the actions for this thrust of each rotor, and this lean forward and to the left."""
    forward, left = (lean - view.projected_gravity_b[:, :2]).T
    turn = np.stack([-12 * left, 12 * forward, 0 * left], -1) - 1.8 * view.robot.base_ang_vel_b
    return np.column_stack([(thrust_n - 0.3) / 0.145, turn])


def hopping(view):
    velocity = terms.level_velocity(view)
    thrust_n = (-3 * terms.apex_gap(view)[:, 0] - 0.1).clip(0, 0.5) * (velocity[:, 2] > 0)
    return _steer(view, thrust_n, -0.12 * velocity[:, :2])


def hovering(view):
    velocity, below_m = terms.level_velocity(view), terms.apex_command(view)[:, 0] - view.height_m
    thrust_n = HOPPER.robot.weight_n / 4 + (0.5 * below_m - 0.3 * velocity[:, 2]).clip(-0.2, 0.12)
    return _steer(view, thrust_n, -0.12 * velocity[:, :2])


def reward_per_s(pilot, seconds=6):
    """Return each term's mean over the second half of an episode in place, with an apex of 1 m."""
    with closing(open_simulator("mujoco", HOPPER, Plane(), 4)) as sim:
        env = Env(HOPPER, sim, auto_reset=False)
        configure(env, {"command": {"apex_m": 1, "forward_m_s": 0}, "reset.lift_m": 0.7})
        paid = []
        for _ in range(round(seconds / HOPPER.control_dt_s)):
            assert not env.step(pilot(env.view())).fell.any()
            paid.append(env.last.reward_terms.mean(0) / HOPPER.control_dt_s)
    names = [term.name for term in HOPPER.rewards]
    return dict(zip(names, np.mean(paid[len(paid) // 2 :], 0), strict=True))

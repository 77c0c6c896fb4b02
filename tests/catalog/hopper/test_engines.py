"""The hopper's leg and rotors, against theory, on every engine."""

from contextlib import closing

import numpy as np
import pytest

from tests.support import STILL_START, configure
from wq_tasks.arrays import to_numpy
from wq_tasks.catalog import get_task
from wq_tasks.env import Env
from wq_tasks.sims import open_simulator
from wq_tasks.sims.drop import rebounds
from wq_tasks.terrain.ground import Plane

HOPPER = get_task("Hopper-Velocity-v0")
HALVES = slice(0, 2), slice(2, 4)


def play(env, throttles, steps):
    thrust_n = np.polyval([-0.2371, 0.8130, 0.0113], throttles)
    action = np.linalg.solve(HOPPER.action_mix[1:], (thrust_n - 0.3) / 0.145)
    for _ in range(steps):
        env.step(env.sim.backend.array(action))
    return type(env.sim.state)(*(to_numpy(part).copy() for part in env.sim.state))


@pytest.mark.parametrize("sim", ["mujoco", "newton", "physx"])
def test_its_leg_and_rotors_follow_theory(sim, subtests):
    with closing(open_simulator(sim, HOPPER, Plane(), 4)) as world:
        with subtests.test("a passive drop gains no energy, and loses what its damper takes"):
            shares = rebounds(HOPPER, world)
            assert (shares > 0.48).all()
            assert (shares < (0.58 if sim == "physx" else 0.54)).all()

        env = Env(HOPPER, world, training=False, auto_reset=False)
        with subtests.test("it sags by its weight over the spring that it has drawn"):
            for rows, scale in zip(HALVES, (1, 0.5), strict=True):
                leg = {"spring_scale": scale, "joint.leg.viscous_friction": 8}
                configure(env, STILL_START | {"reset.lift_m": 0, "physics": leg}, rows)
            load_n = 0.173 * 9.81 - 4 * 0.0113
            sag_m = play(env, np.zeros(4), 30).joint_pos[::2, 0]
            assert sag_m == pytest.approx([load_n / 604, load_n / 302], rel=0.07)

        with subtests.test("thrust and torque are curves of a throttle that lags"):
            for rows, scale in zip(HALVES, (1, 2), strict=True):
                configure(env, STILL_START | {"physics.lag_scale": scale}, rows)
            state = play(env, np.array([0, 0.4, 0, 0.4]), 10)
            throttle = 0.4 * (1 - np.exp(-np.linspace(0, 0.1, 1001) / [[0.0674], [2 * 0.0674]]))
            thrust_n = 4 * 0.0113 + 2 * (0.8130 * throttle - 0.2371 * throttle**2).mean(1)
            torque_nm = 2 * 0.0172 * (throttle**2).mean(1)
            lift_m_s = state.com_lin_vel_w[::2, 2] + 0.1 * 9.81
            assert lift_m_s == pytest.approx(0.1 * thrust_n / 0.183, rel=0.03)
            assert state.base_ang_vel_b[::2, 2] == pytest.approx(
                0.1 * torque_nm / 8.03e-4, rel=0.02
            )
            assert abs(state.base_ang_vel_b[:, :2]).max() < 1e-3

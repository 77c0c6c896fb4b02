"""The optional keys of physics, each on every engine."""

import json
from contextlib import closing

import numpy as np
import pytest

from tests.support import configure, mujoco_env
from wq_common.errors import WqError
from wq_tasks.arrays import to_numpy
from wq_tasks.catalog import get_task
from wq_tasks.env import Env
from wq_tasks.settings import range_keys
from wq_tasks.sims import open_simulator, require_robot
from wq_tasks.terrain.ground import Plane

ENVS, DRAWN = 6, slice(3, 6)
# A ball with a pendulum and a flywheel inside.
MODEL = """<mujoco><worldbody><body name="shell"><freejoint/>
  <inertial pos="0 0 -0.03" mass="2" diaginertia="0.03 0.04 0.05"/><geom size="0.2" {}/>
  <body name="bob" pos="0.02 0 0"><joint name="swing" axis="0 1 0" armature="0.01"/>
    <inertial pos="-0.02 0 -0.1" mass="1" diaginertia="0.004 0.004 0.004"/></body>
  <body name="disc"><joint name="spin" axis="1 0 0" armature="0.01"/>
    <inertial pos="0 0 0" mass="0.5" diaginertia="0.01 0.006 0.006"/></body>
</body></worldbody></mujoco>"""
GRIPPING = 'condim="6" friction="1 0.002 0.0002"'
IN_FLIGHT = {
    "physics.mass_scale": [1.5, 3],
    "physics.link_mass_scale": [1.5, 3],
    "physics.com_left_m": [0.04, 0.08],
    "physics.com_up_m": [0.04, 0.08],
    "physics.body.bob.added_mass_kg": [1, 2],
    "physics.body.bob.mass_scale": [0.3, 0.5],
    "physics.body.bob.com_shift_m": [0.08, 0.15],
    "physics.body.bob.com_left_m": [0.04, 0.08],
    "physics.body.bob.com_up_m": [0.04, 0.08],
    "physics.stiffness_scale": [0.2, 0.5],
    "physics.damping_scale": [0.2, 0.5],
    "physics.force_n": [-20, 20],
    "physics.torque_nm": [-1, 1],
}
ON_THE_GROUND = {"physics.spin_friction_m": [0.004, 0.008], "physics.roll_friction_m": [0.01, 0.02]}


def ball(folder, surface="", ranges=IN_FLIGHT):
    (folder / "ball.xml").write_text(MODEL.format(surface))
    robot = {"joints": ["swing", "spin"], "stiffness": {"swing": 3}, "damping": 0.1}
    task = {
        "robot": robot | {"model": "ball.xml", "effort_limit": 50},
        "actions": [
            {"joints": "swing", "scale": 1},
            {"drive": "velocity", "joints": "spin", "scale": 1},
        ],
        "observations": ["joint_vel"],
        "set": ranges,
    }
    (folder / "ball.yaml").write_text(json.dumps(task))
    return get_task(folder / "ball.yaml")


@pytest.fixture(scope="module", params=["mujoco", "physx", "newton"])
def env(request, tmp_path_factory):
    turning = () if request.param == "physx" else (GRIPPING, IN_FLIGHT | ON_THE_GROUND)
    task = ball(tmp_path_factory.mktemp("ball"), *turning)
    with closing(open_simulator(request.param, task, Plane(), ENVS)) as sim:
        yield Env(task, sim, training=False, auto_reset=False)


def speeds(env, drawn, steps, targets=(0, 0), **start):
    """Return every speed, (ENVS, 8), after a run in which only the last rows draw anything."""
    sim = configure(env, drawn, DRAWN).sim
    start = {"base_pos_w": [0, 0, 0.204], "base_quat_w": [1, 0, 0, 0]} | start
    for field, part in sim.state._asdict().items():
        part[...] = sim.backend.array(np.array(start.get(field, 0), float))
    sim.write(sim.backend.array(np.ones(ENVS, bool)))
    sim.targets[...] = sim.backend.array(np.array(targets, float))
    for _ in range(steps):
        sim.step()
    state = sim.state
    return np.hstack([*map(to_numpy, (state.com_lin_vel_w, state.base_ang_vel_b, state.joint_vel))])


def flight(env, drawn):
    turned = {"base_pos_w": [0, 0, 5], "base_quat_w": [0.8, 0.2, -0.4, 0.4]}
    return speeds(env, drawn, 3, (0.5, 5), **turned)


def roll(env, drawn):
    return speeds(env, drawn, 8, com_lin_vel_w=[0.34, 0, 0], base_ang_vel_b=[0, 2, 4])


def test_each_key_changes_its_own_rows_as_it_does_in_mujoco(env, subtests):
    reference = mujoco_env(ENVS, task=env.task, training=False)
    for experiment, ranges in ((flight, IN_FLIGHT), (roll, ON_THE_GROUND)):
        calm = [experiment(each, {}) for each in (env, reference)]
        for key in [key for key in ranges if key in range_keys(env.task.schema)]:
            with subtests.test(key):
                drawn = {key: ranges[key]}
                ours, theirs = (
                    experiment(each, drawn) - before
                    for each, before in zip((env, reference), calm, strict=True)
                )
                size = np.linalg.norm(theirs[DRAWN], axis=1)
                assert size.min() > 0.02
                assert np.ptp(size) > 0.01 * size.min()
                assert abs(ours[: DRAWN.start]).max() < 0.02 * size.min()
                assert (np.linalg.norm(ours - theirs, axis=1)[DRAWN] < 0.2 * size).all()


def test_a_steady_force_acts_at_the_centre_of_mass_along_the_bases_axes(env):
    # With links of next to no mass, nothing turns it.
    drawn = {"force_n": 20, "com_left_m": 0.1, "mass_scale": 10, "link_mass_scale": 0.1}
    quarter_turn = [0.5**0.5, 0, 0, 0.5**0.5]
    after = speeds(env, {"physics": drawn}, 5, base_pos_w=[0, 0, 5], base_quat_w=quarter_turn)
    np.testing.assert_allclose(after[DRAWN, :3] - [-0.1, 0.1, 0.1 - 0.981], 0, atol=0.003)
    np.testing.assert_allclose(after[DRAWN, 3:6], 0, atol=0.01)
    np.testing.assert_allclose(to_numpy(env.sim.com_b)[DRAWN] - [0, 0.1, -0.03], 0, atol=1e-6)


def test_the_torque_that_rewards_see_is_that_of_the_drawn_gains(env):
    speeds(env, {"physics": {"stiffness_scale": 0.5, "damping_scale": 2}}, 0)
    one = env.sim.backend.array(np.ones((ENVS, 2)))
    torque = to_numpy(env.sim.drives.torque_nm(one, 0 * one, 0 * one))
    np.testing.assert_allclose(torque, [[3, 0.1]] * 3 + [[1.5, 0.2]] * 3, rtol=1e-6)


def test_friction_that_cannot_act_is_refused_by_name(tmp_path):
    with pytest.raises(WqError, match=r"physics\.roll_friction_m: no shape has this friction"):
        ball(tmp_path, 'condim="4"', ON_THE_GROUND)
    with pytest.raises(WqError, match="physx cannot simulate the spinning and rolling friction"):
        require_robot("physx", ball(tmp_path, GRIPPING, ON_THE_GROUND).robot)

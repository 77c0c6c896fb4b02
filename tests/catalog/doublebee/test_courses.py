"""The narrow and the soft treads that DoubleBee may train on."""

from contextlib import closing

import numpy as np
import pytest

from tests.catalog.doublebee.test_task import BEE, STRAIGHT, act, place
from tests.support import configure, mujoco_env
from tune_jobs.search.spec import load_sweep
from wq_common.errors import WqError
from wq_evaluators.suites.files import load_suite
from wq_tasks.arrays import to_numpy
from wq_tasks.env import Env
from wq_tasks.sims import open_simulator
from wq_tasks.terrain.ground import Tiles, build
from wq_tasks.terrain.tiles import Course

VARIED = BEE.resolve({"terrain": {"varied": True, "narrow_share": 0.5, "soft_share": 0.2}})


def steps_of(patch):
    """Return each step's rise, its tread and whether it is soft."""
    ahead = patch.boxes
    rises_m = np.diff([patch.heights_m[0, 0], *(box.top_m for box in ahead)])
    return rises_m, [box.x_max_m - box.x_min_m for box in ahead], [box.soft for box in ahead]


@pytest.mark.once
def test_robots_meet_narrow_and_soft_treads_in_their_shares_but_no_course_of_a_suite():
    terrain, rng = BEE.terrain(VARIED), np.random.default_rng(0)
    rows = [
        [steps_of(tile.build(terrain.difficulty(row), rng)) for tile in terrain.columns]
        for row in range(terrain.rows)
    ]
    dealt = terrain.deal(VARIED, np.arange(1000) / 1000)
    for flights in rows:
        is_soft = np.array([any(soft) for *_, soft in flights])
        is_narrow = np.array([max(treads[:-1]) < 0.35 for _, treads, _ in flights]) & ~is_soft
        assert (is_narrow[dealt].mean(), is_soft[dealt].mean()) == pytest.approx((0.5, 0.2), 0.02)
    rises = [rises_m for flights in rows for rises_m, *_ in flights[1:]]
    assert np.concatenate(rises).max() > 0.09
    for scenario in load_suite("hardware", BEE).scenarios:
        course = np.array(getattr(scenario.terrain.columns[0], "rises_m", ()))
        assert not any(len(each) == len(course) and np.allclose(each, course) for each in rises)


@pytest.mark.once
def test_varied_stairs_stand_on_one_plane_and_every_goal_is_on_a_tread():
    terrain = BEE.terrain(VARIED)
    assert build(terrain).is_level
    env = mujoco_env(256, {"goal.ahead_m": [1.6, 3.2]}, BEE, terrain)
    goal_w, centre_w = (env.episode.memory[name] for name in ("goal_w", "centre_w"))
    assert not centre_w[:, 2].any()
    assert (goal_w[:, 2] > 0).all()


@pytest.mark.once
def test_the_sweep_starts_from_the_pretrained_policy_and_its_trials_share_a_pack():
    sweep = load_sweep("doublebee_varied", {})
    assert sweep.plan.task.terrain(sweep.fixed).has_foam
    assert (sweep.start.training.task, sweep.structures) == (BEE.name, 1)


@pytest.mark.once
def test_ground_that_would_not_be_as_asked_is_refused():
    with pytest.raises(WqError, match=r"soft_share has no effect unless terrain\.varied"):
        BEE.terrain(BEE.resolve({"terrain.soft_share": 0.5}))
    with pytest.raises(WqError, match="soft ground, which only mujoco and newton have"):
        open_simulator("physx", BEE, BEE.terrain(VARIED), 1)


@pytest.mark.isaac
def test_a_wheel_sinks_into_a_soft_tread_and_a_soft_riser_in_newton_as_in_mujoco():
    terrain, paths = Tiles((Course((0.08, 0.09), soft_top=True),)), []
    # At rest on the foam and on the hard step, and at speed towards the foam's riser.
    starts, speeds = [[2.5, 0, 0.06], [1.7, 0, -0.03], [1.8, 0, -0.03]], np.array([0, 0, 1.5])
    for name in ("mujoco", "newton"):
        with closing(open_simulator(name, BEE, terrain, 3)) as sim:
            env = Env(BEE, sim, training=False, auto_reset=False)
            configure(env, STRAIGHT | {"reset.thrust_ratio": 0})
            rolling = {"com_lin_vel_w": np.outer(speeds, [1, 0, 0])}
            place(
                env, base_pos_w=starts, joint_vel=np.outer(speeds / 0.06, [1, 1, 0, 0]), **rolling
            )
            paths.append([])
            for _ in range(4):
                act(env, [[0, 0, 0, -1]] * 2 + [[1, 0, 0, -1]], steps=2)
                paths[-1].append(to_numpy(sim.state.base_pos_w).copy())
    ours, newtons = np.array(paths)
    # MuJoCo 3 sinks a few millimetres less than either Newton or MuJoCo 4.
    assert newtons == pytest.approx(ours, abs=0.006)
    assert 0.06 - newtons[-1, 0, 2] > 0.005 > 10 * (-0.03 - newtons[-1, 1, 2])
    assert newtons[:, 2, 0].max() > 1.9 - 0.06 + 0.02

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import STILL_START, VELOCITY, configure, mujoco_env
from wq_tasks.arrays import Backend
from wq_tasks.catalog import get_task
from wq_tasks.sims.mujoco_model import physics_model
from wq_tasks.sims.wheel_roll import roll_wheel
from wq_tasks.terrain.ground import Plane, Tiles, build
from wq_tasks.terrain.surface import surface
from wq_tasks.terrain.tiles import CELLS, TILE_M, Bumps, Pyramid, Ramp, Stairs

MIXED = Tiles(
    (Bumps(0.05), Pyramid(0.2), Pyramid(-0.2), Stairs(0.06, 3), Ramp(0.2)), 2, graded=True
)
ROUGH = get_task("WQ-Velocity-Rough-v0")


@pytest.mark.parametrize("terrain", [MIXED, Tiles((Stairs(0.04),)), Plane(0.2)])
def test_heights_are_those_of_the_ground_that_mujoco_built(terrain):
    model = physics_model(VELOCITY, terrain)
    data = mujoco.MjData(model)
    data.qpos[2] = 100
    mujoco.mj_forward(model, data)
    reach = build(terrain).half_extent_m if isinstance(terrain, Tiles) else 10
    points = np.random.default_rng(0).uniform(-0.99, 0.99, (1500, 2)) * reach
    down, hit = np.array([0.0, 0, -1]), np.zeros(1, np.int32)
    rays = [mujoco.mj_ray(model, data, [*xy, 9], down, None, 1, -1, hit) for xy in points]
    expected = surface(terrain, Backend()).height_m(*points.T)
    np.testing.assert_allclose(9 - np.array(rays), expected, atol=1e-5)


@given(st.floats(-1.4, 1.4), st.floats(-19, 19))
def test_the_ground_is_the_same_on_both_sides_of_the_seam(past_seam, y):
    x = np.array([past_seam + TILE_M, past_seam - TILE_M]) + 1e-4
    here, there = surface(MIXED, Backend()).height_m(x, np.full(2, y))
    assert here == pytest.approx(there, abs=1e-9)


def test_bumps_grow_with_difficulty():
    heights = build(Tiles((Bumps(0.05),), rows=10, graded=True)).heights_m[15:-16]
    tallest = heights.reshape(10, CELLS, -1).max(axis=(1, 2))
    np.testing.assert_allclose(tallest, np.linspace(0.005, 0.05, 10))


def test_a_flat_task_may_train_on_a_share_of_bumps():
    assert VELOCITY.terrain(VELOCITY.resolve({"terrain.bump_share": 0.3})) == Plane()
    for task, grade in ((VELOCITY, {}), (ROUGH, {"terrain.grade": 0, "terrain.graded": False})):
        keys = {"terrain.bump_height_m": 0.08, "terrain.bump_share": 0.3, **grade}
        heights_m = build(task.terrain(task.resolve(keys))).heights_m[15:-16, 15:-16]
        tallest_m = heights_m.reshape(len(heights_m), 20, CELLS).max((0, 2))
        assert tallest_m.tolist() == [0.08] * 6 + [0] * 14


def test_risers_are_vertical():
    x = np.array([0.999, 1.001, 1.399, 1.401, 3.9])
    heights = surface(Tiles((Stairs(0.06, steps=2),)), Backend()).height_m(x, 0 * x)
    np.testing.assert_allclose(heights, [-0.12, -0.06, -0.06, 0, 0], atol=1e-12)


def test_height_is_measured_above_the_terrain_so_a_bowl_is_no_fall():
    env = mujoco_env(4, STILL_START, terrain=Tiles((Pyramid(-0.2),)))
    result = env.step(np.zeros((4, 4)))
    assert (env.sim.state.base_pos_w[:, 2] < VELOCITY.fall_height_m).all()
    assert not result.fell.any()
    np.testing.assert_allclose(result.critic_obs[:, -1], 0.826, atol=0.003)


@pytest.mark.parametrize("terrain", [Tiles((Bumps(0.08),)), Plane(0.35)])
def test_robots_spawn_on_the_ground_and_not_in_it(terrain):
    env = mujoco_env(64, {"reset.lin_vel_m_s": 0}, terrain=terrain)
    model = physics_model(VELOCITY, terrain)
    data = mujoco.MjData(model)
    for position, quat in zip(*env.sim.state[:2], strict=True):
        data.qpos[:7] = *position, *quat
        mujoco.mj_forward(model, data)
        # Spawning tests the tyre's centre line, and the steepest cell rises 1 cm by its rim.
        assert data.contact.dist.min(initial=0) > -0.01
        data.qpos[2] -= 0.04
        mujoco.mj_forward(model, data)
        assert data.ncon


@pytest.mark.parametrize(
    ("travel_m", "commanded_m", "enabled", "row"),
    [(4.5, 20, True, 4), (1, 10, True, 2), (3, 4, True, 3), (4.5, 20, False, 3)],
)
def test_the_curriculum_follows_the_distance_driven(travel_m, commanded_m, enabled, row):
    terrain = Tiles((Bumps(0.01),), rows=5, graded=True)
    env = configure(mujoco_env(2, task=ROUGH, terrain=terrain), {"terrain.curriculum": enabled})
    episode = env.episode
    episode.tile_row[:], episode.deadline[:] = 3, [1, 100]
    episode.travel_m[:, 0], episode.commanded_m[:] = travel_m, commanded_m
    env.step(np.zeros((2, 4)))
    assert episode.tile_row.tolist() == [row, 3]
    assert env.sim.state.base_pos_w[0, 0] // TILE_M + 0.5 == pytest.approx(row - 2, abs=0.5)


def test_a_wheel_rolls_freely_on_a_plane_and_within_the_stated_drag_on_a_flat_field():
    on_plane, on_field = roll_wheel(VELOCITY)
    assert on_plane.distance_m == pytest.approx(4, abs=0.005)
    assert on_field.sink_m == pytest.approx(on_plane.sink_m, abs=5e-4)
    assert 0 < on_field.resistance < 0.01


def test_level_ground_is_built_as_a_plane():
    assert physics_model(VELOCITY, Tiles((Stairs(0.04),))).nhfield == 0

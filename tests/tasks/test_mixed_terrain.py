"""The ground of the stock legged recipes."""

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.own_robot import cart
from tests.support import VELOCITY, configure, mujoco_env
from tests.trainer_logs import init, settled
from wq_common.errors import WqError
from wq_tasks.arrays import Backend
from wq_tasks.sims.mujoco_model import physics_model
from wq_tasks.terrain.ground import build, hardest
from wq_tasks.terrain.mixed import KINDS, Boxes, Flat, Mix, StairsDown, StairsUp, mixed, mixed_keys
from wq_tasks.terrain.surface import surface
from wq_tasks.terrain.tiles import TILE_M

EVERY_KIND = Mix(tuple(kind() for kind in KINDS.values()))


def heights(tile, x, y, row=0, rows=1):
    """Return the ground at points measured from the centre of one tile."""
    x = np.asarray(x, float) + (row - (rows - 1) / 2) * TILE_M
    return surface(Mix((tile,), rows, True), Backend()).height_m(x, 0 * x + y)


def task_on(folder, **tiles):
    return cart(folder, terrain={"term": "mixed", "params": tiles})


def test_mujoco_builds_the_ground_that_terms_read_and_the_judges_is_small():
    model = physics_model(VELOCITY, hardest(Mix(EVERY_KIND.columns, 10, True)))
    # The judge has a copy for each physical variant.
    assert model.nbuffer < 1e6
    data = mujoco.MjData(model)
    data.qpos[2] = 100
    mujoco.mj_forward(model, data)
    points = np.random.default_rng(0).uniform(-0.99, 0.99, (1500, 2))
    points *= build(EVERY_KIND).half_extent_m
    down, hit = np.array([0.0, 0, -1]), np.zeros(1, np.int32)
    rays = [mujoco.mj_ray(model, data, [*xy, 9], down, None, 1, -1, hit) for xy in points]
    expected = surface(EVERY_KIND, Backend()).height_m(*points.T)
    np.testing.assert_allclose(9 - np.array(rays), expected, atol=1e-5)


@pytest.mark.parametrize(("kind", "way"), [(StairsDown, 1), (StairsUp, -1)])
def test_steps_run_from_the_first_levels_rise_to_the_lasts(kind, way):
    treads = [0, 1.45, 1.55, 1.85, 2.15, 2.45, 2.75, 3.05, 3.95]
    for row, rise_m in enumerate([0, 0.05, 0.1]):
        expected = way * rise_m * np.array([6, 6, 5, 4, 3, 2, 1, 0, 0])
        assert heights(kind((0, 0.1)), treads, 0.3, row, 3) == pytest.approx(expected)


def test_boxes_lie_either_way_of_the_border_around_a_platform():
    x, y = np.random.default_rng(0).uniform(-3.7, 3.7, (2, 4000))
    tops, inside = heights(Boxes((0, 0.1)), x, y), np.maximum(abs(x), abs(y)) < 1
    assert tops[inside] == pytest.approx(0.1)
    assert np.quantile(tops[~inside], [0, 0.5, 1]) == pytest.approx([-0.1, 0, 0.1], abs=0.015)
    assert len(np.unique(tops)) == pytest.approx(17**2 - 9, abs=5)


@pytest.mark.once
@settings(max_examples=40, deadline=None)
@given(st.sampled_from(list(KINDS)), st.data())
def test_no_size_leaves_a_gap_or_reaches_a_neighbour(kind, data):
    tiles, values = {kind: {}, "level": {"kind": "flat"}}, {"terrain.levels": 1}
    for key, each in list(mixed_keys(tiles).items())[1:]:
        numbers = st.integers if isinstance(each.default, int) else st.floats
        values[key] = data.draw(
            numbers(values.get(key.replace("high", "low"), each.minimum), each.maximum)
        )
    terrain = mixed(values, **tiles)
    assert terrain.columns[1] == Flat()
    x, y = np.random.default_rng(0).uniform(-4, 4, (2, 2000))
    ground = surface(terrain, Backend())
    assert ground.height_m(x, y + 4) == pytest.approx(0, abs=1e-9)
    if kind == "boxes":
        assert ground.height_m(x, y - 4).min() >= -values["terrain.boxes.height_m.high"] - 1e-9
    edges = np.array([box[:4] for box in build(terrain).boxes]) * 10
    assert edges == pytest.approx(edges.round(), abs=1e-6)


def test_slots_of_one_pack_have_shares_of_their_own(tmp_path):
    task = task_on(tmp_path, flat={"share": 3}, boxes={}, waves={"share": 0})
    other = {"terrain.flat.share": 0, "terrain.waves.share": 1}
    assert task.structure(task.resolve(other)) == task.structure(task.resolve())
    taller = task.resolve({"terrain.boxes.height_m": 0.3})
    assert task.structure(taller) != task.structure(task.resolve())
    assert task.terrain(taller).columns[1].height_m == (0.3, 0.3)

    env = mujoco_env(800, task=task, terrain=task.terrain(task.resolve()))
    configure(env, other, slice(400, 800))
    shares = [np.bincount(c, minlength=3) / 400 for c in env.episode.tile_column.reshape(2, 400)]
    np.testing.assert_allclose(shares, [[0.75, 0.25, 0], [0, 0.5, 0.5]], atol=0.06)
    assert env.episode.tile_row.max() == 4


@pytest.mark.parametrize(
    ("tiles", "message"),
    [
        ({}, "must name 1 to 20 tiles"),
        ({"boxs": {}}, "did you mean 'boxes'"),
        ({"boxes": 0.2}, "boxes: expected a plain name with a map"),
        ({"boxes": {"heigth_m": 0.1}}, "did you mean 'height_m'"),
        ({"stairs_up": {"rise_m": [5, 23]}}, "stairs_up: rise_m.low: 5 is outside 0 to 1"),
        ({"stairs_up": {"rise_m": [0.2, 0.1]}}, "rise_m is inverted"),
    ],
)
def test_a_bad_tile_is_named(tmp_path, tiles, message):
    with pytest.raises(WqError, match=message):
        task_on(tmp_path, **tiles)


def drafted(folder, tiles, **more):
    generator = {"size": [8, 8], "num_rows": 4, "sub_terrains": tiles, **more}
    return init(
        folder, {"scene.terrain": {"terrain_type": "generator", "terrain_generator": generator}}
    )


def test_a_tile_that_we_lack_is_a_todo(tmp_path):
    wave = {"function": "isaaclab.terrains:wave_terrain", "proportion": 1, "num_waves": 2}
    wave["amplitude_range"] = [0, 0.2]
    gap = {"function": "isaaclab.terrains:gap_terrain", "proportion": 1, "platform_width": 2}
    draft = drafted(tmp_path, {"a": wave, "b": wave, "gaps": gap}, difficulty_range=[0.5, 1])
    assert draft.todo == ["terrain gaps has no tile here, and is left out of `terrain`"]
    values = settled(tmp_path / "task.yaml").resolve()
    assert (
        values["terrain.waves.amplitude_m.low"] == values["terrain.waves_1.amplitude_m.low"] == 0.1
    )
    assert (values["terrain.levels"], values["terrain.curriculum"]) == (4, False)


@pytest.mark.isaac
def test_drafted_tiles_have_the_heights_of_isaac_labs_own(tmp_path):
    from isaaclab.terrains import HfWaveTerrainCfg
    from isaaclab.terrains.config.rough import ROUGH_TERRAINS_CFG

    theirs = ROUGH_TERRAINS_CFG.copy()
    theirs.sub_terrains["waves"] = HfWaveTerrainCfg(
        amplitude_range=(0, 0.2), num_waves=3, border_width=0.25
    )
    logged = theirs.to_dict()
    assert drafted(tmp_path, logged.pop("sub_terrains"), **logged).todo == []
    task = settled(tmp_path / "task.yaml")
    x, y = np.random.default_rng(0).uniform(-3.99, 3.99, (2, 150))
    for tile, cfg in zip(
        task.terrain(task.resolve()).columns, theirs.sub_terrains.values(), strict=True
    ):
        cfg.size = (8.0, 8.0)
        ours, own = heights(tile, x, y), mesh_heights(cfg.function(1.0, cfg)[0], x + 4, y + 4)
        name = type(tile).__name__
        if name in ("Boxes", "Noise"):
            shares = [0.1, 0.3, 0.5, 0.7, 0.9]
            ours, own = np.quantile(ours, shares), np.quantile(own, shares)
        # Its height fields have one more cell of border, and are off centre by half a cell.
        assert abs(ours - own).mean() < (1e-6 if "Stairs" in name else 0.025), name


def mesh_heights(meshes, x, y):
    """Return the highest triangle over each point."""
    a, b, c = np.concatenate([mesh.triangles for mesh in meshes]).swapaxes(0, 1)
    up = np.cross(b - a, c - a)[:, 2] > 1e-9
    a, sides = a[up], np.stack([b - a, c - a], 1)[up]
    along = np.einsum(
        "ptk,tkj->ptj", np.c_[x, y][:, None] - a[:, :2], np.linalg.inv(sides[..., :2])
    )
    inside = (along.min(-1) >= 0) & (along.sum(-1) <= 1)
    return np.where(inside, a[:, 2] + (along * sides[..., 2]).sum(-1), -np.inf).max(1)

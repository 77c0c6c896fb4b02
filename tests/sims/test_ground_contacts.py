"""Newton's contacts with tiled ground, for every kind of shape, against MuJoCo's own geometry."""

import json
from contextlib import closing

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.support import STILL_START, configure
from wq_tasks.arrays import to_numpy
from wq_tasks.catalog import get_task
from wq_tasks.env import Env
from wq_tasks.sims import open_simulator
from wq_tasks.sims.mujoco_model import physics_model
from wq_tasks.terrain.ground import Tiles
from wq_tasks.terrain.tiles import Stairs

pytestmark = pytest.mark.isaac
STAIRS, ROWS = Tiles((Stairs(0.12, 5, 0.3),)), 96
# Each shape, and the depth that its probes may miss.
SHAPES = {
    'type="sphere" size=".03"': 1e-4,
    'type="capsule" size=".02 .12"': 0.003,
    'type="box" size=".1 .06 .04"': 0.007,
    'type="mesh" mesh="wedge"': 0.007,
}


def robot(folder, shape):
    (folder / "robot.xml").write_text(f"""<mujoco><asset><mesh name="wedge"
        vertex="-.1 -.05 0 .1 -.05 0 .1 .05 0 -.1 .05 0 0 -.05 .08 0 .05 .08"/></asset>
        <worldbody><body><freejoint/><geom name="it" {shape} mass="1"/>
        <body><joint name="wheel"/><inertial pos="0 0 0" mass=".1" diaginertia=".01 .01 .01"/>
        </body></body></worldbody></mujoco>""")
    document = {
        "robot": {"model": "robot.xml", "joints": ["wheel"], "damping": 0.1, "effort_limit": 1},
        "actions": [{"drive": "velocity", "scale": 1}],
        "observations": ["base_ang_vel"],
        "control_hz": 200,
    }
    (folder / "task.yaml").write_text(json.dumps(document))
    return get_task(folder / "task.yaml")


def grazing_poses(model, depth_m):
    """Return poses that press `depth_m` into the stairs, from the side or from above."""
    rng, data, poses = np.random.default_rng(0), mujoco.MjData(model), []
    for quat in Rotation.random(ROWS, rng=rng).as_quat(scalar_first=True):
        start, way = np.array([rng.uniform(0.7, 1.6), rng.uniform(-0.5, 0.5), 0.3]), [0.3, 0, -1]
        near, far = 0.0, 0.95
        for step in np.arange(near, far, 0.002):
            data.qpos[:7] = *(start + step * np.array(way)), *quat
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            if data.ncon and data.contact.dist.min() < -depth_m:
                break
        poses.append([*data.qpos[:7], data.contact.dist.min()])
    return np.array(poses)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_meets_treads_edges_and_risers_as_deeply_as_in_mujoco(tmp_path, shape):
    task = robot(tmp_path, shape)
    poses = grazing_poses(physics_model(task, STAIRS), 0.009)
    with closing(open_simulator("newton", task, STAIRS, ROWS)) as sim:
        configure(Env(task, sim, training=False), STILL_START)
        sim.state.base_pos_w[...] = sim.backend.array(poses[:, :3])
        sim.state.base_quat_w[...] = sim.backend.array(poses[:, 3:7])
        sim.write(sim.backend.array(np.ones(ROWS, bool)))
        sim.step()
        data = sim._context.physics_manager._solver.mjw_data
        found = slice(data.nacon.numpy()[0])
        deepest = np.zeros(ROWS)
        np.minimum.at(
            deepest, data.contact.worldid.numpy()[found], data.contact.dist.numpy()[found]
        )
        assert np.quantile(abs(deepest - poses[:, 7]), 0.95) < SHAPES[shape]

        for _ in range(150):
            sim.step()
        sim.check_health()
        x, y, z = to_numpy(sim.state.base_pos_w).T
        ground = Env(task, sim, training=False).surface.height_m(*map(sim.backend.array, (x, y)))
        assert (z - to_numpy(ground)).min() > -0.005


def test_the_gpu_build_reads_no_argument_as_local_memory(tmp_path):
    """CUDA's compiler can take a struct argument for a local, which no CPU run would show."""
    import warp as wp

    from wq_tasks.sims.isaac.newton import ground

    wp.compile_aot_module(ground, arch=90, module_dir=tmp_path, use_ptx=True)
    (code,) = (file.read_bytes() for file in tmp_path.glob("*.ptx"))
    assert b"ld.param" in code
    assert b"cvta.param" not in code

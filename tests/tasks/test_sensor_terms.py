"""The height scan, the quaternion and a point's velocity, against independent geometry."""

from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
import torch

from tests.own_robot import cart
from tests.trainer_logs import ISAAC, RADIUS_M, init, play, stock, trolley
from wq_common.errors import WqError
from wq_onboard.observations import base_quat
from wq_tasks.arrays import Backend
from wq_tasks.terms import observations
from wq_tasks.terms.records import RobotState, View
from wq_tasks.terrain.ground import Plane
from wq_tasks.terrain.surface import PlaneSurface

GRADE = 0.25


def tilted(seed, backend):
    """Return five robots over a slope, at any heading and tilted by up to 25 degrees."""
    rng = np.random.default_rng(seed)
    quat = rng.uniform(-1, 1, (5, 4)) * [1, 0, 0, 1]
    quat = quat / np.linalg.norm(quat, axis=1)[:, None] + rng.uniform(-0.15, 0.15, (5, 4))
    quat /= np.linalg.norm(quat, axis=1)[:, None]
    pos, velocity, spin = rng.normal(size=(3, 5, 3))
    state = RobotState(*map(backend.array, (pos, quat, velocity, spin, pos, pos)))
    return View(state, None, {}, PlaneSurface(Plane(grade=GRADE)))


@pytest.mark.parametrize("alignment", ["yaw", "world", "base"])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.isaac
def test_a_scan_meets_the_ground_where_isaac_labs_rays_do(alignment, seed):
    from isaaclab.sensors.ray_caster.patterns.patterns import grid_pattern
    from isaaclab.utils.math import quat_apply, quat_apply_yaw

    rng = np.random.default_rng(seed)
    size, step = ((1.6, 1.0), 0.1) if seed == 0 else (tuple(rng.uniform(0.2, 1, 2)), 0.15)
    order, centre = ("xy", "yx")[seed % 2], tuple(rng.uniform(-0.3, 0.3, 2))
    grid = SimpleNamespace(size=size, resolution=step, ordering=order, direction=(0, 0, -1.0))
    starts, ways = (each.repeat(5, 1, 1) for each in grid_pattern(grid, "cpu"))
    starts += torch.tensor([*centre, 20]).float()
    robot = tilted(seed, Backend("cpu")).robot
    xyzw = robot.base_quat_w[:, None, [1, 2, 3, 0]].repeat(1, starts.shape[1], 1)
    if alignment == "base":
        starts, ways = quat_apply(xyzw, starts), quat_apply(xyzw, ways)
    elif alignment == "yaw":
        starts = quat_apply_yaw(xyzw, starts)
    starts, normal = starts + robot.base_pos_w[:, None], torch.tensor([-GRADE, 0, 1])
    hit_z = starts[..., 2] - ways[..., 2] * (starts @ normal) / (ways @ normal)
    expected = (robot.base_pos_w[:, 2:] - hit_z - 0.3).numpy()
    for backend in (Backend(), Backend("cpu")):
        scan = observations.height_scan(
            tilted(seed, backend), size, step, order, alignment, centre, 0.3
        )
        assert np.asarray(scan) == pytest.approx(expected, abs=2e-4)


SCAN = {
    "scene.rays": {
        "class_type": "isaaclab.sensors.ray_caster:RayCaster",
        "prim_path": "{ENV_REGEX_NS}/Robot/deck",
        "offset": {"pos": [0, 0, 20], "rot": [0, 0, 0, 1]},
        "attach_yaw_only": True,
        "pattern_cfg": {
            "func": "isaaclab.sensors:grid_pattern",
            "resolution": 0.2,
            "size": [0.6, 0.2],
        },
    },
    "observations.policy": {"scan": stock("height_scan", {"sensor_cfg": {"name": "rays"}})},
}


def test_a_drafted_scan_reads_the_bases_height_less_its_offset(tmp_path):
    draft = init(tmp_path, SCAN)
    assert draft.todo == []
    assert draft.document["observations"][0]["params"]["alignment"] == "yaw"
    assert play(tmp_path, 0.5)[1].actor_obs[0] == pytest.approx([RADIUS_M - 0.5] * 8, abs=2e-3)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("prim_path", "/Robot/mast", "unknown body 'mast'"),
        ("update_period", 0.1, "update_period"),
        ("offset.rot", [0, 0, 1, 0], "offset.rot"),
        ("pattern_cfg.direction", [1, 0, 0], "direction"),
    ],
)
def test_a_scanner_unlike_ours_is_a_todo(tmp_path, key, value, cause):
    (todo,) = init(tmp_path, SCAN | {f"scene.rays.{key}": value}).todo
    assert cause in todo


@pytest.mark.parametrize(
    ("sim", "upright"), [({"dt": 0.005}, [1, 0, 0, 0]), (ISAAC["sim"], [0, 0, 0, 1])]
)
def test_a_drafted_quaternion_has_its_isaac_labs_order(tmp_path, sim, upright):
    changes = {"sim": sim, "scene.robot.init_state.rot": upright}
    assert init(tmp_path, changes | {"observations.policy": {"q": stock("root_quat_w")}}).todo == []
    assert play(tmp_path, 0, 2)[1].actor_obs[0] == pytest.approx(upright, abs=1e-3)


@pytest.mark.parametrize("backend", [Backend(), Backend("cpu")])
def test_a_unique_quaternion_is_the_same_turn_with_w_positive(backend):
    view = tilted(1, backend)
    w, x, y, z = np.asarray(view.robot.base_quat_w).T
    assert w.min() < 0 < w.max()
    unique = base_quat(view, "xyzw", unique=True)
    assert np.asarray(unique) == pytest.approx((np.sign(w) * [x, y, z, w]).T)


def test_a_points_velocity_is_what_mujocos_velocimeter_reads(tmp_path):
    speed = {"term": "base_lin_vel", "params": {"pos_b": [0.1, -0.05, 0.02]}}
    robot = {"joints": list("abcd"), "default_pose": {}, "stiffness": {}, "damping": 0}
    actions = [{"drive": "torque", "scale": 1}]
    robot["effort_limit"] = 1
    task = cart(tmp_path, trolley(), robot, actions=actions, observations=[speed])
    model, view = mujoco.MjModel.from_xml_string(trolley()), tilted(2, Backend())
    data, state = mujoco.MjData(model), view.robot
    for row, ours in enumerate(task.actor[0].read(view)):
        spin_b = state.base_ang_vel_b[row]
        of_origin = state.com_lin_vel_w[row] - view.rotation[row] @ np.cross(
            spin_b, model.body_ipos[1]
        )
        data.qpos[3:7], data.qvel[:6] = state.base_quat_w[row], [*of_origin, *spin_b]
        mujoco.mj_forward(model, data)
        assert ours == pytest.approx(data.sensor("speed").data)


@pytest.mark.parametrize(
    ("term", "params", "cause"),
    [
        ("base_quat", {"order": "zyxw"}, "wxyz or xyzw"),
        ("height_scan", {"resolution_m": 1e-9}, "10,000 rays"),
        ("height_scan", {"alignment": "roll"}, "yaw, world or base"),
    ],
)
def test_bad_params_are_refused(tmp_path, term, params, cause):
    with pytest.raises(WqError, match=f"{term}: .*{cause}"):
        cart(tmp_path, observations=[{"term": term, "params": params}])

"""A lit MuJoCo scene that poses the robot as an episode recorded it."""

import math
import os
import sys
import time

import mujoco
import numpy as np
from numpy.typing import NDArray

from wq_common.errors import WqError
from wq_evaluators.replay.episode import Rerun
from wq_evaluators.replay.paint import drawn_spec
from wq_tasks.arrays import Backend
from wq_tasks.sims.mujoco_model import add_ground
from wq_tasks.terrain.ground import Ground, Plane, Terrain, build
from wq_tasks.terrain.surface import surface
from wq_tasks.terrain.tiles import TILE_M

_VIEW_M = 3.0


class Stage:
    """The episode's world, with a camera that follows the robot from its left."""

    def __init__(self, rerun: Rerun) -> None:
        self._signals, task = rerun.trace.signals, rerun.task
        ground, self._path_m = _ground_around(rerun.scenario.terrain, self._signals.base_pos_w)
        spec = drawn_spec(task.robot)
        add_ground(spec, ground)
        _dress(spec)
        self._marker_m = None
        if task.objective.marker:
            place_w, radius_m = task.objective.marker(rerun.trace)
            self._marker_m = place_w + self._path_m - self._signals.base_pos_w
            spec.worldbody.add_body(mocap=True).add_geom(
                type=mujoco.mjtGeom.mjGEOM_CYLINDER,
                size=[radius_m, 0.001, 0],
                rgba=[0.1, 0.75, 0.3, 0.7],
            )
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self._joints = [self.model.joint(joint.name).qposadr[0] for joint in task.robot.joints]
        # A robot may be wider than its base is high, or far taller.
        width_m = np.ptp(task.robot.tyre_outline_b, axis=0).max()
        top_m = self.model.body_pos[2:, 2].max(initial=0)
        # The whole of a jump stays in the picture. A base that passes over a gap does not rise.
        stand_m, rise_m = task.robot.standing_height_m, np.ptp(self._path_m[:, 2])
        mid_jump_m = float(min(self._signals.height_m.max(), stand_m + rise_m)) / 2
        size_m = max(stand_m, width_m, top_m, mid_jump_m)
        self._eye_height_m = max(0.7 * stand_m, 0.7 * top_m, mid_jump_m)
        self.camera = mujoco.MjvCamera()
        w, _, _, z = self._signals.base_quat_w[0]
        self.camera.azimuth = math.degrees(2 * math.atan2(z, w)) - 110
        self.camera.distance = 3.2 * size_m
        self.camera.elevation = -max(14, self._clear_view_deg(rerun.scenario.terrain))

    def _clear_view_deg(self, terrain: Terrain) -> float:
        """Return how steeply to look down, to see over the ground on nine steps in ten."""
        azimuth, signals = math.radians(self.camera.azimuth), self._signals
        away_m = np.linspace(0.3, 1, 8) * self.camera.distance
        back = [-math.cos(azimuth), -math.sin(azimuth), 0]
        points = (signals.base_pos_w[:, None] + np.outer(away_m, back)).reshape(-1, 3)
        ground = surface(terrain, Backend())
        ground.wrap(points, np.zeros(len(points), bool))
        # The points are level with the base, which is `height_m` above its own ground.
        above_base_m = ground.height_m(points[:, 0], points[:, 1]) - points[:, 2]
        rise_m = above_base_m.reshape(-1, len(away_m)) + signals.height_m[:, :1]
        return min(60, math.degrees(np.quantile(np.arctan2(rise_m, away_m).max(1), 0.9)))

    def pose(self, step: int) -> None:
        signals, position = self._signals, self._path_m[step]
        self.data.qpos[:7] = *position, *signals.base_quat_w[step]
        self.data.qpos[self._joints] = signals.joint_pos[step]
        if self._marker_m is not None:
            self.data.mocap_pos[-1] = self._marker_m[step]
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)
        # The ground's height, averaged over a second, keeps the picture steady on bumps.
        around = slice(max(0, step - 25), step + 25)
        ground_m = np.mean(self._path_m[around, 2] - signals.height_m[around, 0])
        self.camera.lookat[:] = *position[:2], ground_m + self._eye_height_m


def open_viewer(rerun: Rerun) -> None:
    """Loop the episode in MuJoCo's viewer until its window is closed."""
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        raise WqError("the viewer needs a display; leave out --viewer to write a video")
    from mujoco.viewer import launch_passive

    stage, start = Stage(rerun), time.monotonic()
    with launch_passive(stage.model, stage.data, show_left_ui=False, show_right_ui=False) as viewer:
        for name in ("azimuth", "distance", "elevation"):
            setattr(viewer.cam, name, getattr(stage.camera, name))
        while viewer.is_running():
            step = int((time.monotonic() - start) / rerun.task.control_dt_s) % rerun.trace.steps
            with viewer.lock():
                stage.pose(step)
                viewer.cam.lookat[:] = stage.camera.lookat
            viewer.sync()
            time.sleep(rerun.task.control_dt_s)


def _ground_around(
    terrain: Terrain, path_m: NDArray[np.float32]
) -> tuple[Plane | Ground, NDArray[np.float64]]:
    """Return the tiles near the path (steps, 3), and the path on them, with no jump at a seam."""
    path = path_m.astype(float)
    if isinstance(terrain, Plane):
        return terrain, path
    period, spans = build(terrain).period_m, []
    for axis in range(2):
        along = np.unwrap(path[:, axis], period=period[axis]) + period[axis] / 2
        first, last = int((along.min() - _VIEW_M) // TILE_M), int((along.max() + _VIEW_M) // TILE_M)
        spans.append(range(first, last + 1))
        path[:, axis] = along - (first + last + 1) * TILE_M / 2
    return build(terrain, *spans), path


def _dress(spec: mujoco.MjSpec) -> None:
    size = {"width": 256, "height": 256}
    sky, checker = mujoco.mjtBuiltin.mjBUILTIN_GRADIENT, mujoco.mjtBuiltin.mjBUILTIN_CHECKER
    kinds = mujoco.mjtTexture
    spec.add_texture(
        name="wq_sky",
        type=kinds.mjTEXTURE_SKYBOX,
        builtin=sky,
        rgb1=[0.6, 0.72, 0.88],
        rgb2=[1, 1, 1],
        **size,
    )
    spec.add_texture(
        name="wq_floor",
        type=kinds.mjTEXTURE_2D,
        builtin=checker,
        rgb1=[0.62, 0.65, 0.68],
        rgb2=[0.52, 0.55, 0.59],
        **size,
    )
    floor = spec.add_material(name="wq_floor", texuniform=True, texrepeat=[2, 2], specular=0)
    floor.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "wq_floor"
    levels = sorted({geom.size[2] for geom in spec.worldbody.geoms})
    for geom in spec.worldbody.geoms:
        # Only a slippery patch has a priority.
        if geom.priority > 0:
            geom.rgba = [0.7, 0.88, 1, 1]
        # A block as large as a tile is a floor, and needs a pattern to show motion.
        elif geom.type == mujoco.mjtGeom.mjGEOM_BOX and min(geom.size[:2]) < 0.49 * TILE_M:
            # Treads alternate in shade, or one could not be told from the next.
            geom.rgba = (
                [0.55, 0.42, 0.32, 1] if levels.index(geom.size[2]) % 2 else [0.8, 0.66, 0.5, 1]
            )
        else:
            # Any colour but MuJoCo's own, such as the model's default, would tint the material.
            geom.material, geom.rgba = "wq_floor", [0.5, 0.5, 0.5, 1]
    spec.worldbody.first_body().add_light(
        mode=mujoco.mjtCamLight.mjCAMLIGHT_TRACKCOM,
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        pos=[2, 1.5, 3],
        dir=[-2, -1.5, -3],
    )
    spec.stat.extent = 3
    spec.visual.headlight.ambient = [0.3] * 3
    spec.visual.quality.shadowsize = 1024
    spec.visual.quality.offsamples = 0

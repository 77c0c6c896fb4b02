"""An episode as a video: the robot beside its traces."""

import ctypes.util
import importlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import imageio.v2 as imageio
import mujoco
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray

from wq_common.errors import WqError
from wq_common.files import Location
from wq_evaluators.replay.episode import Rerun
from wq_evaluators.replay.stage import Stage
from wq_results.report.drawing import draw_curves, styled
from wq_results.store.outputs import REPLAY

type Image = NDArray[np.uint8]

# `REPLAY` knows an earlier video by this size.
_SIDE = 480
_STEPS_PER_FRAME = 2
_CURSOR_RGB = (200, 40, 40)


def require_room(path: Location) -> None:
    if path.suffix.lower() != ".mp4":
        raise WqError(f"{path}: a replay is written as .mp4")
    REPLAY.require_room(path)


def write_video(rerun: Rerun, path: Location) -> None:
    fps = 1 / (rerun.task.control_dt_s * _STEPS_PER_FRAME)
    stage, (panel, cursor_x, cursor_rows) = Stage(rerun), _draw_traces(rerun)
    last = rerun.trace.steps - 1
    with tempfile.TemporaryDirectory() as folder, _gl_context():
        scratch = Path(folder, "replay.mp4")
        with imageio.get_writer(scratch, fps=fps) as video:
            # The last moment is held for half a second, as that is where a fall is.
            steps = [*range(0, last, _STEPS_PER_FRAME), *[last] * round(fps / 2)]
            for step, picture in zip(steps, _render(stage, steps), strict=True):
                traces = panel.copy()
                traces[cursor_rows, cursor_x[step]] = _CURSOR_RGB
                video.append_data(np.hstack([picture, traces]))
        REPLAY.write(path, scratch.read_bytes())


@contextmanager
def _gl_context() -> Iterator[None]:
    """Make an OpenGL context current. A Linux machine with no display renders in software."""
    headless = sys.platform == "linux" and not os.environ.get("DISPLAY")
    backend = os.environ.get("MUJOCO_GL") or ("osmesa" if headless else "glfw")
    if backend == "osmesa" and not ctypes.util.find_library("OSMesa"):
        raise WqError("rendering with no display needs OSMesa (libosmesa6), or MUJOCO_GL=egl")
    context = importlib.import_module(f"mujoco.{backend}").GLContext(_SIDE, _SIDE)
    context.make_current()
    try:
        yield
    finally:
        # Its destructor frees it, and fails if it is left until the interpreter shuts down.
        del context


def _render(stage: Stage, steps: list[int]) -> Iterator[Image]:
    scene, options = mujoco.MjvScene(stage.model, 10_000), mujoco.MjvOption()
    context = mujoco.MjrContext(stage.model, mujoco.mjtFontScale.mjFONTSCALE_100)
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
    viewport, pixels = mujoco.MjrRect(0, 0, _SIDE, _SIDE), np.empty((_SIDE, _SIDE, 3), np.uint8)
    everything = mujoco.mjtCatBit.mjCAT_ALL
    for step in steps:
        stage.pose(step)
        mujoco.mjv_updateScene(
            stage.model, stage.data, options, None, stage.camera, everything, scene
        )
        mujoco.mjr_render(viewport, scene, context)
        mujoco.mjr_readPixels(pixels, None, viewport, context)
        yield pixels[::-1]
    context.free()


@styled()
def _draw_traces(rerun: Rerun) -> tuple[Image, NDArray[np.int_], slice]:
    """Return the plots, each step's pixel column in them, and the rows that they span."""
    plotted, task = rerun.plotted, rerun.task
    # A mixed action belongs to no one joint.
    names = count() if task.action_mix else (output.joint for output in task.contract.outputs)
    actions = dict(zip(map(str, names), rerun.trace.signals.last_action.T, strict=False))
    seconds, plots = plotted.seconds, {**plotted.plots, "action": actions}
    figure = Figure((_SIDE / 80, _SIDE / 80), dpi=80, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    figure.suptitle(rerun.caption, fontsize=10, wrap=True)
    panels = figure.subplots(len(plots), sharex=True, squeeze=False)[:, 0]
    for panel, (label, curves) in zip(panels, plots.items(), strict=True):
        draw_curves(panel, seconds, curves)
        panel.set_ylabel(label)
        panel.margins(x=0)
    top, bottom = panels[0], panels[-1]
    bottom.set_xlabel("seconds")
    figure.align_ylabels()
    canvas.draw()

    columns = bottom.transData.transform(np.stack([seconds, 0 * seconds], -1))[:, 0].astype(int)
    rows = slice(_SIDE - int(top.bbox.y1), _SIDE - int(bottom.bbox.y0))
    return np.array(canvas.buffer_rgba())[..., :3], columns, rows

"""An episode as a video: the robot beside its traces, or two robots above theirs."""

import ctypes.util
import importlib
import os
import sys
import tempfile
import textwrap
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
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
from wq_results.report.drawing import Curves, draw_curves, styled
from wq_results.store.outputs import REPLAY

type Image = NDArray[np.uint8]

# `REPLAY` knows an earlier video by this size.
_SIDE = 480
_DIVIDER = 4
_STEPS_PER_FRAME = 2
_CAPTION_WIDTH = 68
_CURSOR_RGB = (200, 40, 40)


def require_room(path: Location) -> None:
    if path.suffix.lower() != ".mp4":
        raise WqError(f"{path}: a replay is written as .mp4")
    REPLAY.require_room(path)


def write_video(rerun: Rerun, path: Location, on_progress: Callable[[int, int], None]) -> None:
    """`on_progress` is told how many frames are done, and of how many."""
    fps, sides = 1 / (rerun.task.control_dt_s * _STEPS_PER_FRAME), rerun.sides
    last = max(side.trace.steps for side in sides) - 1
    # The last moment is held for half a second, as that is where a fall is.
    steps = [*range(0, last, _STEPS_PER_FRAME), *[last] * round(fps / 2)]
    on_progress(0, len(steps))
    panel, cursor_x, cursor_rows = _draw_traces(sides)
    with tempfile.TemporaryDirectory() as folder, _gl_context():
        scratch = Path(folder, "replay.mp4")
        with imageio.get_writer(scratch, fps=fps) as video, ExitStack() as stack:
            films = [stack.enter_context(closing(_render(side, steps))) for side in sides]
            for done, (step, *pictures) in enumerate(zip(steps, *films, strict=True), start=1):
                traces = panel.copy()
                traces[cursor_rows, cursor_x[:, step]] = _CURSOR_RGB
                robots = np.hstack(pictures)
                robots[:, _SIDE : _SIDE + _DIVIDER] = 255
                video.append_data(np.concatenate([robots, traces], 0 if rerun.against else 1))
                on_progress(done, len(steps))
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


def _render(rerun: Rerun, steps: list[int]) -> Generator[Image]:
    """Yield a picture of each step. Past the episode's end, its last one stays."""
    stage, shown = Stage(rerun), None
    scene, options = mujoco.MjvScene(stage.model, 10_000), mujoco.MjvOption()
    context = mujoco.MjrContext(stage.model, mujoco.mjtFontScale.mjFONTSCALE_100)
    viewport, pixels = mujoco.MjrRect(0, 0, _SIDE, _SIDE), np.empty((_SIDE, _SIDE, 3), np.uint8)
    everything = mujoco.mjtCatBit.mjCAT_ALL
    try:
        for step in (min(step, rerun.trace.steps - 1) for step in steps):
            if step != shown:
                stage.pose(shown := step)
                mujoco.mjv_updateScene(
                    stage.model, stage.data, options, None, stage.camera, everything, scene
                )
                for geom in scene.geoms[: scene.ngeom]:
                    # Decor casts no shadow. The ground's on itself would be a speckle.
                    if geom.category == mujoco.mjtCatBit.mjCAT_STATIC:
                        geom.category = mujoco.mjtCatBit.mjCAT_DECOR
                mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
                mujoco.mjr_render(viewport, scene, context)
                mujoco.mjr_readPixels(pixels, None, viewport, context)
            yield pixels[::-1]
    finally:
        context.free()


def _plots(rerun: Rerun) -> dict[str, Curves]:
    task = rerun.task
    # A mixed action belongs to no one joint.
    names = count() if task.action_mix else (output.joint for output in task.contract.outputs)
    actions = dict(zip(map(str, names), rerun.trace.signals.last_action.T, strict=False))
    return {**rerun.plotted.plots, "action": actions}


@styled()
def _draw_traces(sides: list[Rerun]) -> tuple[Image, NDArray[np.int_], slice]:
    """Return the plots, each step's pixel columns (sides, steps), and the rows that they span.

    The sides share their scales.
    """
    plots, times = list(map(_plots, sides)), [side.plotted.seconds for side in sides]
    labels = list(dict.fromkeys(label for each in plots for label in each))
    figure = Figure((len(sides) * _SIDE / 80, _SIDE / 80), dpi=80, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    grid = figure.subplots(len(labels), len(sides), sharex=True, sharey="row", squeeze=False)
    for side, own, seconds, panels in zip(sides, plots, times, grid.T, strict=True):
        for panel, label in zip(panels, labels, strict=True):
            draw_curves(panel, seconds, own.get(label, {}))
            panel.margins(x=0)
        # The padding leaves room for a legend.
        panels[0].set_title(textwrap.fill(side.caption, _CAPTION_WIDTH), pad=18)
        panels[-1].set_xlabel("seconds")
    for panel, label in zip(grid[:, 0], labels, strict=True):
        panel.set_ylabel(label)
    figure.align_ylabels()
    canvas.draw()

    points = np.outer(max(times, key=len), [1, 0])
    columns = np.array([bottom.transData.transform(points)[:, 0] for bottom in grid[-1]], int)
    rows = slice(_SIDE - int(grid[0, 0].bbox.y1), _SIDE - int(grid[-1, 0].bbox.y0))
    return np.array(canvas.buffer_rgba())[..., :3], columns, rows

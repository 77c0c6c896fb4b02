"""The footfall diagram, each motor's torque against its speed, and the map over commands."""

from collections.abc import Sequence
from itertools import cycle, product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from wq_common.text import printable
from wq_results.report.drawing import COLOURS, finish, panel_grid, shorten, styled
from wq_results.report.engineering.probe import AXES, SATURATED, Floats, Footfalls, Motor, Responses

_ENVELOPE = "#eef1f5"
_MOST_MOTORS = 36


@styled()
def footfall_figure(footfalls: Footfalls) -> bytes:
    """A bar for each foot while it is on the ground, and beside that its height."""
    figure, (bars, heights) = panel_grid(2, columns=2, height_in=2.6)
    seconds, legend = footfalls.seconds, []
    names = [shorten(printable(name), 8) for name in footfalls.aloft]
    for row, (name, colour) in enumerate(zip(footfalls.aloft, cycle(COLOURS))):
        down = np.where(footfalls.aloft[name], 0, 0.35)
        bars.fill_between(seconds, row - down, row + down, step="post", color=colour, linewidth=0)
        heights.plot(seconds, 100 * footfalls.height_m[name], color=colour, linewidth=1)
        legend.append(Patch(color=colour, label=shorten(printable(name), 24)))
    bars.set_yticks(range(len(names)), names)
    bars.set(title="on the ground", ylim=(len(names) - 0.5, -0.5))
    heights.set(title="height of its lowest point, cm")
    for panel in (bars, heights):
        panel.set(xlabel="seconds", xlim=(seconds[0], seconds[-1]))
    return finish(figure, legend)


@styled()
def envelope_figure(motors: Sequence[Motor]) -> bytes:
    """Each step as a dot, within the outline of what its motor can give."""
    motors = motors[:_MOST_MOTORS]
    figure, panels = panel_grid(len(motors), 6 if len(motors) > 8 else 4, height_in=1.9)
    for panel, motor in zip(panels, motors, strict=True):
        panel.fill(*motor.envelope.T, facecolor=_ENVELOPE, edgecolor="#1d2530", linewidth=0.8)
        for rows, colour in ((..., COLOURS[0]), (abs(motor.load) > SATURATED, COLOURS[1])):
            dots = motor.speed[rows], motor.torque[rows]
            panel.plot(*dots, ".", color=colour, markersize=1.5, mew=0, rasterized=True)
        name, units = printable(motor.name).removesuffix("_joint"), " (N, m/s)" * motor.slides
        panel.set_title(shorten(name + units, 24), y=1, fontsize=8.5)
        panel.set_xlim(-motor.reach, motor.reach)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10], symmetric=True))
    legend = [
        Patch(facecolor=_ENVELOPE, edgecolor="#1d2530", label="N m that it can give, by rad/s"),
        Line2D([], [], linestyle="", marker=".", color=COLOURS[0], label="a step"),
        Line2D([], [], linestyle="", marker=".", color=COLOURS[1], label="over 95% of that"),
    ]
    return finish(figure, legend)


@styled()
def command_figure(responses: Responses) -> bytes:
    """The error in speed, and in yaw rate, over forward speed against each other command."""
    commands, missed = responses.commands, responses.reached - responses.commands
    largest = abs(commands).max(0)
    errors = {
        "speed error, m/s": (np.hypot(missed[:, 0], missed[:, 1]), largest[:2].max()),
        "yaw error, rad/s": (abs(missed[:, 2]), largest[2]),
    }
    across = [axis for axis in (2, 1) if np.ptp(commands[:, axis])] or [2]
    figure, panels = panel_grid(2 * len(across), columns=4, height_in=2.9)
    for panel, (axis, title) in zip(panels, product(across, errors), strict=True):
        other = commands[:, 3 - axis]
        rows, (error, scale) = other == other[abs(other).argmin()], errors[title]
        _draw_map(panel, commands[rows, axis], commands[rows, 0], error[rows], scale or 1.0)
        panel.set(title=title, xlabel=" ".join(AXES[axis]), ylabel=" ".join(AXES[0]))
    return finish(figure, [])


def _draw_map(panel: Axes, x: Floats, y: Floats, error: Floats, darkest: float) -> None:
    (xs, column), (ys, row) = (np.unique(each, return_inverse=True) for each in (x, y))
    shade = np.zeros((len(ys), len(xs)))
    shade[row, column] = np.nan_to_num(error / darkest, nan=1)
    panel.pcolormesh(range(len(xs) + 1), range(len(ys) + 1), shade, cmap="Oranges", vmin=0, vmax=1)
    for i, j, value in zip(row, column, error, strict=True):
        text, colour = "fell" if np.isnan(value) else f"{value:.2f}", "kw"[int(shade[i, j] > 0.6)]
        panel.text(j + 0.5, i + 0.5, text, color=colour, size=8, ha="center", va="center")
    for axis, values in ((panel.xaxis, xs), (panel.yaxis, ys)):
        axis.set_ticks(np.arange(len(values)) + 0.5, [f"{value:.2g}" for value in values])

"""The report's figures, each returned as the bytes of a picture."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter

from wq_common.text import printable
from wq_results.ranking.standing import Standing
from wq_results.ranking.verdicts import BREAKING_SURVIVAL
from wq_results.report import wording
from wq_results.report.drawing import (
    COLOURS,
    GREY,
    draw_lines,
    finish,
    line_legend,
    panel_grid,
    shorten,
    styled,
)
from wq_results.report.fronts import Front
from wq_results.report.sweeps import Curve, Effect, is_numeric

# The map's colours, for scores from 0 to 1.
SHADES = [to_hex(colour) for colour in mpl.colormaps["viridis"](np.linspace(0, 1, 41))]

_BAND = "#dcebf7"
_CROSSES = (12, 8, 6.5, 5.5, 4.5, 4)
_MOST_LABELS = 8


@styled()
def survival_figure(standings: Sequence[Standing], kind: Literal["svg", "png"] = "svg") -> bytes:
    """Survival against severity, a panel per ladder, with the leaders in colour."""
    points = standings[0].breaking_points
    figure, panels = panel_grid(len(points), columns=5 if len(points) > 12 else 4, height_in=2.1)
    crossed = False
    for panel, point in zip(panels, points, strict=True):
        rungs = [[r for r in s.scenarios if r.scenario.axis == point.axis] for s in standings]
        lines = [
            ([r.scenario.severity or 0.0 for r in ladder], [r.survival for r in ladder])
            for ladder in rungs
        ]
        draw_lines(panel, lines)
        # Crosses shrink down the ranking, so that none hides a better policy's.
        for ladder, colour, size in zip(rungs, COLOURS, _CROSSES, strict=False):
            if idling := [
                r for r in ladder if r.holds is False and r.survival >= BREAKING_SURVIVAL
            ]:
                places = [r.scenario.severity or 0.0 for r in idling], [r.survival for r in idling]
                panel.plot(*places, "x", color=colour, markersize=size, zorder=11)
                crossed = True
        panel.axhline(BREAKING_SURVIVAL, color="#6b7480", linestyle=":", linewidth=1)
        panel.set_title(wording.axis_label(point.axis, point.unit), y=1)
        panel.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        panel.xaxis.set_major_formatter("{x:g}")
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        panel.set(ylim=(-0.04, 1.04), yticks=[0, 0.5, 1])
        if point.trained:
            # The ladder sets the scale; a wide trained range is cut off at the panel's edge.
            left, right = panel.get_xlim()
            panel.axvspan(*point.trained, color=_BAND, zorder=0)
            panel.set_xlim(min(left, max(point.trained)), max(right, min(point.trained)))
        if any(severities[0] > severities[-1] for severities, _ in lines if severities):
            panel.invert_xaxis()
    legend = line_legend([wording.flagged_name(s) for s in standings])
    if crossed:
        label = "survives, but fails the task"
        legend.append(Line2D([], [], linestyle="", marker="x", color="#1d2530", label=label))
    if any(point.trained for point in points):
        legend.append(Patch(color=_BAND, label="leader's trained range"))
    return finish(figure, legend, kind)


@styled()
def learning_figure(curves: Sequence[Curve]) -> bytes:
    """Judged score, and training reward where it is known, against iteration."""
    series: dict[str, list[Sequence[float | None]]] = {"judged score": [c.scores for c in curves]}
    if any(reward is not None for curve in curves for reward in curve.rewards):
        series["training reward"] = [curve.rewards for curve in curves]
    figure, panels = panel_grid(len(series), columns=2, height_in=3.6)
    for panel, (title, lines) in zip(panels, series.items(), strict=True):
        draw_lines(panel, [(c.iterations, line) for c, line in zip(curves, lines, strict=True)])
        panel.set_title(title, y=1)
        panel.set_xlabel("iteration")
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    return finish(figure, line_legend([printable(c.trial_id) for c in curves]))


@styled()
def effects_figure(effects: Sequence[Effect]) -> bytes:
    """Each trial's best score against each swept key."""
    figure, panels = panel_grid(len(effects), columns=3, height_in=2.4)
    for panel, effect in zip(panels, effects, strict=True):
        faces = ["none" if cut_short else COLOURS[0] for cut_short in effect.cut_short]
        places = _place_values(panel, effect.values)
        panel.scatter(places, effect.scores, s=24, facecolors=faces, edgecolors=COLOURS[0])
        panel.set_title(shorten(printable(effect.key), 44), y=1)
        panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    panels[0].set_ylabel("best score")
    kinds = {"finished": COLOURS[0], "pruned or diverged": "none"}
    legend = [
        Line2D([], [], linestyle="", marker="o", color=COLOURS[0], mfc=face, label=label)
        for label, face in kinds.items()
    ]
    return finish(figure, legend)


@styled()
def front_figure(front: Front) -> bytes:
    """The first objective against each other one, with the front in colour and named."""
    first, *others = front.labels
    figure, panels = panel_grid(len(others), columns=3, height_in=4.0)
    every = np.array(front.points)
    best = every[front.best]
    for column, (panel, label) in enumerate(zip(panels, others, strict=True), start=1):
        panel.scatter(every[:, 0], every[:, column], s=18, color=GREY)
        line = "-" if len(others) == 1 else ""
        panel.plot(best[:, 0], best[:, column], f"o{line}", color=COLOURS[0], linewidth=1)
        for index in front.best[:: math.ceil(len(best) / _MOST_LABELS)]:
            name, point = printable(front.standings[index].policy_name), front.points[index]
            place = (point[0], point[column])
            panel.annotate(shorten(name, 16), place, (5, 4), textcoords="offset points", size=8)
        panel.set(xlabel=first, ylabel=label)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    kinds = {"on the front": COLOURS[0], "outdone": GREY}
    legend = [Line2D([], [], linestyle="", marker="o", color=c, label=k) for k, c in kinds.items()]
    return finish(figure, legend)


def _place_values(panel: Axes, values: Sequence[Any]) -> Sequence[float]:
    """Set up the x axis for a key's values, and return where each lies on it."""
    if not is_numeric(values):
        choices, index = np.unique(list(map(wording.setting, values)), return_inverse=True)
        labels = [shorten(str(choice), max(6, 48 // len(choices))) for choice in choices]
        panel.set_xticks(range(len(choices)), labels)
        panel.set_xlim(-0.5, len(choices) - 0.5)
        return list(index + np.random.default_rng(0).uniform(-0.12, 0.12, len(values)))
    if min(values) > 0 and max(values) > 20 * min(values):
        panel.set_xscale("log")
        few_decades = max(values) < 200 * min(values)
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 3) if few_decades else (1,), numticks=5))
        panel.xaxis.set_minor_locator(NullLocator())
    else:
        whole = all(isinstance(value, int) for value in values)
        panel.xaxis.set_major_locator(MaxNLocator(4, integer=whole, steps=[1, 2, 5, 10]))
    panel.xaxis.set_major_formatter("{x:g}")
    return values

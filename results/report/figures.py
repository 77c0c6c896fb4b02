"""The report's figures, each returned as the bytes of a picture."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter

from results import wording
from results.report.fronts import Front
from results.report.sweeps import Curve, Effect, is_numeric
from results.standing import BREAKING_SURVIVAL, Standing

# The map's colours, for scores from 0 to 1.
SHADES = [to_hex(colour) for colour in mpl.colormaps["viridis"](np.linspace(0, 1, 41))]

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_GREY = "#b4bac2"
_BAND = "#dcebf7"
_WIDTH_IN = 11.0
_MOST_LABELS = 8
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#6b7480",
    "legend.frameon": False,
    # A dollar sign in a policy's name is not the start of a formula.
    "text.parse_math": False,
    # Fixed ids, so that the same run gives the same bytes.
    "svg.hashsalt": "wq",
    "svg.fonttype": "none",
}


@contextmanager
def _styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@_styled()
def survival_figure(standings: Sequence[Standing], kind: Literal["svg", "png"] = "svg") -> bytes:
    """Survival against severity, a panel per ladder, with the leaders in colour."""
    points = standings[0].breaking_points
    figure, panels = _grid(len(points), columns=5 if len(points) > 12 else 4, height_in=2.1)
    for panel, point in zip(panels, points, strict=True):
        rungs = [[r for r in s.scenarios if r.scenario.axis == point.axis] for s in standings]
        severities = [result.scenario.severity or 0.0 for result in rungs[0]]
        _draw_lines(panel, [(severities, [r.survival for r in ladder]) for ladder in rungs])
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
        if severities[0] > severities[-1]:
            panel.invert_xaxis()
    legend = _line_legend([wording.flagged_name(s) for s in standings])
    if any(point.trained for point in points):
        legend.append(Patch(color=_BAND, label="leader's trained range"))
    return _finish(figure, legend, kind)


@_styled()
def learning_figure(curves: Sequence[Curve]) -> bytes:
    """Judged score, and training reward where it is known, against iteration."""
    series: dict[str, list[Sequence[float | None]]] = {"judged score": [c.scores for c in curves]}
    if any(reward is not None for curve in curves for reward in curve.rewards):
        series["training reward"] = [curve.rewards for curve in curves]
    figure, panels = _grid(len(series), columns=2, height_in=3.6)
    for panel, (title, lines) in zip(panels, series.items(), strict=True):
        _draw_lines(panel, [(c.iterations, line) for c, line in zip(curves, lines, strict=True)])
        panel.set_title(title, y=1)
        panel.set_xlabel("iteration")
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    return _finish(figure, _line_legend([wording.printable(c.trial_id) for c in curves]))


@_styled()
def effects_figure(effects: Sequence[Effect]) -> bytes:
    """Each trial's best score against each swept key."""
    figure, panels = _grid(len(effects), columns=3, height_in=2.4)
    for panel, effect in zip(panels, effects, strict=True):
        faces = ["none" if cut_short else _COLOURS[0] for cut_short in effect.cut_short]
        places = _place_values(panel, effect.values)
        panel.scatter(places, effect.scores, s=24, facecolors=faces, edgecolors=_COLOURS[0])
        panel.set_title(_shorten(wording.printable(effect.key), 44), y=1)
        panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    panels[0].set_ylabel("best score")
    kinds = {"finished": _COLOURS[0], "pruned or diverged": "none"}
    legend = [
        Line2D([], [], linestyle="", marker="o", color=_COLOURS[0], mfc=face, label=label)
        for label, face in kinds.items()
    ]
    return _finish(figure, legend)


@_styled()
def front_figure(front: Front) -> bytes:
    """The first objective against each other one, with the front in colour and named."""
    first, *others = front.labels
    figure, panels = _grid(len(others), columns=3, height_in=4.0)
    every = np.array(front.points)
    best = every[front.best]
    for column, (panel, label) in enumerate(zip(panels, others, strict=True), start=1):
        panel.scatter(every[:, 0], every[:, column], s=18, color=_GREY)
        line = "-" if len(others) == 1 else ""
        panel.plot(best[:, 0], best[:, column], f"o{line}", color=_COLOURS[0], linewidth=1)
        for index in front.best[:: math.ceil(len(best) / _MOST_LABELS)]:
            name, point = wording.printable(front.standings[index].policy_name), front.points[index]
            place = (point[0], point[column])
            panel.annotate(_shorten(name, 16), place, (5, 4), textcoords="offset points", size=8)
        panel.set(xlabel=first, ylabel=label)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    kinds = {"on the front": _COLOURS[0], "outdone": _GREY}
    legend = [Line2D([], [], linestyle="", marker="o", color=c, label=k) for k, c in kinds.items()]
    return _finish(figure, legend)


def _place_values(panel: Axes, values: Sequence[Any]) -> Sequence[float]:
    """Set up the x axis for a key's values, and return where each lies on it."""
    if not is_numeric(values):
        choices, index = np.unique(list(map(wording.setting, values)), return_inverse=True)
        labels = [_shorten(str(choice), max(6, 48 // len(choices))) for choice in choices]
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


def _draw_lines(panel: Axes, lines: Sequence[tuple[Sequence[float], Sequence[Any]]]) -> None:
    """Draw `(x, y)` lines, best first: the leaders in colour, on top of the rest in grey."""
    for place, (x, y) in enumerate(lines[: len(_COLOURS)]):
        panel.plot(x, y, ".-", color=_COLOURS[place], linewidth=1.4, zorder=10 - place)
    if rest := lines[len(_COLOURS) :]:
        # One broken line draws far faster than hundreds of whole ones.
        xs, ys = (np.array([v for line in rest for v in (*line[i], None)], float) for i in (0, 1))
        marker = "." if any(len(x) == 1 for x, _ in rest) else ""
        width = 0.8 if len(rest) < 30 else 0.3
        panel.plot(xs, ys, color=_GREY, linewidth=width, marker=marker, markersize=3, zorder=1)


def _line_legend(names: Sequence[str]) -> list[Artist]:
    entries = list(zip(names, _COLOURS, strict=False))
    if len(names) > len(entries):
        entries.append((wording.counted(len(names) - len(entries), "other"), _GREY))
    return [Line2D([], [], color=colour, label=_shorten(name, 36)) for name, colour in entries]


def _grid(count: int, columns: int, height_in: float) -> tuple[Figure, list[Axes]]:
    """Lay out panels by hand, since a layout engine doubles the time to draw."""
    columns = min(columns, max(count, 2))
    rows = math.ceil(count / columns)
    cell, height = _WIDTH_IN / columns, rows * height_in + 0.5
    figure = Figure(figsize=(_WIDTH_IN, height))
    panels = []
    for index in range(count):
        row, column = divmod(index, columns)
        left, bottom = column * cell + 0.6, (rows - 1 - row) * height_in + 0.45
        size = (cell - 0.72) / _WIDTH_IN, (height_in - 0.75) / height
        panels.append(figure.add_axes((left / _WIDTH_IN, bottom / height, *size)))
    return figure, panels


def _finish(figure: Figure, legend: Sequence[Artist], kind: str = "svg") -> bytes:
    labels = [str(entry.get_label()) for entry in legend]
    one_row = sum(len(label) + 8 for label in labels) < 150
    figure.legend(legend, labels, loc="upper center", ncols=len(legend) if one_row else 4)
    picture = io.BytesIO()
    unsigned = {"Date": None, "Creator": None} if kind == "svg" else {"Software": None}
    figure.savefig(picture, format=kind, dpi=150, metadata=unsigned)
    return picture.getvalue()


def _shorten(text: str, most: int) -> str:
    """Keep the end, which is where paths and dotted keys differ."""
    return text if len(text) <= most else f"…{text[1 - most :]}"

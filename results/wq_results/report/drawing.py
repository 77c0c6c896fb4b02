"""What the report's figures share: their style, layout and legends."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from wq_results.phrases import counted

# One panel of an episode's plots: values at each step, by label.
type Curves = Mapping[str, ArrayLike]

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
GREY = "#b4bac2"
_WIDTH_IN = 11.0
_MOST_LABELS = 4
# Room for the first column's axis label, beside ticks as long as those of close scores.
_GUTTER_IN = 0.2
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
def styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def draw_lines(panel: Axes, lines: Sequence[tuple[Sequence[float], Sequence[Any]]]) -> None:
    """Draw `(x, y)` lines, best first: the leaders in colour, on top of the rest in grey."""
    for place, (x, y) in enumerate(lines[: len(COLOURS)]):
        panel.plot(x, y, ".-", color=COLOURS[place], linewidth=1.4, zorder=10 - place)
    if rest := lines[len(COLOURS) :]:
        # One broken line draws far faster than hundreds of whole ones.
        xs, ys = (np.array([v for line in rest for v in (*line[i], None)], float) for i in (0, 1))
        marker = "." if any(len(x) == 1 for x, _ in rest) else ""
        width = 0.8 if len(rest) < 30 else 0.3
        panel.plot(xs, ys, color=GREY, linewidth=width, marker=marker, markersize=3, zorder=1)


def draw_curves(panel: Axes, seconds: ArrayLike, curves: Curves) -> None:
    """Draw one panel of an episode's plots, with a legend above it if it has a few curves."""
    colours = cycle(COLOURS)
    for label, values in curves.items():
        style, colour = ("--", "black") if label == "command" else ("-", next(colours))
        panel.plot(seconds, values, style, color=colour, linewidth=1, label=label)
    if 1 < len(curves) <= _MOST_LABELS:
        panel.legend(
            loc="lower right",
            bbox_to_anchor=(1, 0.97),
            borderaxespad=0.1,
            ncols=_MOST_LABELS,
            fontsize=8,
        )


def line_legend(names: Sequence[str]) -> list[Artist]:
    entries = list(zip(names, COLOURS, strict=False))
    if len(names) > len(entries):
        entries.append((counted(len(names) - len(entries), "other"), GREY))
    return [Line2D([], [], color=colour, label=shorten(name, 36)) for name, colour in entries]


def panel_grid(count: int, columns: int, height_in: float) -> tuple[Figure, list[Axes]]:
    """Lay out panels by hand, since a layout engine doubles the time to draw."""
    columns = min(columns, max(count, 2))
    rows = math.ceil(count / columns)
    cell, height = (_WIDTH_IN - _GUTTER_IN) / columns, rows * height_in + 0.5
    figure = Figure(figsize=(_WIDTH_IN, height))
    panels = []
    for index in range(count):
        row, column = divmod(index, columns)
        left, bottom = _GUTTER_IN + column * cell + 0.6, (rows - 1 - row) * height_in + 0.45
        size = (cell - 0.72) / _WIDTH_IN, (height_in - 0.75) / height
        panels.append(figure.add_axes((left / _WIDTH_IN, bottom / height, *size)))
    return figure, panels


def finish(figure: Figure, legend: Sequence[Artist], kind: str = "svg") -> bytes:
    labels = [str(entry.get_label()) for entry in legend]
    one_row = sum(len(label) + 8 for label in labels) < 150
    if legend:
        figure.legend(legend, labels, loc="upper center", ncols=len(legend) if one_row else 4)
    picture = io.BytesIO()
    unsigned = {"Date": None, "Creator": None} if kind == "svg" else {"Software": "wq-lab"}
    figure.savefig(picture, format=kind, dpi=150, metadata=unsigned)
    return picture.getvalue()


def shorten(text: str, most: int) -> str:
    """Keep the end, which is where paths and dotted keys differ."""
    return text if len(text) <= most else f"…{text[1 - most :]}"

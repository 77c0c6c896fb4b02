"""Draws a log against its replay."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from wq_evaluators.calibration.bench import Bench, Floats, Segment
from wq_results.report.drawing import COLOURS, GREY, finish, panel_grid, shorten, styled

_HELD_OUT = "#eef0f3"


def draw(
    bench: Bench,
    segments: Sequence[Segment],
    before: Sequence[Floats],
    after: Sequence[Floats],
    held_out_from_s: float,
) -> bytes:
    """Return a PNG with two panels a joint: its motion, and the errors of both replays."""

    def broken(parts: Sequence[Floats]) -> Floats:
        """Join the segments' rows, with a break in the line after each."""
        return np.concatenate([np.r_[part, np.nan * part[:1]] for part in parts])

    def shown(angles: Sequence[Floats]) -> Floats:
        pairs = zip(segments, angles, strict=True)
        return broken([bench.compared(replace(each, angles=part)) for each, part in pairs])

    time_s, logged = broken([s.time_s for s in segments]), shown([s.angles for s in segments])
    own, fitted = shown(before), shown(after)
    with styled():
        figure, panels = panel_grid(2 * len(bench.names), 2, 1.7)
        for index, name in enumerate(bench.names):
            motion, error = panels[2 * index : 2 * index + 2]
            motion.plot(time_s, logged[:, index], color="black", linewidth=1.6)
            motion.plot(time_s, fitted[:, index], color=COLOURS[4], linewidth=0.8)
            what = "angle" if bench.is_servo[index] else "turn in 50 ms"
            motion.set_title(f"{shorten(name, 50)}: {what}", loc="left")
            for replayed, colour in ((own, GREY), (fitted, COLOURS[4])):
                error.plot(time_s, (replayed - logged)[:, index], color=colour, linewidth=0.7)
            error.set_title("replay less log", loc="left")
            for panel in (motion, error):
                panel.axvspan(held_out_from_s, np.nanmax(time_s), color=_HELD_OUT, zorder=0)
                panel.margins(x=0)
                panel.set_ylabel("m" if bench.slides[index] else "rad")
        for panel in panels[-2:]:
            panel.set_xlabel("time (s), without gaps")
        lines = {"log": "black", "replay, fitted": COLOURS[4], "replay, task's own values": GREY}
        legend = [Line2D([], [], color=colour, label=label) for label, colour in lines.items()]
        return finish(figure, [*legend, Patch(color=_HELD_OUT, label="held out")], "png")

"""The breaking points that a search found, for people and for programs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from wq_results.ranking.verdicts import BREAKING_SURVIVAL
from wq_results.report.terminal import open_console, print_grid, print_note
from wq_results.report.wording import Grid, axis_label, number


@dataclass(frozen=True)
class Limit:
    """Where a policy gives way on one axis: between two neighbouring rungs, in `unit`.

    `holds_to` is None if it breaks on the first, and `breaks_at` if it holds to the axis's end.
    `interval` has the nearest rungs that hold and that break with 95% certainty, or None.
    """

    holds_to: float | None
    breaks_at: float | None
    unit: str
    interval: tuple[float | None, float | None]
    episodes: int


@dataclass(frozen=True)
class Limits:
    """One policy's limits by axis, and the control steps and episodes that finding them took."""

    policy_name: str
    policy_id: str
    steps: int
    episodes: int
    axes: Mapping[str, Limit]


def print_limits(found: Sequence[Limits], format: str = "table") -> None:
    if format == "json":
        print(json.dumps([asdict(each) for each in found], indent=2, allow_nan=False))
        return
    console, header = open_console(), ["axis", "holds to", "breaks at", "interval", "episodes"]
    for each in found:
        title = f"{each.policy_name}: {each.episodes:,} episodes, {each.steps:,} steps"
        print_note(console, title, "bold")
        print_grid(console, Grid(header, [_row(*pair) for pair in each.axes.items()]))
        console.line()
    print_note(
        console,
        f"A rung breaks where under {BREAKING_SURVIVAL:.0%} of its episodes cope. The interval "
        "runs from a rung that holds to one that breaks, each with 95% certainty; ? is for none.",
    )


def _row(axis: str, limit: Limit) -> list[str]:
    ends = ["?" if end is None else number(end) for end in limit.interval]
    return [
        axis_label(axis, limit.unit),
        "none" if limit.holds_to is None else number(limit.holds_to),
        "never" if limit.breaks_at is None else number(limit.breaks_at),
        " to ".join(ends),
        str(limit.episodes),
    ]

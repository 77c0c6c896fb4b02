"""Results as tables for people, and a ranking as CSV or JSON for programs."""

import csv
import io
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal

from rich.console import Console

from wq_common.errors import unknown
from wq_common.text import printable
from wq_results.phrases import counted
from wq_results.ranking.confirmation import Confirmed
from wq_results.ranking.engines import EngineGap
from wq_results.ranking.standing import BreakingPoint, Standing
from wq_results.report import wording
from wq_results.report.engineering import faults
from wq_results.report.terminal import LONGEST_HEADING, open_console, print_grid, print_note
from wq_results.report.wording import Grid

type Format = Literal["table", "csv", "json"]

# Details take a column per policy, and only so many fit a screen or two.
_MOST_DETAILED = 8
_NESTED = (
    "metrics",
    "breaking_points",
    "seed_spread",
    "scenarios",
    "breaches",
    "swept",
    "labels",
    "legend",
)


def print_ranking(standings: Sequence[Standing], format: Format = "table") -> None:
    """Write a ranking to standard output."""
    if format == "table":
        _print_tables(open_console(), standings)
    elif format == "csv":
        sys.stdout.write(_as_csv(standings))
    elif format == "json":
        print(json.dumps([asdict(standing) for standing in standings], indent=2, allow_nan=False))
    else:
        raise unknown("format", format, ["table", "csv", "json"])


def print_confirmation(confirmed: Sequence[Confirmed]) -> None:
    console = open_console()
    console.line()
    print_grid(console, wording.confirmation_grid(confirmed))
    print_note(console, wording.confirmation_note(confirmed))


def print_engine_gap(gap: EngineGap) -> None:
    """Write a comparison to standard output."""
    blow_ups = [(p.policy_name, p.blow_ups + p.baseline_blow_ups) for p in gap.policies]
    rows = [
        [
            wording.flagged(*flag),
            f"{policy.baseline_score:.3f}",
            f"{policy.score:.3f}",
            f"{policy.gap:+.3f}",
            f"{policy.gap_low:+.3f} to {policy.gap_high:+.3f}",
        ]
        for policy, flag in zip(gap.policies, blow_ups, strict=True)
    ]
    console = open_console()
    header = ["policy", gap.baseline_sim, gap.sim, "gap", "95% interval"]
    print_grid(console, Grid(header, rows))
    for note in _engine_notes(gap):
        print_note(console, note)
    print_note(console, wording.blow_up_notice(blow_ups), "bold red")


def _engine_notes(gap: EngineGap) -> list[str]:
    notes = [f"Scores over {counted(gap.episodes, 'paired episode')} per policy."]
    if gap.episodes_left_out:
        left_out = counted(gap.episodes_left_out, "episode")
        notes.append(f"Left out {left_out} that not every policy has met in both simulators.")
    if gap.kendall_tau is not None:
        notes.append(
            f"Rank agreement over {len(gap.policies)} policies: Kendall's tau "
            f"{gap.kendall_tau:+.2f} (+1 is the same order, -1 the reverse)."
        )
    if gap.shared_solver:
        notes.append(
            f"{gap.sim} and {gap.baseline_sim} both run {gap.shared_solver}'s solver, "
            "so agreement says little about another engine."
        )
    if not gap.same_model:
        notes.append("The two runs differ in model_id, so the gap is not the simulator's alone.")
    return notes


def _print_tables(console: Console, standings: Sequence[Standing]) -> None:
    print_grid(console, wording.leaderboard(standings), names=[1])
    print_note(console, wording.sample_note(standings))
    print_note(console, standings[0].tie_break)
    print_note(console, wording.idle_note(standings[0]))
    print_note(console, wording.idle_notice(standings), "bold red")
    for line in wording.breach_notices(standings):
        print_note(console, line, "red")
    blow_ups = wording.blow_up_notice([(s.policy_name, s.blow_ups) for s in standings])
    print_note(console, blow_ups, "bold red")
    print_note(console, wording.dropped_notice(standings))

    standings = wording.finished(standings)
    title = f"Breaking points: {wording.breaking_rule(standings[0])} [trained range]"
    _print_details(console, title, _breaking_points(standings))
    print_note(console, wording.undecided_notice(standings))
    print_note(console, wording.thin_ladder_notice(standings[0]))
    if len((habits := faults.habits(standings)).header) > 1:
        console.print()
        print_grid(console, habits, names=range(len(habits.header)))
    _print_details(console, "Other metrics", wording.other_metrics(standings))
    if len((scenarios := wording.by_scenario(standings[0])).rows) > 1:
        console.print()
        print_note(console, f"{standings[0].policy_name}, by scenario", "bold")
        print_grid(console, scenarios)
    if (spreads := wording.seed_spreads(standings)).rows:
        console.print()
        print_note(console, "Spread across training seeds, which the intervals leave out", "bold")
        print_grid(console, spreads)


def _breaking_points(standings: Sequence[Standing]) -> Grid:
    def cell(point: BreakingPoint) -> str:
        trained = wording.trained_text(point)
        return wording.breaking_text(point) + f" [{trained}]" * bool(trained)

    axes = [wording.axis_label(point.axis, point.unit) for point in standings[0].breaking_points]
    rows = [[wording.flagged_name(s), *map(cell, s.breaking_points)] for s in standings]
    return Grid(["policy", *axes], rows)


def _print_details(console: Console, title: str, grid: Grid) -> None:
    """Print a grid of policies as it is if it fits, and else on its side, a few at a time."""
    if len(grid.header) == 1:
        return
    console.print()
    print_note(console, title, "bold")
    columns = zip(grid.header, *grid.rows, strict=True)
    if sum(max(map(len, column)) + 2 for column in columns) <= console.width:
        print_grid(console, grid)
        return
    shown = grid.rows[:_MOST_DETAILED]
    widest = max(len(cell) for name, *row in shown for cell in (name[:LONGEST_HEADING], *row)) + 2
    at_once = max(1, (console.width - max(map(len, grid.header))) // widest)
    for start in range(0, len(shown), at_once):
        header, *rows = zip(["", *grid.header[1:]], *shown[start : start + at_once], strict=True)
        if start:
            console.print()
        print_grid(console, Grid(header, rows))
    if len(shown) < len(grid.rows):
        print_note(console, f"The best {len(shown)} are shown; CSV, JSON and the report hold all.")


def _as_csv(standings: Sequence[Standing]) -> str:
    rows = [_flatten(standing) for standing in standings]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_defuse, columns))
    writer.writerows([_defuse(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _flatten(standing: Standing) -> dict[str, Any]:
    row = {name: value for name, value in vars(standing).items() if name not in _NESTED}
    if standing.legend.requirements:
        row["breaches"] = wording.breach_text(standing)
    row["faults"] = ", ".join(fault.name for fault in faults.find_faults(standing))
    row |= standing.metrics
    row |= {k: json.dumps(v) if isinstance(v, list) else v for k, v in standing.swept.items()}
    for point in standing.breaking_points:
        low, high = point.trained or (None, None)
        fields = {"unit": point.unit, "breaks_at": point.breaks_at, "holds_to": point.holds_to}
        fields |= {"trained_low": low, "trained_high": high, "undecided_at": point.undecided_at}
        fields |= {"trained_share": point.trained_share}
        row |= {f"{point.axis}.{name}": value for name, value in fields.items()}
    for result in standing.scenarios:
        if result.scenario.axis is None and len(standing.scenarios) > 1:
            means: dict[str, Any] = {
                "score": result.score,
                "survival": result.survival,
                **result.metrics,
            }
            means |= {"idle_score": result.idle_score, "holds": result.holds}
            row |= {f"{result.scenario.name}.{name}": value for name, value in means.items()}
    if standing.seed_spread:
        row |= {f"seed_spread.{name}": value for name, value in vars(standing.seed_spread).items()}
    return row


def _defuse(cell: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

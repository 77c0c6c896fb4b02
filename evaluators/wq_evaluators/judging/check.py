"""The harness checks itself: do results and a drop hold at a fifth of the step? Do wheels roll?"""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from wq_common.files import Location
from wq_evaluators.judging.evaluate import OnProgress, evaluate
from wq_evaluators.judging.judge import Exam
from wq_evaluators.judging.stored import recall
from wq_evaluators.policies.policy import Policy
from wq_results.ranking.engines import PolicyGap, compare_runs
from wq_results.ranking.rank import rank
from wq_results.ranking.standing import BreakingPoint, ScenarioResult, Standing
from wq_results.report import wording
from wq_results.report.terminal import open_console, print_grid, print_note
from wq_tasks.sims import open_simulator
from wq_tasks.sims.drop import fall_m, rebounds
from wq_tasks.sims.wheel_roll import Roll, roll_wheel
from wq_tasks.task import Task
from wq_tasks.terrain.ground import Plane

_REFINEMENT = 5
# A smaller change of score holds even if enough episodes make it certain.
_SCORE_TOLERANCE = 0.02
# A rubber tyre's own rolling resistance, which the model leaves out.
_MOST_RESISTANCE = 0.01
# As a share of the fall. Where in a step a foot lands moves a rebound by a third of this.
_REBOUND_TOLERANCE = 0.1
_DROPS = 16
_Z_95 = 1.96


@dataclass(frozen=True)
class Drop:
    """Rebounds from falls of up to `fall_m`, as shares of them, at the usual and the finer step."""

    physics_dt_s: float
    fall_m: float
    usual: tuple[float, ...]
    fine: tuple[float, ...]

    @property
    def passed(self) -> bool:
        usual, fine = np.array([self.usual, self.fine])
        return bool(((usual <= 1) & (abs(usual - fine) <= _REBOUND_TOLERANCE)).all())


@dataclass(frozen=True)
class MovedPoint:
    """A breaking point that differs at the finer step; `certain` if beyond sampling error."""

    policy_name: str
    usual: BreakingPoint
    fine: BreakingPoint
    certain: bool


@dataclass(frozen=True)
class Check:
    """What `wq check` found. In `gaps`, the baseline is the usual time step."""

    physics_dt_s: float
    gaps: tuple[PolicyGap, ...]
    standings: tuple[tuple[Standing, Standing], ...]
    moved: tuple[MovedPoint, ...]
    on_plane: Roll
    on_field: Roll
    drop: Drop

    @property
    def wheel_rolls(self) -> bool:
        return self.on_field.resistance - self.on_plane.resistance <= _MOST_RESISTANCE

    @property
    def passed(self) -> bool:
        steady = all(map(_holds, self.gaps)) and not any(point.certain for point in self.moved)
        return steady and self.wheel_rolls and self.drop.passed


def check(
    policies: Sequence[Policy],
    exam: Exam,
    out: Location,
    episodes: int | None,
    workers: int | None,
    on_progress: OnProgress,
) -> Check:
    """Evaluate into `out`, and the same episodes at the finer step into `out/fine`."""
    task = exam.task
    fine_exam = replace(exam, task=_refined(task))
    evaluate(policies, exam, out, episodes, workers, on_progress)
    evaluate(policies, fine_exam, out / "fine", episodes, workers, on_progress)

    gaps = compare_runs(out / "fine", out).policies
    rankings = (rank([folder], recall=recall) for folder in (out, out / "fine"))
    usual, fine = ({s.policy_id: s for s in ranking} for ranking in rankings)
    pairs = tuple((usual[gap.policy_id], fine[gap.policy_id]) for gap in gaps)
    moved = tuple(point for pair in pairs for point in _moved_points(*pair))
    return Check(task.physics_dt_s, gaps, pairs, moved, *roll_wheel(task), drop(task))


def drop(task: Task) -> Drop:
    """Drop the robot at both time steps. It takes no policy."""
    shares = []
    for each in (task, _refined(task)):
        with closing(open_simulator("mujoco", each, Plane(), _DROPS)) as sim:
            shares.append(tuple(rebounds(each, sim).tolist()))
    return Drop(task.physics_dt_s, fall_m(task), *shares)


def _refined(task: Task) -> Task:
    return replace(task, substeps=task.substeps * _REFINEMENT)


def _step_names(physics_dt_s: float) -> list[str]:
    return [f"{physics_dt_s * 1000 / n:g} ms" for n in (1, _REFINEMENT)]


def _holds(gap: PolicyGap) -> bool:
    return abs(gap.gap) <= _SCORE_TOLERANCE or gap.gap_low <= 0 <= gap.gap_high


def _moved_points(usual: Standing, fine: Standing) -> Iterator[MovedPoint]:
    for before, after in zip(usual.breaking_points, fine.breaking_points, strict=True):
        if before.breaks_at == after.breaks_at:
            continue
        a, b = next(
            (a, b)
            for a, b in zip(usual.scenarios, fine.scenarios, strict=True)
            if a.scenario.axis == before.axis and (a.holds is False) != (b.holds is False)
        )
        yield MovedPoint(usual.policy_name, before, after, _surely_differ(a, b))


def _surely_differ(a: ScenarioResult, b: ScenarioResult) -> bool:
    """Whether anything that decides a rung differs beyond sampling error.

    A score varies no more than a yes or no of the same mean, so one bound serves for all.
    """
    pairs = [(a.survival, b.survival)]
    pairs.append((a.score, b.score) if a.stood is None or b.stood is None else (a.stood, b.stood))
    spread = 1 / a.episodes + 1 / b.episodes
    return any(
        abs(x - y) > _Z_95 * math.sqrt((x + y) / 2 * (1 - (x + y) / 2) * spread) for x, y in pairs
    )


def print_check(result: Check) -> None:
    console = open_console()
    steps = _step_names(result.physics_dt_s)
    print_note(console, f"Time step: {steps[0]} > {steps[1]}", "bold")
    everyone = [side for pair in result.standings for side in pair]
    shown = wording.headlines(everyone)
    titles = [each.title for each in shown]
    header = ["policy", "score", "95% interval of change", "survival", *titles, "verdict"]
    rows = [
        [
            wording.flagged_name(replace(pair[0], blow_ups=gap.blow_ups + gap.baseline_blow_ups)),
            " > ".join(f"{side.score:.3f}" for side in pair),
            f"{gap.gap_low:+.3f} to {gap.gap_high:+.3f}",
            " > ".join(wording.percent(side.survival) for side in pair),
            *(" > ".join(wording.headline(side, each) for side in pair) for each in shown),
            "holds" if _holds(gap) else "CHANGES",
        ]
        for gap, pair in zip(result.gaps, result.standings, strict=True)
    ]
    print_grid(console, wording.Grid(header, rows))
    print_note(console, wording.idle_note(everyone[0]))
    print_note(console, wording.idle_notice(everyone[::2]), "bold red")
    blow_ups = [(gap.policy_name, gap.blow_ups + gap.baseline_blow_ups) for gap in result.gaps]
    print_note(console, wording.blow_up_notice(blow_ups), "bold red")

    if points := sum(len(usual.breaking_points) for usual, _ in result.standings):
        console.print()
        print_note(
            console, f"Breaking points: {points - len(result.moved)} of {points} stay", "bold"
        )
    if result.moved:
        rows = [
            [
                point.policy_name,
                wording.axis_label(point.usual.axis, point.usual.unit),
                wording.breaking_text(point.usual),
                wording.breaking_text(point.fine),
                "MOVES" if point.certain else "within sampling error",
            ]
            for point in result.moved
        ]
        print_grid(console, wording.Grid(["policy", "axis", *steps, "verdict"], rows))

    console.print()
    verdict = "within" if result.wheel_rolls else "PAST"
    print_note(console, f"A coasting wheel: {verdict} a resistance of {_MOST_RESISTANCE}", "bold")
    rows = [
        [name, f"{roll.distance_m:.3f}", f"{roll.sink_m * 1000:.2f}", f"{abs(roll.resistance):.4f}"]
        for name, roll in (("plane", result.on_plane), ("flat height field", result.on_field))
    ]
    print_grid(console, wording.Grid(["ground", "distance m", "sink mm", "resistance"], rows))
    console.print()
    print_drop(result.drop)


def print_drop(result: Drop) -> None:
    console = open_console()
    verdict = "holds" if result.passed else "THE TIME STEP IS TOO LONG; raise physics_hz"
    print_note(console, f"A passive drop from {result.fall_m:.2f} m: {verdict}", "bold")
    sides = zip(_step_names(result.physics_dt_s), (result.usual, result.fine), strict=True)
    rows = [[step, f"{np.min(shares):.2f} to {np.max(shares):.2f}"] for step, shares in sides]
    print_grid(console, wording.Grid(["time step", "rebound, as a share of the fall"], rows))

"""How holding a height is judged and shown."""

import numpy as np

from wq_stool.terms import commanded_height_m
from wq_tasks import Chart, Metric, Objective, Trace, objective
from wq_tasks.settings import Settings
from wq_tasks.terms.objectives import Floats, Keys, Plots


@objective
def hold_height(target_m: float, worthless_m: float = 0.04, tolerance_m: float = 0.01) -> Objective:
    """wq-lab fills in `target_m`, the height at which the robot stands in its default pose."""

    def credit(error_m: Floats) -> Floats:
        return (1 - abs(error_m) / worthless_m).clip(0, 1)

    def score(trace: Trace) -> float:
        return trace.mean_credit(credit(_error_m(trace)))

    def idle_score(settings: Settings, keys: Keys, control_dt_s: float) -> Floats:
        return credit(commanded_height_m(settings, keys) - target_m)

    def settling_s(trace: Trace) -> float:
        """The time until the seat is within the tolerance for good, or else the whole episode."""
        outside = np.flatnonzero(abs(_error_m(trace)) > tolerance_m)
        steps = outside.max(initial=-1) + 1 if trace.completed else trace.planned_steps
        return float(steps * trace.control_dt_s)

    def coped(trace: Trace) -> bool:
        return settling_s(trace) <= trace.planned_steps * trace.control_dt_s / 2

    return Objective(
        score=score,
        metrics=(
            Metric("height_mae", "height error", "m", per_step=True, headline=True, value=_mae_m),
            Metric("settling_s", "settling time", "s", value=settling_s),
        ),
        idle_score=idle_score,
        coped=coped,
        coping=f"settle within {100 * tolerance_m:g} cm in half an episode",
        plots=_plots,
        marker=_marker,
        chart=Chart(
            title="Error by commanded height",
            scenarios="height_{}cm",
            label="commanded height",
            unit="cm",
            metrics=("height_mae",),
            costs=("settling_s",),
            usual=19,
        ),
    )


def _error_m(trace: Trace) -> Floats:
    return trace.memory["goal_m"][:, 0] - trace.signals.height_m[:, 0]


def _mae_m(trace: Trace) -> float:
    return float(abs(_error_m(trace)).mean())


def _plots(trace: Trace) -> Plots:
    seat_m, goal_m = trace.signals.height_m[:, 0], trace.memory["goal_m"][:, 0]
    return {
        "height cm": {"seat": 100 * seat_m, "command": 100 * goal_m},
        "error sum cm s": {"sum": 100 * trace.memory["error_sum_m_s"][:, 0]},
    }


def _marker(trace: Trace) -> tuple[Floats, float]:
    """A disc where the seat should be."""
    return trace.signals.base_pos_w + np.outer(_error_m(trace), [0, 0, 1]), 0.2

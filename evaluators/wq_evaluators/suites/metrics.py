"""Metrics that suit any robot, whatever its objective."""

from collections.abc import Iterable

import numpy as np

from wq_common.legend import Measure
from wq_evaluators.hardware.gauges import gauges_of
from wq_tasks.task import Task
from wq_tasks.terms.objectives import Metric, Trace, drift_m, yaw_rate_error

BRAKING_WINDOW_S = 2.0


def measures_of(task: Task, asked: Iterable[str]) -> list[Measure]:
    """Describe all that an episode is measured by. An objective's own metric replaces any other."""
    own = {metric.name: metric.measure for metric in metrics_of(task, asked)}
    return [*own.values(), *(each for each in gauges_of(task).measures if each.name not in own)]


def metrics_of(task: Task, asked: Iterable[str]) -> list[Metric]:
    """Return the objective's metrics, and those that a scenario asks for."""
    own = task.objective.metrics
    return [*own, *(ON_REQUEST[name] for name in asked if all(name != m.name for m in own))]


def _action_chatter(trace: Trace) -> float:
    return float(abs(np.diff(trace.signals.last_action, axis=0, prepend=0)).mean())


def _braking_distance_m(trace: Trace) -> float | None:
    commanded = trace.signals.command.any(axis=1)
    stops = np.flatnonzero(commanded[:-1] & ~commanded[1:]) + 1
    if not trace.completed or not len(stops):
        return None
    path = trace.signals.travel_m[stops[0] :][: round(BRAKING_WINDOW_S / trace.control_dt_s)]
    return float(np.linalg.norm(path - path[0], axis=1).max())


def _heading_error_rad(trace: Trace) -> float | None:
    return float(abs(yaw_rate_error(trace).sum()) * trace.control_dt_s) if trace.completed else None


def _climb_m(trace: Trace) -> float:
    signals, outline_b = trace.signals, trace.robot.tyre_outline_b.astype(np.float32)
    above_tyres_m = (signals.projected_gravity_b @ outline_b.T).max(axis=1)
    ground_m = signals.base_pos_w[:, 2] - signals.height_m[:, 0]
    wheels_m = np.minimum(ground_m, signals.base_pos_w[:, 2] - above_tyres_m)
    # A base that topples over a step has not climbed it, so only a finished episode counts.
    return max(0.0, float(wheels_m.max() - ground_m[0])) if trace.completed else 0.0


# Measured only in the scenarios that ask for them.
ON_REQUEST = {
    metric.name: metric
    for metric in (
        Metric("action_chatter", "action chatter", value=_action_chatter),
        Metric("drift_m", "drift", "m", value=drift_m),
        Metric("braking_distance_m", "braking distance", "m", value=_braking_distance_m),
        Metric("heading_error_rad", "final heading error", "rad", value=_heading_error_rad),
        Metric("climb_m", "climb", "m", "max", value=_climb_m),
    )
}

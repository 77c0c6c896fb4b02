"""The score and the metrics of one episode. None of them reads a reward."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from wq_evaluators.judging import climbs
from wq_evaluators.judging.rollout import Trace
from wq_evaluators.policies.policy import Floats
from wq_tasks.task import Task

# None where the episode ended too soon to tell.
type Metric = Callable[[Trace, Task], float | None]

# The errors at which a step earns nothing: as large as the largest commands.
_WORTHLESS_LIN_VEL_ERROR_M_S = 1.0
_WORTHLESS_YAW_RATE_ERROR_RAD_S = 1.0
# Otherwise a fall in the last second would be free. Keeping some credit still orders early
# checkpoints, which all fall.
_CREDIT_KEPT_AFTER_A_FALL = 0.5
BRAKING_WINDOW_S = 2.0
# A robot that is to stand may give way to a push, and a balancing one cannot feel a slow creep.
_STANDING_REACH_M, _STANDING_CREEP_M_S = 1.0, 0.5


def score(trace: Trace, task: Task) -> float:
    """Return the mean credit over the planned steps, in 0 to 1. Steps after a fall earn none."""
    if task.mission:
        return climbs.score(trace, task)
    upright = -trace.signals.projected_gravity_b[:, 2] > math.cos(math.radians(task.kneel_tilt_deg))
    credit = tracking_credit(_planar_vel_error(trace), _yaw_rate_error(trace)) * upright
    kept = 1.0 if trace.outcome == "completed" else _CREDIT_KEPT_AFTER_A_FALL
    return kept * float(credit.sum(dtype=np.float64)) / trace.planned_steps


def tracking_credit(planar_vel_error: Floats, yaw_rate_error: Floats) -> Floats:
    """Return what steps earn, (steps,), for their errors, (steps, 2) and (steps,)."""
    speed = 1 - np.linalg.norm(planar_vel_error, axis=1) / _WORTHLESS_LIN_VEL_ERROR_M_S
    turn = 1 - abs(yaw_rate_error) / _WORTHLESS_YAW_RATE_ERROR_RAD_S
    return np.asarray(speed.clip(0, 1) * turn.clip(0, 1))


def stood(trace: Trace, task: Task) -> bool:
    """Whether the robot neither fell nor slid or rolled away."""
    drift_m, seconds = _drift_m(trace, task), trace.steps * task.control_dt_s
    return drift_m is not None and drift_m <= max(_STANDING_REACH_M, _STANDING_CREEP_M_S * seconds)


def _planar_vel_error(trace: Trace) -> Floats:
    return trace.signals.com_lin_vel_b[:, :2] - trace.signals.command[:, :2]


def _yaw_rate_error(trace: Trace) -> Floats:
    return trace.signals.base_ang_vel_b[:, 2] - trace.signals.command[:, 2]


def _lin_vel_mae(trace: Trace, task: Task) -> float:
    return float(abs(_planar_vel_error(trace)[:, 0]).mean())


def _planar_vel_mae(trace: Trace, task: Task) -> float:
    return float(np.linalg.norm(_planar_vel_error(trace), axis=1).mean())


def _yaw_rate_mae(trace: Trace, task: Task) -> float:
    return float(abs(_yaw_rate_error(trace)).mean())


def _action_chatter(trace: Trace, task: Task) -> float:
    return float(abs(np.diff(trace.signals.last_action, axis=0, prepend=0)).mean())


def _drift_m(trace: Trace, task: Task) -> float | None:
    finished = trace.outcome == "completed"
    return float(np.linalg.norm(trace.signals.travel_m[-1])) if finished else None


def _braking_distance_m(trace: Trace, task: Task) -> float | None:
    commanded = trace.signals.command.any(axis=1)
    stops = np.flatnonzero(commanded[:-1] & ~commanded[1:]) + 1
    if trace.outcome != "completed" or not len(stops):
        return None
    path = trace.signals.travel_m[stops[0] :][: round(BRAKING_WINDOW_S / task.control_dt_s)]
    return float(np.linalg.norm(path - path[0], axis=1).max())


def _heading_error_rad(trace: Trace, task: Task) -> float | None:
    finished = trace.outcome == "completed"
    return float(abs(_yaw_rate_error(trace).sum()) * task.control_dt_s) if finished else None


def _climb_m(trace: Trace, task: Task) -> float:
    # A base that topples over a step has not climbed it, so only a finished episode counts.
    ground_m = trace.signals.base_pos_w[:, 2] - trace.signals.height_m[:, 0]
    wheels_m = np.minimum(ground_m, trace.signals.base_pos_w[:, 2] - _leg_height_m(trace, task))
    return max(0.0, float(wheels_m.max() - ground_m[0])) if trace.outcome == "completed" else 0.0


def _leg_height_m(trace: Trace, task: Task) -> Floats:
    """Return the base's height above the bottom of its tyres, (steps,)."""
    outline_b = task.robot.tyre_outline_b.astype(np.float32)
    return (trace.signals.projected_gravity_b @ outline_b.T).max(axis=1)


def usual_metrics(task: Task) -> Mapping[str, Metric]:
    """Return the metrics that every episode of the task gets."""
    tracking = {
        "lin_vel_mae": _lin_vel_mae,
        "yaw_rate_mae": _yaw_rate_mae,
        "planar_vel_mae": _planar_vel_mae,
    }
    return climbs.METRICS if task.mission else tracking


# Measured only in the scenarios that ask for them.
OPTIONAL_METRICS: Mapping[str, Metric] = {
    "action_chatter": _action_chatter,
    "drift_m": _drift_m,
    "braking_distance_m": _braking_distance_m,
    "heading_error_rad": _heading_error_rad,
    "climb_m": _climb_m,
}

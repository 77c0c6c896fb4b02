"""Judging an episode by how far it gets, so that a robot that only stays up does not cope.

`progress.distance_m` sets a finish line, ahead of where `reset.yaw_deg` points the robot.
`progress.share` asks instead for that share of the commanded motion.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from wq_tasks.arrays import Array, namespace
from wq_tasks.settings import Setting, Settings
from wq_tasks.terms.events import DISTANCE, start_heading_rad
from wq_tasks.terms.objectives import Floats, Keys, Metric, Objective, Trace
from wq_tasks.terms.records import View

SHARE = "progress.share"
PROGRESS = {DISTANCE: Setting(0.0, 0, 1000), SHARE: Setting(0.0, 0, 1)}
# At this multiple of its commanded speed a robot is tumbling or sliding, and has not arrived yet.
_RUNAWAY = 2.0
# A robot has this long to get up to speed.
_RUN_UP_S = 1.0
# After a command to stop, it has stopped if its mean speed over the last moments is this low.
_AT_REST_S, _AT_REST_M_S = 0.5, 0.2
# One that is told not to turn, and turns this fast on average, goes round in circles.
_VEERING_RAD_S = 0.5


def by_progress(own: Objective) -> Objective:
    """Return an objective that is `own` wherever neither key is set."""
    metric = Metric("progress_share", "progress", "share", "max", value=_progress)
    return replace(
        own,
        score=partial(_score, own),
        metrics=(*own.metrics, metric),
        idle_score=partial(_idle_score, own),
        coped=partial(_coped, own),
        coping="stay up and make the progress that is asked",
        arrived=partial(_arrived, own),
    )


def _arrived(own: Objective, view: View) -> Array:
    distance_m, heading = view.params[DISTANCE], start_heading_rad(view.params)
    xp, (x_m, y_m) = namespace(heading), view.episode.travel_m.T
    crossed = (distance_m > 0) & (x_m * xp.cos(heading) + y_m * xp.sin(heading) >= distance_m)
    speed, asked = (xp.hypot(*each[:, :2].T) for each in (view.com_lin_vel_b, view.episode.command))
    crossed = crossed & (speed <= _RUNAWAY * asked)
    return crossed | own.arrived(view) if own.arrived else crossed


def _progress(trace: Trace) -> float | None:
    """Return the share of the way to the finish line, or else of the commanded motion."""
    signals = trace.signals
    if distance_m := trace.settings.get(DISTANCE):
        heading = start_heading_rad(trace.settings)
        ahead_m = (signals.travel_m * [math.cos(heading), math.sin(heading)]).sum(1).max()
        return 1.0 if trace.arrived else float(np.clip(ahead_m / distance_m, 0, 1))
    counted = _after_run_up(trace)
    asked, actual = signals.command[counted, :2], signals.com_lin_vel_b[counted, :2]
    if not asked.any():
        asked, actual = signals.command[counted, 2:], signals.base_ang_vel_b[counted, 2:]
    if not trace.settings.get(SHARE) or not asked.any():
        return None
    return float(np.clip((asked * actual).sum() / (asked * asked).sum(), 0, 1))


def _after_run_up(trace: Trace) -> slice:
    return slice(min(round(_RUN_UP_S / trace.control_dt_s), trace.steps // 2), None)


def _score(own: Objective, trace: Trace) -> float:
    if not trace.settings.get(DISTANCE):
        return own.score(trace)
    # As in every score, a fall halves what was earned.
    return (_progress(trace) or 0.0) * (1 if trace.completed else 0.5)


def _idle_score(own: Objective, settings: Settings, keys: Keys, control_dt_s: float) -> Floats:
    if settings.get(DISTANCE):
        return np.zeros(len(keys))
    return own.idle_score(settings, keys, control_dt_s)


def _coped(own: Objective, trace: Trace) -> bool | None:
    if trace.settings.get(DISTANCE):
        return trace.arrived
    if not (least := trace.settings.get(SHARE)):
        return own.coped(trace)
    last_m_s = trace.signals.com_lin_vel_b[-round(_AT_REST_S / trace.control_dt_s) :, :2].mean(0)
    goes_on = not trace.signals.command[-1].any() and math.hypot(*last_m_s) > _AT_REST_M_S
    turning = trace.signals.base_ang_vel_b[_after_run_up(trace), 2].mean()
    veers = not trace.signals.command[:, 2].any() and abs(turning) > _VEERING_RAD_S
    progress = _progress(trace)
    return trace.completed and not (goes_on or veers) and (progress is None or progress >= least)

"""The score and the metrics of an episode that has a goal up some steps."""

from collections.abc import Callable, Mapping

import numpy as np

from wq_evaluators.judging.rollout import Trace
from wq_evaluators.policies.policy import Floats
from wq_tasks.task import Task
from wq_tasks.terms.climbing import GOAL_RADIUS_M, UPRIGHT_COS

# A soft contact sinks by a fraction of this, which must not count against standing on a step.
_SINK_M = 0.001
# The authors' stricter test: this share of the step, held so long, so far from the start.
_STRICT_SHARE, _STRICT_HOLD_S, _STRICT_DISTANCE_M = 0.8, 0.5, 0.35


def score(trace: Trace, task: Task) -> float:
    """Half for the first step, 0.4 for arriving, and the rest for the share of the way covered."""
    distance = _goal_distance_m(trace)
    covered = np.clip(1 - distance[-1] / max(distance[0], GOAL_RADIUS_M), 0, 1)
    return 0.5 * _cleared_strict(trace, task) + (0.5 if trace.arrived else 0.1 * float(covered))


def curves(trace: Trace, task: Task) -> dict[str, Floats]:
    """Return what a picture of the climb shows, by label, each (steps,)."""
    signals = trace.signals
    axle_m = signals.base_pos_w[:, :2]
    strides = np.linalg.norm(np.diff(axle_m, axis=0, prepend=axle_m[:1]), axis=1)
    return {
        "speed m/s": strides / task.control_dt_s,
        "height cm": 100 * _height_gained_m(trace, task),
        "lean deg": np.degrees(np.arcsin(signals.projected_gravity_b[:, 0].clip(-1, 1))),
        "thrust N": trace.memory["thrust_n"].sum(1),
    }


def _height_gained_m(trace: Trace, task: Task) -> Floats:
    """The axle's height above where it stands on the floor, (steps,)."""
    floor = trace.memory["centre_w"][:, 2]
    return trace.signals.base_pos_w[:, 2] - floor - np.float32(task.robot.standing_height_m)


def _cleared(trace: Trace, task: Task) -> float:
    return float(_height_gained_m(trace, task).max() >= trace.memory["rise_m"][0, 0] - _SINK_M)


def _cleared_strict(trace: Trace, task: Task) -> float:
    signals, rise = trace.signals, trace.memory["rise_m"][0, 0]
    away = np.linalg.norm(signals.base_pos_w[:, :2] - signals.base_pos_w[0, :2], axis=1)
    held = (
        (_height_gained_m(trace, task) >= _STRICT_SHARE * rise - _SINK_M)
        & (away >= _STRICT_DISTANCE_M)
        & (-signals.projected_gravity_b[:, 2] > UPRIGHT_COS)
    )
    # The state that ended the episode is not in the trace.
    held = np.append(held, trace.arrived)
    steps = round(_STRICT_HOLD_S / task.control_dt_s)
    return float(len(held) >= steps and np.convolve(held, np.ones(steps), "valid").max() == steps)


def _power_w(trace: Trace, model: int) -> float:
    # The first entry precedes any step.
    return float(trace.memory["power_w"][1:, model].sum() / max(trace.steps - 1, 1))


def _heading_mae(trace: Trace, task: Task) -> float:
    """Near the goal its bearing swings about, and counts as no error."""
    w, x, y, z = trace.signals.base_quat_w.T
    left = (1 - 2 * (x * x + z * z)) * 1j + 2 * (x * y - w * z)
    ahead, aside = (trace.memory["goal_w"] - trace.signals.base_pos_w)[:, :2].T
    error = abs(np.angle((ahead + 1j * aside) * 1j * left.conj()))
    return float((error * (_goal_distance_m(trace) > GOAL_RADIUS_M)).mean())


def _goal_distance_m(trace: Trace) -> Floats:
    offset = trace.memory["goal_w"] - trace.signals.base_pos_w
    return np.asarray(np.linalg.norm(offset[:, :2], axis=1))


METRICS: Mapping[str, Callable[[Trace, Task], float]] = {
    "cleared": _cleared,
    "cleared_strict": _cleared_strict,
    "arrived": lambda trace, task: float(trace.arrived),
    "mean_power_w": lambda trace, task: _power_w(trace, 0),
    "torque_power_w": lambda trace, task: _power_w(trace, 1),
    "energy_j": lambda trace, task: _power_w(trace, 0) * trace.steps * task.control_dt_s,
    "heading_mae": _heading_mae,
}

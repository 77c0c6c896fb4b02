"""The score and the metrics of an episode that has a goal up some steps."""

from functools import partial
from operator import attrgetter

import numpy as np

from wq_tasks.arrays import Array
from wq_tasks.catalog.doublebee.terms import GOAL_RADIUS_M, SETTLING_S, UPRIGHT_COS
from wq_tasks.registry import objective
from wq_tasks.terms.events import steps_in
from wq_tasks.terms.objectives import Chart, Floats, Metric, Objective, Plots, Trace, lean_deg
from wq_tasks.terms.records import View

# A soft contact sinks by a fraction of this, which must not count against standing on a step.
_SINK_M = 0.001
# The authors' stricter test: this share of the step, held so long, so far from the start.
_STRICT_SHARE, _STRICT_HOLD_S, _STRICT_DISTANCE_M = 0.8, 0.5, 0.35

_CHART = Chart(
    title="Clearance and power",
    scenarios="step_{}cm",
    label="step height",
    unit="cm",
    metrics=("cleared", "cleared_strict"),
    # The height at which the paper compares power.
    usual=6,
    costs=("mean_power_w", "torque_power_w"),
    note="Peak height also counts a hop or a fall onto the step, so the table gives the stricter "
    "measure: the step held upright for half a second.",
)


@objective
def climb(control_dt_s: float) -> Objective:
    """Clear the first step, and settle at the goal."""
    metrics = (
        Metric("cleared", "cleared, by peak height", "share", "max", value=_cleared),
        Metric("cleared_strict", "cleared upright", "share", "max", headline=True, value=_held),
        Metric("arrived", "arrived", "share", "max", value=attrgetter("arrived")),
        Metric("mean_power_w", "mean power", "W", per_step=True, value=_power_w),
        Metric("torque_power_w", "power by torque", "W", per_step=True, value=_torque_power_w),
        Metric("energy_j", "energy", "J", value=_energy_j),
        Metric("heading_mae", "heading error", "rad", per_step=True, value=_heading_mae),
    )
    return Objective(
        _score,
        metrics,
        _plots,
        arrived=partial(_settled, control_dt_s=control_dt_s),
        shortest_s=1.0,
        marker=_marker,
        chart=_CHART,
        power_w=_drawn_w,
    )


def _settled(view: View, control_dt_s: float) -> Array:
    steps = steps_in(view.episode.memory["settled_s"][:, 0], control_dt_s)
    return steps >= round(SETTLING_S / control_dt_s)


def _marker(trace: Trace) -> tuple[Floats, float]:
    return trace.memory["goal_w"], GOAL_RADIUS_M


def _score(trace: Trace) -> float:
    """Half for the first step, 0.4 for arriving, and the rest for the share of the way covered."""
    distance = _goal_distance_m(trace)
    covered = np.clip(1 - distance[-1] / max(distance[0], GOAL_RADIUS_M), 0, 1)
    return 0.5 * _held(trace) + (0.5 if trace.arrived else 0.1 * float(covered))


def _plots(trace: Trace) -> Plots:
    axle_m = trace.signals.base_pos_w[:, :2]
    strides = np.linalg.norm(np.diff(axle_m, axis=0, prepend=axle_m[:1]), axis=1)
    return {
        "speed m/s": {"axle": strides / trace.control_dt_s},
        "height cm": {"axle": 100 * _height_gained_m(trace)},
        "lean deg": {"forward": lean_deg(trace)[:, 0]},
        "thrust N": {"both": trace.memory["thrust_n"].sum(1)},
    }


def _height_gained_m(trace: Trace) -> Floats:
    """The axle's height above where it stands on the floor, (steps,)."""
    floor = trace.memory["centre_w"][:, 2]
    return trace.signals.base_pos_w[:, 2] - floor - np.float32(trace.robot.standing_height_m)


def _cleared(trace: Trace) -> float:
    return float(_height_gained_m(trace).max() >= trace.memory["rise_m"][0, 0] - _SINK_M)


def _held(trace: Trace) -> float:
    signals, rise = trace.signals, trace.memory["rise_m"][0, 0]
    away = np.linalg.norm(signals.base_pos_w[:, :2] - signals.base_pos_w[0, :2], axis=1)
    held = (
        (_height_gained_m(trace) >= _STRICT_SHARE * rise - _SINK_M)
        & (away >= _STRICT_DISTANCE_M)
        & (-signals.projected_gravity_b[:, 2] > UPRIGHT_COS)
    )
    # The state that ended the episode is not in the trace.
    held = np.append(held, trace.arrived)
    steps = round(_STRICT_HOLD_S / trace.control_dt_s)
    return float(len(held) >= steps and np.convolve(held, np.ones(steps), "valid").max() == steps)


def _drawn_w(trace: Trace) -> Floats:
    """By the paper's model, in each step. A step's power is known only as the next one starts."""
    drawn_w = trace.memory["power_w"][:, 0]
    return np.append(drawn_w[1:], drawn_w[-1])


def _power_w(trace: Trace, model: int = 0) -> float:
    # The first entry precedes any step.
    return float(trace.memory["power_w"][1:, model].sum() / max(trace.steps - 1, 1))


def _torque_power_w(trace: Trace) -> float:
    return _power_w(trace, model=1)


def _energy_j(trace: Trace) -> float:
    return _power_w(trace) * trace.steps * trace.control_dt_s


def _heading_mae(trace: Trace) -> float:
    """Near the goal its bearing swings about, and counts as no error."""
    w, x, y, z = trace.signals.base_quat_w.T
    left = (1 - 2 * (x * x + z * z)) * 1j + 2 * (x * y - w * z)
    ahead, aside = (trace.memory["goal_w"] - trace.signals.base_pos_w)[:, :2].T
    error = abs(np.angle((ahead + 1j * aside) * 1j * left.conj()))
    return float((error * (_goal_distance_m(trace) > GOAL_RADIUS_M)).mean())


def _goal_distance_m(trace: Trace) -> Floats:
    offset = trace.memory["goal_w"] - trace.signals.base_pos_w
    return np.asarray(np.linalg.norm(offset[:, :2], axis=1))

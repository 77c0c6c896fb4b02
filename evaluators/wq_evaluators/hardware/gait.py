"""From the heights of a robot's feet to its steps, and the figures and the name of its gait."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wq_common.legend import Measure
from wq_evaluators.hardware.feet import Feet
from wq_tasks.terms.objectives import Floats, Trace, command_ranges

type Flags = NDArray[np.bool_]

# A foot is down within the first of these. A lift that stays under the second is only a bounce.
_DOWN_M, _LEAST_SWING_M = 0.001, 0.003
# A foot is lame if its time on the ground, or its lift, is this far under its mirror's. A sound
# policy may well lift one foot half as high.
_LAME_DUTY, _LAME_LIFT = 0.35, 0.6
# Feet move together if their contacts correlate this well.
_IN_STEP = 0.4
# A shuffle's swing is under this share of the base's height, and its rate over this multiple of
# sqrt(g / height). Published gaits that lift as little step at half that rate.
_SHUFFLE_HEIGHT, _SHUFFLE_RATE = 0.1, 0.75

MEASURES = (
    Measure("swing_height_m", "swing height", "m", "max"),
    Measure("step_rate_hz", "step rate", "Hz", None),
    Measure("duty_factor", "duty factor", "share", None),
    Measure("foot_slip_m_s", "foot slip", "m/s"),
    Measure("touchdown_m_s", "touchdown speed", "m/s"),
    Measure("gait_asymmetry", "left-right difference", "share"),
)


@dataclass(frozen=True)
class Steps:
    """`aloft` (feet, steps) marks the swings. The rest has an entry for each whole one.

    `landing` is the first step at which its foot is down again.
    """

    aloft: Flags
    foot: NDArray[np.intp]
    landing: NDArray[np.intp]
    peak_m: Floats

    @classmethod
    def of(cls, height_m: Floats) -> Self:
        feet, steps = height_m.shape
        # One step on the ground at either end, so that the feet can lie end to end.
        flat = np.pad(height_m, ((0, 0), (1, 1))).ravel()
        edges = np.flatnonzero(np.diff(flat > _DOWN_M)) + 1
        peak_m = np.maximum.reduceat(flat, edges)[::2] if len(edges) else flat[:0]
        high = peak_m > _LEAST_SWING_M
        start, end, peak_m = edges[::2][high], edges[1::2][high], peak_m[high]
        change = np.zeros(len(flat), np.int8)
        change[start], change[end] = 1, -1
        aloft = change.cumsum().reshape(feet, -1)[:, 1:-1] > 0
        foot, landing = np.divmod(end - 1, steps + 2)
        whole = (start % (steps + 2) > 1) & (landing < steps)
        return cls(aloft, foot[whole], landing[whole], peak_m[whole])


def measure_gait(
    feet: Feet, height_m: Floats, slip_m_s: Floats, walking: Flags, trace: Trace
) -> dict[str, float | str | None]:
    """Return `MEASURES`, `gait` and `lame_foot`, over the steps in which it is to be `walking`."""
    steps, dt = Steps.of(height_m), trace.control_dt_s
    counted = walking[steps.landing]
    foot, landing, peak_m = steps.foot[counted], steps.landing[counted], steps.peak_m[counted]
    down = height_m <= _DOWN_M
    planted = down[:, :-1] & down[:, 1:] & walking[:-1]
    # The step that ends on the ground is cut short by it, so the one before may be the faster.
    descent_m = -np.diff(height_m[foot[:, None], landing[:, None] + np.arange(-2, 1)]).min(1)
    aloft = steps.aloft[:, walking]
    swing_m = float(np.median(peak_m)) if len(peak_m) else 0.0
    rate_hz = len(peak_m) / (aloft.size * dt)
    lift_m = np.bincount(foot, peak_m, len(aloft)) / np.bincount(foot, None, len(aloft)).clip(1)
    duty = 1 - aloft.mean(1)
    short = np.maximum(_shortfall(feet, duty) / _LAME_DUTY, _shortfall(feet, lift_m) / _LAME_LIFT)
    # A sound robot favours one side too, as long as it is sent to one side.
    may_limp = not feet.are_wheels and not command_ranges(trace.settings)[1:].sum(1).any()
    return {
        "swing_height_m": swing_m,
        "step_rate_hz": rate_hz,
        "duty_factor": float(duty.mean()),
        "foot_slip_m_s": float(slip_m_s[:, :-1][planted].mean()) if planted.any() else None,
        "touchdown_m_s": float(descent_m.mean()) / dt if len(peak_m) else None,
        "gait_asymmetry": float(_shortfall(feet, duty).max()) if feet.pairs else None,
        "gait": _name(feet, aloft, swing_m, rate_hz, trace),
        "lame_foot": feet.names[short.argmax()] if may_limp and short.max() > 1 else None,
    }


def _shortfall(feet: Feet, values: Floats) -> Floats:
    """Return by what share each foot's value is under its mirror's, (feet,)."""
    best = values.copy()
    for pair in map(list, feet.pairs):
        best[pair] = values[pair].max()
    return np.asarray((best - values) / best.clip(1e-9))


def _name(feet: Feet, aloft: Flags, swing_m: float, rate_hz: float, trace: Trace) -> str:
    height_m = trace.robot.standing_height_m + trace.robot.base_com_b[2]
    if feet.are_wheels and aloft.mean() < 0.25:
        return "roll"
    if rate_hz < 0.25:
        return "stand"
    swings = aloft - aloft.mean(1, keepdims=True)
    swings /= np.sqrt((swings * swings).sum(1, keepdims=True)).clip(1e-9)
    together = np.einsum("it,jt->ij", swings, swings)
    if together.min() > _IN_STEP:
        return "pronk" if len(aloft) > 1 else "hop"
    pace_hz = math.sqrt(9.81 / height_m)
    if swing_m < _SHUFFLE_HEIGHT * height_m and rate_hz > _SHUFFLE_RATE * pace_hz:
        return "shuffle"
    if len(aloft) == 4 and len(feet.pairs) == 2:
        (front_left, front_right), (hind_left, hind_right) = feet.pairs
        partners = {
            "trot": together[front_left, hind_right] + together[front_right, hind_left],
            "pace": together[front_left, hind_left] + together[front_right, hind_right],
            "bound": together[front_left, front_right] + together[hind_left, hind_right],
        }
        if partners[best := max(partners, key=partners.__getitem__)] > 2 * _IN_STEP:
            return best
    return "run" if aloft.all(0).mean() > 0.1 else "walk"

"""Reward terms that read feet and contacts. Each returns (N,), summed over its feet or parts."""

from typing import Literal

from wq_tasks.arrays import Array, namespace
from wq_tasks.terms.bodies import Parts
from wq_tasks.terms.gates import norm, once
from wq_tasks.terms.records import StepEffects, View
from wq_tasks.terms.rewards import Positive, Tunable, by_row, gain


@gain
def air_time(view: View, step: StepEffects, feet: Parts, target_s: Tunable = 0.5) -> Array:
    """At a touchdown, how much longer than `target_s` the swing was. A shorter one costs."""
    timing = view.timing(feet)
    return ((timing.last_air_s - by_row(target_s)) * timing.touchdown).sum(-1)


@gain
def feet_aloft(
    view: View, step: StepEffects, feet: Parts, least_s: Tunable = 0.05, most_s: Tunable = 0.5
) -> Array:
    air_s = view.timing(feet).air_s
    return _count((air_s > by_row(least_s)) & (air_s < by_row(most_s)), view)


@gain
def single_stance(view: View, step: StepEffects, feet: Parts, most_s: Tunable = 0.4) -> Array:
    """While it stands on one foot, the time since any foot landed or lifted, up to `most_s`."""
    timing, xp = view.timing(feet), namespace(view.rotation)
    unchanged_s = xp.amin(timing.air_s + timing.stance_s, -1).clip(None, most_s)
    return unchanged_s * ((timing.stance_s > 0).sum(-1) == 1)


@gain
def touchdowns(view: View, step: StepEffects, feet: Parts) -> Array:
    return _count(view.timing(feet).touchdown, view)


def landing_force(view: View, step: StepEffects, feet: Parts) -> Array:
    return (view.contact(feet).forces_n[:, -1] * view.timing(feet).touchdown).sum(-1)


def foot_clearance(
    view: View, step: StepEffects, feet: Parts, target_m: Tunable, radius_m: float = 0.0
) -> Array:
    """How far each foot is from a height above the ground, times its level speed."""
    error_m = abs(view.clearance_m(feet, radius_m) - by_row(target_m))
    return (error_m * _level_speed(view, feet)).sum(-1)


def swing_height(
    view: View, step: StepEffects, feet: Parts, target_m: Positive, radius_m: float = 0.0
) -> Array:
    """At a touchdown, the squared share by which the swing's peak missed `target_m`."""
    miss = view.swing_peak_m(feet, radius_m) / by_row(target_m) - 1
    return (miss * miss * view.timing(feet).touchdown).sum(-1)


def foot_slip(
    view: View,
    step: StepEffects,
    feet: Parts,
    point: Literal["origin", "com", "contact"] = "origin",
    squared: bool = False,
    above_n: Tunable = 0.0,
    steps: int = 1,
) -> Array:
    """The speed of each foot that met more than `above_n` in the last `steps` physics steps."""
    if point == "contact":
        speed = view.slip_m_s(feet)
    else:
        speed = _level_speed(view, feet.at_com if point == "com" else feet)
    down = view.contact(feet).peak_n(steps) > by_row(above_n)
    return ((speed * speed if squared else speed) * down).sum(-1)


def contacts(
    view: View,
    step: StepEffects,
    parts: Parts,
    above_n: Tunable = 1.0,
    against: str = "ground",
    count: Literal["parts", "steps"] = "parts",
    steps: int = 0,
) -> Array:
    """How many parts met more than `above_n`, or in how many physics steps any of them did."""
    forces_n = view.contact(parts, against).forces_n[:, -steps:]
    peaks_n = namespace(forces_n).amax(forces_n, 1 if count == "parts" else 2)
    return _count(peaks_n > by_row(above_n), view)


def contact_force(
    view: View,
    step: StepEffects,
    parts: Parts,
    above_n: Tunable = 0.0,
    against: str = "ground",
    steps: int = 0,
) -> Array:
    """By how much each part's largest force was above `above_n`."""
    return (view.contact(parts, against).peak_n(steps) - by_row(above_n)).clip(0).sum(-1)


@once
def _level_speed(view: View, feet: Parts) -> Array:
    return norm(view.motion(feet).lin_vel_w[..., :2])


def _count(flags: Array, view: View) -> Array:
    return flags.sum(-1, dtype=view.episode.command.dtype)

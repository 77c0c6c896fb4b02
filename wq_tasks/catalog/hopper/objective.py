"""The score and the metrics of an episode of hopping, which are taken hop by hop."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wq_tasks.catalog.hopper.terms import MOST_FLIGHT_S, PUSH_S, STANCE_M, rotor_power_w
from wq_tasks.registry import objective
from wq_tasks.terms.objectives import Chart, Floats, Metric, Objective, Plots, Trace, lean_deg

# The first seconds, or the first fifth of a shorter episode, are for getting up to speed.
_SETTLING_S, _SETTLING_SHARE = 3.0, 0.2
# A shorter flight is a stumble.
_LEAST_FLIGHT_S = 0.2
# The errors at which a hop earns nothing.
_WORTHLESS_M_S, _WORTHLESS_M, _WORTHLESS_RAD_S = 1.0, 0.5, 2.0

_CHART = Chart(
    title="Tracking and energy",
    scenarios="speed_{}",
    label="commanded speed",
    unit="m/s",
    metrics=("kept_hopping", "energy_saved"),
    usual=1,
    costs=("planar_vel_mae", "apex_error_m"),
    note="Energy is saved on what the same robot would draw in a hover.",
)


class Hops(NamedTuple):
    """An episode's whole hops after settling, each from a touchdown to the next: (hops,)."""

    start: NDArray[np.intp]
    end: NDArray[np.intp]

    def mean(self, values: Floats) -> Floats:
        """Return each hop's mean of `values` (steps, ...)."""
        return np.array([values[start:end].mean(0) for start, end in zip(*self, strict=True)])


@objective
def hop() -> Objective:
    """Keep hopping at the commanded velocity and to the commanded apex, on little power."""
    headline = partial(Metric, headline=True)
    metrics = (
        headline("kept_hopping", "kept hopping", "share", "max", value=_kept_hopping),
        headline("planar_vel_mae", "speed error", "m/s", value=partial(_mean, _speed_error)),
        headline("apex_error_m", "apex error", "m", value=partial(_mean, _apex_error)),
        headline("energy_saved", "energy saved", "share", "max", value=_energy_saved),
        Metric("yaw_rate_mae", "yaw error", "rad/s", value=partial(_mean, _yaw_rate_error)),
        Metric("hop_rate_hz", "hop rate", "Hz", "max", value=_hop_rate_hz),
        Metric("mean_power_w", "mean power", "W", per_step=True, value=_mean_power_w),
        Metric("push_energy", "energy spent pushing off", "share", "max", value=_push_energy),
        Metric("descent_energy", "energy spent descending", "share", value=_descent_energy),
    )
    return Objective(
        _score,
        metrics,
        _plots,
        coped=_kept_hopping,
        coping="keep hopping",
        chart=_CHART,
        power_w=_power_w,
    )


def hops_of(trace: Trace) -> Hops:
    lift_offs, touchdowns = _flights(trace)
    flew = (touchdowns - lift_offs) * trace.control_dt_s >= _LEAST_FLIGHT_S
    landings = touchdowns[flew & (touchdowns < trace.steps)]
    start, end = landings[:-1], landings[1:]
    counts = (start >= _settled(trace)) & ((end - start) * trace.control_dt_s <= MOST_FLIGHT_S)
    return Hops(start[counts], end[counts])


def _flights(trace: Trace) -> NDArray[np.intp]:
    """Return the first step of each flight, over the first after it, (2, flights)."""
    airborne = trace.signals.joint_pos[:, 0] < STANCE_M
    return np.flatnonzero(np.diff(airborne, prepend=False, append=False)).reshape(-1, 2).T


def _settled(trace: Trace) -> int:
    return round(min(_SETTLING_S / trace.control_dt_s, _SETTLING_SHARE * trace.planned_steps))


def _missed_steps(trace: Trace, hops: Hops) -> int:
    """Return how long it went without hopping. The start and the end may each cut a hop short."""
    gaps = np.append(hops.start, trace.planned_steps) - np.insert(hops.end, 0, _settled(trace))
    gaps[[0, -1]] -= round(MOST_FLIGHT_S / trace.control_dt_s)
    return int(gaps.clip(0).sum())


def _kept_hopping(trace: Trace) -> bool:
    hops = hops_of(trace)
    return trace.completed and len(hops.start) > 0 and not _missed_steps(trace, hops)


def _score(trace: Trace) -> float:
    """Each hop earns for its tracking, times the energy that it saves. Other time earns nothing."""
    if not len((hops := hops_of(trace)).start):
        return 0.0
    shares = [
        _speed_error(trace, hops) / _WORTHLESS_M_S,
        _apex_error(trace, hops) / _WORTHLESS_M,
        _yaw_rate_error(trace, hops) / _WORTHLESS_RAD_S,
        hops.mean(_power_w(trace)) / _hover_w(trace),
    ]
    credit, steps = (1 - np.array(shares)).clip(0, 1).prod(0), hops.end - hops.start
    mean = (credit * steps).sum() / (steps.sum() + _missed_steps(trace, hops))
    # Spread over the steps that were played, for a fall to cost what it does in any task.
    return trace.mean_credit(np.full(trace.steps, mean * trace.planned_steps / trace.steps))


def _mean(of: Callable[[Trace, Hops], Floats], trace: Trace) -> float | None:
    hops = hops_of(trace)
    return float(of(trace, hops).mean()) if len(hops.start) else None


def _heading_rad(trace: Trace) -> Floats:
    """Unwrapped, and across the base's y axis, which no pitch disturbs."""
    w, x, y, z = trace.signals.base_quat_w.T
    return np.asarray(np.unwrap(np.arctan2(2 * (w * z - x * y), 1 - 2 * (x * x + z * z))))


def _rate(trace: Trace, hops: Hops, values: Floats) -> Floats:
    seconds = (hops.end - hops.start) * trace.control_dt_s
    return np.asarray((values[hops.end] - values[hops.start]) / seconds)


def _speed_error(trace: Trace, hops: Hops) -> Floats:
    """Displacement over time between touchdowns, against the command along the hop's heading."""
    travel_m, command = (
        each[:, 0] + 1j * each[:, 1] for each in (trace.signals.travel_m, trace.signals.command)
    )
    wanted = hops.mean(command) * np.exp(1j * hops.mean(_heading_rad(trace)))
    return np.asarray(abs(_rate(trace, hops, travel_m) - wanted))


def _yaw_rate_error(trace: Trace, hops: Hops) -> Floats:
    return abs(_rate(trace, hops, _heading_rad(trace)) - hops.mean(trace.signals.command[:, 2]))


def _apex_error(trace: Trace, hops: Hops) -> Floats:
    above_m = trace.signals.height_m - trace.memory["apex_command_m"]
    return abs(np.array([above_m[start:end].max() for start, end in zip(*hops, strict=True)]))


def _hop_rate_hz(trace: Trace) -> float | None:
    hops = hops_of(trace)
    if not len(hops.start):
        return 0.0 if trace.steps > _settled(trace) else None
    return len(hops.start) / float((hops.end - hops.start).sum() * trace.control_dt_s)


def _power_w(trace: Trace) -> Floats:
    return np.asarray(rotor_power_w(trace.memory["thrust_n"]).sum(1))


def _hover_w(trace: Trace) -> float:
    return max(float(trace.memory["hover_w"][0, 0]), 1e-9)


def _judged(trace: Trace) -> slice:
    """Return the steps of whole hops, or all after settling if it does not keep hopping."""
    hops = hops_of(trace)
    return (
        slice(hops.start[0], hops.end[-1]) if _kept_hopping(trace) else slice(_settled(trace), None)
    )


def _mean_power_w(trace: Trace) -> float | None:
    power_w = _power_w(trace)[_judged(trace)]
    return float(power_w.mean()) if len(power_w) else None


def _energy_saved(trace: Trace) -> float | None:
    """To stand or to fall is cheap, so only a robot that stays up and off the ground has this."""
    power_w = _mean_power_w(trace)
    aloft = (trace.signals.joint_pos[_judged(trace), 0] < STANCE_M).sum() > trace.steps / 4
    if power_w is None or not (trace.completed and aloft):
        return None
    return 1 - power_w / _hover_w(trace)


def _energy_share(trace: Trace, during: NDArray[np.bool_]) -> float | None:
    if not _kept_hopping(trace):
        return None
    power_w, judged = _power_w(trace), _judged(trace)
    return float((power_w * during)[judged].sum() / power_w[judged].sum())


def _rising(trace: Trace) -> NDArray[np.bool_]:
    signals = trace.signals
    return np.asarray((signals.com_lin_vel_b * signals.projected_gravity_b).sum(1) < 0)


def _push_energy(trace: Trace) -> float | None:
    return _energy_share(trace, _rising(trace) & (trace.memory["flight_s"][:, 0] < PUSH_S))


def _descent_energy(trace: Trace) -> float | None:
    return _energy_share(trace, ~_rising(trace) & (trace.memory["flight_s"][:, 0] > 0))


def _plots(trace: Trace) -> Plots:
    signals, heading = trace.signals, _heading_rad(trace)
    x, y = np.diff(signals.travel_m, axis=0, prepend=signals.travel_m[:1]).T / trace.control_dt_s
    forward = x * np.cos(heading) + y * np.sin(heading)
    apex_m = trace.memory["apex_command_m"][:, 0]
    return {
        "speed m/s": {"actual": forward, "command": signals.command[:, 0]},
        "height m": {"actual": signals.height_m[:, 0], "command": apex_m},
        "lean deg": {"forward": lean_deg(trace)[:, 0]},
        "power W": {"rotors": _power_w(trace)},
    }

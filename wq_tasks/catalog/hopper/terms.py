"""Hopping at a commanded speed and height on little power: its events, readings and rewards.

A height is that of the base's origin above the ground.
"""

from wq_tasks.arrays import Array, assign, namespace
from wq_tasks.draws import Purpose, uniform
from wq_tasks.registry import event, observation, remembers, reward
from wq_tasks.terms.events import between
from wq_tasks.terms.gates import norm, once
from wq_tasks.terms.records import StepEffects, View
from wq_tasks.terms.rewards import Positive

# The leg is on the ground while it is this compressed, which every engine tells alike.
STANCE_M = 0.002
# A motor lags by more than a stance lasts, so a push in step with the leg goes on for this long.
PUSH_S = 0.15
# Any longer off the ground is flying.
MOST_FLIGHT_S = 1.5
_GRAVITY_M_S2 = 9.81


def rotor_power_w(thrust_n: Array) -> Array:
    """Momentum theory's law, scaled to the 54 W that all four rotors draw at full throttle."""
    return 30 * thrust_n**1.5


@event("reset")
@remembers(apex_command_m=1, hover_w=1, thrust_n=4)
def start(view: View, mask: Array, weight_n: float) -> None:
    """Draw the height to hop to, and note what this robot would draw in a hover.

    To remember the thrust is to start the rotors from rest.
    """
    params, memory = view.params, view.episode.memory
    draw = uniform(view.episode.key, Purpose.GOAL, 1)[:, 0]
    assign(mask, memory["apex_command_m"][:, 0], between(params, "command.apex_m", draw))
    loaded_n = weight_n + _GRAVITY_M_S2 * params["physics.added_mass_kg"]
    each_n = loaded_n / (4 * params["physics.motor_strength"])
    assign(mask, memory["hover_w"][:, 0], 4 * rotor_power_w(each_n))


@event("after_step")
@remembers(flight_s=1, peak_m=1)
def follow_flight(view: View, torque_nm: Array, control_dt_s: float) -> None:
    """Keep the time since lift-off, and the greatest height since then."""
    flight_s, peak_m = (view.episode.memory[name][:, 0] for name in ("flight_s", "peak_m"))
    flight_s[...] = (flight_s + control_dt_s) * _airborne(view)
    peak_m[...] = namespace(peak_m).maximum(peak_m * _airborne(view), view.height_m)


@observation
@once
def level_velocity(view: View) -> Array:
    """The base's velocity along its heading, to the left of that, and up."""
    (cos, sin), (x, y, z) = view.heading.T, view.robot.com_lin_vel_w.T
    return namespace(x).stack([cos * x + sin * y, cos * y - sin * x, z], -1)


@observation
def apex_command(view: View) -> Array:
    return view.episode.memory["apex_command_m"]


@observation
@once
def apex_gap(view: View) -> Array:
    """By how much a free flight would pass the commanded apex: the excess of energy, over m g."""
    free_apex_m = view.height_m + view.robot.com_lin_vel_w[:, 2] ** 2 / (2 * _GRAVITY_M_S2)
    return free_apex_m[:, None] - apex_command(view)


@observation
def thrust(view: View) -> Array:
    return view.episode.memory["thrust_n"]


@observation
def flight(view: View) -> Array:
    """For the critic: the time since lift-off, up to 2 s, and the peak less the commanded apex."""
    memory = view.episode.memory
    both = [memory["flight_s"].clip(0, 2), memory["peak_m"] - apex_command(view)]
    return namespace(view.height_m).concatenate(both, -1)


@reward
def speed(view: View, step: StepEffects, within_m_s: Positive = 0.5) -> Array:
    """1 at the commanded velocity, and a half when `within_m_s` off."""
    error = norm(level_velocity(view)[:, :2] - view.episode.command[:, :2])
    return 1 / (1 + error / within_m_s)


@reward
def apex(view: View, step: StepEffects, within_m: Positive = 0.1) -> Array:
    """On the way down, 1 for a peak at the commanded apex, and a half for one `within_m` off."""
    error = abs(view.episode.memory["peak_m"] - apex_command(view))[:, 0]
    return (_descending(view) & ~_flying(view)) / (1 + error / within_m)


@reward
def specific_energy(view: View, step: StepEffects, within_m: Positive = 0.3) -> Array:
    """1 with the vertical energy of the commanded apex, and a half when `within_m` off."""
    return 1 / (1 + abs(apex_gap(view)[:, 0]) / within_m)


@reward
def phase(view: View, step: StepEffects, weight_n: float) -> Array:
    """Thrust over weight, which gains from full compression until `PUSH_S` after lift-off.

    It costs on the way down, and once a hop has become a flight.
    """
    rising = view.robot.com_lin_vel_w[:, 2] > 0
    in_step = rising & (view.episode.memory["flight_s"][:, 0] < PUSH_S)
    out_of_step = _descending(view) | _flying(view)
    return thrust(view).sum(-1) / weight_n * (1.0 * in_step - 1.0 * out_of_step)


@reward
def wasted_power(view: View, step: StepEffects) -> Array:
    """The watts that the rotors draw, less those that their thrust gives to the body."""
    return (rotor_power_w(thrust(view)) - thrust(view) * view.com_lin_vel_b[:, 2:]).sum(-1)


@reward
def spin(view: View, step: StepEffects) -> Array:
    """How far the turn about the leg is from the commanded yaw rate."""
    return abs(view.robot.base_ang_vel_b[:, 2] - view.episode.command[:, 2])


def _airborne(view: View) -> Array:
    return view.robot.joint_pos[:, 0] < STANCE_M


def _flying(view: View) -> Array:
    return view.episode.memory["flight_s"][:, 0] > MOST_FLIGHT_S


@once
def _descending(view: View) -> Array:
    return _airborne(view) & (view.robot.com_lin_vel_w[:, 2] < 0)

"""Terms by name, for task files. A user's package adds its own through an entry point."""

from collections.abc import Callable, Mapping

from wq_common.errors import WqError, unknown
from wq_tasks.arrays import Array
from wq_tasks.plugins import load_plugins as load_plugins
from wq_tasks.terms import observations, rewards, terminations

type Term = Callable[..., Array]

# The terms that are sensor readings, with their default noise: that of Isaac Lab's legged tasks.
SENSOR_NOISE = {
    "base_ang_vel": 0.2,
    "base_lin_vel": 0.1,
    "base_height": 0.0,
    "projected_gravity": 0.05,
    "joint_pos": 0.01,
    "joint_pos_abs": 0.01,
    "joint_vel": 1.5,
    "base_quat": 0.0,
    "height_scan": 0.1,
}
OBSERVATIONS: dict[str, Term] = {
    name: getattr(observations, name) for name in (*SENSOR_NOISE, "last_action", "command", "clock")
}
REWARDS: dict[str, Term] = {
    "height": rewards.height_error,
    **{
        term.__name__: term
        for term in (
            rewards.track_lin_vel,
            rewards.track_yaw_rate,
            rewards.lin_vel_error,
            rewards.yaw_rate_error,
            rewards.alive,
            rewards.termination,
            rewards.tilt,
            rewards.vertical_speed,
            rewards.roll_pitch_rate,
            rewards.torque,
            rewards.joint_acc,
            rewards.joint_speed,
            rewards.joint_deviation,
            rewards.joint_limits,
            rewards.action_rate,
        )
    },
}
TERMINATIONS: dict[str, Term] = {"base_contact": terminations.base_contact}
OBJECTIVES: dict[str, Term] = {}


def observation[T: Term](function: T) -> T:
    """Register `function(view, ...) -> (N, width)` under its name."""
    return _register(OBSERVATIONS, function)


def reward[T: Term](function: T) -> T:
    """Register `function(view, step, ...) -> (N,)` under its name."""
    return _register(REWARDS, function)


def termination[T: Term](function: T) -> T:
    """Register `function(view, ...) -> (N,)`, true for a fall, under its name."""
    return _register(TERMINATIONS, function)


def objective[T: Term](function: T) -> T:
    """Register `function(...) -> Objective` under its name."""
    return _register(OBJECTIVES, function)


def _register[T: Term](terms: dict[str, Term], function: T) -> T:
    name = function.__name__
    if terms.get(name, function).__module__ != function.__module__:
        raise WqError(f"{terms[name].__module__} already has a term called {name!r}")
    terms[name] = function
    return function


def is_custom(term: Term) -> bool:
    return not term.__module__.startswith("wq_tasks.")


def find[T](kind: str, name: str, known: Mapping[str, T]) -> T:
    if name not in known:
        load_plugins()
    if name not in known:
        raise unknown(kind, name, known)
    return known[name]

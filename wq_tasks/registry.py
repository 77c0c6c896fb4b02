"""Terms by name, for task files. A robot's folder or a user's package adds its own."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from wq_common.errors import WqError, unknown
from wq_onboard import observations as on_board
from wq_tasks import world
from wq_tasks.plugins import CATALOG, load_plugins
from wq_tasks.terms import gait, observations, rewards, terminations
from wq_tasks.terms.events import Events
from wq_tasks.terms.objectives import follow_commands
from wq_tasks.terrain.mixed import mixed

type Term = Callable[..., Any]

_IN_CATALOG = "wq_tasks.catalog."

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


def _by_name(*terms: Term) -> dict[str, Term]:
    return {term.__name__: term for term in terms}


OBSERVATIONS = _by_name(
    on_board.base_ang_vel,
    on_board.base_quat,
    on_board.projected_gravity,
    on_board.joint_pos_abs,
    on_board.joint_pos,
    on_board.joint_vel,
    on_board.last_action,
    on_board.command,
    on_board.clock,
    observations.base_lin_vel,
    observations.base_height,
    observations.height_scan,
    observations.ground_along_tyres,
    observations.drawn,
    observations.foot_height,
    observations.foot_air_time,
    observations.foot_contact,
    observations.foot_force,
)
REWARDS = {"height": rewards.height_error} | _by_name(
    rewards.track_lin_vel,
    rewards.track_yaw_rate,
    rewards.lin_vel_error,
    rewards.forward_error,
    rewards.yaw_rate_error,
    rewards.alive,
    rewards.termination,
    rewards.arrival,
    rewards.tilt,
    rewards.rocking,
    rewards.vertical_speed,
    rewards.roll_pitch_rate,
    rewards.torque,
    rewards.joint_acc,
    rewards.joint_speed,
    rewards.joint_deviation,
    rewards.joint_limits,
    rewards.action_rate,
    rewards.upright,
    rewards.upward,
    rewards.angular_momentum,
    rewards.power,
    rewards.posture,
    rewards.joint_mirror,
    gait.air_time,
    gait.feet_aloft,
    gait.single_stance,
    gait.touchdowns,
    gait.landing_force,
    gait.foot_clearance,
    gait.swing_height,
    gait.foot_slip,
    gait.contacts,
    gait.contact_force,
)
TERMINATIONS = _by_name(terminations.base_contact, terminations.contact)
EVENTS = _by_name()
OBJECTIVES = _by_name(follow_commands)
TERRAINS = _by_name(world.flat, world.optional_bumps, world.rough, mixed)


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


def ground[T: Term](function: T) -> T:
    """Register `function(settings, ...) -> Plane | Tiles` under its name, as a terrain."""
    return _register(TERRAINS, function)


def event[T: Term](moment: str) -> Callable[[T], T]:
    """Register a function that runs at a moment of `Events`, under its name."""
    if moment not in Events._fields:
        raise unknown("moment for an event", str(moment), Events._fields)

    def register(function: T) -> T:
        vars(function)["moment"] = moment
        return _register(EVENTS, function)

    return register


def remembers[T: Term](**widths: int | str) -> Callable[[T], T]:
    """Give a term arrays (N, width) in `view.episode.memory`, which each episode starts at 0.

    A width may be the name of one of the term's parameters, such as `joints`, for its length.
    """

    def declare(function: T) -> T:
        vars(function)["memory"] = widths
        return function

    return declare


def _register[T: Term](terms: dict[str, Term], function: T) -> T:
    name, module = function.__name__, function.__module__
    if module.startswith(_IN_CATALOG):
        # A robot's terms carry its name, so that they take none from users.
        name = f"{module.split('.')[2]}.{name}"
    if terms.get(name, function).__module__ != module:
        raise WqError(f"{terms[name].__module__} already has a term called {name!r}")
    terms[name] = function
    return function


def is_custom(term: Term) -> bool:
    """Whether a term is a robot's or a user's own."""
    return term.__module__.startswith(_IN_CATALOG) or not is_shipped(term)


def is_shipped(term: Term) -> bool:
    return term.__module__.startswith(("wq_tasks.", "wq_onboard."))


def find(kind: str, name: str, known: Mapping[str, Term]) -> Term:
    if name not in known:
        robot = name.partition(".")[0]
        if robot.isidentifier() and (CATALOG / robot / "__init__.py").is_file():
            import_module(_IN_CATALOG + robot)
        else:
            load_plugins()
    if name not in known:
        raise unknown(kind, name, known)
    return known[name]

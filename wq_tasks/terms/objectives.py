"""What a task asks of a policy, as the judge sees it. No objective reads a reward."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wq_common.errors import WqError, unknown
from wq_common.legend import Chart, Measure
from wq_tasks.arrays import Array
from wq_tasks.robots import Robot
from wq_tasks.settings import Settings
from wq_tasks.terms.events import draw_commands
from wq_tasks.terms.records import View
from wq_tasks.terrain.ground import Terrain

__all__ = ["Chart", "Metric", "Objective", "Plots", "Signals", "Trace", "follow_commands"]

type Floats = NDArray[np.floating]
type Keys = NDArray[np.int64]
# Each panel's curves (steps,), by label. One called `command` is drawn dashed.
type Plots = Mapping[str, Mapping[str, Floats]]

COMMAND_AXES = ("forward_m_s", "sideways_m_s", "yaw_rate_rad_s")
# The errors at which a step earns nothing: as large as the largest commands.
_WORTHLESS_LIN_VEL_ERROR_M_S = 1.0
_WORTHLESS_YAW_RATE_ERROR_RAD_S = 1.0
# Otherwise a fall in the last second would be free. Keeping some credit still orders early
# checkpoints, which all fall.
_CREDIT_KEPT_AFTER_A_FALL = 0.5
# A robot that is to stand may give way to a push, and a balancing one cannot feel a slow creep.
_STANDING_REACH_M, _STANDING_CREEP_M_S = 1.0, 0.5


class Signals(NamedTuple):
    """An episode's true state at the start of each step, (steps, ...)."""

    command: Floats
    com_lin_vel_b: Floats
    base_ang_vel_b: Floats
    projected_gravity_b: Floats
    travel_m: Floats
    base_pos_w: Floats
    height_m: Floats
    base_quat_w: Floats
    joint_pos: Floats
    joint_vel: Floats
    last_action: Floats


class Effort(NamedTuple):
    """What the joints' motors did in each step but the last, (steps - 1, joints)."""

    # The mean over the step.
    torque_nm: Floats
    # As the step's target arrives: the torque as a share of the most that the motor has at that
    # speed, from -1 to 1.
    load: Floats


@dataclass(frozen=True)
class Trace:
    """One episode, up to its fall, its arrival or its time limit of `planned_steps`.

    `outcome` is `completed`, `fell` or `blew_up`. `memory` holds what each term remembered at the
    start of each step, (steps, width). `settings` and `terrain` are the scenario's. `fall_cause`
    names the termination that ended it, if one did.
    """

    signals: Signals
    outcome: str
    planned_steps: int
    arrived: bool
    memory: Mapping[str, Floats]
    settings: Settings
    robot: Robot
    control_dt_s: float
    kneel_tilt_deg: float
    terrain: Terrain
    effort: Effort
    fall_cause: str | None = None

    @property
    def steps(self) -> int:
        return len(self.signals.command)

    @property
    def completed(self) -> bool:
        return self.outcome == "completed"

    def mean_credit(self, credit: Floats) -> float:
        """Return a score for what each step earned, (steps,) in 0 to 1.

        Steps spent kneeling or after a fall earn nothing, and a fall halves the rest.
        """
        least = math.cos(math.radians(self.kneel_tilt_deg))
        earned = credit * (-self.signals.projected_gravity_b[:, 2] > least)
        kept = 1.0 if self.completed else _CREDIT_KEPT_AFTER_A_FALL
        return kept * float(earned.sum(dtype=np.float64)) / self.planned_steps


@dataclass(frozen=True)
class Metric(Measure):
    """A column of episodes. `value` gives None where the episode ended too soon to tell."""

    value: Callable[[Trace], float | None] = field(kw_only=True)

    @property
    def measure(self) -> Measure:
        return Measure(*(getattr(self, each.name) for each in fields(Measure)))


@dataclass(frozen=True)
class Objective:
    """How a task's episodes are judged and shown.

    Attributes:
        score: From 0 to 1.
        plots: What a replay draws beside the robot.
        idle_score: What a robot that keeps still would score in each episode, (episodes,). It is
            given a scenario's settings, the episodes' keys and the control period.
        coped: Whether the robot coped with an episode. Where this is None, a scenario is judged
            by how far its score is above `idle_score`.
        coping: Those that coped, in words: "under 80% ...".
        arrived: Ends an episode as a success, (N,). It runs in every step, as terms do, after
            their memory has been updated. Arriving moves a robot up a curriculum, and any other
            end moves it down.
        shortest_s: No episode arrives sooner, so a suite pushes by then.
        marker: Where a replay draws the goal, (steps, 3) in the world, and its radius.
        chart: For the report. With one, the winner is also tabled scenario by scenario.
        power_w: What the robot draws in each step, (steps,), for its cost of transport. Left out,
            that is its joints' positive work, and is unknown for a robot with rotors.
        version: Changes whenever the rows would, so that stored runs can tell.
    """

    score: Callable[[Trace], float]
    metrics: tuple[Metric, ...] = ()
    plots: Callable[[Trace], Plots] = lambda trace: {}
    idle_score: Callable[[Settings, Keys, float], Floats] = lambda _, keys, dt: np.zeros(len(keys))
    coped: Callable[[Trace], bool | None] = lambda trace: None
    coping: str = "cope"
    arrived: Callable[[View], Array] | None = None
    shortest_s: float = math.inf
    marker: Callable[[Trace], tuple[Floats, float]] | None = None
    chart: Chart | None = None
    version: str = ""
    power_w: Callable[[Trace], Floats] | None = None

    def __post_init__(self) -> None:
        names = [metric.name for metric in self.metrics]
        if twice := [name for name in names if names.count(name) > 1]:
            raise WqError(f"two metrics are called {twice[0]!r}")
        if self.chart is None:
            return
        if self.chart.scenarios.count("{}") != 1 or not self.chart.metrics:
            raise WqError("a chart needs a metric, and one {} in the name of its scenarios")
        for name in (*self.chart.metrics, *self.chart.costs):
            if name not in names:
                raise unknown("metric", name, names)

    @property
    def functions(self) -> list[Callable[..., object]]:
        """All that decides a stored row."""
        own = filter(None, [self.score, self.idle_score, self.coped, self.arrived, self.power_w])
        return [*own, *(metric.value for metric in self.metrics)]


def follow_commands() -> Objective:
    """Move as commanded. A task without commands is to stand where it is."""
    error = partial(Metric, per_step=True)
    metrics = (
        error(
            "lin_vel_mae",
            "forward error",
            "m/s",
            stands_in_for="planar_vel_mae",
            value=_forward_mae,
        ),
        error("yaw_rate_mae", "yaw error", "rad/s", headline=True, value=_yaw_rate_mae),
        error("planar_vel_mae", "speed error", "m/s", headline=True, value=_planar_vel_mae),
    )
    return Objective(_score, metrics, _plots, _idle_score, _stood, "stay up and in place")


def told_to_stand(settings: Settings, control_dt_s: float) -> bool:
    """Whether no command to move can be drawn."""
    if "command.period_s" not in settings:
        return True
    ranges = (key for key in settings if key.endswith((".low", ".high")))
    moves = any(settings[key] for key in ranges if key.startswith("command."))
    stop = round(settings["command.stop_after_s"] / control_dt_s)
    return settings["command.standing_fraction"] == 1 or stop == 0 or not moves


def command_ranges(settings: Settings) -> Floats:
    """Return the least and the greatest of each command, (3, 2). One that a task lacks is 0."""
    keys = [[f"command.{name}.{end}" for end in ("low", "high")] for name in COMMAND_AXES]
    return np.array([[settings.get(key, 0.0) for key in ends] for ends in keys], float)


def velocities(trace: Trace) -> Floats:
    """Return what the commands ask for as it was, (steps, 3)."""
    return np.column_stack([trace.signals.com_lin_vel_b[:, :2], trace.signals.base_ang_vel_b[:, 2]])


def drift_m(trace: Trace) -> float | None:
    return float(np.linalg.norm(trace.signals.travel_m[-1])) if trace.completed else None


def yaw_rate_error(trace: Trace) -> Floats:
    return trace.signals.base_ang_vel_b[:, 2] - trace.signals.command[:, 2]


def lean_deg(trace: Trace) -> Floats:
    """Forward and to the left, (steps, 2)."""
    return np.asarray(np.degrees(np.arcsin(trace.signals.projected_gravity_b[:, :2].clip(-1, 1))))


def _score(trace: Trace) -> float:
    return trace.mean_credit(_credit(_planar_vel_error(trace), yaw_rate_error(trace)))


def _forward_mae(trace: Trace) -> float:
    return float(abs(_planar_vel_error(trace)[:, 0]).mean())


def _planar_vel_mae(trace: Trace) -> float:
    return float(np.linalg.norm(_planar_vel_error(trace), axis=1).mean())


def _yaw_rate_mae(trace: Trace) -> float:
    return float(abs(yaw_rate_error(trace)).mean())


def _planar_vel_error(trace: Trace) -> Floats:
    return trace.signals.com_lin_vel_b[:, :2] - trace.signals.command[:, :2]


def _credit(planar_vel_error: Floats, yaw_error: Floats) -> Floats:
    """Return what steps earn, (steps,), for their errors, (steps, 2) and (steps,)."""
    speed = 1 - np.linalg.norm(planar_vel_error, axis=1) / _WORTHLESS_LIN_VEL_ERROR_M_S
    turn = 1 - abs(yaw_error) / _WORTHLESS_YAW_RATE_ERROR_RAD_S
    return np.asarray(speed.clip(0, 1) * turn.clip(0, 1))


def _idle_score(settings: Settings, keys: Keys, control_dt_s: float) -> Floats:
    """It depends on an episode's commands alone, so nothing is simulated."""
    if told_to_stand(settings, control_dt_s):
        return np.ones(len(keys))
    steps, period, stop = (
        max(1, round(settings[key] / control_dt_s))
        for key in ("episode_s", "command.period_s", "command.stop_after_s")
    )
    starts = sorted({*range(0, steps, period), min(stop, steps)} - {steps})
    total = np.zeros(len(keys))
    for start, end in zip(starts, [*starts[1:], steps], strict=True):
        command = draw_commands(settings, keys, start) * (start < stop)
        total += (end - start) * _credit(command[:, :2], command[:, 2])
    return total / steps


def _stood(trace: Trace) -> bool | None:
    """Where standing is the task: whether the robot neither fell nor slid or rolled away."""
    if not told_to_stand(trace.settings, trace.control_dt_s):
        return None
    drift, seconds = drift_m(trace), trace.steps * trace.control_dt_s
    return drift is not None and drift <= max(_STANDING_REACH_M, _STANDING_CREEP_M_S * seconds)


def _plots(trace: Trace) -> Plots:
    signals, (forward, left) = trace.signals, lean_deg(trace).T
    return {
        "speed m/s": {"actual": signals.com_lin_vel_b[:, 0], "command": signals.command[:, 0]},
        "yaw rad/s": {"actual": signals.base_ang_vel_b[:, 2], "command": signals.command[:, 2]},
        "lean deg": {"forward": forward, "left": left},
    }

"""Axes of stress: what a severity in physical units means, and how it joins the robot as built."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from wq_common.errors import WqError
from wq_tasks.settings import Settings, range_key
from wq_tasks.task import Task
from wq_tasks.terrain.ground import Plane, Terrain, Tiles
from wq_tasks.terrain.tiles import Bumps

_PUSH_INTERVAL_S = (3.0, 5.0)
# The time that a push needs to end in a fall.
_AFTER_A_PUSH_S = 2.0


def bumps(height_cm: float) -> Terrain:
    return Tiles((Bumps(height_cm / 100),) * 2, rows=2)


def slope(angle_deg: float) -> Terrain:
    return Plane(math.tan(math.radians(angle_deg)))


@dataclass(frozen=True)
class Axis:
    """Stress on the setting `key`, or on the ground if `terrain` is given.

    `to_unit` turns the setting's value into the axis's unit, and must be linear where the setting
    is the thing stressed. On a `falling` axis, smaller values are harsher. `joins` takes the value
    without the stress and the stress's own, and gives the two together. `felt` tells whether the
    stress can reach a policy at all.
    """

    unit: str
    key: str
    to_unit: Callable[[float, Task], float] = lambda value, task: value
    terrain: Callable[[float], Terrain] | None = None
    falling: bool = False
    joins: Callable[[float, float], float] = operator.add
    felt: Callable[[Settings, Task], bool] = lambda settings, task: True

    def reachable(self, severities: Iterable[float], task: Task) -> list[float]:
        """Return the distinct severities, with each delay rounded up to whole control steps."""
        if not self.key.endswith("_steps"):
            return list(severities)
        unit = self.to_unit(1, task)
        return [
            round(steps * unit, 6) for steps in {math.ceil(ms / unit - 1e-6) for ms in severities}
        ]

    def stress(self, severity: float, task: Task) -> dict[str, Any]:
        if self.terrain is not None:
            return {}
        unit = self.to_unit(1, task)
        value = round(severity / unit, 6 if self.key.endswith("_steps") else 9)
        if self.key.endswith("_steps") and not value.is_integer():
            raise WqError(f"{severity:g} {self.unit} is not a multiple of the {unit:g} ms period")
        return {self.key: value}


def stressed(calm: Settings, stress: Settings, task: Task) -> dict[str, Any]:
    """Return the keys that change when `stress` comes on top of the settings `calm`."""
    joins = {axis.key: axis.joins for axis in AXES.values()}
    changes: dict[str, Any] = {}
    for key, value in stress.items():
        join = joins.get(range_key(key), _replace)
        changes[key] = join(calm[key], value)
        if range_key(key) == "delay.action_steps":
            # Actuators that have a delay of their own get their actions late too.
            own = {each.delay + key.removeprefix(range_key(key)) for each in task.action_keys}
            changes |= {other: calm[other] + value for other in sorted(own)}
    if "push.speed_m_s" in stress and "push.interval_s.high" not in stress:
        sooner = min(1, latest_push_s(calm, task) / _PUSH_INTERVAL_S[1])
        shortest_s = max(task.control_dt_s, task.schema["push.interval_s.low"].minimum)
        changes["push.interval_s"] = [max(shortest_s, sooner * s) for s in _PUSH_INTERVAL_S]
    return changes


def latest_push_s(settings: Settings, task: Task) -> float:
    """Return the time by which a first push must come, for every episode to show what it does."""
    latest_s: float = max(settings["episode_s"] - _AFTER_A_PUSH_S, settings["episode_s"] / 2)
    return min(latest_s, task.objective.shortest_s)


def noise_keys(task: Task) -> list[str]:
    """Return the key of each sensor's noise."""
    return [f"noise.{term.name}" for term in task.actor if term.noise is not None]


def _reads_a_gyro(settings: Settings, task: Task) -> bool:
    return any("base_ang_vel" in (term.name, term.term) for term in task.actor)


def _replace(calm: float, stress: float) -> float:
    return stress


def _scale(calm: float, stress: float) -> float:
    # Noise that is switched off for the other scenarios is still there to be scaled.
    return (calm or 1) * stress


def _milliseconds(steps: float, task: Task) -> float:
    return steps * task.control_dt_s * 1000


def _hundredths(value: float, task: Task) -> float:
    return value * 100


AXES: Mapping[str, Axis] = {
    "friction": Axis("μ", "physics.friction", falling=True, joins=_replace),
    "payload": Axis("kg", "physics.added_mass_kg"),
    "com_forward": Axis("cm", "physics.com_shift_m", _hundredths),
    "com_back": Axis("cm", "physics.com_shift_m", lambda metres, task: -100 * metres),
    "motor_strength": Axis("%", "physics.motor_strength", _hundredths, falling=True, joins=_scale),
    "action_delay": Axis("ms", "delay.action_steps", _milliseconds),
    "sensor_delay": Axis(
        "ms", "delay.sensor_steps", _milliseconds, felt=lambda _, task: bool(noise_keys(task))
    ),
    "noise": Axis(
        "%",
        "noise.scale",
        _hundredths,
        joins=_scale,
        felt=lambda settings, task: any(settings[key] for key in noise_keys(task)),
    ),
    "gyro_bias": Axis("rad/s", "noise.gyro_bias_rad_s", felt=_reads_a_gyro),
    "push": Axis("m/s", "push.speed_m_s"),
    "bumps": Axis("cm", "terrain.bump_height_m", _hundredths, terrain=bumps),
    "slope": Axis("deg", "terrain.grade", lambda g, task: math.degrees(math.atan(g)), slope),
}

"""Axes of stress: what a severity in physical units means, and how much of it training had."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from wq_common.errors import WqError
from wq_tasks.settings import Settings
from wq_tasks.task import Task
from wq_tasks.terrain.ground import Plane, Terrain, Tiles
from wq_tasks.terrain.tiles import Bumps


def bumps(height_cm: float) -> Terrain:
    return Tiles((Bumps(height_cm / 100),) * 2, rows=2)


def slope(angle_deg: float) -> Terrain:
    return Plane(math.tan(math.radians(angle_deg)))


@dataclass(frozen=True)
class Axis:
    """Stress on the setting `key`, or on the ground if `terrain` is given.

    `to_unit` turns the setting's value into the axis's unit, and must be linear where the setting
    is the thing stressed. On a `falling` axis, smaller values are harsher.
    """

    unit: str
    key: str
    to_unit: Callable[[float, Task], float] = lambda value, task: value
    terrain: Callable[[float], Terrain] | None = None
    falling: bool = False
    also: tuple[tuple[str, Any], ...] = ()

    def reachable(self, severities: Iterable[float], task: Task) -> list[float]:
        """Return the distinct severities, with each delay rounded up to whole control steps."""
        if not self.key.endswith("_steps"):
            return list(severities)
        unit = self.to_unit(1, task)
        return [
            round(steps * unit, 6) for steps in {math.ceil(ms / unit - 1e-6) for ms in severities}
        ]

    def overrides(self, severity: float, task: Task) -> dict[str, Any]:
        if self.terrain is not None:
            return {}
        unit = self.to_unit(1, task)
        value = round(severity / unit, 6 if self.key.endswith("_steps") else 9)
        if self.key.endswith("_steps") and not value.is_integer():
            raise WqError(f"{severity:g} {self.unit} is not a multiple of the {unit:g} ms period")
        return {self.key: value, **dict(self.also)}

    def trained_range(self, settings: Settings, task: Task) -> list[float]:
        if f"{self.key}.low" in settings:
            share = settings.get("randomise.share", 1)
            met = [settings[f"{self.key}.low"], settings[f"{self.key}.high"]] if share else []
            if share < 1:
                met.append(task.nominal_settings[f"{self.key}.low"])
        else:
            met = [0, settings.get(self.key, 0)]
        severities = [round(self.to_unit(value, task), 6) + 0.0 for value in met]
        return [min(severities), max(severities)]


def _milliseconds(steps: float, task: Task) -> float:
    return steps * task.control_dt_s * 1000


def _hundredths(value: float, task: Task) -> float:
    return value * 100


AXES: Mapping[str, Axis] = {
    "friction": Axis("μ", "physics.friction", falling=True),
    "payload": Axis("kg", "physics.added_mass_kg"),
    "com_forward": Axis("cm", "physics.com_shift_m", _hundredths),
    "com_back": Axis("cm", "physics.com_shift_m", lambda metres, task: -100 * metres),
    "motor_strength": Axis("%", "physics.motor_strength", _hundredths, falling=True),
    "action_delay": Axis("ms", "delay.action_steps", _milliseconds),
    "sensor_delay": Axis("ms", "delay.sensor_steps", _milliseconds),
    "noise": Axis("%", "noise.scale", _hundredths),
    "gyro_bias": Axis("rad/s", "noise.gyro_bias_rad_s"),
    "push": Axis("m/s", "push.speed_m_s", also=(("push.interval_s", (3, 5)),)),
    "bumps": Axis("cm", "terrain.bump_height_m", _hundredths, terrain=bumps),
    "slope": Axis("deg", "terrain.grade", lambda g, task: math.degrees(math.atan(g)), slope),
}


def trained_ranges(settings: Settings, task: Task) -> dict[str, list[float]]:
    """Return each axis's range under these training settings, unless they are Isaac Lab's keys."""
    if any(key.startswith("agent.") for key in settings):
        return {}
    return {name: axis.trained_range(settings, task) for name, axis in AXES.items()}

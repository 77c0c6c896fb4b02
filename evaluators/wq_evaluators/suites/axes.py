"""Axes of stress: what a severity in physical units means, and how it joins the robot as built."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from wq_common.errors import WqError
from wq_evaluators.suites import courses
from wq_tasks.robots.legs import legs_of
from wq_tasks.settings import Settings, range_key
from wq_tasks.task import Task
from wq_tasks.terrain.ground import Plane, Terrain, Tiles
from wq_tasks.terrain.tiles import Bumps
from wq_tasks.world import LATENCY, LEG_FRICTION, SCAN_FAULTS, WEAK_KNEE

_PUSH_INTERVAL_S = (3.0, 5.0)
# The time that a push needs to end in a fall.
_AFTER_A_PUSH_S = 2.0
# Past a ladder's end, each severity is the last one's times this, by the way its axis runs.
_RISING, _FALLING, _MOST_FURTHER = 1.25, 0.6, 60
# The powers of length and of mass by which like robots' figures differ, under the same gravity.
_LENGTH, _MASS, _TORQUE, _SPEED, _RATE = (1, 0), (0, 1), (1, 1), (0.5, 0), (-0.5, 0)


def bumps(height_cm: float) -> Terrain:
    return Tiles((Bumps(height_cm / 100),) * 2, rows=2)


def slope(angle_deg: float) -> Terrain:
    return Plane(math.tan(math.radians(angle_deg)))


@dataclass(frozen=True)
class Axis:
    """Stress on the setting `key`, or on the ground if `terrain` is given, or a whole `course`.

    `to_unit` turns the setting's value into the axis's unit, and must be linear where the setting
    is the thing stressed. On a `falling` axis, smaller values are harsher. `joins` takes the value
    without the stress and the stress's own, and gives the two together. `felt` tells whether the
    stress can reach a policy at all, and `applies` whether the task has what it is about.
    `powers` size a severity to a robot. `most` is the harshest, where `key`'s range does not tell.
    """

    unit: str
    key: str
    to_unit: Callable[[float, Task], float] = lambda value, task: value
    terrain: Callable[[float], Terrain] | None = None
    falling: bool = False
    joins: Callable[[float, float], float] = operator.add
    felt: Callable[[Settings, Task], bool] = lambda settings, task: True
    course: courses.Builder | None = None
    applies: Callable[[Task], bool] = lambda task: True
    powers: tuple[float, float] = (0, 0)
    most: Callable[[Task], float] | None = None

    def end(self, task: Task) -> float:
        """Return the severity past which the axis has no further to go."""
        if self.most:
            return self.most(task)
        setting = task.schema.get(f"{self.key}.low") or task.schema[self.key]
        ends = (self.to_unit(value, task) for value in (setting.minimum, setting.maximum))
        return round(min(ends) if self.falling else max(ends), 6)

    def within(self, severity: float, task: Task) -> bool:
        return severity >= self.end(task) if self.falling else severity <= self.end(task)

    def beyond(self, last: float, task: Task) -> list[float]:
        """Return ever harsher severities, from past `last` to the axis's end."""
        end, further = self.end(task), [last]
        while further[-1] > 0 and self.within(further[-1], task) and len(further) < _MOST_FURTHER:
            further.append(two_digits(further[-1] * (_FALLING if self.falling else _RISING)))
        apart = (each for each in further[1:-1] if not math.isclose(each, end, rel_tol=0.1))
        return [*apart, end] if self.within(last, task) else []

    def reachable(self, severities: Iterable[float], task: Task) -> list[float]:
        """Return the distinct severities, with each delay rounded up to whole steps."""
        if not self.key.endswith("_steps"):
            return list(severities)
        unit = self.to_unit(1, task)
        return [
            round(steps * unit, 6) for steps in {math.ceil(ms / unit - 1e-6) for ms in severities}
        ]

    def stress(self, severity: float, task: Task) -> dict[str, Any]:
        if self.terrain or self.course:
            return {}
        unit = self.to_unit(1, task)
        value = round(severity / unit, 6 if self.key.endswith("_steps") else 9)
        if self.key.endswith("_steps") and not value.is_integer():
            raise WqError(f"{severity:g} {self.unit} is not a multiple of the {unit:g} ms period")
        return {self.key: value}


def two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def stressed(calm: Settings, stress: Settings, task: Task) -> dict[str, Any]:
    """Return the keys that change when `stress` comes on top of the settings `calm`."""
    joins = {axis.key: axis.joins for axis in AXES.values() if not axis.course}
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


def _has_legs(task: Task) -> bool:
    return bool(legs_of(task.robot).knees)


def _scans(task: Task) -> bool:
    return any(term.term == "height_scan" for term in task.actor)


def _is_told(axis: str, end: str = "high") -> Callable[[Task], bool]:
    """Return a test of whether a task ever commands motion this way."""
    sign = 1 if end == "high" else -1
    return lambda task: sign * task.nominal.get(f"command.{axis}.{end}", 0) > 0


def _course(unit: str, course: courses.Builder, most: float, **more: Any) -> Axis:
    """Return an axis of a robot that walks ahead. `most` is for legs of 1 m."""
    power = more.get("powers", (0, 0))[0]

    def sized(task: Task) -> float:
        return two_digits(most * legs_of(task.robot).length_m ** power)

    more.setdefault("applies", _is_told("forward_m_s"))
    return Axis(unit, "", course=course, most=sized, **more)


def _command(unit: str, axis: str, end: str, powers: tuple[float, float]) -> Axis:
    way = 1 if end == "high" else -1
    return Axis(
        unit,
        f"command.{axis}",
        lambda value, task: way * value,
        course=partial(courses.command, axis, way),
        applies=_is_told(axis, end),
        powers=powers,
    )


AXES: Mapping[str, Axis] = {
    "friction": Axis("μ", "physics.friction", falling=True, joins=_replace),
    "payload": Axis("kg", "physics.added_mass_kg", powers=_MASS),
    "com_forward": Axis("cm", "physics.com_shift_m", _hundredths, powers=_LENGTH),
    "com_back": Axis(
        "cm", "physics.com_shift_m", lambda metres, task: -100 * metres, powers=_LENGTH
    ),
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
    "push": Axis("m/s", "push.speed_m_s", powers=_SPEED),
    "bumps": Axis(
        "cm",
        "terrain.bump_height_m",
        _hundredths,
        terrain=bumps,
        powers=_LENGTH,
        most=lambda task: 30,
    ),
    "slope": Axis(
        "deg",
        "terrain.grade",
        lambda g, task: math.degrees(math.atan(g)),
        slope,
        most=lambda task: 30,
    ),
    "stairs_up": _course("cm", partial(courses.stairs, 1), 150, powers=_LENGTH),
    "stairs_down": _course("cm", partial(courses.stairs, -1), 150, powers=_LENGTH),
    "slope_up": _course("deg", partial(courses.slope, 0), 45),
    "slope_down": _course("deg", partial(courses.slope, 180), 45),
    "slope_across": _course("deg", partial(courses.slope, 90), 45),
    "gaps": Axis(
        "cm",
        "",
        course=courses.gaps,
        applies=_is_told("forward_m_s"),
        powers=_LENGTH,
        most=courses.widest_gap_cm,
    ),
    "slippery_patch": _course("μ", courses.patch, 0.01, falling=True),
    "top_speed": _command("m/s", "forward_m_s", "high", _SPEED),
    "backward_speed": _command("m/s", "forward_m_s", "low", _SPEED),
    "sideways_speed": _command("m/s", "sideways_m_s", "high", _SPEED),
    "turn_on_spot": _command("rad/s", "yaw_rate_rad_s", "high", _RATE),
    "hard_stop": replace(_command("m/s", "forward_m_s", "high", _SPEED), course=courses.hard_stop),
    "drop": Axis("cm", "reset.lift_m", _hundredths, powers=_LENGTH),
    "com_left": Axis("cm", "physics.com_left_m", _hundredths, powers=_LENGTH),
    "weak_motor": Axis(
        "%", WEAK_KNEE[0], _hundredths, falling=True, joins=_scale, applies=_has_legs
    ),
    "joint_friction": Axis("N m", LEG_FRICTION, applies=_has_legs, powers=_TORQUE),
    "gain_error": _course("%", courses.gain_error, 99, applies=_has_legs),
    "encoder_bias": Axis(
        "rad", "noise.encoder_bias_rad", course=courses.encoder_bias, applies=_has_legs
    ),
    "latency": Axis(
        "ms",
        LATENCY,
        lambda steps, task: steps * task.physics_dt_s * 1000,
        # It would not reach rotors, and so say too little of a robot that has them.
        applies=lambda task: bool(task.robot.joints) and not task.robot.rotors,
    ),
    "scan_noise": Axis("cm", SCAN_FAULTS[0], _hundredths, applies=_scans, powers=_LENGTH),
    "scan_offset": Axis("cm", SCAN_FAULTS[1], _hundredths, applies=_scans, powers=_LENGTH),
    "scan_loss": Axis("%", SCAN_FAULTS[2], _hundredths, applies=_scans),
}

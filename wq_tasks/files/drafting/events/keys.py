"""The keys with which training here draws what one of a trainer's stock events does."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from wq_tasks.files.drafting.isaac_keys import grips
from wq_tasks.files.drafting.isaac_terms import chosen_joints, patterns
from wq_tasks.files.drafting.logged import Section, Source
from wq_tasks.files.schema import select
from wq_tasks.world import COM_SHIFTS, GAIN_SCALES, OPTIONAL, TURNING_FRICTIONS, WORLD, WRENCH

type Span = tuple[float, float]
type Keys = dict[str, Any]

FRICTIONS = ("randomize_rigid_body_material", "geom_friction")
_LINEAR, _ANGULAR, _ZERO = ("x", "y", "z"), ("roll", "pitch", "yaw"), (0.0, 0.0)


class _NoKeyError(Exception):
    """No key draws this."""


class Event(NamedTuple):
    """`operation` is what it does with what it draws: `add`, `scale` or `abs`."""

    source: Source
    name: str
    term: Section
    operation: str

    @property
    def params(self) -> Section:
        return self.term.part("params")

    def spans(self, given: Any) -> Iterator[Span]:
        """Yield the ranges in a pair of numbers, a pair of vectors, or a map of either."""
        if isinstance(given, Mapping):
            for each in given.values():
                yield from self.spans(each)
        elif isinstance(given[0], list | tuple):
            for each in zip(*given, strict=True):
                yield from self.spans(each)
        elif self.params.get("distribution") == "gaussian":
            yield given[0] - 2 * given[1], given[0] + 2 * given[1]
        else:
            yield given[0], given[1]

    def span(self, key: str, given: Any, idle: float = math.nan, least: float = -math.inf) -> Keys:
        """Return a range's key, or none where it would always be `idle`."""
        if not given or (spans := set(self.spans(given))) == {(idle, idle)}:
            return {}
        _require(len(spans) == 1)
        is_log = key.endswith((".mass_scale", *TURNING_FRICTIONS))
        shape = "log_uniform" if is_log else "uniform"
        ends = spans.pop()
        if ends[0] < ends[1] and self.params.get("distribution", "uniform") != shape:
            self.source.note(f"{key} is {shape} here, unlike event {self.name}.")
        return {key: [self._fitted(key, f"{key}.low", end, least) for end in ends]}

    def reach(self, key: str, *given: Span | None) -> Keys:
        """Return the key of a half-width that covers these ranges."""
        spans = {tuple(each or _ZERO) for each in given}
        most = float(max(abs(end) for each in spans for end in each))
        if spans != {(-most, most)}:
            self.source.note(f"{key} is drawn evenly around zero, unlike event {self.name}.")
        is_idle = key in OPTIONAL and not most
        return {} if is_idle else {key: self._fitted(key, key, most)}

    def _fitted(self, key: str, end: str, value: float, least: float = -math.inf) -> float:
        setting = (WORLD | OPTIONAL).get(end)
        low, high = (setting.minimum, setting.maximum) if setting else (least, math.inf)
        if not low <= (value := round(value, 9)) <= high:
            self.source.note(f"{key} does not reach as far as event {self.name}.")
        return min(max(value, low), high)


def keys_of(event: Event, kind: str) -> Keys | None:
    """Return the keys for `set`, or None if none draw what this event does."""
    asset = event.params.part("asset_cfg").get("name", event.source.robot)
    with suppress(_NoKeyError):
        _require(kind in _READERS and asset == event.source.robot)
        return _READERS[kind](event)
    return None


def _require(holds: object) -> None:
    if not holds:
        raise _NoKeyError


def _start(event: Event) -> Keys:
    _require(event.term.get("mode", "reset") == "reset")
    pose, speed = (event.params.take(key) or {} for key in ("pose_range", "velocity_range"))
    keys = event.reach("reset.xy_m", pose.get("x"), pose.get("y"))
    keys |= event.span("reset.lift_m", pose.get("z"), 0)
    for axis in _ANGULAR:
        degrees = [round(math.degrees(end), 1) for end in pose.get(axis, _ZERO)]
        keys |= event.span(f"reset.{axis}_deg", degrees, 0)
    keys |= event.reach("reset.lin_vel_m_s", *map(speed.get, _LINEAR))
    return keys | event.reach("reset.ang_vel_rad_s", *map(speed.get, _ANGULAR))


def _start_joints(event: Event) -> Keys:
    _require_all_joints(event)
    position, velocity = (event.params.take(f"{key}_range") for key in ("position", "velocity"))
    if event.operation == "scale":
        # Joints rest by default, at any multiple of that speed.
        return event.span("reset.joint_scale", position, 1)
    keys = event.reach("reset.joint_pos_rad", position)
    return keys | event.reach("reset.joint_vel_rad_s", velocity)


def _push(event: Event) -> Keys:
    _require(event.term.get("interval_range_s"))
    speed = event.params.take("velocity_range")
    axes = {"speed_m_s": "x y", "up_m_s": "z", "tilt_rad_s": "roll pitch", "yaw_rad_s": "yaw"}
    keys = event.span("push.interval_s", event.term["interval_range_s"])
    for key, names in axes.items():
        keys |= event.reach(f"push.{key}", *map(speed.get, names.split()))
    return keys


def _wrench(event: Event) -> Keys:
    force, torque = (event.params.take(f"{key}_range") for key in ("force", "torque"))
    keys = event.span(WRENCH[0], force, 0) | event.span(WRENCH[1], torque, 0)
    _require(
        not keys or (event.term.get("mode") != "interval" and [*_bodies(event)] == ["physics"])
    )
    return keys


def _encoders(event: Event) -> Keys:
    _require_all_joints(event)
    return event.span("noise.encoder_bias_rad", event.params.take("bias_range"), 0)


def _gains(event: Event) -> Keys:
    _require_all_joints(event)
    stiffness = event.params.take("stiffness_distribution_params", "kp_range")
    damping = event.params.take("damping_distribution_params", "kd_range")
    spans = [span for given in (stiffness, damping) if given for span in event.spans(given)]
    # Any other range has moved the robot's own gains.
    _require(event.operation == "scale" and all(low <= 1 <= high for low, high in spans))
    return event.span(GAIN_SCALES[0], stiffness, 1) | event.span(GAIN_SCALES[1], damping, 1)


def _mass(event: Event) -> Keys:
    given, model = event.params.take("mass_distribution_params", "ranges"), event.source.model
    _require(event.operation in ("add", "scale"))
    bodies, keys = _bodies(event), {}
    links = bodies.keys() - {"physics"}
    if event.operation == "scale" and links and len(links) == _count_links(model):
        keys = event.span("physics.link_mass_scale", given, 1)
        bodies = {stem: mass for stem, mass in bodies.items() if stem not in links}
    for stem, mass_kg in bodies.items():
        if event.operation == "scale":
            keys |= event.span(f"{stem}.mass_scale", given, 1)
        else:
            keys |= event.span(f"{stem}.added_mass_kg", given, 0, least=-0.89 * mass_kg)
    return keys


def _centre_of_mass(event: Event) -> Keys:
    given = event.params.take("com_range", "ranges")
    _require(event.operation == "add")
    keys: Keys = {}
    for stem in _bodies(event):
        for axis, ends in _by_axis(event, given, [0, 1, 2]).items():
            keys |= event.span(f"{stem}.{COM_SHIFTS[axis]}", ends, 0)
    return keys


def _friction(event: Event) -> Keys:
    """Friction belongs to the world, so it is a setting, which each suite chooses for itself."""
    keys: Keys = {}
    params = event.params
    ranges = _by_axis(event, params.take("static_friction_range", "ranges"), [0])
    params.excuse(restitution_range=lambda ends: ends[0] == 0)
    for key, (axis, _) in TURNING_FRICTIONS.items():
        _require(event.operation == "abs" or axis not in ranges)
        keys |= event.span(key, ranges.get(axis), least=1e-6)
    if 0 not in ranges:
        return keys
    low, high = next(event.spans(ranges[0]))
    if not grips(min(max(1, low), high)):
        event.source.todo(
            f"event {event.name} gives a friction of {low:g} to {high:g}, but suites start from 1; "
            "judge it on a suite that sets physics.friction"
        )
    event.source.note(
        f"The friction of event {event.name} is for training; each suite sets its own."
    )
    keys |= event.span("physics.friction", ranges[0])
    keys |= event.span(
        "physics.dynamic_friction", params.take("dynamic_friction_range") or ranges[0]
    )
    return keys | event.span("physics.restitution", params.data.get("restitution_range"), 0)


def _by_axis(event: Event, given: Any, usual: list[int]) -> dict[int, Any]:
    """A trainer gives one range for its `axes`, or a map from their names or numbers."""
    axes = event.params.get("axes")
    if not isinstance(given, Mapping):
        return dict.fromkeys(axes or usual, given)
    numbers = {name: axis for axis in range(3) for name in (_LINEAR[axis], str(axis))}
    _require(all(str(name) in numbers for name in given))
    ranges = {numbers[str(name)]: ends for name, ends in given.items()}
    return {axis: ends for axis, ends in ranges.items() if not axes or axis in axes}


def _require_all_joints(event: Event) -> None:
    joints = event.source.joints
    chosen = chosen_joints(event.source, event.term).get("joints", joints)
    named = event.params.part("asset_cfg").get("actuator_names")
    _require(not named and len(select(chosen, joints)) == len(joints))


def _bodies(event: Event) -> dict[str, float]:
    """Return how the keys of each body that it names begin, and that body's mass."""
    if (model := event.source.model) is None:
        return {"physics": math.inf}
    (pattern,) = patterns(event.params.part("asset_cfg").get("body_names") or ".*")
    pattern = event.source.in_model(pattern)
    bodies = {
        "physics" if body.id == 1 else f"physics.body.{body.name}": float(body.mass[0])
        for body in map(model.body, range(1, model.nbody))
        if body.mass[0] and re.fullmatch(pattern, body.name)
    }
    _require(bodies)
    return bodies


def _count_links(model: Any) -> int:
    return int((model.body_mass[2:] > 0).sum())


_READERS: dict[str, Callable[[Event], Keys]] = {
    "reset_root_state_uniform": _start,
    "reset_scene_to_default": lambda event: {},
    "push_by_setting_velocity": _push,
    "apply_external_force_torque": _wrench,
    "encoder_bias": _encoders,
    **dict.fromkeys(("reset_joints_by_offset", "reset_joints_by_scale"), _start_joints),
    **dict.fromkeys(("randomize_actuator_gains", "pd_gains"), _gains),
    **dict.fromkeys(("randomize_rigid_body_mass", "body_mass"), _mass),
    **dict.fromkeys(("randomize_rigid_body_com", "body_com_offset"), _centre_of_mass),
    **dict.fromkeys(FRICTIONS, _friction),
}

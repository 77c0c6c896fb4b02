"""What a task file may say, and how it names joints."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat

from wq_common.config import Config
from wq_common.errors import WqError, unknown
from wq_tasks.files.policy_section import PolicySection
from wq_tasks.robots.actuators import Loss
from wq_tasks.settings import Scope
from wq_tasks.terms.gates import Gate

_EVERY_JOINT = ".*"
_MOST_FRAMES = 1000


def _ordered(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] > limits[1]:
        raise ValueError("expected [low, high]")
    return limits


def _rising(points: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
    if any(after[0] <= before[0] for before, after in pairwise(points)):
        raise ValueError("expected points [thrust, pulse] in order of rising thrust")
    return points


def _not_negative(numbers: list[float]) -> list[float]:
    if min(numbers, default=0) < 0:
        raise ValueError("expected no negative number")
    return numbers


def _or_bare(key: str) -> BeforeValidator:
    """Let a section with one thing to say be given as that thing."""
    return BeforeValidator(lambda given: given if isinstance(given, dict) else {key: given})


# Patterns are regular expressions that must match a whole name, as in Isaac Lab.
Patterns = Annotated[
    list[str], BeforeValidator(lambda x: [x] if isinstance(x, str) else x), Field(min_length=1)
]
PerJoint = Annotated[dict[str, float], _or_bare(_EVERY_JOINT)]
Gains = Annotated[dict[str, Annotated[float, Field(ge=0)]], _or_bare(_EVERY_JOINT)]
Range = Annotated[tuple[float, float], AfterValidator(_ordered)]
_Seconds = Annotated[float, Field(ge=0, le=1)]
Delay = Annotated[
    tuple[_Seconds, _Seconds],
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else (given, given)),
    AfterValidator(_ordered),
]
_Ranges = Annotated[
    dict[str, Annotated[tuple[NonNegativeFloat, NonNegativeFloat], AfterValidator(_ordered)]],
    _or_bare(_EVERY_JOINT),
]
Keys = Annotated[dict[str, str], _or_bare(_EVERY_JOINT)]
Name = Annotated[str, Field(pattern=r"^\w+$")]


_Mask = Annotated[int, Field(ge=0, lt=2**30)]
_Numbers = Annotated[list[float], BeforeValidator(lambda x: x if isinstance(x, list) else [x])]


class ShapeEntry(Config):
    """The attributes of MJCF's `<geom>` that decide its contacts."""

    contype: _Mask | None = None
    conaffinity: _Mask | None = None
    condim: Literal[1, 3, 4, 6] | None = None
    priority: int | None = Field(None, ge=-1000, le=1000)
    friction: Annotated[_Numbers, Field(max_length=3), AfterValidator(_not_negative)] | None = None
    solref: Annotated[_Numbers, Field(max_length=2)] | None = None
    solimp: Annotated[_Numbers, Field(max_length=5), AfterValidator(_not_negative)] | None = None
    margin: float | None = Field(None, ge=0, le=1)
    gap: float | None = Field(None, ge=0, le=1)


class ThrottleSection(Config):
    thrust_n: tuple[float, float, float]
    torque_nm: tuple[float, float, float]


class RobotSection(Config):
    model: str
    verbatim: bool = False
    joints: list[str]
    motor_order: Patterns | None = None
    order_guessed: bool = Field(False, exclude_if=lambda guessed: not guessed)
    default_pose: PerJoint = Field(default_factory=dict)
    stiffness: Gains = Field(default_factory=dict)
    damping: Gains
    effort_limit: Gains = Field(default_factory=dict)
    armature: Gains = Field(default_factory=dict)
    inertia: Gains = Field(default_factory=dict)
    target_limit: Gains = Field(default_factory=dict)
    friction: Gains = Field(default_factory=dict)
    viscous_friction: Gains = Field(default_factory=dict)
    speed_limit: Gains = Field(default_factory=dict)
    saturation_effort: Gains = Field(default_factory=dict)
    free_speed: Gains = Field(default_factory=dict)
    delay_s: Annotated[dict[str, Delay], _or_bare(_EVERY_JOINT)] = Field(default_factory=dict)
    ranges: dict[Loss, _Ranges] = Field(default_factory=dict)
    spawn_height_m: float | None = Field(None, gt=0, le=10)
    standing_height_m: float | None = Field(None, gt=0, le=10)
    tyres: Patterns | None = None
    feet: Patterns | None = None
    foot_sites: Patterns | None = None
    pwm_curve: Annotated[tuple[tuple[float, float], ...], AfterValidator(_rising)] = ()
    throttle_curve: ThrottleSection | None = Field(None, exclude_if=lambda curve: curve is None)
    self_collisions: bool = True
    shapes: dict[str, ShapeEntry] = Field(default_factory=dict, max_length=1000)
    cone: Literal["pyramidal", "elliptic"] | None = None
    impratio: float | None = Field(None, ge=0.01, le=10_000)


class ActionEntry(Config):
    drive: Literal["position", "velocity", "torque", "thrust"] = "position"
    joints: Patterns = Field(default_factory=lambda: [_EVERY_JOINT])
    scale: PerJoint
    offset: PerJoint = Field(default_factory=dict)
    clip: Annotated[dict[str, Range], _or_bare(_EVERY_JOINT)] = Field(default_factory=dict)
    mix: list[list[float]] | None = Field(None, min_length=1)
    delay_key: Keys = Field(default_factory=dict)
    slew_key: Keys = Field(default_factory=dict)
    strength_key: Keys = Field(default_factory=dict)


class TermEntry(Config):
    """Ids hash the JSON of this and of its subclasses, so a new field would change them all."""

    term: str
    joints: Patterns | None = None
    params: dict[str, Any] = Field(default_factory=dict)


Term = Annotated[TermEntry, _or_bare("term")]


class ObservationEntry(TermEntry):
    name: Name | None = None
    noise: float | None = Field(None, ge=0, le=100)
    clip: Range | None = None
    scale: float | list[float] | dict[str, float] = 1.0
    history: int | None = Field(None, ge=1, le=_MOST_FRAMES)


class RewardEntry(TermEntry):
    term: str = ""
    weight: float
    when: Gate | None = Field(None, exclude_if=lambda gate: gate is None)


class HistorySection(Config):
    length: int = Field(1, ge=1, le=_MOST_FRAMES)
    layout: Literal["term", "time"] = "term"
    order: Literal["oldest_first", "newest_first"] = "oldest_first"
    start: Literal["repeat", "zeros"] = "repeat"


class TerminationsSection(Config):
    tilt_deg: float = Field(60, gt=0, le=180)
    height_m: float | None = Field(None, ge=-10, le=10)
    collapse: bool = True
    kneel_tilt_deg: float | None = Field(None, gt=0, le=180)
    also: list[Term] = Field(default_factory=list)


class SettingEntry(Config):
    default: Any
    nominal: Any = None
    within: Range | None = None
    scope: Scope | None = None
    choices: tuple[str, ...] = ()
    whole: bool = False
    structural: bool = False
    opt_in: bool = False


class ReflectionEntry(Config):
    order: tuple[int, ...] = ()
    signs: tuple[Literal[1, -1], ...] = ()


class MirrorSection(Config):
    swap: dict[str, str] = Field(default_factory=dict)
    flip: list[str] = Field(default_factory=list)
    observations: dict[str, ReflectionEntry] = Field(default_factory=dict)


Observations = list[Annotated[ObservationEntry, _or_bare("term")]]


class TaskFile(Config):
    name: str | None = Field(None, pattern=r"^\w[\w .+-]*$", max_length=100)
    summary: str | None = Field(None, max_length=200)
    robot: RobotSection
    control_hz: float = Field(50, ge=1, le=1000)
    physics_hz: float = Field(200, ge=1, le=20_000)
    actions: list[ActionEntry] = Field(min_length=1)
    action_clip: float = Field(100, gt=0)
    observations: Observations = Field(min_length=1, max_length=100)
    history: HistorySection = HistorySection()
    policy: PolicySection | None = None
    commands: dict[str, Any] | None = None
    terminations: TerminationsSection = TerminationsSection()
    events: list[Term] = Field(default_factory=list, max_length=100)
    objective: Term = TermEntry(term="follow_commands")
    terrain: Term = TermEntry(term="flat")
    privileged: Observations = Field(["base_lin_vel", "base_height"], validate_default=True)
    hints: Observations = Field(default_factory=list, max_length=100)
    mirror: MirrorSection | None = None
    rewards: dict[Name, Annotated[RewardEntry, _or_bare("weight")]] = Field(default_factory=dict)
    iterations: int = Field(1000, ge=1, le=10_000_000)
    envs: int = Field(2048, ge=1, le=2**18)
    settings: dict[
        Annotated[str, Field(pattern=r"^\w+(\.\w+)*$")],
        Annotated[SettingEntry, _or_bare("default")],
    ] = Field(default_factory=dict, max_length=200)
    without: list[str] = Field(default_factory=list)
    set: dict[str, Any] = Field(default_factory=dict)
    stored_as: dict[str, str] = Field(default_factory=dict)


def select(patterns: Sequence[str], names: Sequence[str], kind: str = "joint") -> list[str]:
    """Return the names that match, pattern by pattern, and within one in the order of `names`."""
    chosen: list[str] = []
    for pattern in patterns:
        try:
            found = (
                [pattern]
                if pattern in names
                else list(filter(re.compile(pattern).fullmatch, names))
            )
        except re.error as error:
            raise WqError(f"{pattern!r} is not a regular expression: {error}") from None
        if not found:
            raise unknown(kind, pattern, names)
        if twice := [name for name in found if name in chosen]:
            raise WqError(f"{twice[0]} is named twice")
        chosen += found
    return chosen


def per_joint[T](values: Mapping[str, T], names: Sequence[str]) -> dict[str, T]:
    """Return the value of each name that a pattern matches. No name may match two."""
    select(list(values), names)
    return {name: value for pattern, value in values.items() for name in select([pattern], names)}

"""Settings: every weight, range and limit of a task, under a flat dotted key."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from wq_common.errors import WqError, unknown

type Value = bool | int | float | str | tuple[int, ...]
# Each key has its own type, which `Setting.parse` enforces.
type Settings = Mapping[str, Any]
# What a key belongs to, which decides its value in a suite:
# - task: what is asked of the robot, and with what sensors. A suite starts from its default.
# - world: a stress that training may add. A suite starts from its nominal value.
# - training: the learner's own affair. A suite has its nominal value, and cannot change it.
type Scope = Literal["task", "world", "training"]

# Ranges under these prefixes are drawn once for each robot, and not at each reset.
START_UP = ("physics.", "delay.", "noise.")
_MOST_LAYERS = 8


@dataclass(frozen=True)
class Setting:
    """One key's default, which also fixes its type, and the values it accepts.

    `nominal` is the default that it was declared with, unless given: a task file or a recipe moves
    only the default. A structural key changes array shapes, so trials that differ in it cannot
    share a pack. An `opt_in` key does nothing at its nominal value, where it is no part of what
    identifies a run. A start-up range is drawn from once for each robot, or once for each of its
    `parts`, such as joints; evenly, or with `log` evenly in its logarithm.
    """

    default: Value
    minimum: float = -1e6
    maximum: float = 1e6
    structural: bool = False
    choices: tuple[str, ...] = ()
    opt_in: bool = False
    scope: Scope = "world"
    nominal: Value | None = None
    parts: int | None = None
    log: bool = False

    def __post_init__(self) -> None:
        if self.nominal is None:
            object.__setattr__(self, "nominal", self.default)

    @property
    def judged(self) -> Any:
        """Its value in a suite that does not set it."""
        return self.default if self.scope == "task" else self.nominal

    @property
    def open_to_suites(self) -> bool:
        return self.scope != "training" and not self.structural

    @property
    def accepts(self) -> str:
        if isinstance(self.default, bool):
            return "true, false"
        return ", ".join(self.choices) or f"{self.minimum:g} to {self.maximum:g}"

    def number(self, value: Any) -> float:
        """Return a value as an array can hold it: a choice is its index."""
        return float(self.choices.index(value) if self.choices else value)

    def parse(self, key: str, raw: object) -> Value:
        kind: Any = tuple[int, ...] if isinstance(self.default, tuple) else type(self.default)
        try:
            value: Value = TypeAdapter(kind).validate_python(raw)
        except ValidationError as error:
            raise WqError(f"{key}: {error.errors()[0]['msg'].lower()}, got {raw!r}") from None
        if isinstance(raw, bool) and kind is not bool:
            raise WqError(f"{key}: expected a number, got {raw}")
        if isinstance(value, str):
            if value not in self.choices:
                raise unknown(key, value, self.choices)
            return value
        numbers = value if isinstance(value, tuple) else (value,)
        if not 1 <= len(numbers) <= _MOST_LAYERS:
            raise WqError(f"{key}: expected 1 to {_MOST_LAYERS} sizes, got {len(numbers)}")
        if not all(math.isfinite(x) and self.minimum <= x <= self.maximum for x in numbers):
            raise WqError(f"{key}: {raw} is outside {self.accepts}")
        return value


def span(
    key: str, low: float, high: float, *, within: tuple[float, float], **traits: Any
) -> dict[str, Setting]:
    """Return the two keys of a range that is drawn from. `traits` are `Setting`'s."""
    ends = {"low": low, "high": high}
    return {f"{key}.{end}": Setting(value, *within, **traits) for end, value in ends.items()}


def scoped(scope: Scope, schema: Mapping[str, Setting]) -> dict[str, Setting]:
    return {key: replace(setting, scope=scope) for key, setting in schema.items()}


def range_keys(schema: Mapping[str, Setting]) -> list[str]:
    """Return the keys that have a `.low` and a `.high`."""
    return [key.removesuffix(".low") for key in schema if key.endswith(".low")]


def start_up_keys(schema: Mapping[str, Setting]) -> list[str]:
    return [key for key in range_keys(schema) if key.startswith(START_UP)]


def term_keys(schema: Mapping[str, Setting]) -> tuple[list[str], list[str]]:
    """Return the keys that terms see as they are set, and the ranges that they see as drawn."""
    hidden = ("ppo.", *START_UP)
    plain = [k for k, each in schema.items() if not each.structural and not k.startswith(hidden)]
    return plain, [key for key in start_up_keys(schema) if schema[f"{key}.low"].parts is None]


def range_key(key: str) -> str:
    """Return the key of the range that this is an end of, or else the key itself."""
    return key.removesuffix(".low").removesuffix(".high")


def lookup(schema: Mapping[str, Setting], key: str) -> Setting:
    if key not in schema:
        raise unknown("key", key, [*schema, *range_keys(schema)])
    return schema[key]


def parse(schema: Mapping[str, Setting], given: Mapping[str, Any]) -> dict[str, Value]:
    """Check and flatten what a user gave. Keys may nest, and a range may be a pair or one value."""
    values: dict[str, Value] = {}
    for key, raw in given.items():
        if isinstance(raw, Mapping):
            values |= parse(schema, {f"{key}.{name}": inner for name, inner in raw.items()})
        elif f"{key}.low" in schema:
            ends = raw if isinstance(raw, list | tuple) else (raw, raw)
            if len(ends) != 2:
                raise WqError(f"{key}: expected [low, high] or one number, got {raw}")
            values |= parse(schema, {f"{key}.low": ends[0], f"{key}.high": ends[1]})
        else:
            values[key] = lookup(schema, key).parse(key, raw)
    return values


def resolve(schema: Mapping[str, Setting], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return every key's value: the defaults, overridden by `given`."""
    return override(schema, {key: setting.default for key, setting in schema.items()}, given)


def override(
    schema: Mapping[str, Setting], base: Settings, given: Mapping[str, Any]
) -> dict[str, Any]:
    """Return every key's value: that in `base`, overridden by `given`."""
    values = {**base, **parse(schema, given)}
    for key in range_keys(schema):
        low, high = values[f"{key}.low"], values[f"{key}.high"]
        if low > high:
            raise WqError(f"{key} is inverted: its low, {low}, is above its high, {high}")
    return values

"""The search space: which settings vary between trials, and over what."""

import math
from collections.abc import Mapping
from typing import Any

from wq_common.config import Config, validate
from wq_common.errors import WqError, blaming
from wq_results.advice.ranges import share_of, value_at
from wq_tasks.settings import Setting, lookup
from wq_tasks.task import Task


class Dimension(Config):
    """An interval from `low` to `high`, both included, or a list of `choices`.

    `start` is the value that the search begins at, in place of the task's own.
    """

    low: Any = None
    high: Any = None
    log: bool = False
    choices: tuple[Any, ...] = ()
    start: Any = None

    @property
    def extremes(self) -> tuple[Any, ...]:
        return self.choices or (self.low, self.high)

    def place(self, value: Any) -> float:
        """Return a choice's index, or a value's share of the range. It is NaN for one outside."""
        if self.choices:
            return self.choices.index(value) if value in self.choices else math.nan
        inside = self.low <= value <= self.high
        return share_of(value, self.low, self.high, self.log) if inside else math.nan

    def at(self, place: float) -> Any:
        """Return the value at a place."""
        if self.choices:
            return self.choices[int(place)]
        value = value_at(place, self.low, self.high, self.log)
        # With fewer digits than a float has, a value comes back from its place as it was.
        value = round(value) if isinstance(self.low, int) else float(f"{value:.12g}")
        return min(max(value, self.low), self.high)


def parse_space(task: Task, given: Mapping[str, Any]) -> dict[str, Dimension]:
    """Check each dimension against its setting, and give its values the setting's type."""
    space: dict[str, Dimension] = {}
    for key, raw in given.items():
        is_group = any(name.startswith(f"{key}.") for name in task.schema)
        if (
            is_group
            and isinstance(raw, Mapping)
            and all(isinstance(v, Mapping) for v in raw.values())
        ):
            space |= parse_space(task, {f"{key}.{name}": inner for name, inner in raw.items()})
        elif f"{key}.low" in task.schema:
            raise WqError(f"{key} is a range; sweep its ends, {key}.low and {key}.high")
        else:
            space[key] = _parse_dimension(key, lookup(task.schema, key), raw)
    return space


def _parse_dimension(key: str, setting: Setting, raw: object) -> Dimension:
    form = f"{key}: expected {{low: ..., high: ...}} or {{choices: [...]}}"
    if not isinstance(raw, Mapping):
        raise WqError(form)
    with blaming(key):
        given = validate(Dimension, raw)
    if given.choices and given.model_fields_set <= {"choices", "start"}:
        choices = tuple(dict.fromkeys(setting.parse(key, choice) for choice in given.choices))
        return _with_start(key, setting, given.model_copy(update={"choices": choices}))
    if given.choices or given.low is None or given.high is None:
        raise WqError(form)
    if setting.structural or type(setting.default) not in (int, float):
        raise WqError(f"{key} can only be swept over `choices`")
    interval = given.model_copy(
        update={"low": setting.parse(key, given.low), "high": setting.parse(key, given.high)}
    )
    if interval.low > interval.high:
        raise WqError(f"{key} is inverted: its low, {given.low}, is above its high, {given.high}")
    if interval.log and interval.low * interval.high <= 0:
        raise WqError(f"{key}: a log range cannot reach or cross zero")
    return _with_start(key, setting, interval)


def _with_start(key: str, setting: Setting, dimension: Dimension) -> Dimension:
    if dimension.start is None:
        return dimension
    start = setting.parse(key, dimension.start)
    if math.isnan(dimension.place(start)):
        raise WqError(f"{key}: its start, {dimension.start}, is not among the values searched")
    return dimension.model_copy(update={"start": start})

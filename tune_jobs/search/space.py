"""The search space: which settings vary between trials, and over what."""

from collections.abc import Mapping
from typing import Any

from wq_common.config import Config, validate
from wq_common.errors import WqError, blaming
from wq_tasks.settings import Setting, lookup
from wq_tasks.task import Task


class Dimension(Config):
    """An interval from `low` to `high`, both included, or a list of `choices`."""

    low: Any = None
    high: Any = None
    log: bool = False
    choices: tuple[Any, ...] = ()

    @property
    def extremes(self) -> tuple[Any, ...]:
        return self.choices or (self.low, self.high)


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
    if given.choices and given.model_fields_set == {"choices"}:
        return Dimension(choices=tuple(dict.fromkeys(setting.parse(key, c) for c in given.choices)))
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
    return interval

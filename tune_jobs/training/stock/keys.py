"""Which of Isaac Lab's keys a sweep may set and vary, and their types."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from wq_common.errors import WqError
from wq_onboard.contract import as_tuples
from wq_tasks import settings
from wq_tasks.sims.isaac.foreign.keys import is_value, lookup
from wq_tasks.sims.isaac.foreign.project import Configs, Project
from wq_tasks.task import Task

HORIZON_KEY = "agent.num_steps_per_env"
# What the sweep decides, and the key of its file that does so.
_TAKEN = {
    "agent.seed": "seed",
    "env.seed": "seed",
    "agent.device": "device",
    "env.sim.device": "device",
    "env.scene.num_envs": "envs",
    "agent.max_iterations": "iterations",
    "agent.save_interval": "evaluation.every",
    "agent.resume": "--out",
}
_CONTRACT = re.compile(
    r"(env\.(actions|decimation|sim\.dt)|agent\.(clip_actions|obs_groups))(\..*)?"
    r"|env\..*\.(init_state\.joint_\w+|joint_ordering)(\..*)?"
    r"|env\..*\.actuators(\.\w+(\.(stiffness|damping|joint_names_expr|\w*effort_limit\w*).*)?)?"
)
_CORRUPTION = re.compile(r"\.(noise|enable_corruption|delay_\w+)(\.|$)")
_INHERITED = ("agent.actor", "agent.critic", "agent.policy", "agent.algorithm.learning_rate")


@dataclass(frozen=True)
class Request:
    """`fixed` holds for every trial, and for the port. `varied` has each other key's extremes."""

    project: Project
    device: str
    model: Path | None
    task_file: Path | None
    fixed: Mapping[str, Any]
    varied: Mapping[str, list[Any]]
    inherits: bool
    start_s: float
    stall_s: float


@dataclass(frozen=True)
class Override(settings.Setting):
    """A key of Isaac Lab's. It takes null or its default's type, and a `section` true or false."""

    section: bool = False

    def parse(self, key: str, raw: object) -> Any:
        if raw is None:
            return False if self.section else None
        if isinstance(raw, bool) and not isinstance(self.default, bool | None):
            raise WqError(f"{key}: expected a value like {self.default!r}, got {raw}")
        try:
            return TypeAdapter(_kind(self.default)).validate_python(as_tuples(raw))
        except ValidationError as error:
            wanted = "it is a section, which true keeps and false removes"
            wanted = wanted if self.section else error.errors()[0]["msg"].lower()
            raise WqError(f"{key}: {wanted}, got {raw!r}") from None


def _kind(default: Any) -> Any:
    if isinstance(default, tuple):
        return tuple[_kind(default[0] if default else None), ...]  # type: ignore[misc]
    return {float: FiniteFloat, type(None): Any}.get(type(default), type(default))


@dataclass(frozen=True, eq=False)
class SweptTask(Task):
    """The port, with the Isaac Lab keys that a sweep names in place of its own."""

    keys: Mapping[str, Override] = field(default_factory=dict)

    @cached_property
    def schema(self) -> dict[str, settings.Setting]:
        return dict(self.keys)


def read_keys(configs: Configs, request: Request) -> dict[str, Override]:
    """Return a setting for each key that the sweep names, whose default is the project's."""
    keys = {}
    for key in sorted({HORIZON_KEY, *request.fixed, *request.varied}):
        if key in _TAKEN:
            raise WqError(f"{key} is the sweep's to decide; use {_TAKEN[key]}")
        held, annotation = lookup(configs, key)
        given = [request.fixed.get(key), *request.varied.get(key, [])]
        # People write `weight=1` and `(-1, 1)` for numbers that need not be whole.
        is_real = "float" in annotation or ("int" not in annotation and _has_float([held, given]))
        default = as_tuples(_as_floats(held) if is_real else held)
        keys[key] = Override(default) if is_value(held) else Override(True, section=True)
    for key, raw in request.varied.items():
        _check_values(key, keys[key], [keys[key].parse(key, value) for value in raw])
        if request.inherits and key.startswith(_INHERITED):
            raise WqError(f"pbt cannot vary {key}, which a trial inherits with its weights")
    return keys


def require_one_contract(varied: Sequence[str], groups: Sequence[str]) -> None:
    """Refuse keys that decide what the actor, which reads these observation groups, is wired to."""
    read = tuple(f"env.observations.{group}." for group in groups)
    for key in varied:
        if _CONTRACT.fullmatch(key) or (f"{key}.".startswith(read) and not _CORRUPTION.search(key)):
            raise WqError(
                f"{key} changes what a policy reads or drives, and trials are judged on one "
                "contract; put it under `set`, with a sweep for each value"
            )


def _check_values(key: str, setting: Override, values: list[Any]) -> None:
    if len(set(map(type, values))) > 1:
        raise WqError(f"{key}: its values must be of one type, got {values}")
    is_weight = re.fullmatch(r"env\.rewards\.\w+\.weight", key) and None not in values
    if is_weight and (wrong := [value for value in values if value * setting.default < 0]):
        raise WqError(f"{key} is {setting.default}, and {wrong[0]:g} would reverse it; negate that")


def _has_float(value: Any) -> bool:
    return any(map(_has_float, value)) if isinstance(value, list | tuple) else type(value) is float


def _as_floats(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_as_floats, value))
    return float(value) if type(value) is int else value

"""A user's Isaac Lab task as a sweep sees it: its own keys, and the port that judges its trials."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from wq_common.errors import WqError
from wq_tasks import settings
from wq_tasks.contract import as_tuples
from wq_tasks.sims.isaac.foreign.project import Project
from wq_tasks.task import Task

HORIZON_KEY = "agent.num_steps_per_env"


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

    def require_rewards(self) -> None:
        """Isaac Lab has them."""


@dataclass(frozen=True)
class Foreign:
    """What trains a trial, and what judges it. No trial's values reach `port`.

    `description` is the project's configuration as the sweep found it. `files` go into the run.
    """

    project: Project
    task: SweptTask
    port: Task
    description: Mapping[str, str] = field(repr=False)
    files: Mapping[str, bytes] = field(repr=False)
    notes: tuple[str, ...]
    start_s: float
    stall_s: float

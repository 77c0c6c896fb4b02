"""The `requirements` section of a suite or a sweep file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self

from pydantic import model_validator

from wq_common.config import Config
from wq_common.errors import blaming, unknown
from wq_common.legend import Requirement
from wq_evaluators.suites.metrics import measures_of
from wq_evaluators.suites.suite import Suite
from wq_tasks.task import Task


class Bounds(Config):
    """Limits on a metric's mean: over the whole suite, or in one `scenario`."""

    min: float | None = None
    max: float | None = None
    scenario: str = ""

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give `min`, `max` or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self


# A metric left empty has no requirement, so a sweep can lift one of its suite's.
type Requirements = dict[str, Bounds | None]


def with_requirements(suite: Suite, given: Mapping[str, Bounds | None], task: Task) -> Suite:
    """Return the suite with these in place of any that it has on the same metrics."""
    own = [each for each in suite.requirements if each.metric not in given]
    scenarios = {scenario.name: scenario for scenario in suite.scenarios}
    for name, bounds in given.items():
        where = bounds.scenario if bounds else ""
        with blaming("requirements"):
            if where and where not in scenarios:
                raise unknown("scenario", where, scenarios)
            played = [scenarios[where]] if where else suite.scenarios
            asked = sorted({metric for scenario in played for metric in scenario.metrics})
            known = ["score", "survival", *(each.name for each in measures_of(task, asked))]
            if name not in known:
                raise unknown("metric", name, known)
        if bounds:
            own.append(Requirement(name, **bounds.model_dump()))
    return replace(suite, requirements=tuple(own))

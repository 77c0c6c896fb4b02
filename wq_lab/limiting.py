"""The Python API for finding where policies break."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from wq_common.errors import WqError
from wq_common.files import Where, locate
from wq_lab import api

if TYPE_CHECKING:
    from wq_evaluators.limits.result import Limits


class PartialLimitsError(WqError):
    """Some policy files were unusable. The limits of the others are in `found`."""

    def __init__(self, problems: list[str], found: list[Limits]) -> None:
        super().__init__("\n".join(problems))
        self.found = found


def limits(
    policies: api.Paths,
    task: str | Path,
    out: Where,
    *,
    suite: str | Path | None = None,
    episodes: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Limits]:
    """Search each ladder of a suite for where each policy breaks, reusing the episodes in `out`.

    The suite is `legged` for a robot that walks on legs, and else `robustness`. A rung gets at most
    `episodes`. `on_progress` is told how many episodes are done, and of about how many.
    """
    from wq_evaluators.judging.judge import Exam
    from wq_evaluators.limits.search import find_limits
    from wq_evaluators.suites.files import load_suite
    from wq_tasks.catalog import get_task
    from wq_tasks.robots.legs import legs_of

    loaded_task = get_task(task)
    walks = loaded_task.takes_commands and legs_of(loaded_task.robot).knees
    suite = suite or ("legged" if walks else "robustness")
    stated = load_suite(suite, loaded_task)
    exam = Exam(loaded_task, load_suite(suite, loaded_task, to_the_end=True), seed)
    loaded, problems = api._load(policies, exam)
    found = find_limits(loaded, exam, stated, locate(out), episodes, workers, on_progress)
    if problems:
        raise PartialLimitsError(problems, found)
    return found

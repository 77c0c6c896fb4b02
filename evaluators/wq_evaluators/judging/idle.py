"""What doing nothing scores: a robot that keeps perfectly still, and never falls.

That depends on an episode's commands alone, so nothing is simulated.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wq_evaluators.judging.metrics import tracking_credit
from wq_evaluators.judging.rollout import episode_keys
from wq_evaluators.suites.suite import Scenario, Suite
from wq_results.ranking.statistics import Floats
from wq_tasks.task import Task
from wq_tasks.terms.events import draw_commands

_ENDS = (".low", ".high")


def standing_is_the_task(task: Task, scenario: Scenario) -> bool:
    if task.mission or not task.takes_commands:
        return not task.mission
    settings = scenario.settings
    speeds = (v for k, v in settings.items() if k.startswith("command.") and k.endswith(_ENDS))
    stop = round(settings["command.stop_after_s"] / task.control_dt_s)
    return settings["command.standing_fraction"] == 1 or stop == 0 or not any(speeds)


def idle_scores(
    task: Task,
    suite: Suite,
    scenario: Scenario,
    seed: int,
    numbers: Sequence[int] | NDArray[np.int64],
) -> Floats:
    """Return the score of each of these episodes, (episodes,)."""
    if task.mission or standing_is_the_task(task, scenario):
        return np.full(len(numbers), 0.0 if task.mission else 1.0)
    settings, keys = scenario.settings, episode_keys(suite, scenario, seed, numbers)
    steps, period, stop = (
        max(1, round(settings[key] / task.control_dt_s))
        for key in ("episode_s", "command.period_s", "command.stop_after_s")
    )
    starts = sorted({*range(0, steps, period), min(stop, steps)} - {steps})
    total = np.zeros(len(keys))
    for start, end in zip(starts, [*starts[1:], steps], strict=True):
        command = draw_commands(settings, keys, start) * (start < stop)
        total += (end - start) * tracking_credit(command[:, :2], command[:, 2])
    return total / steps

"""The sweep of a task that comes with no sweep file: a search around its own recipe."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tune_jobs.search.sweep_file import SweepFile
from wq_common.config import read_yaml
from wq_common.errors import blaming
from wq_evaluators.suites.files import load_suite
from wq_tasks.catalog import get_task, task_names
from wq_tasks.plugins import named_files
from wq_tasks.settings import Settings
from wq_tasks.sims import pick_device
from wq_tasks.task import Task
from wq_tasks.world import with_optional_keys

_FACTOR = 3
# Beside the weights: how closely a command must be followed to pay, and how much PPO explores.
# Each is searched if the weight beside it is on.
_ALSO = {
    "reward.lin_vel_variance": "reward.track_lin_vel",
    "reward.yaw_rate_variance": "reward.track_yaw_rate",
    "ppo.entropy_weight": "ppo.entropy_weight",
}
_STRESS = {"randomise.share": {"low": 0.1, "high": 1.0, "log": True, "start": 0.3}}
# Recipes, and the most environments and iterations of each. A task's own would take days.
_BUDGETS = {"cpu": (16, 256, 300), "cuda": (32, 2048, 1000)}
_EPISODES_IN_ALL = 64


def is_task(name_or_path: str | Path) -> bool:
    path = Path(name_or_path)
    with blaming(name_or_path):
        is_task_file = path.is_file() and bool(read_yaml(path).keys() & {"robot", "extends"})
    return is_task_file or str(name_or_path) in task_names()


def around_task(asked: SweepFile, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return a sweep file's content. `asked` has the task, and what `overrides` say of the file."""
    task = get_task(asked.task)
    recipes, envs, iterations = _BUDGETS[pick_device(asked.sim, asked.device)]
    envs = asked.envs or min(envs, task.envs)
    scenarios = load_suite(asked.evaluation.suite, task).scenarios
    # Randomisation costs a little precision, so it pays only where the suite has stresses.
    stressed = any(scenario.rung for scenario in scenarios)
    fixed = {"randomise.auto": True} if stressed else {}

    keyed = with_optional_keys(task, fixed, overrides)
    given = {k: keyed.schema[k].parse(k, v) for k, v in overrides.items() if k in keyed.schema}
    return {
        "task": asked.task,
        "trials": None if asked.gpu_hours else recipes * asked.repeats,
        "envs": envs,
        "iterations": min(iterations, math.ceil(task.iterations * task.envs / envs)),
        "evaluation": {"episodes": math.ceil(_EPISODES_IN_ALL / len(scenarios))},
        # Until trials have learned to stand, their scores are mostly luck.
        "pruning": {"grace": 4},
        "requirements": _ready_requirements(task),
        "set": fixed,
        "space": _space(keyed, keyed.resolve() | given) | (_STRESS if stressed else {}),
    }


def _space(task: Task, values: Settings) -> dict[str, Any]:
    """A range keeps the sign of its key's value, and a key that is zero stays off."""
    # A weight of the wrong sign is left as it is, to be refused in its owner's own figures.
    signs = {f"reward.{term.name}": term.sign for term in task.rewards}
    space = {}
    for key in (*signs, *(key for key in _ALSO if key in values and values.get(_ALSO[key]))):
        value, setting = values[key], task.schema[key]
        if value * signs.get(key, 1) > 0:
            ends = sorted(float(f"{end:.3g}") for end in (value / _FACTOR, value * _FACTOR))
            low, high = max(ends[0], setting.minimum), min(ends[1], setting.maximum)
            space[key] = {"low": low, "high": high, "log": True}
    return space


def _ready_requirements(task: Task) -> Any:
    """Return those of the task's ready sweep, or else of the one that is named after its robot."""
    ready = {name: read_yaml(path) for name, path in named_files("sweeps").items()}
    own = (document for document in ready.values() if document.get("task") == task.name)
    robots = ready.get(task.robot.name, {})
    return next(filter(None, (each.get("requirements") for each in (*own, robots))), None)

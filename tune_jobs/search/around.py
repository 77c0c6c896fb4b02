"""The sweep of a task that comes with no sweep file: a search around its own recipe."""

from pathlib import Path
from typing import Any

from wq_common.config import read_yaml
from wq_common.errors import blaming
from wq_tasks.catalog import get_task, task_names

_FACTOR = 2


def around_task(name_or_path: str | Path) -> dict[str, Any] | None:
    """Return a sweep file's content if this is a task: each weight from half to twice its own."""
    path = Path(name_or_path)
    with blaming(name_or_path):
        is_task_file = path.is_file() and bool(read_yaml(path).keys() & {"robot", "extends"})
    if not is_task_file and str(name_or_path) not in task_names():
        return None
    task, space = get_task(name_or_path), {}
    for key in (f"reward.{term.name}" for term in task.rewards):
        if weight := task.resolve()[key]:
            low, high = sorted([weight / _FACTOR, weight * _FACTOR])
            space[key] = {"low": low, "high": high, "log": True}
    return {"task": str(name_or_path), "space": space}

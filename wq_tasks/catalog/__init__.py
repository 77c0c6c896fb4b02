"""Every task, by name or by the path of its file."""

from pathlib import Path

from wq_common.errors import WqError
from wq_tasks.catalog import doublebee, wheeled_quadruped
from wq_tasks.registry import find
from wq_tasks.task import Task

TASKS = {task.name: task for task in (*wheeled_quadruped.TASKS, doublebee.STAIRS)}


def get_task(name_or_path: str | Path) -> Task:
    name, path = str(name_or_path), Path(name_or_path)
    is_path = path.suffix.lower() in (".yaml", ".yml") or len(path.parts) > 1 or path.is_file()
    if name in TASKS or not is_path:
        return find("task", name, TASKS)
    from wq_tasks.files.build import load_task

    return load_task(path)


def register_task(task: Task | str | Path) -> None:
    """Make a task, or that of a file, known by its name."""
    task = task if isinstance(task, Task) else get_task(task)
    if task.name in TASKS:
        raise WqError(f"there is already a task called {task.name!r}")
    TASKS[task.name] = task

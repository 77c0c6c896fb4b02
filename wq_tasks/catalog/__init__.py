"""Every task, by name or by the path of its file. Each folder here holds all of one robot."""

from pathlib import Path

from wq_common.errors import WqError, unknown
from wq_tasks.plugins import named_files
from wq_tasks.task import Task

# Those that have been registered or asked for. A file is read only then.
_TASKS: dict[str, Task] = {}


def task_names(*, plugins: bool = True) -> list[str]:
    return list(named_files("tasks", plugins=plugins) | _TASKS)


def get_task(name_or_path: str | Path) -> Task:
    from wq_tasks.files.build import load_task

    name, path = str(name_or_path), Path(name_or_path)
    if name not in task_names(plugins=False):
        if path.suffix.lower() in (".yaml", ".yml") or len(path.parts) > 1 or path.is_file():
            return load_task(path)
        if name not in (names := task_names()):
            raise unknown("task", name, names)
    if name not in _TASKS:
        _TASKS[name] = load_task(named_files("tasks", plugins=False)[name])
    return _TASKS[name]


def register_task(task: Task | str | Path) -> None:
    """Make a task, or that of a file, known by its name."""
    task = task if isinstance(task, Task) else get_task(task)
    if task.name in task_names(plugins=False):
        raise WqError(f"there is already a task called {task.name!r}")
    _TASKS[task.name] = task

"""Every task, by name."""

from wq_common.errors import unknown
from wq_tasks.catalog import wheeled_quadruped
from wq_tasks.task import Task

TASKS = {task.name: task for task in wheeled_quadruped.TASKS}


def get_task(name: str) -> Task:
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    return TASKS[name]

"""What is learned, and in which physics. Importing this registers every task with Gymnasium."""

from wq_tasks.catalog import get_task, register_task
from wq_tasks.plugins import register_folder
from wq_tasks.registration import register_tasks
from wq_tasks.registry import event, ground, objective, observation, remembers, reward, termination
from wq_tasks.terms.objectives import Chart, Metric, Objective, Trace

__all__ = [
    "Chart",
    "Metric",
    "Objective",
    "Trace",
    "event",
    "get_task",
    "ground",
    "objective",
    "observation",
    "register_folder",
    "register_task",
    "remembers",
    "reward",
    "termination",
]

register_tasks()

"""What is learned, and in which physics. Importing this registers every task with Gymnasium."""

from wq_tasks.catalog import get_task, register_task
from wq_tasks.registration import register_tasks
from wq_tasks.registry import observation, reward, termination

__all__ = ["get_task", "observation", "register_task", "reward", "termination"]

register_tasks()

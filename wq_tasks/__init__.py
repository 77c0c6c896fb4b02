"""What is learned, and in which physics. Importing this registers every task with Gymnasium."""

from wq_tasks.registration import register_tasks

register_tasks()

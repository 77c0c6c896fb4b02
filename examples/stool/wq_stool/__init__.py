"""A stool on four bending legs, which is to hold its seat at a commanded height."""

from pathlib import Path

from wq_stool import objective, terms
from wq_tasks import register_folder

__all__ = ["objective", "terms"]

register_folder(Path(__file__).parent)

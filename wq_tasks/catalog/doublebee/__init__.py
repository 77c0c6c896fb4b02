"""DoubleBee's own terms. Importing this registers them."""

from wq_tasks.catalog.doublebee import courses, objective, terms

__all__ = ["courses", "objective", "terms"]

"""The hopper's own terms. Importing this registers them."""

from wq_tasks.catalog.hopper import objective, terms

__all__ = ["objective", "terms"]

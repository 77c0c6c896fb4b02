"""DoubleBee's own terms. Importing this registers them."""

from wq_tasks.catalog.doublebee import objective, terms

__all__ = ["objective", "terms"]

"""Moved."""

from wq_tasks.env.seam import Simulator as Simulator

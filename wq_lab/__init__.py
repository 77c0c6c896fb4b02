"""Sweep robot policies in Isaac Lab, judge them in MuJoCo, rank them in Parquet."""

from wq_common.errors import WqError
from wq_lab.api import Result, evaluate, rank, report, sweep, train

__all__ = ["Result", "WqError", "evaluate", "rank", "report", "sweep", "train"]

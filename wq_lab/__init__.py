"""Sweep robot policies in Isaac Lab, judge them in MuJoCo, rank them in Parquet."""

from wq_common.errors import WqError
from wq_lab.api import Result, check, dry_run, evaluate, rank, replay, report, status, sweep, train
from wq_lab.porting import export, init

__all__ = [
    "Result",
    "WqError",
    "check",
    "dry_run",
    "evaluate",
    "export",
    "init",
    "rank",
    "replay",
    "report",
    "status",
    "sweep",
    "train",
]

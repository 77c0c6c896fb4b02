"""Sweep robot policies in Isaac Lab, judge them in MuJoCo, rank them in Parquet."""

from wq_common.errors import WqError
from wq_lab.api import Result, check, dry_run, evaluate, rank, replay, report, status, sweep, train
from wq_lab.exporting import export
from wq_lab.porting import init
from wq_lab.traces import check_port, record_trace

__all__ = [
    "Result",
    "WqError",
    "check",
    "check_port",
    "dry_run",
    "evaluate",
    "export",
    "init",
    "rank",
    "record_trace",
    "replay",
    "report",
    "status",
    "sweep",
    "train",
]

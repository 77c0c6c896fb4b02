"""Sweep robot policies in Isaac Lab, judge them in MuJoCo, rank them in Parquet."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wq_common.errors import WqError
from wq_lab.advising import advise
from wq_lab.api import Result, check, dry_run, evaluate, rank, replay, report, status, sweep, train
from wq_lab.calibrating import calibrate, calibration_signal
from wq_lab.exporting import export
from wq_lab.limiting import limits
from wq_lab.porting import init
from wq_lab.traces import check_port, record_trace
from wq_lab.tracking import track

# These need NumPy and more, which `wq --help` should not wait for.
_LATER = {
    "Standing": "wq_results.ranking.standing",
    "compare_engines": "wq_results.ranking.engines",
    "save_survival_figure": "wq_results.report.page",
}
if TYPE_CHECKING:
    from wq_results.ranking.engines import compare_engines
    from wq_results.ranking.standing import Standing
    from wq_results.report.page import save_survival_figure

__all__ = [
    "Result",
    "Standing",
    "WqError",
    "advise",
    "calibrate",
    "calibration_signal",
    "check",
    "check_port",
    "compare_engines",
    "dry_run",
    "evaluate",
    "export",
    "init",
    "limits",
    "rank",
    "record_trace",
    "replay",
    "report",
    "save_survival_figure",
    "status",
    "sweep",
    "track",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _LATER:
        raise AttributeError(f"module 'wq_lab' has no attribute {name!r}")
    return getattr(import_module(_LATER[name]), name)

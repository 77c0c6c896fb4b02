"""The Python API for showing a run in an experiment tracker."""

from pathlib import Path
from typing import Literal

from wq_common.errors import unknown
from wq_common.files import Where

Tracker = Literal["wandb", "mlflow"]


def track(
    folder: Where,
    to: Tracker,
    out: str | Path = "tracking",
    *,
    project: str = "wq-lab",
    online: bool = False,
) -> str:
    """Export a finished or running folder, one run a trial, and return where the runs are.

    They go into the local folder `out`, and to a server only if `online`. Repeat it to update them.
    """
    from wq_results.store.run import Run, require_outside_datasets
    from wq_results.trackers.records import records
    from wq_results.trackers.to_mlflow import to_mlflow
    from wq_results.trackers.to_wandb import to_wandb

    writers = {"wandb": to_wandb, "mlflow": to_mlflow}
    if to not in writers:
        raise unknown("tracker", to, writers)
    require_outside_datasets(Path(out))
    run = Run.open(folder)
    return writers[to](records(run), project, run.root.name, Path(out), online)

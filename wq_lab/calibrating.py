"""The Python API for fitting a task's joints to a real robot."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from wq_common.errors import WqError, blaming
from wq_common.files import Where, locate, on_disk

if TYPE_CHECKING:
    from wq_evaluators.calibration.result import Calibration
    from wq_evaluators.calibration.task_file import Given


def calibrate(
    log: Where,
    task: str | Path,
    out: str | Path,
    *,
    stiffness: Given = None,
    damping: Given = None,
    upside_down: bool = False,
    rate_hz: float | None = None,
    on_step: Callable[[float], None] = lambda error_rad: None,
) -> Calibration:
    """Fit a task's joints to a log. Write the task to `out`, and a plot beside it, as `.png`.

    `stiffness` and `damping` are the log's, where they are not the task's.
    """
    from wq_evaluators.calibration import calibrate as calibration
    from wq_evaluators.calibration.bench import Bench
    from wq_evaluators.calibration.task_file import base_name, calibrated_file, with_gains
    from wq_results.store.outputs import DRAFT, FIGURE
    from wq_results.store.run import require_lasting
    from wq_tasks.catalog import get_task

    if rate_hz is not None and not 0 < rate_hz < math.inf:
        raise WqError(f"--rate-hz must be above 0, got {rate_hz}")
    if not isinstance(path := locate(out), Path) or path.suffix.lower() not in (".yaml", ".yml"):
        raise WqError(f"--out is a task file on a disk, such as calibrated.yaml; got {out}")
    require_lasting(path.resolve())
    DRAFT.require_room(path)
    FIGURE.require_room(plot := path.with_suffix(".png"))
    original, base = get_task(task), base_name(task, path.parent)
    if Path(task).is_file():
        # The calibrated task extends it.
        require_lasting(Path(task).resolve(), "--task")
    bench = Bench(with_gains(original, stiffness, damping), upside_down=upside_down)
    found = calibration.calibrate(
        on_disk(locate(log)), original, bench, rate_hz, partial(FIGURE.write, plot), on_step
    )
    DRAFT.write(path, calibrated_file(original, base, found, path.parent))
    return found


def calibration_signal(
    task: str | Path,
    out: Where,
    *,
    stiffness: Given = None,
    damping: Given = None,
    upside_down: bool = False,
) -> None:
    """Write a CSV of targets to play on the robot, with its base fixed, while it is logged."""
    from wq_evaluators.calibration.bench import Bench
    from wq_evaluators.calibration.excitation import excitation, signal_csv
    from wq_evaluators.calibration.task_file import listed_joints, with_gains
    from wq_results.store.outputs import Output
    from wq_results.store.run import require_lasting
    from wq_tasks.catalog import get_task

    # It is never replaced, since a logger may have added its angles to it.
    signal = Output("signal")
    signal.require_room(path := locate(out))
    require_lasting(path.resolve())
    found = with_gains(get_task(task), stiffness, damping)
    bench = Bench(found, upside_down=upside_down)
    with blaming(task):
        table = signal_csv(bench, excitation(bench), listed_joints(found))
    signal.write(path, table)

"""Weights & Biases."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from wq_common.errors import WqError
from wq_results.trackers.records import Record, library

# Left on, these would record the exporting machine as if it had done the training.
_SETTINGS = {
    "console": "off",
    "disable_git": True,
    "disable_job_creation": True,
    "sagemaker_disable": True,
    "save_code": False,
    "silent": True,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}


def to_wandb(records: Sequence[Record], project: str, group: str, out: Path, online: bool) -> str:
    """Write a run for each record, and return where they are. Offline, it replaces its last."""
    # It reports errors and usage, even offline, unless this is set before it loads.
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    wandb = library("wandb")
    out.mkdir(parents=True, exist_ok=True)
    try:
        for record in records:
            earlier = list(out.glob(f"wandb/offline-run-*-{record.id}"))
            run = wandb.init(
                project=project,
                group=group,
                name=record.name,
                id=record.id,
                config=dict(record.config),
                dir=out,
                mode="online" if online else "offline",
                resume="allow" if online else None,
                reinit="create_new",
                settings=wandb.Settings(**_SETTINGS),
            )
            # A run that is resumed takes only steps that it lacks.
            first = run.step
            for step, scalars in record.curves:
                if step >= first:
                    run.log(dict(scalars), step=step, commit=True)
            run.summary.update({**record.summary, **record.tags, "state": record.state})
            folder = Path(run.dir).parent.name
            run.finish(exit_code=int(record.failed))
            for old in earlier:
                if old.name != folder:
                    shutil.rmtree(old)
    except wandb.Error as error:
        raise WqError(f"Weights & Biases: {error}") from None
    return f"the W&B project {project}" if online else str(out / "wandb")

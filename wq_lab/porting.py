"""The Python API for bringing a robot in, and taking a policy out."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from wq_common.errors import WqError
from wq_common.files import Where, locate, on_disk, write_atomically

if TYPE_CHECKING:
    from wq_tasks.files.draft import Draft


def init(
    model: str | Path, out: str | Path = "task.yaml", *, source: str | Path | None = None
) -> Draft:
    """Draft a task file for an MJCF or URDF. `source` is Isaac Lab's env.yaml, or mjlab's ONNX."""
    from wq_tasks.files.init import draft_task

    path = Path(out)
    if path.exists():
        raise WqError(f"{path} already exists; choose another --out")
    draft = draft_task(Path(model), None if source is None else Path(source), path.parent)
    write_atomically(path, draft.to_yaml())
    return draft


def export(policy: Where, out: str | Path, *, task: str | Path | None = None) -> Path:
    """Write a policy's bundle. A run folder stands for its winner, and knows its own task."""
    from evaluators.bundle.write import write_bundle
    from evaluators.formats.load import load_policy
    from evaluators.judge import run_task
    from results.store import MANIFEST, Run
    from wq_tasks.catalog import get_task

    source = locate(policy)
    run = Run.open(source) if (source / MANIFEST).is_file() else None
    if task is not None:
        found = get_task(task)
    elif run is not None:
        found = run_task(run)
    else:
        raise WqError(f"{source} is not a run folder, so give its --task")
    write_bundle(
        load_policy(on_disk(run.winner if run else source), found.contract), found, Path(out)
    )
    return Path(out)

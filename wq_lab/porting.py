"""The Python API for bringing a robot in."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wq_tasks.files.drafting.draft import Draft


def init(
    model: str | Path, out: str | Path = "task.yaml", *, source: str | Path | None = None
) -> Draft:
    """Draft a task file for an MJCF or URDF.

    `source` is an Isaac Lab or mjlab run folder, its env.yaml, or mjlab's ONNX; or the folder or
    the YAML file of a policy of unitree_rl_lab or rl_sar.
    """
    from wq_results.store.outputs import DRAFT
    from wq_tasks.files.drafting.init import draft_task

    path = Path(out)
    DRAFT.require_room(path)
    draft = draft_task(Path(model), None if source is None else Path(source), path.parent)
    DRAFT.write(path, draft.to_yaml())
    return draft

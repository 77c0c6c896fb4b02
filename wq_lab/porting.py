"""The Python API for bringing a robot in, and taking a policy out."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from wq_common.errors import WqError
from wq_common.files import write_atomically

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

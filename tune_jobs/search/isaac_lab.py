"""From a sweep file to the trainer of its Isaac Lab task, which starts once, in another process."""

import logging
import time
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from tune_jobs.search.sweep_file import FILE_KEYS, SweepFile
from tune_jobs.training.stock.child import Child, Send
from tune_jobs.training.stock.keys import Request
from tune_jobs.training.stock.trainer import StockTrainer
from wq_common.errors import WqError, blaming, unknown
from wq_tasks.sims import require_installed
from wq_tasks.sims.isaac.foreign.project import Project

# Starting Isaac Lab may take this many times as long as an iteration may.
_SLOW_START = 3


def stock_trainer(file: SweepFile, device: str, overrides: Mapping[str, Any]) -> StockTrainer:
    """Raises if the task's port fails its check."""
    require_installed(file.sim)
    with blaming(file.task):
        trainer = _ask(read_request(file, device, overrides))
    for note in trainer.notes:
        logging.getLogger(__name__).warning("%s: %s", file.task, note)
    return trainer


def read_request(file: SweepFile, device: str, overrides: Mapping[str, Any]) -> Request:
    asked, folder = file.isaac_lab, Path(file.isaac_lab.project).expanduser().resolve()
    if file.sim == "mujoco":
        raise WqError("an Isaac Lab task trains with --sim newton, physx or isaacsim")
    if file.warm_start:
        raise WqError("warm_start is not for an Isaac Lab task")
    if bool(asked.model) == bool(asked.task_file):
        raise WqError("give one of isaac_lab.model, an MJCF or URDF, and isaac_lab.task_file")
    path = folder / Path(asked.model or asked.task_file or "").expanduser()
    if not path.is_file():
        raise WqError(f"there is no file {path}")
    pinned = dict(_flat({key: value for key, value in overrides.items() if key not in FILE_KEYS}))
    varied = {
        key: _extremes(raw) for key, raw in _flat(file.space, in_space=True) if key not in pinned
    }
    for changes in file.confirm.baselines.values():
        for key, value in _flat(changes):
            varied.setdefault(key, []).append(value)
    fixed = dict(_flat(file.set)) | pinned
    for key in [*fixed, *varied]:
        if not key.startswith(("env.", "agent.")):
            raise unknown("key", key, [*FILE_KEYS, f"env.{key}", f"agent.{key}"])
    stall_s = file.resources.stall_s
    return Request(
        Project(file.task, str(folder), file.sim, asked.module, asked.agent, asked.presets),
        device,
        model=path if asked.model else None,
        task_file=None if asked.model else path,
        fixed=fixed,
        varied=varied,
        inherits=file.sampler == "pbt",
        start_s=_SLOW_START * stall_s,
        stall_s=stall_s,
    )


def _flat(given: Mapping[str, Any], *, in_space: bool = False) -> Iterator[tuple[str, Any]]:
    for key, raw in given.items():
        is_group = isinstance(raw, Mapping) and bool(raw)
        if is_group and (not in_space or all(isinstance(each, Mapping) for each in raw.values())):
            yield from _flat({f"{key}.{k}": inner for k, inner in raw.items()}, in_space=in_space)
        else:
            yield key, raw


def _extremes(dimension: Any) -> list[Any]:
    """A dimension of the wrong form has none, and is refused with the rest of the space."""
    match dimension:
        case {"choices": [*choices]}:
            return choices
        case {"low": low, "high": high}:
            return [low, high]
    return []


def _ask(request: Request) -> StockTrainer:
    inbox: SimpleQueue[tuple[Child, Any]] = SimpleQueue()
    child = Child(partial(_survey, request), request.project.folder, inbox)
    try:
        while not (ending := child.ending()) or not inbox.empty():
            if time.monotonic() - child.heard_at > request.start_s:
                ending = f"it did not start within {request.start_s:g} s; see resources.stall_s"
                break
            try:
                answer: StockTrainer | WqError = inbox.get(timeout=1)[1]
            except Empty:
                continue
            if isinstance(answer, WqError):
                raise answer
            return answer
        raise WqError(child.with_tail(ending))
    finally:
        child.stop()


def _survey(request: Request, send: Send) -> None:
    from tune_jobs.training.stock.survey import survey

    survey(request, send)

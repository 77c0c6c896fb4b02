"""`wq init`: a draft from a model, and from whatever its trainer left."""

import os
from pathlib import Path
from typing import Any

from wq_common.errors import WqError, blaming
from wq_tasks.files import isaac
from wq_tasks.files.build import build_task
from wq_tasks.files.draft import Draft, bare_model, from_model, joint_names
from wq_tasks.files.mjlab import from_mjlab


def draft_task(model: Path, source: Path | None, folder: Path) -> Draft:
    """Return the draft for a file in `folder`. Whatever would refuse it is added to its `todo`."""
    with blaming(model):
        draft = from_model(model)
    if source is not None:
        with blaming(source):
            draft = _from_source(source, model)
    place = Path(os.path.relpath(model.resolve(), folder.resolve())).as_posix()
    draft.document["robot"] = {"model": place, **draft.document["robot"]}
    try:
        build_task(draft.document, folder.resolve(), "draft")
    except WqError as error:
        draft.todo.append(str(error))
    return draft


def _from_source(source: Path, model: Path) -> Draft:
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

    if not source.is_file():
        raise WqError("the file is missing")
    try:
        if source.suffix.lower() != ".onnx":
            return _from_isaac_log(source, model)
        graph = onnx.load(source, format="protobuf", load_external_data=False)
        return from_mjlab({entry.key: entry.value for entry in graph.metadata_props})
    except (AttributeError, DecodeError, LookupError, TypeError, ValueError) as error:
        raise WqError(
            f"it is not Isaac Lab's env.yaml or mjlab's ONNX export ({error!r})"
        ) from None


def _from_isaac_log(source: Path, model: Path) -> Draft:
    env, beside = isaac.read_logged(source), source.with_name("agent.yaml")
    agent = isaac.read_logged(beside) if beside.is_file() else {}
    roles = agent.get("obs_groups") or {}
    groups = roles.get("actor") or roles.get("policy") or ["policy"]

    ordering: Any = isaac.robot_cfg(env).get("joint_ordering")
    by_level = ordering == "physx" or not (ordering or isaac.uses_newton(env))
    listed = isinstance(ordering, list)
    joints = ordering if listed else joint_names(bare_model(model), breadth_first=by_level)
    draft = isaac.from_isaac(env, joints, groups)
    if not listed:
        draft.todo.append(
            "The order of the joints is the engine's, which the file does not record. It is taken "
            f"to be the model's, {'level by level' if by_level else 'limb by limb'}: compare "
            "robot.joints with `robot.joint_names` in Isaac Lab"
        )
    if agent.get("clip_actions"):
        draft.document["action_clip"] = agent["clip_actions"]
    elif not agent:
        draft.todo.append(
            "action_clip is the agent's clip_actions, and no agent.yaml lies beside it"
        )
    return draft

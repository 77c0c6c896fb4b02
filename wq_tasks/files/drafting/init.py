"""`wq init`: a draft from a model, and from whatever its trainer left."""

import os
from pathlib import Path

from wq_common.config import read_yaml
from wq_common.errors import WqError, blaming
from wq_tasks.files.build import build_task
from wq_tasks.files.drafting.draft import Draft, about_model, bare_model, from_model
from wq_tasks.files.drafting.isaac import from_isaac_log
from wq_tasks.files.drafting.logged import Section
from wq_tasks.files.drafting.mjlab import from_mjlab
from wq_tasks.files.drafting.mjlab_env import from_mjlab_env
from wq_tasks.files.drafting.recipe.agent import add_agent, training_of
from wq_tasks.robots.reading.document import read_document


def draft_task(model: Path, source: Path | None, folder: Path) -> Draft:
    """Return the draft for a file in `folder`. Whatever would refuse it is added to its `todo`."""
    with blaming(model):
        draft = from_model(model) if source is None else about_model(model)
    if source is not None:
        source = _config_in(source) if source.is_dir() else source
        with blaming(source):
            told = _from_source(source, model)
        draft = Draft(told.document, told.todo + draft.todo, told.notes + draft.notes)
    place = Path(os.path.relpath(model.resolve(), folder.resolve())).as_posix()
    draft.document["robot"] = {"model": place, **draft.document["robot"]}
    try:
        build_task(draft.document, folder.resolve(), "draft")
    except WqError as error:
        draft.todo.append(str(error))
    return draft


def left_out(draft: Draft) -> list[str]:
    """Return the notes on what the trainer did, and training on the draft would not."""
    return [note for note in draft.notes if " left out" in note]


def _config_in(run: Path) -> Path:
    for path in (run / "params" / "env.yaml", run / "env.yaml"):
        if path.is_file():
            return path
    runs = sorted(path.parents[1] for path in run.glob("*/params/env.yaml"))
    advice = f"; give one of its runs, such as {runs[-1]}" if runs else ""
    raise WqError(f"{run}: it has no params/env.yaml or env.yaml{advice}")


def _from_source(source: Path, model: Path) -> Draft:
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

    if not source.is_file():
        raise WqError("the file is missing")
    try:
        if source.suffix.lower() != ".onnx":
            return _from_log(source, model)
        graph = onnx.load(source, format="protobuf", load_external_data=False)
        return from_mjlab({entry.key: entry.value for entry in graph.metadata_props})
    except (ArithmeticError, AttributeError, DecodeError, LookupError, TypeError, ValueError) as e:
        raise WqError(
            f"it is not Isaac Lab's or mjlab's env.yaml, or mjlab's ONNX export ({e!r})"
        ) from None


def _from_log(source: Path, model: Path) -> Draft:
    env, beside = read_yaml(source, logged=True), source.with_name("agent.yaml")
    with blaming(beside.name):
        agent = Section(read_yaml(beside, logged=True) if beside.is_file() else {}, (beside.name,))
    folder = source.resolve().parent
    run = folder.parent if folder.name == "params" else folder
    if "entities" in (env.get("scene") or {}):
        training = training_of(agent, run, "actor")
        draft = from_mjlab_env(env, training, bare_model(model), read_document(model))
    else:
        draft = from_isaac_log(env, training_of(agent, run, "policy"), bare_model(model))
    if envs := env["scene"].get("num_envs"):
        draft.document["envs"] = envs
    add_agent(draft, agent)
    if not agent:
        draft.todo.append(
            "action_clip is the agent's clip_actions, and no agent.yaml lies beside it"
        )
    return draft

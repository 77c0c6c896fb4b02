"""`wq init`: a draft from a model, and from whatever its trainer left."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wq_common.config import read_yaml
from wq_common.errors import WqError, blaming
from wq_tasks.files.build import build_task
from wq_tasks.files.drafting import deployed
from wq_tasks.files.drafting.draft import Draft, about_model, bare_model, from_model
from wq_tasks.files.drafting.isaac import from_isaac, from_isaac_log
from wq_tasks.files.drafting.logged import Section
from wq_tasks.files.drafting.mjlab import from_mjlab
from wq_tasks.files.drafting.mjlab_env import from_mjlab_env
from wq_tasks.files.drafting.recipe.agent import add_agent, training_of
from wq_tasks.robots.reading.document import read_document

_MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_SOURCES = (
    "Isaac Lab's or mjlab's env.yaml, mjlab's ONNX export, or the YAML of unitree_rl_lab or rl_sar"
)


def draft_task(model: Path, source: Path | None, folder: Path) -> Draft:
    """Return the draft for a file in `folder`. Whatever would refuse it is added to its `todo`."""
    with blaming(model):
        draft = from_model(model) if source is None else about_model(model)
    if source is not None:
        source = _config_in(source) if source.is_dir() else source
        with blaming(source):
            told = _from_source(source, model)
        draft = _joined(told, draft)
    place = Path(os.path.relpath(model.resolve(), folder.resolve())).as_posix()
    return _tried(draft, place, folder.resolve())


def draft_configs(model: Path, configs: Mapping[str, Any], joints: Sequence[str]) -> Draft:
    """Draft from Isaac Lab's `env` and `agent` as plain data, and its live order of joints."""
    agent, about = Section(configs["agent"], ("agent",)), about_model(model)
    with _refusing("a configuration that can be drafted"):
        told = from_isaac(configs["env"], joints, training_of(agent, "policy"), bare_model(model))
        add_agent(told, agent, configs["env"])
    return _tried(_joined(told, about), str(model), Path())


def _joined(told: Draft, about: Draft) -> Draft:
    return Draft(told.document, told.todo + about.todo, told.notes + about.notes)


def _tried(draft: Draft, model: str, folder: Path) -> Draft:
    draft.document["robot"] = {"model": model, **draft.document["robot"]}
    try:
        build_task(draft.document, folder, "draft")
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
    if config := deployed.config_in(run):
        return config
    runs = sorted(path.parents[1] for path in run.glob("*/params/env.yaml"))
    advice = f"; give one of its runs, such as {runs[-1]}" if runs else ""
    raise WqError(f"{run}: it has no params/env.yaml, env.yaml, deploy.yaml or config.yaml{advice}")


def _from_source(source: Path, model: Path) -> Draft:
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

    if not source.is_file():
        raise WqError("the file is missing")
    with _refusing(_SOURCES, DecodeError):
        if source.suffix.lower() != ".onnx":
            return _from_log(source, model)
        graph = onnx.load(source, format="protobuf", load_external_data=False)
        return from_mjlab({entry.key: entry.value for entry in graph.metadata_props})


@contextmanager
def _refusing(expected: str, *also: type[Exception]) -> Iterator[None]:
    errors: tuple[type[Exception], ...] = _MALFORMED + also
    try:
        yield
    except errors as error:
        raise WqError(f"it is not {expected} ({error!r})") from None


def _from_log(source: Path, model: Path) -> Draft:
    env, beside = read_yaml(source, logged=True), source.with_name("agent.yaml")
    if deployed.is_deployed(env):
        return deployed.from_deployed(env, source, bare_model(model))
    with blaming(beside.name):
        agent = Section(read_yaml(beside, logged=True) if beside.is_file() else {}, (beside.name,))
    folder = source.resolve().parent
    run = folder.parent if folder.name == "params" else folder
    if "entities" in (env.get("scene") or {}):
        training = training_of(agent, "actor", run)
        draft = from_mjlab_env(env, training, bare_model(model), read_document(model))
    else:
        draft = from_isaac_log(env, training_of(agent, "policy", run), bare_model(model))
    add_agent(draft, agent, env)
    if not agent:
        draft.todo.append(
            "action_clip is the agent's clip_actions, and no agent.yaml lies beside it"
        )
    return draft

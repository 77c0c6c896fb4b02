"""Reading users' YAML into pydantic models, with errors that name the key."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from wq_common.errors import WqError, unknown
from wq_common.files import or_shipped
from wq_common.yaml_reader import parse_yaml as parse_yaml

_MOST_MIB, _MOST_MIB_LOGGED = 1, 4
_MOST_CHARACTERS_QUOTED = 200


class Config(BaseModel):
    """A section of a user's file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def find_file(kind: str, name_or_path: str | Path, shipped: Mapping[str, Path]) -> Path:
    """Return the shipped file of this name, or else the user's."""
    path = shipped.get(str(name_or_path), or_shipped(Path(name_or_path)))
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise WqError(f"there is no {kind} file {path}")
    raise unknown(kind, str(name_or_path), shipped)


def read_yaml(path: Path, *, logged: bool = False) -> dict[str, Any]:
    """Read a file of keys. If a trainer `logged` it, its Python tags are ignored, never run."""
    most_mib = _MOST_MIB_LOGGED if logged else _MOST_MIB
    with path.open("rb") as file:
        text = file.read(most_mib * 2**20 + 1)
    if len(text) > most_mib * 2**20:
        raise WqError(f"it is larger than {most_mib} MiB")
    document = parse_yaml(text, logged=logged)
    if not isinstance(document, dict):
        raise WqError("expected `key: value` lines")
    return document


def validate[T: Config](model: type[T], data: Mapping[str, Any]) -> T:
    """Build `model`, where a key left empty counts as not given."""
    try:
        return model.model_validate({key: v for key, v in data.items() if v is not None})
    except ValidationError as error:
        # A misspelt key also shows up as a missing one, and the spelling is the cause.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    path = [str(part) for part in problem["loc"]]
    if problem["type"] == "extra_forbidden":
        *section, key = path
        raise WqError(": ".join([*section, str(unknown("key", key, _keys_at(model, section)))]))
    message = problem["msg"].removeprefix("Value error, ")
    got = "" if isinstance(problem["input"], dict) else f", got {problem['input']!r}"
    got = got if len(got) < _MOST_CHARACTERS_QUOTED else f"{got[:_MOST_CHARACTERS_QUOTED]}..."
    raise WqError(f"{'.'.join(path)}: {message[0].lower()}{message[1:]}{got}".removeprefix(": "))


def _keys_at(model: type[BaseModel], path: list[str]) -> list[str]:
    """Return the keys of the section at `path`, which also holds users' names and list indices."""
    sections = [model]
    for part in path:
        fields = [each.model_fields[part] for each in sections if part in each.model_fields]
        sections = [each for field in fields for each in _sections(field.annotation)] or sections
    return [key for each in sections for key in each.model_fields]


def _sections(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [each for inner in get_args(annotation) for each in _sections(inner)]

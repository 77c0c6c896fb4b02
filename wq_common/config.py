"""Reading users' YAML into pydantic models, with errors that name the key."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from wq_common.errors import WqError, unknown

_MOST_BYTES = 2**20
_MOST_VALUES = 100_000


class Config(BaseModel):
    """A section of a user's file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def find_file(kind: str, name_or_path: str | Path, built_in: Path) -> Path:
    """Return the built-in file of this name, or else the user's."""
    shipped = {path.stem: path for path in sorted(built_in.glob("*.yaml"))}
    path = shipped.get(str(name_or_path), Path(name_or_path))
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise WqError(f"there is no {kind} file {path}")
    raise unknown(kind, str(name_or_path), shipped)


def parse_yaml(text: str | bytes) -> Any:
    """Parse YAML 1.2, where `1e-3` is a number and a repeated key is an error."""
    try:
        value = YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark
        raise WqError(f"line {mark.line + 1}, column {mark.column + 1}: {error.problem}") from None
    except (YAMLError, RecursionError, ValueError) as error:
        raise WqError(" ".join(str(error).split())) from None
    # Aliases can make a short file endless.
    pending, count = [value], 0
    while pending:
        item, count = pending.pop(), count + 1
        if count + len(pending) > _MOST_VALUES:
            raise WqError(f"it holds more than {_MOST_VALUES:,} values")
        if isinstance(item, dict | list):
            pending += item.values() if isinstance(item, dict) else item
    return value


def read_yaml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MOST_BYTES:
        raise WqError("it is larger than 1 MiB")
    document = parse_yaml(path.read_bytes())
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
        raise WqError(": ".join([*path[:-1], str(unknown("key", path[-1], _field_names(model)))]))
    message = problem["msg"].removeprefix("Value error, ")
    got = "" if isinstance(problem["input"], dict) else f", got {problem['input']!r}"
    raise WqError(f"{'.'.join(path)}: {message[0].lower()}{message[1:]}{got}".removeprefix(": "))


def _field_names(annotation: Any) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        return [*fields, *(name for f in fields.values() for name in _field_names(f.annotation))]
    return [name for inner in get_args(annotation) for name in _field_names(inner)]

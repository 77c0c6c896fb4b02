"""`extends`: a task file laid over others."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from wq_common.config import read_yaml
from wq_common.errors import WqError, blaming, unknown
from wq_tasks.plugins import named_files

_MOST_FILES = 32


def extended(document: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Return a file that lies in `folder` with all that it extends, and with whole paths."""
    read: list[Path] = []

    def whole(document: dict[str, Any], folder: Path, chain: list[Path]) -> dict[str, Any]:
        below: dict[str, Any] = {}
        bases = document.pop("extends", None) or []
        for name in bases if isinstance(bases, list) else [bases]:
            read.append(path := _find(str(name), folder))
            if path in chain:
                raise WqError(f"{path.name} extends itself")
            if len(read) > _MOST_FILES:
                raise WqError(f"it extends more than {_MOST_FILES} files")
            with blaming(path):
                base = whole(read_yaml(path), path.parent, [*chain, path])
            below = _merged(below, base | {"name": None})
        return dict(_merged(below, _anchored(document, folder)))

    return whole(deepcopy(dict(document)), folder, [])


def _beside(folder: Path, name: str) -> Path:
    """Return the path that a file in `folder` means by `name`."""
    return folder / Path(name.replace("\\", "/")).expanduser()


def _find(name: str, folder: Path) -> Path:
    if (path := _beside(folder, name)).is_file():
        return path.resolve()
    if name in (tasks := named_files("tasks")):
        return tasks[name]
    if path.suffix.lower() in (".yaml", ".yml"):
        raise WqError(f"extends: there is no task file {path}")
    raise unknown("task to extend", name, tasks)


def _anchored(document: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Keep a file's paths pointing where they do. An encoder's bare name is no path."""
    match document:
        case {"robot": {"model": str(model)}}:
            document["robot"]["model"] = str(_beside(folder, model))
    match document:
        case {"policy": {"encoders": dict(encoders)}}:
            for entry in encoders.values():
                if isinstance(entry, dict) and {"/", "\\"} & set(str(entry.get("file"))):
                    entry["file"] = str(_beside(folder, entry["file"]))
    return document


def _merged(below: Any, above: Any) -> Any:
    """Sections merge key by key, and an empty value takes a key away. All else replaces."""
    if not isinstance(below, dict):
        return above
    if not isinstance(above, dict):
        # A bare weight or default leaves the rest of its entry.
        bare = below.keys() & {"weight", "default"}
        return below | dict.fromkeys(bare, above) if bare else above
    # A term that is swapped for another does not hand on its parameters.
    if "term" in above and above["term"] != below.get("term"):
        below = {key: value for key, value in below.items() if key == "weight"}
    both = below | {key: _merged(below.get(key), value) for key, value in above.items()}
    return {key: value for key, value in both.items() if above.get(key, True) is not None}

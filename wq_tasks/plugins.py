"""Folders of task files, suites and sweeps: each robot's in the catalog, and those of plugins."""

from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Literal

from wq_common.errors import WqError

PLUGIN_GROUP = "wq_lab.plugins"
CATALOG = Path(__file__).with_name("catalog")

_FOLDERS = sorted(path for path in CATALOG.glob("[!_]*") if path.is_dir())


def register_folder(folder: str | Path) -> None:
    """Make the files in a folder's `tasks/`, `suites/` and `sweeps/` known by their names."""
    folder = Path(folder).resolve()
    if not folder.is_dir():
        raise WqError(f"there is no folder {folder}")
    if folder not in _FOLDERS:
        _FOLDERS.append(folder)


def named_files(
    kind: Literal["tasks", "suites", "sweeps"], *, plugins: bool = True
) -> dict[str, Path]:
    """Return every folder's files of a kind by name, once installed `plugins` have added theirs."""
    if plugins:
        load_plugins()
    found: dict[str, Path] = {}
    for path in (path for folder in _FOLDERS for path in sorted(folder.glob(f"{kind}/*.yaml"))):
        if found.setdefault(path.stem, path) != path:
            raise WqError(f"{path} has the name of {found[path.stem]}; give it another")
    return found


@cache
def load_plugins() -> None:
    """Import the installed packages that register terms, tasks or folders."""
    for plugin in entry_points(group=PLUGIN_GROUP):
        try:
            plugin.load()
        except Exception as error:
            raise WqError(f"the plugin {plugin.value} failed to load: {error!r}") from error

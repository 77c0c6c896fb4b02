"""The policy files that a path stands for. What may hold one but cannot be read is named."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wq_common.errors import WqError
from wq_common.files import on_disk, or_shipped
from wq_results.store.run import MANIFEST, Run

# In the order a folder is read, so a policy saved in several formats is named after its ONNX file.
SUFFIXES = (".onnx", ".npz", ".pt", ".pth", ".jit")
# What every export keeps its test vectors in.
VECTORS = "vectors.npz"


class Found(NamedTuple):
    """A file to read, or a place with the `fault` that keeps it from being read.

    A run's winner is named after `path`, which need not exist, and read from the copy `kept`.
    """

    path: Path
    fault: str = ""
    kept: Path | None = None


def policy_files(path: Path) -> list[Found]:
    nothing = Found(path, f"the folder holds no policy files ({', '.join(SUFFIXES)})")
    return list(_search(or_shipped(path), (), set())) or [nothing]


def _search(path: Path, above: tuple[Path, ...], seen: set[Path]) -> Iterator[Found]:
    """`above` are the real folders through which the search came to `path`."""
    try:
        if not path.is_dir():
            if not above or (path.suffix.lower() in SUFFIXES and path.name != VECTORS):
                yield Found(path)
            elif path.is_symlink() and not path.exists():
                yield Found(path, f"it is a link to {path.readlink()}, which leads nowhere")
            return
        real = path.resolve()
        # A link upwards leads round in a circle, and out to all that lies beside what was given.
        if real in seen or any(folder.is_relative_to(real) for folder in above):
            return
        seen.add(real)
        if (path / MANIFEST).is_file():
            yield from _winner(Run(path), given=not above)
            return
        # Hidden entries include the `._` files that macOS leaves beside every other.
        entries = sorted((e for e in path.iterdir() if not e.name.startswith(".")), key=_turn)
    except OSError as error:
        yield Found(path, error.strerror or str(error))
        return
    for entry in entries:
        yield from _search(entry, (*above, real), seen)


def _turn(entry: Path) -> tuple[int, bool, str]:
    """Files come first, and a folder before any link to it."""
    suffix = entry.suffix.lower()
    place = SUFFIXES.index(suffix) if suffix in SUFFIXES else len(SUFFIXES)
    return place, suffix not in SUFFIXES and entry.is_symlink(), entry.name


def _winner(run: Run, *, given: bool) -> Iterator[Found]:
    from wq_results.ranking.winner import (
        find_winner,  # Slow to import, and most folders hold no run.
    )

    exported = on_disk(run.winner)
    try:
        # An evaluation holds only copies, and may be the very one that is being written.
        if given or run.identity().get("kind") != "evaluation":
            winner = find_winner(run)
            yield Found(exported, kept=on_disk(winner.run.policy_file(winner.policy_id)))
    except WqError as error:
        yield Found(exported) if exported.is_file() else Found(on_disk(run.root), str(error))

"""Places on a disk or in a bucket, writes that are never seen half done, and content hashes."""

import os
import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from wq_common.errors import StorageError, WqError
from wq_onboard.common import digest as digest

if TYPE_CHECKING:
    from wq_common.buckets import BucketPath

type Location = Path | BucketPath
# A location as a user may name it.
type Where = str | os.PathLike[str] | BucketPath

# `Path` turns a URI's two slashes into one.
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+]+):/")


def locate(where: Where) -> Location:
    """Return the place that a path or an `s3://` URI names."""
    if not isinstance(where, str | os.PathLike):
        return where
    scheme = _SCHEME.match(os.fspath(where))
    if scheme is None:
        return Path(where)
    if scheme[1].lower() != "s3":
        raise WqError(f"{scheme[1]}:// is not supported; give a folder or an s3:// URI")
    from wq_common.buckets import BucketPath

    return BucketPath.from_uri(os.fspath(where))


def on_disk(file: Location, known_as: Location | None = None) -> Path:
    """Return the file itself, or a fresh copy in the cache, for a reader that needs a real one.

    The copy's path ends as the file's does, or as that of `known_as` in the same bucket.
    """
    if isinstance(file, Path):
        return file
    copy = cache_folder() / "buckets" / digest(file.options) / getattr(known_as, "path", file.path)
    try:
        write_atomically(copy, file.read_bytes())
    except FileNotFoundError:
        raise WqError(f"there is no file {file}") from None
    return copy


def write_atomically(path: Location, data: bytes, allow: Callable[[], None] = lambda: None) -> None:
    """Write `path` whole or not at all, creating its folder. `allow` raises to forbid a try."""
    if not isinstance(path, Path):
        path.write_bytes(data, allow)
        return
    allow()
    # Polars reads every file in a dataset folder, so the partial file waits beside the folder.
    scratch = path.parent.parent if path.suffix == ".parquet" else path.parent
    partial = scratch / f".{uuid.uuid4().hex}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def cache_folder() -> Path:
    """Return the folder for files that can be made again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wq-lab"


def or_shipped(path: Path) -> Path:
    """Return `path`, unless the user has none and it names what we ship in `pretrained/`."""
    if path.parts[:1] != ("pretrained",) or os.path.lexists(path):
        return path
    # A wheel keeps the folder under a name of our own. A clone has it as it is.
    top, inside = Path(__file__).parents[1], path.parts[1:]
    places = (top.joinpath(folder, *inside) for folder in ("wq_pretrained", "pretrained"))
    return next(filter(Path.exists, places), path)

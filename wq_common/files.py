"""Writes that readers never see half done, and names derived from content."""

import hashlib
import json
import os
import uuid
from pathlib import Path


def write_atomically(path: Path, data: bytes) -> None:
    """Write `path` whole or not at all, creating its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Polars reads every file in a dataset folder, so the partial file waits beside the folder.
    scratch = path.parent.parent if path.suffix == ".parquet" else path.parent
    partial = scratch / f".{uuid.uuid4().hex}.partial"
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def cache_folder() -> Path:
    """Return the folder for files that can be made again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wq-lab"


def digest(*parts: object) -> str:
    """Return 16 hex digits that identify `parts`: bytes, or anything JSON can hold."""
    total = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        total.update(hashlib.sha256(data).digest())
    return total.hexdigest()[:16]

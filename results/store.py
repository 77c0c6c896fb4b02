"""A run folder: its manifest and its Parquet datasets.

Parts have names derived from their content and appear by atomic rename, so repeating a write
never doubles a row and a reader never meets half a file.
"""

import json
import os
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import pyarrow as pa
import pyarrow.parquet as pq

from results.lock import require_lease, sole_writer
from results.schema import FORMAT_VERSION, SCHEMAS
from wq_common.errors import StorageError, WqError
from wq_common.files import Location, Where, locate, write_atomically

type Dataset = Literal["episodes", "policies", "trials"]
type Note = Literal["command", "progress"]

MANIFEST = "run.json"
NOTE_PERIOD_S = 5
_RAY_JOB_FOLDER = "/runtime_resources/working_dir_files/"
_VERSION_KEY = "wq_format_version"
_REQUESTS_AT_ONCE = 16


@dataclass(frozen=True)
class Run:
    """One run folder, on a disk or in a bucket. `open` and `claim` give it an absolute path."""

    root: Location
    lease: Location | None = field(default=None, compare=False)

    @classmethod
    def open(cls, folder: Where) -> Self:
        """Open an existing run for reading."""
        run = cls(locate(folder).resolve())
        run.identity()
        return run

    @classmethod
    @contextmanager
    def claim(cls, folder: Where, identity: Mapping[str, Any]) -> Iterator[Self]:
        """Hold `folder` for writing. It must be new, empty, or a run with this same identity."""
        run = cls(locate(folder).resolve())
        run.require_vacant_or_same(identity)
        with sole_writer(run.root) as lease:
            run.require_vacant_or_same(identity)
            manifest = {"format_version": FORMAT_VERSION, "identity": identity}
            write_atomically(run.root / MANIFEST, json.dumps(manifest, indent=2).encode())
            held, process = cls(run.root, lease), {"host": socket.gethostname(), "pid": os.getpid()}
            held.write_note("command", **process)
            try:
                yield held
            except Exception as error:
                if not isinstance(error, StorageError):
                    held.write_note("command", **process, ending="failed", error=str(error))
                raise
            held.write_note("command", **process, ending="finished")

    def require_vacant_or_same(self, identity: Mapping[str, Any]) -> None:
        """Refuse a folder that holds anything but a run with this identity."""
        if _RAY_JOB_FOLDER in str(self.root):
            raise WqError("Ray deletes a job's working folder when it ends; give an absolute --out")
        if (self.root / MANIFEST).is_file():
            if change := _first_difference(self.identity(), json.loads(json.dumps(identity))):
                raise WqError(f"{self.root} holds a different run ({change}); choose another --out")
        elif self.root.is_file() or any(self.root.glob("[!.]*")):
            raise WqError(f"{self.root} is in use and is not a wq-lab run; choose another --out")
        elif package := _source_package(self.root):
            raise WqError(f"{self.root} is inside the source package {package}; try --out runs/...")

    def require_held(self) -> None:
        """Refuse to write from a node that lacks the folder, or after losing it to another."""
        if self.lease is not None:
            require_lease(self.lease)

    @property
    def winner(self) -> Location:
        """The winner's ONNX file. Its other exports lie beside it."""
        return self.root / "best" / "policy.onnx"

    def onnx_file(self, policy_id: str) -> Location:
        """Return where the run keeps its copy of a judged policy."""
        return self.root / "onnx" / f"{policy_id}.onnx"

    def identity(self) -> dict[str, Any]:
        """Return what the run was started with."""
        try:
            manifest = json.loads((self.root / MANIFEST).read_bytes())
            version, identity = manifest["format_version"], dict(manifest["identity"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise WqError(f"{self.root} is not a wq-lab run: no readable {MANIFEST}") from error
        if version != FORMAT_VERSION:
            raise WqError(f"{self.root} has format {version}; upgrade wq-lab to read it")
        return identity

    def write_note(self, name: Note, **values: Any) -> None:
        """Leave word for `wq status`. No result depends on a note."""
        self.require_held()
        note = {"format_version": FORMAT_VERSION, "written_at": time.time(), **values}
        write_atomically(self.root / "status" / f"{name}.json", json.dumps(note).encode())

    def note(self, name: Note) -> dict[str, Any]:
        """Return a note, which is empty if none can be read."""
        try:
            return dict(json.loads((self.root / "status" / f"{name}.json").read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return {}

    def write(self, dataset: Dataset, part: str, columns: Mapping[str, Any]) -> None:
        """Write one part. Schema columns left out are null; others follow, with inferred types."""
        schema = SCHEMAS[dataset]
        rows = len(next(iter(columns.values())))
        known = {f.name: pa.array(columns.get(f.name, [None] * rows), f.type) for f in schema}
        extra = {name: pa.array(values) for name, values in columns.items() if name not in known}
        table = pa.table(known | extra, metadata={_VERSION_KEY: str(FORMAT_VERSION)})
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="zstd")
        self.require_held()
        write_atomically(self.root / dataset / f"{part}.parquet", sink.getvalue().to_pybytes())

    def write_row(self, dataset: Dataset, part: str, row: Mapping[str, Any]) -> None:
        self.write(dataset, part, {name: [value] for name, value in row.items()})

    def parts(self, dataset: Dataset, policy_id: str = "") -> list[Location]:
        """List a dataset's files. Episode and policy parts start with their policy's id."""
        found: list[Location] = [*(self.root / dataset).glob(f"{policy_id}*.parquet")]
        return sorted(found, key=lambda part: part.name)

    def read(
        self, dataset: Dataset, columns: Sequence[str] | None = None, policy_id: str = ""
    ) -> pa.Table:
        """Read a dataset, or one policy's share of it, into memory."""
        if tables := read_parts(self.parts(dataset, policy_id), columns):
            return pa.concat_tables(tables, promote_options="default")
        empty = SCHEMAS[dataset].empty_table()
        return empty if columns is None else empty.select(columns)


def read_parts(paths: Sequence[Location], columns: Sequence[str] | None = None) -> list[pa.Table]:
    """Read parts in order. A bucket's are fetched side by side, since each is mostly waiting."""
    if all(isinstance(path, Path) for path in paths):
        return [read_part(path, columns) for path in paths]
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(lambda path: read_part(path, columns), paths))


def read_part(path: Location, columns: Sequence[str] | None = None) -> pa.Table:
    """Read one Parquet part, naming the file if it is damaged."""
    try:
        source = path if isinstance(path, Path) else pa.BufferReader(path.read_bytes())
        with pq.ParquetFile(source) as file:
            return file.read(columns, use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise WqError(f"cannot read {path}: {error}") from error


def _source_package(folder: Location) -> Path | None:
    """Return the package of ours that holds this folder. `results/` is an easy slip."""
    around = [folder, *folder.parents] if isinstance(folder, Path) else []
    packages = (each for each in around if (each / "__init__.py").is_file())
    return next((each for each in packages if (each.parent / "wq_common").is_dir()), None)


def _first_difference(stored: Any, wanted: Any, path: str = "") -> str | None:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        changes = (
            _first_difference(stored.get(key), wanted.get(key), f"{path}.{key}".lstrip("."))
            for key in stored | wanted
        )
        return next(filter(None, changes), None)
    return None if stored == wanted else f"{path} is {stored!r} there, {wanted!r} here"

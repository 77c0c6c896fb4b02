"""A run folder: its manifest and its Parquet datasets.

Parts have names derived from their content and appear by atomic rename, so repeating a write
never doubles a row and a reader never meets half a file.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from results.schema import FORMAT_VERSION, SCHEMAS
from wq_common.errors import WqError
from wq_common.files import write_atomically

type Dataset = Literal["episodes", "policies", "trials"]

MANIFEST = "run.json"
_RAY_JOB_FOLDER = "/runtime_resources/working_dir_files/"
_VERSION_KEY = "wq_format_version"


@dataclass(frozen=True)
class Run:
    """One run folder. `open` and `claim` give it an absolute path."""

    root: Path

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """Open an existing run for reading."""
        run = cls(Path(folder).resolve())
        run.identity()
        return run

    @classmethod
    @contextmanager
    def claim(cls, folder: str | Path, identity: Mapping[str, Any]) -> Iterator[Self]:
        """Hold `folder` for writing. It must be new, empty, or a run with this same identity."""
        run = cls(Path(folder).resolve())
        run.require_vacant_or_same(identity)
        lock = FileLock(run.root / ".lock", blocking=False)
        try:
            run.root.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise WqError(f"another command is writing to {run.root}") from None
        except OSError as error:
            raise WqError(f"cannot write to {run.root}: {error.strerror}") from error
        try:
            run.require_vacant_or_same(identity)
            manifest = {"format_version": FORMAT_VERSION, "identity": identity}
            write_atomically(run.root / MANIFEST, json.dumps(manifest, indent=2).encode())
            yield run
        finally:
            lock.release()

    def require_vacant_or_same(self, identity: Mapping[str, Any]) -> None:
        """Refuse a folder that holds anything but a run with this identity."""
        if _RAY_JOB_FOLDER in self.root.as_posix():
            raise WqError("Ray deletes a job's working folder when it ends; give an absolute --out")
        if (self.root / MANIFEST).exists():
            if change := _first_difference(self.identity(), json.loads(json.dumps(identity))):
                raise WqError(f"{self.root} holds a different run ({change}); choose another --out")
        elif self.root.is_file() or any(self.root.glob("[!.]*")):
            raise WqError(f"{self.root} is in use and is not a wq-lab run; choose another --out")

    @property
    def winner(self) -> Path:
        """The winner's ONNX file. Its other exports lie beside it."""
        return self.root / "best" / "policy.onnx"

    def onnx_file(self, policy_id: str) -> Path:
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

    def write(self, dataset: Dataset, part: str, columns: Mapping[str, Any]) -> None:
        """Write one part. Schema columns left out are null; others follow, with inferred types."""
        schema = SCHEMAS[dataset]
        rows = len(next(iter(columns.values())))
        known = {f.name: pa.array(columns.get(f.name, [None] * rows), f.type) for f in schema}
        extra = {name: pa.array(values) for name, values in columns.items() if name not in known}
        table = pa.table(known | extra, metadata={_VERSION_KEY: str(FORMAT_VERSION)})
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="zstd")
        write_atomically(self.root / dataset / f"{part}.parquet", sink.getvalue().to_pybytes())

    def write_row(self, dataset: Dataset, part: str, row: Mapping[str, Any]) -> None:
        self.write(dataset, part, {name: [value] for name, value in row.items()})

    def parts(self, dataset: Dataset, policy_id: str = "") -> list[Path]:
        """List a dataset's files. Episode and policy parts start with their policy's id."""
        return sorted((self.root / dataset).glob(f"{policy_id}*.parquet"))

    def read(
        self, dataset: Dataset, columns: Sequence[str] | None = None, policy_id: str = ""
    ) -> pa.Table:
        """Read a dataset, or one policy's share of it, into memory."""
        tables = [read_part(path, columns) for path in self.parts(dataset, policy_id)]
        if tables:
            return pa.concat_tables(tables, promote_options="default")
        empty = SCHEMAS[dataset].empty_table()
        return empty if columns is None else empty.select(columns)


def read_part(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    """Read one Parquet part, naming the file if it is damaged."""
    try:
        with pq.ParquetFile(path) as file:
            return file.read(columns, use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise WqError(f"cannot read {path}: {error}") from error


def _first_difference(stored: Any, wanted: Any, path: str = "") -> str | None:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        changes = (
            _first_difference(stored.get(key), wanted.get(key), f"{path}.{key}".lstrip("."))
            for key in stored | wanted
        )
        return next(filter(None, changes), None)
    return None if stored == wanted else f"{path} is {stored!r} there, {wanted!r} here"

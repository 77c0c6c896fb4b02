"""A run folder: its manifest and its Parquet datasets.

Parts have names derived from their content and appear by atomic rename, so repeating a write
never doubles a row and a reader never meets half a file. Every page has a checksum.
"""

import json
import os
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import pyarrow as pa
import pyarrow.parquet as pq

from wq_common.errors import StorageError, WqError
from wq_common.files import Location, Where, locate, write_atomically
from wq_common.legend import Legend
from wq_common.text import storable
from wq_results.store.lock import require_lease, sole_writer
from wq_results.store.schema import FORMAT_VERSION, REQUIRED_COLUMNS, SCHEMAS, Dataset

type Note = Literal["command", "progress", "played"]
type Row = dict[str, Any]

MANIFEST = "run.json"
NOTE_PERIOD_S = 5
HOW_TO_REPAIR = "give its command again to repair it"
_LEGEND = "legend.json"
_RAY_JOB_FOLDER = "/runtime_resources/working_dir_files/"
_VERSION_KEY = "wq_format_version"
_REQUESTS_AT_ONCE = 16


class DamagedPartError(WqError):
    """A part is gone, or is not as it was written."""

    def __init__(self, part: Location, cause: str) -> None:
        super().__init__(part, cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"the run is damaged: {self.args[0]} {self.cause}; {HOW_TO_REPAIR}"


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
            parts = {dataset: [part.name for part in run.parts(dataset)] for dataset in SCHEMAS}
            held.write_note("command", **process, ending="finished", parts=parts)

    def require_vacant_or_same(self, identity: Mapping[str, Any]) -> None:
        """Refuse a folder that holds anything but a run with this identity."""
        require_lasting(self.root)
        require_outside_datasets(self.root)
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
        """Where a sweep that has ended exports its winner. The other formats lie beside it."""
        return self.root / "best" / "policy.onnx"

    def onnx_file(self, policy_id: str) -> Location:
        """Return where the run keeps its copy of a judged policy."""
        return self.root / "onnx" / f"{policy_id}.onnx"

    def policy_file(self, policy_id: str) -> Location:
        """Return the run's copy of a judged policy, or else the file that it may have come from."""
        rows = self.read("policies", ["source"], policy_id).to_pylist()
        sources = [Path(row["source"]) for row in rows if row["source"]]
        files: list[Location] = [self.onnx_file(policy_id), self.winner, *sources]
        if found := next((file for file in files if file.is_file()), None):
            return found
        raise WqError(f"{(sources or files)[0]} is gone, and {self.root} has no copy of it")

    def policy_name(self, policy_id: str) -> str | None:
        """Return the name that a policy is stored under, if it is stored."""
        parts = self.parts("policies", policy_id) or self.parts("episodes", policy_id)
        return read_part(parts[0], ["policy_name"])[0][0].as_py() if parts else None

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

    def write_legend(self, legend: Legend) -> None:
        self._store(self.root / _LEGEND, legend.to_json().encode())

    def legend(self) -> Legend | None:
        """Return what the run's metrics mean, which release 0.3.1 and earlier did not store."""
        try:
            return Legend.from_json((self.root / _LEGEND).read_bytes())
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DamagedPartError(self.root / _LEGEND, "cannot be read") from error

    def write_note(self, name: Note, **values: Any) -> None:
        """Leave word for `wq status`, and for finding lost parts. No result depends on a note."""
        note = {"format_version": FORMAT_VERSION, "written_at": time.time(), **values}
        self._store(self.root / "status" / f"{name}.json", json.dumps(note).encode())

    def note(self, name: Note) -> dict[str, Any]:
        """Return a note, which is empty if none can be read."""
        try:
            return dict(json.loads((self.root / "status" / f"{name}.json").read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return {}

    def write(self, dataset: Dataset, part: str, columns: Mapping[str, Any]) -> None:
        self.write_table(self.part(dataset, part), as_table(dataset, columns))

    def write_table(self, part: Location, table: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="zstd", write_page_checksum=True)
        self._store(part, sink.getvalue().to_pybytes())

    def write_row(self, dataset: Dataset, part: str, row: Mapping[str, Any]) -> None:
        self.write(dataset, part, {name: [value] for name, value in row.items()})

    def amend(self, dataset: Dataset, policy_id: str, **values: Any) -> None:
        """Give these columns one value in all of a policy's rows."""
        for part in self.parts(dataset, policy_id):
            table = read_part(part)
            for name, value in values.items():
                column = _column([value] * len(table), SCHEMAS[dataset].field(name).type)
                table = table.set_column(table.column_names.index(name), name, column)
            self.write_table(part, table)

    def part(self, dataset: Dataset, name: str) -> Location:
        return self.root / dataset / f"{name}.parquet"

    def parts(self, dataset: Dataset, policy_id: str = "") -> list[Location]:
        """List a dataset's files. Episode and policy parts start with their policy's id."""
        found: list[Location] = [*(self.root / dataset).glob(f"{policy_id}*.parquet")]
        # macOS leaves a hidden `._NAME` beside each file that it copies.
        return sorted((part for part in found if part.name[0] != "."), key=lambda part: part.name)

    def read(
        self, dataset: Dataset, columns: Sequence[str] | None = None, policy_id: str = ""
    ) -> pa.Table:
        """Read a dataset, or one policy's share of it, into memory."""
        if tables := read_parts(self.parts(dataset, policy_id), columns):
            return pa.concat_tables(tables, promote_options="default")
        empty = SCHEMAS[dataset].empty_table()
        if columns is None:
            return empty
        # A metric's column is in no schema.
        return pa.table({c: empty[c] if c in empty.column_names else pa.nulls(0) for c in columns})

    def _store(self, path: Location, data: bytes) -> None:
        write_atomically(path, data, self.require_held)


def as_table(dataset: Dataset, columns: Mapping[str, Any]) -> pa.Table:
    """Schema columns left out are null. Others follow, with inferred types."""
    rows = len(next(iter(columns.values())))
    known = {f.name: _column(columns.get(f.name, [None] * rows), f.type) for f in SCHEMAS[dataset]}
    extra = {name: _column(values) for name, values in columns.items() if name not in known}
    return pa.table(known | extra, metadata={_VERSION_KEY: str(FORMAT_VERSION)})


def owner_of(part: Location) -> str:
    """Return the id of the policy that a part belongs to, or else of the trial."""
    return part.stem.rsplit("-", 1)[0] if part.parent.name == "episodes" else part.stem


def map_parts[T](read: Callable[[Location], T], parts: Sequence[Location]) -> list[T]:
    """Read parts in order. A bucket's are fetched side by side, since each is mostly waiting."""
    if all(isinstance(part, Path) for part in parts):
        return list(map(read, parts))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(read, parts))


def read_parts(paths: Sequence[Location], columns: Sequence[str] | None = None) -> list[pa.Table]:
    return map_parts(lambda path: read_part(path, columns), paths)


def read_part(path: Location, columns: Sequence[str] | None = None) -> pa.Table:
    """Read one Parquet part, against its checksums if it has any."""
    with _opened(path) as file:
        table = file.read(columns, use_threads=False)
        if len(table) != file.metadata.num_rows:
            raise ValueError("it has lost rows")
        return table


def count_rows(path: Location) -> int:
    with _opened(path) as file:
        return int(file.metadata.num_rows)


def require_lasting(path: Location, option: str = "--out") -> None:
    if _RAY_JOB_FOLDER in str(path):
        raise WqError(f"Ray deletes a job's working folder when it ends; give an absolute {option}")


def require_outside_datasets(path: Location) -> None:
    """Refuse an output inside a dataset, where other tools would take it for a part."""
    folder = path.resolve().parent
    if folder.name in SCHEMAS and (folder.parent / MANIFEST).is_file():
        raise WqError(f"{path} is inside a run's {folder.name}; choose another --out")


@contextmanager
def _opened(path: Location) -> Iterator[pq.ParquetFile]:
    # Read here, since Arrow takes only UTF-8 paths, and would not tell a bad disk from a bad file.
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise DamagedPartError(path, "is missing") from None
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror}") from error
    try:
        with pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True) as file:
            # The footer has no checksum.
            if lost := REQUIRED_COLUMNS[path.parent.name] - {*file.schema_arrow.names}:
                raise ValueError(f"it has no column {min(lost)}")
            yield file
    except (pa.ArrowException, OSError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise DamagedPartError(path, f"cannot be read ({cause})") from error


def _column(values: Any, kind: pa.DataType | None = None) -> pa.Array:
    if isinstance(values, list):
        values = [storable(value) if isinstance(value, str) else value for value in values]
    return values if isinstance(values, pa.ChunkedArray) else pa.array(values, kind)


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

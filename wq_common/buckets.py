"""A file or folder in an S3 bucket, with as much of `pathlib.Path` as a run folder needs."""

import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import PurePosixPath
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode

import pyarrow as pa
from pyarrow.fs import FileSelector, FileSystem, FileType

from wq_common.errors import StorageError, WqError, unknown

# Else the AWS client asks the cloud's metadata address for keys and a region. Every process that
# holds a bucket's path has imported this module, and no other has.
os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")

_PATIENCE_S = 300
_RETRY_PERIOD_S = 1
_OUTAGE = re.compile(
    r"NETWORK_CONNECTION|REQUEST_TIMEOUT|SLOW_DOWN|THROTTLING|SERVICE_UNAVAILABLE|INTERNAL_FAILURE"
    r"|HTTP status (429|50[0-4])"
)
_OPTIONS = ("endpoint_override", "scheme", "region", "tls_ca_file_path")


@dataclass(frozen=True, order=True)
class BucketPath:
    """`path` starts with the bucket. Keys are never held here: each process finds its own.

    `query` is the URI's as given. `options` adds what the environment said of the store's address,
    so that a worker on another node asks the same store.
    """

    path: PurePosixPath
    query: str = field(compare=False)
    options: str

    @classmethod
    def from_uri(cls, uri: str) -> Self:
        """Parse `s3://bucket/folder?option=value`, and refuse at once a bucket out of reach."""
        address, _, query = uri.partition(":")[2].lstrip("/").partition("?")
        if ":" in address.partition("/")[0] or "@" in address.partition("/")[0]:
            raise WqError(
                "an S3 URI starts with its bucket. Keys there would show in logs, so put them in "
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        path, given = PurePosixPath(address), dict(parse_qsl(query, keep_blank_values=True))
        if not path.parts or ".." in path.parts:
            raise WqError("an S3 URI reads s3://BUCKET/FOLDER")
        if strange := given.keys() - _OPTIONS:
            raise unknown("S3 option", min(strange), _OPTIONS)
        variable = os.environ.get
        options = {
            "endpoint_override": variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL"),
            "region": variable("AWS_REGION") or variable("AWS_DEFAULT_REGION"),
            # A small file then takes one request, not three.
            "allow_delayed_open": "true",
        } | given
        found = cls(path, query, urlencode({name: v for name, v in options.items() if v}))
        bucket = path.parts[0]
        if found._ask(lambda store: store.get_file_info(bucket), 0).type == FileType.NotFound:
            raise WqError(f"there is no bucket {bucket!r}")
        return found

    def __str__(self) -> str:
        return f"s3://{self.path}?{self.query}".removesuffix("?")

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=self.path / name)

    @property
    def parent(self) -> Self:
        return replace(self, path=self.path.parent)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def stem(self) -> str:
        return self.path.stem

    @property
    def suffix(self) -> str:
        return self.path.suffix

    def resolve(self) -> Self:
        return self

    def relative_to(self, folder: Any) -> PurePosixPath:
        return self.path.relative_to(folder.path)

    def is_file(self) -> bool:
        return bool(self._info().is_file)

    def glob(self, pattern: str) -> list[Self]:
        """List what matches `pattern` directly inside this folder."""
        selector = FileSelector(str(self.path), allow_not_found=True)
        names = (info.base_name for info in self._ask(lambda store: store.get_file_info(selector)))
        return [self / name for name in names if fnmatchcase(name, pattern)]

    def read_bytes(self) -> bytes:
        def read(store: FileSystem) -> bytes:
            with store.open_input_file(str(self.path)) as file:
                return bytes(file.read())

        # Arrow asks for the size and then for so many bytes, which cuts short a file that was
        # replaced in between.
        while len(data := self._ask(read)) != self._info().size:
            pass
        return data

    def write_bytes(self, data: bytes, allow: Callable[[], None] = lambda: None) -> None:
        """Write whole or not at all, as S3 always does.

        `allow` is asked before each try, since the right to write may end during an outage.
        """

        def write(store: FileSystem) -> None:
            allow()
            with store.open_output_stream(str(self.path), compression=None) as file:
                file.write(data)

        # Off the main thread, where Ctrl-C between opening and writing would store an empty file.
        with ThreadPoolExecutor(1) as thread:
            self._ask(lambda store: thread.submit(write, store).result())

    def unlink(self, missing_ok: bool = False) -> None:
        try:
            self._ask(lambda store: store.delete_file(str(self.path)))
        except FileNotFoundError:
            if not missing_ok:
                raise

    def modified_at(self) -> float | None:
        """Return when the file was written, by the store's clock, or None if it is not there."""
        info = self._info()
        return info.mtime_ns / 1e9 if info.is_file else None

    def _info(self) -> Any:
        return self._ask(lambda store: store.get_file_info(str(self.path)))

    def _ask[T](self, request: Callable[[FileSystem], T], patience_s: float = _PATIENCE_S) -> T:
        """Make a request, again and again while the store is away."""
        deadline = time.monotonic() + patience_s
        while True:
            try:
                return request(_store(self.path.parts[0], self.options))
            except FileNotFoundError:
                raise
            except (OSError, pa.ArrowException) as error:
                if not _OUTAGE.search(str(error)) or time.monotonic() > deadline:
                    raise StorageError(f"cannot use {self}: {error}") from None
            time.sleep(_RETRY_PERIOD_S)


@cache
def _store(bucket: str, options: str) -> FileSystem:
    return FileSystem.from_uri(f"s3://{bucket}?{options}")[0]

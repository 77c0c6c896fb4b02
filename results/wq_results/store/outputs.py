"""What commands write where users tell them to. Each replaces only an output of its own kind."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from wq_common.errors import WqError
from wq_common.files import Location, write_atomically
from wq_results.store.run import require_outside_datasets

_MOST_BYTES_READ = 2**28


@dataclass(frozen=True)
class Output:
    """A kind of file, known by the patterns that every one of them holds.

    A kind with no `marks` is never replaced, since users edit it.
    """

    name: str
    marks: tuple[bytes, ...] = ()

    def require_room(self, path: Location) -> None:
        """Refuse a place that holds anything else. Ask before the work, as `write` asks after."""
        require_outside_datasets(path)
        if isinstance(path, Path) and os.path.lexists(path):
            readable = path.is_file() and path.stat().st_size <= _MOST_BYTES_READ
        elif not (readable := path.is_file()):
            return
        if not (readable and self._is_mine(path.read_bytes())):
            what = f"is not a {self.name} from wq-lab" if self.marks else "may have been edited"
            raise WqError(f"{path} already exists, and {what}; choose another --out")

    def write(self, path: Location, data: bytes) -> None:
        self.require_room(path)
        write_atomically(path, data)

    def _is_mine(self, data: bytes) -> bool:
        marked = bool(self.marks) and all(re.search(mark, data, re.DOTALL) for mark in self.marks)
        # An empty file, as `mktemp` leaves, holds nothing to lose.
        return marked or not data


REPORT = Output("report", (rb"\A\s*<!doctype html>", rb": wq-lab report</title>"))
FIGURE = Output("figure", (rb"\A\x89PNG", rb"tEXtSoftware\0wq-lab"))
# An MP4 from FFmpeg whose track is 960 wide and 480 or 960 high, in 16.16 fixed point.
REPLAY = Output(
    "replay", (rb"\A.{4}ftyp", rb"Lavf", rb"tkhd.{76}\x03\xc0\0\0(\x01\xe0|\x03\xc0)\0\0")
)
TRACE = Output("trace", (rb"\APK", rb"format_version\.npy", rb"control_dt_s\.npy"))
DRAFT = Output("task file")

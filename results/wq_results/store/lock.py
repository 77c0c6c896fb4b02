"""One writer to a run folder at a time, and a way for others to see whether there is one.

The writer holds a lease: a file of its own under `.lease/`. Its workers write only while they see
that file. On a disk the system's lock keeps a second writer out, and ends with its process. A
bucket has no locks, so there the writer keeps up a heartbeat, and a lease without one may be taken
over. A lease is written only once: a renewal that came late would bring back one that was removed.
"""

import fcntl
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from wq_common.errors import StorageError, WqError
from wq_common.files import Location, write_atomically

if TYPE_CHECKING:
    from wq_common.buckets import BucketPath

_RENEW_S = 3
_LAPSE_S = 15
# `has_writer` holds the lock for an instant.
_LOCK_WAIT_S = 0.5


def sole_writer(root: Location) -> AbstractContextManager[Location]:
    """Hold the folder and give the lease, or raise if another command holds it."""
    name = uuid.uuid4().hex
    return _on_disk(root, name) if isinstance(root, Path) else _in_bucket(root, name)


def has_writer(root: Location) -> bool:
    if not isinstance(root, Path):
        renewals = [_last_sign(lease) or 0 for lease in (root / ".lease").glob("*")]
        return time.time() - max(renewals, default=0) < _LAPSE_S
    try:
        with (root / ".lock").open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def require_lease(lease: Location) -> None:
    if not lease.is_file():
        raise StorageError(
            f"{socket.gethostname()} may not write to {lease.parent.parent}: either this node does "
            "not share that folder, or another command has taken it over"
        )


@contextmanager
def _on_disk(root: Path, name: str) -> Iterator[Location]:
    with ExitStack() as stack:
        try:
            root.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(root / ".lock", timeout=_LOCK_WAIT_S))
        except Timeout:
            raise _taken(root) from None
        except OSError as error:
            raise StorageError(f"cannot write to {root}: {error.strerror}") from error
        lease = root / ".lease" / name
        for left_over in lease.parent.glob("*"):
            left_over.unlink()
        write_atomically(lease, b"")
        stack.callback(lease.unlink, missing_ok=True)
        yield lease


@contextmanager
def _in_bucket(root: "BucketPath", name: str) -> Iterator[Location]:
    lease, over = root / ".lease" / name, threading.Event()

    def renew() -> None:
        # If the store is lost for good, the next write says so.
        with suppress(StorageError):
            while not over.wait(_RENEW_S) and lease.is_file():
                _heartbeat(lease).write_bytes(b"alive")
        with suppress(StorageError):
            _remove(lease)

    # Each command writes before it looks, so of two that start together one must see the other.
    lease.write_bytes(b"held")
    renewer = threading.Thread(target=renew, name="wq-lease", daemon=True)
    renewer.start()
    try:
        _outlast([other for other in lease.parent.glob("*") if other != lease], root)
        require_lease(lease)
        yield lease
    finally:
        over.set()
        renewer.join(_LAPSE_S)


def _outlast(leases: "list[BucketPath]", root: Location) -> None:
    """Watch other leases until they lapse, and remove them. This compares no two clocks."""
    first = {lease: _last_sign(lease) for lease in leases}
    for _ in range(_LAPSE_S if leases else 0):
        time.sleep(1)
        if any(_last_sign(lease) not in (first[lease], None) for lease in leases):
            raise _taken(root)
    for lease in leases:
        _remove(lease)


def _heartbeat(lease: "BucketPath") -> "BucketPath":
    return lease.parent.parent / ".heartbeat" / lease.name


def _last_sign(lease: "BucketPath") -> float | None:
    """Return when a lease's writer was last heard of, or None if the lease is gone."""
    beat, granted = _heartbeat(lease).modified_at(), lease.modified_at()
    return granted and max(granted, beat or 0)


def _remove(lease: "BucketPath") -> None:
    for file in (lease, _heartbeat(lease)):
        file.unlink(missing_ok=True)


def _taken(root: Location) -> WqError:
    return WqError(f"another command is writing to {root}")

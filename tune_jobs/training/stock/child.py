"""A job in a process of its own, which may crash, hang or leave children without harm to ours."""

import faulthandler
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any

import psutil

from wq_common.errors import WqError

_TAIL_LINES, _TAIL_BYTES, _LINE_WIDTH = 6, 30_000, 200
# How `faulthandler` starts a stack, and how long it gets to write one.
_STACK, _DUMP_S = "Stack (most recent call first):", 0.5
# Waits for the parent's end of a pipe to close. A thread could not, in a process that hangs.
_WATCHDOG = 'read _; rm -rf "$TMPDIR"; kill -s KILL 0'

type Send = Callable[[Any], None]


class Child:
    """Runs `job(send)` in a project's folder. Each message arrives in `inbox`, after this child.

    An exception that ends the job is its last message, as a `WqError`.
    """

    def __init__(
        self, job: Callable[[Send], None], folder: str, inbox: SimpleQueue[tuple["Child", Any]]
    ) -> None:
        self.heard_at, self._is_listening = time.monotonic(), False
        self._scratch = tempfile.TemporaryDirectory(prefix="wq-trial-", ignore_cleanup_errors=True)
        self._log = Path(self._scratch.name) / "log"
        ours, theirs = Pipe()
        with theirs, self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-Pu", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                # On another node the project may be installed elsewhere.
                cwd=folder if Path(folder).is_dir() else None,
                env=os.environ | {"TMPDIR": self._scratch.name},
                start_new_session=True,
            )
        self._relay = Thread(target=self._talk, args=(ours, job, inbox), daemon=True)
        self._relay.start()

    def ending(self) -> str | None:
        """Return how the process ended, if it has. All that it sent is then in the inbox."""
        if (status := self._process.poll()) is None:
            return None
        self._relay.join(1)
        how = f"died of {signal.Signals(-status).name}" if status < 0 else f"exited with {status}"
        return f"its process {how}"

    def with_tail(self, text: str) -> str:
        """Add the end of the log, and where the process is, or was when it crashed."""
        if self._is_listening and self._process.poll() is None:
            self._process.send_signal(signal.SIGUSR1)
            time.sleep(_DUMP_S)
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - _TAIL_BYTES))
            printed, _, stack = log.read().decode(errors="replace").partition(_STACK)
        lines = printed.strip().splitlines()[-_TAIL_LINES:] + stack.splitlines()[1:_TAIL_LINES]
        shown = [line[:_LINE_WIDTH] for line in lines if line.strip()]
        return "\n  ".join([f"{text}. Its log ends:", *shown]) if shown else text

    def stop(self) -> None:
        """End the process and all that it started, which may have left its group."""
        family = []
        if self._process.poll() is None:
            family = psutil.Process(self._process.pid).children(recursive=True)
        # The watchdog keeps the group's number from being used again.
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        self._process.communicate()
        self._scratch.cleanup()

    def _talk(self, pipe: Connection, job: Any, inbox: SimpleQueue[tuple["Child", Any]]) -> None:
        with pipe, suppress(EOFError, OSError):
            self._is_listening = pipe.recv()
            pipe.send(job)
            while True:
                try:
                    message = pipe.recv()
                except ImportError as error:
                    message = WqError(f"{error}; a package that registers terms must be installed")
                self.heard_at = time.monotonic()
                inbox.put((self, message))


def _main() -> None:
    subprocess.Popen(["sh", "-c", _WATCHDOG])
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.path.insert(0, str(Path.cwd()))
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGUSR1, all_threads=False)
    pipe = Connection(int(sys.argv.pop()))
    pipe.send(True)
    try:
        pipe.recv()(pipe.send)
    except WqError as error:
        pipe.send(WqError(str(error)))
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        pipe.send(WqError(f"{type(error).__name__}: {error} ({place.filename}:{place.lineno})"))


if __name__ == "__main__":
    _main()

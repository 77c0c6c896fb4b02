"""Finds and ends a family of processes by a variable that they all inherit.

No process id is stored, so none can go stale and name a stranger.
"""

import os
import signal
import time
from contextlib import suppress

import psutil

from wq_common.errors import WqError

# It also tells a job that its cluster cannot grow.
_VARIABLE = "WQ_CLUSTER"
# How long processes get to end after each signal. Some of Ray's outstay the polite one.
_PATIENCE_S = {signal.SIGTERM: 3, signal.SIGKILL: 60}


def marking(mark: str) -> dict[str, str]:
    """Return the variables to start the family's first process with."""
    # Ray's workers would otherwise write their titles over their environment.
    return {_VARIABLE: mark, "SPT_NOENV": "1"}


def marked(mark: str) -> set[psutil.Process]:
    """Return this user's live processes with the mark, and their descendants, but not this one."""
    found = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.uids().real == os.getuid() and process.environ().get(_VARIABLE) == mark:
                found |= {process, *process.children(recursive=True)}
    return set(filter(_is_alive, found)) - {psutil.Process()}


def end_marked(mark: str) -> None:
    left, stop = marked(mark), signal.SIGTERM
    while left:
        for process in left:
            with suppress(psutil.Error):
                process.send_signal(stop)
        deadline = time.monotonic() + _PATIENCE_S[stop]
        while (left := set(filter(_is_alive, left))) and time.monotonic() < deadline:
            time.sleep(0.1)
        if left and stop == signal.SIGKILL:
            raise WqError(f"cannot end processes {sorted(process.pid for process in left)}")
        # A process may have started another as it ended.
        left, stop = left | marked(mark), signal.SIGKILL


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False

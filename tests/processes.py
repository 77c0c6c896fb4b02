"""Commands that run in the background, and the processes that belong to them."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

_AGENTS = ("ray::DashboardAgent", "ray::RuntimeEnvAgent")
_ENDED = []


def spaced_python(folder):
    """Return this Python, as if it had been installed in a folder with an awkward name."""
    link = folder / "the lab's env"
    if not link.is_symlink():
        link.symlink_to(sys.prefix)
    return link / "bin/python"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=240, period_s=0.1):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(period_s)
    return value


def marked_processes(mark):
    """Every process that inherited this mark in its environment."""
    found = []
    for process in psutil.process_iter(["environ", "status"]):
        if (process.info["environ"] or {}).get("WQ_TEST") == str(mark):
            found += [process] * (process.info["status"] != psutil.STATUS_ZOMBIE)
    return found


def titled(parent, text):
    """Return the workers under a process of ours that have this text in their title."""
    found = []
    for process in psutil.Process(parent).children(recursive=True):
        with suppress(psutil.Error):
            title = " ".join(process.cmdline())
            found += [process] * (title.startswith("ray::") and text in title)
    return found


class Command:
    def __init__(self, process, log):
        self.process, self._log = process, log

    @property
    def log(self):
        return self._log.read_text()

    def until(self, condition, period_s=0.5):
        """Wait for a condition, which must come true while the command runs."""

        def met():
            ended, value = self.process.poll() is not None, condition()
            assert value or not ended, self.log
            return value

        return wait_for(met, period_s=period_s)

    def stop(self, how):
        self.process.send_signal(how)
        assert self.process.wait(120) != 0, self.log


@contextmanager
def running(folder, *arguments, variables=None, prefix=()):
    """Start `wq`. Once it has ended, or been killed on the way out, it must leave no process."""
    log = folder / "log"
    with log.open("w") as file:
        process = subprocess.Popen(
            [*prefix, spaced_python(folder), "-m", "wq_lab", *map(str, arguments)],
            # Ray's workers would write their titles over the mark.
            env=os.environ | {"WQ_TEST": str(folder), "SPT_NOENV": "1"} | (variables or {}),
            stdout=file,
            stderr=file,
            # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        yield Command(process, log)
    finally:
        process.kill()
        process.wait()
        print(log.read_text())
    wait_for(lambda: all(map(_is_agent, marked_processes(folder))), seconds=90)
    _ENDED.append(folder)


def wait_for_agents():
    """When its head is killed, Ray's two agents try to tell it so, for 60 s that nothing can set.

    They hold nothing meanwhile, so they are waited for only after the last test.
    """
    wait_for(lambda: not any(map(marked_processes, _ENDED)), seconds=90)


def _is_agent(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline()).startswith(_AGENTS)
    return True

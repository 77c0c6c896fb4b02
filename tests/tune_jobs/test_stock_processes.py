"""A trial's process may crash, hang or leave children, and only that trial suffers."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from tests.processes import wait_for
from tune_jobs.training.messages import Checkpoint, Trial
from tune_jobs.training.stock.pack import StockPack

LAST = 5
STUBBORN = "trap '' TERM; sleep 600"


def misbehave(trial, send):
    if trial.id == "slow":
        print("compiling kernels")
        time.sleep(600)
    if trial.id == "silent":
        send(Checkpoint(trial.id, LAST, None, b"", ()))
    if trial.id == "parent":
        child = subprocess.Popen(["sh", "-c", STUBBORN])
        Path("pids").write_text(f"{os.getpid()} {child.pid}")
    send(1)
    send(2)
    if trial.id == "crashing":
        print("about to touch bad memory")
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.abort()
    if trial.id == "raising":
        raise KeyError("no such sensor")
    os.kill(os.getpid(), signal.SIGSTOP)


def pack_of(folder, *names, start_s=600, stall_s=600):
    pack = StockPack(misbehave, str(folder), LAST, start_s, stall_s)
    for name in names:
        pack.join(Trial(name, 0, {}))
    return pack


def reports_of(pack):
    reports = {}
    while pack.iterations:
        reports |= {report.trial_id: report for report in pack.iterate()}
    return reports


def started_family(folder):
    """Return a pack whose one trial is frozen and has a child, and both processes."""
    pack = pack_of(folder, "parent")
    while pack.iterations["parent"] < 2:
        pack.iterate()
    return pack, (folder / "pids").read_text()


def wait_until_gone(pids):
    for pid in map(int, pids.split()):
        wait_for(lambda pid=pid: not _is_alive(pid))


def _is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_each_trial_ends_in_its_own_way(tmp_path):
    pack = pack_of(tmp_path, "frozen", "crashing", "raising", "silent", stall_s=5)
    reports = reports_of(pack)
    assert reports["frozen"].state == "stalled"
    assert "no iteration followed 2 within 5 s" in reports["frozen"].error
    assert reports["crashing"].state == reports["raising"].state == "failed"
    assert "died of SIGABRT" in reports["crashing"].error
    assert "in misbehave" in reports["crashing"].error
    assert "about to touch bad memory" in reports["crashing"].error
    assert "KeyError: 'no such sensor'" in reports["raising"].error
    assert reports["silent"].iteration == 5


def test_a_trial_that_starts_too_slowly_fails_with_its_log(tmp_path):
    pack = pack_of(tmp_path, "slow", start_s=0.1)
    (child,) = pack._members
    wait_for(lambda: "compiling" in child._log.read_text())
    report = reports_of(pack)["slow"]
    assert report.state == "failed"
    assert "it did not start within 0.1 s" in report.error
    assert "compiling kernels" in report.error
    assert "in misbehave" in report.error


def test_stopping_a_trial_ends_a_grandchild_that_ignores_sigterm(tmp_path):
    pack, pids = started_family(tmp_path)
    pack.leave("parent")
    wait_until_gone(pids)


def test_a_killed_worker_takes_its_trials_with_it(tmp_path):
    script = (
        f"import os, pathlib, {__name__} as tests; "
        f"pack, _ = tests.started_family(pathlib.Path({str(tmp_path)!r})); os.kill(os.getpid(), 9)"
    )
    worker = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2])
    assert worker.returncode == -signal.SIGKILL
    wait_until_gone((tmp_path / "pids").read_text())

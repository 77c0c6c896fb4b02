"""Run folders on a disk and in a real S3 server, and `wq status`."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wq_lab
from tests.bucket import KEY, SECRET, running_store
from tests.processes import wait_for
from tests.support import VELOCITY, constant_policy, wq
from wq_common.buckets import BucketPath
from wq_common.files import locate, write_atomically
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_results.store import lock
from wq_results.store.run import Run

HOLD = """
import sys, time
from wq_results.store.run import Run
with Run.claim(sys.argv[1], {"kind": "sweep"}) as run:
    run.write_row("trials", "t000", {"trial_id": "t000", "state": "running", "iterations": 4})
    print(flush=True)
    sys.stdin.readline()
    run.write_row("trials", "t001", {"trial_id": "t001", "state": "running"})
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with running_store(tmp_path_factory.mktemp("store")) as running:
        yield running


@pytest.fixture(params=["disk", "bucket"])
def folder(request, tmp_path):
    if request.param == "disk":
        return str(tmp_path / "my run")
    request.getfixturevalue("store")
    return f"s3://runs/{tmp_path.name}/my run"


def holder(folder):
    """Start a process that holds the folder, and writes again when sent a line."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    process = subprocess.Popen([sys.executable, "-c", HOLD, folder], text=True, **pipes)
    assert process.stdout.readline(), process.stderr.read()
    return process


def files_in(folder):
    for entry in folder.glob("*"):
        yield from [entry] if entry.is_file() else files_in(entry)


def test_an_evaluation_in_a_bucket_equals_one_on_disk_and_holds_no_key(store, tmp_path):
    for name, speed in (("still", 0), ("fast", 1)):
        (tmp_path / f"{name}.onnx").write_bytes(to_onnx(constant_policy([0, 0, speed, speed])))
    policies, uri = sorted(tmp_path.glob("*.onnx")), "s3://runs/first try"
    local = wq_lab.evaluate(policies, VELOCITY.name, "cruise", tmp_path / "run", episodes=2)
    # The address may come with the URI and not from the environment.
    full = f"{uri}?endpoint_override={store.address}&scheme=http&region=us-east-1"
    options = ["--task", VELOCITY.name, "--suite", "cruise", "--episodes", 2, "--out", full]
    plain = {name: v for name, v in os.environ.items() if not name.startswith("AWS_ENDPOINT")}
    done = wq("evaluate", *policies, *options, env=plain)
    assert done.returncode == 0, done.stderr

    assert wq_lab.rank(uri) == wq_lab.rank([uri, local.out]) == local.ranking
    assert b"still" in wq_lab.report(uri).read_bytes()
    status = wq_lab.status(uri)
    assert (status.state, status.done, status.total) == ("finished", 4, 4)
    stored = [file.read_bytes() for file in files_in(locate(uri))]
    assert len(stored) > 8
    for text in [*stored, done.stdout.encode(), done.stderr.encode()]:
        assert KEY.encode() not in text
        assert SECRET.encode() not in text

    copy = f"{uri}/onnx/{local.ranking[0].policy_id}.onnx"
    (again,) = wq_lab.evaluate(copy, VELOCITY.name, "cruise", tmp_path / "b", episodes=2).ranking
    assert again.score == local.ranking[0].score


def test_one_writer_at_a_time_and_a_killed_one_lets_go(folder, monkeypatch):
    with holder(folder) as process:
        status = wq_lab.status(folder)
        assert (status.state, status.pid) == ("running", process.pid)
        with pytest.raises(wq_lab.WqError, match="another command is writing"):
            Run.claim(folder, {"kind": "sweep"}).__enter__()
        process.kill()
    wait_for(lambda: wq_lab.status(folder).state == "interrupted")
    assert re.search("t000 +interrupted +4", wq("status", folder).stdout)
    # A claim would watch the dead lease for as long again.
    monkeypatch.setattr(lock, "_LAPSE_S", 1)
    with pytest.raises(ZeroDivisionError), Run.claim(folder, {"kind": "sweep"}):
        _ = 1 / 0
    status = json.loads(wq("status", folder, "--format=json").stdout)
    assert (status["state"], status["error"]) == ("failed", "division by zero")


def test_a_writer_that_has_lost_its_lease_writes_no_more(folder):
    with holder(folder) as process:
        (lease,) = (locate(folder) / ".lease").glob("*")
        lease.unlink()
        assert "another command has taken it over" in process.communicate("\n")[1]
    assert len(Run.open(folder).parts("trials")) == 1


def test_a_renewal_that_comes_after_a_takeover_brings_no_lease_back(store, monkeypatch):
    stuck, free, landed = threading.Event(), threading.Event(), threading.Event()
    write = BucketPath.write_bytes

    def late(*arguments):
        renewal = threading.current_thread().name == "wq-lease"
        if renewal:
            stuck.set()
            free.wait()
        write(*arguments)
        if renewal:
            landed.set()

    monkeypatch.setattr(BucketPath, "write_bytes", late)
    monkeypatch.setattr(lock, "_RENEW_S", 0.1)
    monkeypatch.setattr(lock, "_LAPSE_S", 1)
    with ExitStack() as stack:
        first = stack.enter_context(lock.sole_writer(root := locate("s3://runs/lapsed")))
        stuck.wait()
        second = stack.enter_context(lock.sole_writer(root))
        monkeypatch.setattr(BucketPath, "write_bytes", write)
        free.set()
        landed.wait()
        with pytest.raises(wq_lab.WqError, match="taken it over"):
            Run(root, first).write_row("trials", "t000", {"trial_id": "t000"})
        Run(root, second).write_row("trials", "t001", {"trial_id": "t001"})
    assert [part.stem for part in Run(root).parts("trials")] == ["t001"]


def test_a_file_that_is_being_replaced_is_never_read_in_part(folder):
    file, over = locate(folder) / "file", threading.Event()
    versions = [bytes([size]) * 1000 * size for size in range(1, 100)]

    def replace():
        for version in versions:
            write_atomically(file, version)
        over.set()

    write_atomically(file, versions[0])
    threading.Thread(target=replace).start()
    while not over.is_set():
        assert file.read_bytes() in versions


@given(st.text("ab #%+&=é'", min_size=1, max_size=8), st.binary(max_size=20))
def test_any_name_and_content_come_back_from_a_bucket(store, name, content):
    folder = locate(f"s3://runs/names/{name}")
    write_atomically(folder / f"{name}.gz", content)
    assert [(f.name, f.read_bytes()) for f in folder.glob("*")] == [(f"{name}.gz", content)]


@pytest.mark.parametrize("away_s", [8, pytest.param(30, marks=pytest.mark.faults)])
def test_a_store_that_is_away_is_waited_for(store, away_s):
    with Run.claim(f"s3://runs/away-{away_s}", {}) as run, ThreadPoolExecutor(1) as thread:
        store.stop()
        written = thread.submit(run.write_row, "trials", "t000", {"trial_id": "t000"})
        time.sleep(away_s)
        waited = not written.done()
        store.start()
        written.result()
    assert waited
    assert run.read("trials")["trial_id"].to_pylist() == ["t000"]


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        (f"s3://{KEY}:{SECRET}@runs/x", "AWS_ACCESS_KEY_ID"),
        (f"s3://{KEY}:with/slash{SECRET}@runs/x", "AWS_ACCESS_KEY_ID"),
        (f"s3://runs/x?secret_key={SECRET}", "unknown S3 option 'secret_key'"),
        ("s3://absent/x", "no bucket 'absent'"),
        ("s3://", "s3://BUCKET/FOLDER"),
        ("s3://runs/empty", "not a wq-lab run"),
        ("gs://runs/x", "gs:// is not supported"),
    ],
)
def test_a_bad_uri_is_refused_without_showing_a_key(store, uri, message):
    with pytest.raises(wq_lab.WqError, match=message) as refusal:
        wq_lab.rank(uri)
    assert SECRET not in str(refusal.value)


def test_a_wrong_key_is_refused_and_not_retried(store):
    done = wq("status", "s3://runs/x", env=os.environ | {"AWS_SECRET_ACCESS_KEY": "wrong-secret"})
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "ACCESS_DENIED" in done.stderr
    assert "wrong-secret" not in done.stderr


def test_the_metadata_service_is_off_before_any_client_exists():
    code = "import os, wq_common.buckets; print(os.environ['AWS_EC2_METADATA_DISABLED'])"
    plain = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    assert subprocess.check_output([sys.executable, "-c", code], env=plain, text=True) == "true\n"


def test_a_folder_inside_a_source_package_is_refused():
    inside = Path(wq_lab.__file__).parents[1] / "tune_jobs" / "today" / "first"
    with pytest.raises(wq_lab.WqError, match="inside the source package"):
        wq_lab.train(VELOCITY.name, inside)
    assert not inside.parent.exists()

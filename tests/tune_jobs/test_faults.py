"""Sweeps on real Ray while processes, nodes, disks and stores fail. Faults come from outside."""

import os
import random
import re
import shlex
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import closing, suppress

import pandas as pd
import psutil
import pytest

import wq_lab
from tests.bucket import SECRET, running_store
from tests.nodes import ray_nodes
from tests.processes import running, titled, wait_for
from tests.support import VELOCITY, constant_policy, table, wq
from wq_cluster.session import ray_session
from wq_common.files import on_disk
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_results.ranking.entrants import read_rows
from wq_results.store.run import Run

EVERY, ITERATIONS, EPISODES = 20, 60, 2
SWEEP = f"""
task: WQ-Velocity-v0
envs: 16
iterations: {ITERATIONS}
evaluation: {{episodes: {EPISODES}, every: {EVERY}}}
pruning: {{enabled: false}}
set: {{ppo.steps_per_env: 8, ppo.epochs: 1}}
space:
  ppo.hidden: {{choices: [[8]]}}
  reward.alive: {{choices: [0.2, 0.4, 0.6]}}
"""
# More than any test waits for. Each stops its sweep, and then finishes the trials that are open.
ENDLESS = "--set=trials=1000"
LITTLE_MEMORY = ["prlimit", f"--data={2 * 2**30}"]
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount", "sh", "-c"]


@pytest.fixture
def sweep(tmp_path):
    """The start of a command that runs the sweep above."""
    (tmp_path / "sweep.yaml").write_text(SWEEP)
    return ["sweep", tmp_path / "sweep.yaml"]


@pytest.fixture(scope="module")
def own_mounts():
    if subprocess.run([*OWN_MOUNTS, "mount -t tmpfs none /mnt"], check=False).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs mount namespaces")


def trials(out):
    with suppress(wq_lab.WqError):
        return {row["trial_id"]: row for row in read_rows(Run.open(out), "trials")}
    return {}


def judged(out):
    return {each["policy_id"] for row in trials(out).values() for each in row["history"]}


def goes_on(command, out):
    """Wait until a trial that is not yet open has been trained and judged."""
    before = trials(out).keys()
    command.until(lambda: any(row["history"] for t, row in trials(out).items() if t not in before))


def finish(sweep, out, folder, *options, variables=None):
    count = f"--set=trials={len(trials(out))}"
    with running(folder, *sweep, "--out", out, count, *options, variables=variables) as command:
        assert command.process.wait() == 0


def assert_whole(out, folder):
    """Every trial ends at its budget, and its rows are those of an undisturbed evaluation."""
    run = Run.open(out)
    for row in trials(out).values():
        assert (row["state"], row["error"]) == ("finished", None)
        assert [each["iteration"] for each in row["history"]] == [20, 40, 60]
    assert sorted(run.read("policies")["policy_id"].to_pylist()) == sorted(judged(out))
    files = [on_disk(run.onnx_file(policy_id)) for policy_id in judged(out)]
    wq_lab.evaluate(files, VELOCITY.name, "nominal", folder / "calm", episodes=EPISODES, workers=1)
    ours, calm = (
        rows.drop(columns="policy_name").sort_values(["policy_id", "episode"], ignore_index=True)
        for rows in (run.read("episodes").to_pandas(), table(folder / "calm", "episodes"))
    )
    pd.testing.assert_frame_equal(ours, calm, check_exact=True)
    assert wq_lab.status(out).state == "finished"


def gauges(node, out):
    """Scrape a node, and return this run's samples by name, or by state for trials."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    request = urllib.request.Request(f"http://127.0.0.1:{node['metrics_port']}/metrics")
    request.add_header("Authorization", f"Bearer {node['token']}")
    with direct.open(request) as page:
        samples = re.findall(r"^ray_(wq_\w+)\{(.*)\} (\S+)$", page.read().decode(), re.MULTILINE)
    return {
        (re.findall(r'state="(\w+)"', tags) or [name])[0]: float(value)
        for name, tags, value in samples
        if f'run="{out}"' in tags
    }


@pytest.mark.faults
@pytest.mark.parametrize("and_queue", [False, True])
def test_a_sweep_in_a_bucket_outlives_its_workers_and_a_node(tmp_path, sweep, and_queue):
    out = "s3://runs/ordeal"
    with running_store(tmp_path / "store"), ray_nodes() as nodes:
        head = nodes.add(num_cpus=0)
        with running(tmp_path, *sweep, "--out", out, ENDLESS, variables=nodes.variables) as command:
            command.until(lambda: "ordeal: pack 0" in nodes.actors())
            assert not trials(out)
            first = nodes.add(num_cpus=1)
            command.until(lambda: judged(out))
            assert nodes.actors() == {
                "ordeal: queue": head["id"],
                "ordeal: pack 0": first["id"],
                "ordeal: evaluator 0": first["id"],
            }
            status = wq_lab.status(out)
            assert (status.state, status.total) == ("running", 1000)
            assert wq_lab.rank(out, every_checkpoint=True)[0].episodes == EPISODES
            assert b"t000@" in wq_lab.report(out).read_bytes()

            for title in ("Judge", "SweepTrial", "PackWorker [t"):
                command.until(lambda title=title: titled(first["pid"], title))[0].kill()
            goes_on(command, out)
            assert "pack 0 is replaced" in command.log
            command.until(lambda: gauges(head, out).get("wq_steps_per_second"))
            command.until(lambda: gauges(head, out).get("finished"))
            scraped = gauges(head, out)
            assert 0 < scraped["wq_best_score"] <= wq_lab.rank(out)[0].score + 1e-12
            assert (scraped["failed"], "wq_evaluator_backlog" in scraped) == (0, True)

            second = nodes.add(num_cpus=1)
            command.until(lambda: titled(second["pid"], "PackWorker [t"))
            nodes.kill(first)
            command.until(lambda: "its node was lost" in command.log)
            goes_on(command, out)
            assert not any(row["resumes"] for row in trials(out).values())

            kept = judged(out)
            command.until(lambda: re.search(r"Leaderboard:\n  1\. t\d+ 0\.\d+", command.log))
            if and_queue:
                titled(head["pid"], "WorkQueue")[0].kill()
                command.until(lambda: any(row["resumes"] for row in trials(out).values()))
            command.stop(signal.SIGTERM)
            assert SECRET not in command.log
        wait_for(lambda: not nodes.actors() and not titled(second["pid"], "SweepTrial"))
        assert wq_lab.status(out).state == "interrupted"
        finish(sweep, out, tmp_path, variables=nodes.variables)
        assert kept <= judged(out)
        assert_whole(out, tmp_path)
        assert not [log for log in nodes.logs() if SECRET.encode() in log.read_bytes()]


@pytest.mark.faults
def test_a_trial_that_hangs_or_runs_out_of_memory_is_closed_and_the_others_go_on(tmp_path, sweep):
    out = tmp_path / "run"
    sizes = f"[[8], {[4096] * 8}, [8, 8]]"
    sweep[1].write_text(SWEEP.replace("[[8]]", sizes) + "sampler: grid")
    keys = ["reward.alive=1", "iterations=1000000", "resources.stall_s=5"]
    options = [f"--set={key}" for key in [*keys, "resources.packs=1", "resources.slots=2"]]
    with running(tmp_path, *sweep, "--out", out, *options, prefix=LITTLE_MEMORY) as command:

        def freeze_until_closed():
            for pack in titled(command.process.pid, "t000@"):
                with suppress(psutil.Error):
                    pack.suspend()
            return trials(out)["t000"]["state"] != "running"

        command.until(lambda: judged(out))
        command.until(freeze_until_closed, period_s=0.1)
        command.until(lambda: trials(out)["t002"]["history"] and trials(out)["t001"]["error"])
        command.stop(signal.SIGINT)
    hung, huge, sound = trials(out).values()
    assert (hung["state"], huge["state"], sound["state"]) == ("stalled", "failed", "running")
    assert (out / f"checkpoints/t000/model_{hung['iterations']}.pt").is_file()
    assert huge["error"].startswith("out of memory")
    assert "new packs have 1 slots" in command.log
    assert [each.policy_name[:4] for each in wq_lab.rank(out)] == ["t002"]


@pytest.mark.faults
@pytest.mark.isaac
def test_gpus_are_waited_for_and_evaluators_keep_off_their_nodes(tmp_path, sweep):
    with ray_nodes() as nodes:
        head = nodes.add(num_cpus=2)
        on_gpus = [
            *sweep,
            "--sim=newton",
            "--set=resources.slots=1",
            "--set=resources.evaluators=2",
        ]
        out = tmp_path / "gpu"
        with running(tmp_path, *on_gpus, "--out", out, variables=nodes.variables) as command:
            command.until(lambda: "gpu: pack 1" in nodes.actors())
            assert [name for name, node in nodes.actors().items() if node] == ["gpu: queue"]
            # Ray takes its word for it. The packs would go on to find that there is none.
            gpu = nodes.add(num_cpus=2, num_gpus=2)

            def placed():
                return {name[5:]: node for name, node in nodes.actors().items() if node}

            wanted = dict.fromkeys(["queue", "evaluator 0", "evaluator 1"], head["id"])
            wanted |= dict.fromkeys(["pack 0", "pack 1"], gpu["id"])
            command.until(lambda: placed() == wanted)
        wait_for(lambda: not nodes.actors())


def test_a_folder_that_a_node_lacks_is_refused(tmp_path, sweep, own_mounts):
    out = tmp_path / "private"
    out.mkdir()
    private = [*OWN_MOUNTS, f'mount -t tmpfs none {shlex.quote(str(out))} && exec "$@"', "-"]
    with ray_nodes() as nodes:
        nodes.add(num_cpus=0)
        nodes.add(num_cpus=1)
        done = wq(*sweep, "--out", out / "run", prefix=private, env=os.environ | nodes.variables)
    assert done.returncode == 1
    assert "--out is out of reach of 2 of the cluster's 2 nodes" in done.stderr


def run_out_of_disk(folder, size, *arguments):
    """Run a command on a small disk, and again once that has grown. Return the first's errors."""
    command = shlex.join([sys.executable, "-m", "wq_lab", *map(str, arguments), "--out=disk/run"])
    script = f"""
        mkdir disk && mount -t tmpfs -o size={size} none disk
        {command} 2> errors && exit 2
        mount -o remount,size=100m disk && cp -r disk/run full && {command} && cp -r disk/run run
    """
    subprocess.run([*OWN_MOUNTS, script], cwd=folder, check=True)
    errors = (folder / "errors").read_text()
    assert re.fullmatch("wq: cannot write .*: No space left on device", errors.splitlines()[-1])
    assert "Traceback" not in errors
    assert not list((folder / "full").rglob("*.partial"))
    for dataset in ("episodes", "policies", "trials"):
        stored = [Run.open(folder / name).read(dataset).num_rows for name in ("full", "run")]
        assert stored[0] <= stored[1]


def test_a_full_disk_stops_an_evaluation_clearly_and_it_resumes(tmp_path, own_mounts):
    for number in range(6):
        (tmp_path / f"{number}.onnx").write_bytes(to_onnx(constant_policy([0, 0, number, 1])))
    options = ["--task", VELOCITY.name, "--suite=cruise", "--episodes=2"]
    run_out_of_disk(tmp_path, "100k", "evaluate", *tmp_path.glob("*.onnx"), *options)
    assert table(tmp_path / "run", "episodes").value_counts("policy_id").tolist() == [2] * 6


@pytest.mark.faults
def test_a_full_disk_stops_a_sweep_clearly_and_it_resumes(tmp_path, sweep, own_mounts):
    run_out_of_disk(tmp_path, "400k", *sweep, "--set=trials=4")
    assert_whole(tmp_path / "run", tmp_path)


@pytest.mark.faults
@pytest.mark.timeout(1800)
def test_ten_kills_at_random_moments_lose_and_double_nothing(tmp_path, sweep):
    out, rng, kept = tmp_path / "run", random.Random(0), set()
    for _ in range(10):
        with running(tmp_path, *sweep, "--out", out, ENDLESS) as command:
            # Some kills fall in start-up, and most among the writes.
            if rng.random() < 0.7:
                command.until(lambda kept=kept: judged(out) - kept)
                time.sleep(rng.uniform(0, 2))
            else:
                time.sleep(rng.uniform(0, 10))
            command.stop(signal.SIGKILL)
        assert kept <= judged(out)
        kept = judged(out)
    finish(sweep, out, tmp_path)
    assert kept <= judged(out)
    assert_whole(out, tmp_path)


@pytest.mark.faults
def test_a_sweep_waits_out_a_store_that_is_away_and_confirms_there(tmp_path, sweep):
    out = "s3://runs/away"
    options = ["--set=confirm.finalists=1", "--set=confirm.seeds=1", "--set=confirm.episodes=2"]
    with running_store(tmp_path / "store") as store:
        with running(tmp_path, *sweep, "--out", out, "--set=trials=6", *options) as command:
            command.until(lambda: judged(out))
            store.stop()
            time.sleep(30)
            assert command.process.poll() is None
            store.start()
            assert command.process.wait() == 0
        assert f"Winner: {out}/best/policy.onnx" in command.log
        assert "(baseline)" in command.log
        assert_whole(out, tmp_path)
        assert wq_lab.replay(out, out=tmp_path / "replay.mp4").matches


@pytest.mark.faults
def test_an_evaluation_outlives_a_node_and_uses_a_new_one(tmp_path):
    (tmp_path / "policy.onnx").write_bytes(to_onnx(constant_policy([0, 0, 0, 0])))
    command = ["evaluate", tmp_path / "policy.onnx", "--task", VELOCITY.name, "--suite=nominal"]
    command += ["--episodes=2000", "--out"]
    with ray_nodes() as nodes:
        nodes.add(num_cpus=0)
        first = nodes.add(num_cpus=1)
        with running(tmp_path, *command, tmp_path / "run", variables=nodes.variables) as job:
            job.until(lambda: titled(first["pid"], "Judge.judge"))
            nodes.kill(first)
            nodes.add(num_cpus=1)
            assert job.process.wait() == 0
    assert wq(*command, tmp_path / "calm", "--workers=1").returncode == 0
    rows = (table(tmp_path / name, "episodes") for name in ("run", "calm"))
    ours, calm = (each.sort_values("episode", ignore_index=True) for each in rows)
    pd.testing.assert_frame_equal(ours, calm, check_exact=True)


@pytest.mark.faults
def test_a_sweep_in_which_no_pack_can_train_stops_with_the_cause(tmp_path, sweep):
    options = [f"--set=ppo.hidden={[4096] * 8}", "--set=resources.packs=1", ENDLESS]
    done = wq(*sweep, "--out", tmp_path / "run", *options, prefix=LITTLE_MEMORY)
    assert done.returncode == 1
    assert "\nwq: no trial could start in 9 tries: out of memory" in done.stderr
    assert wq_lab.status(tmp_path / "run").state == "failed"


@pytest.mark.faults
def test_a_call_that_hangs_is_made_again_and_one_that_keeps_killing_is_given_up(tmp_path):
    class Fragile:
        def work(self, kind):
            with (tmp_path / kind).open("a") as calls:
                calls.write(".")
            if kind == "kills":
                os.kill(os.getpid(), signal.SIGKILL)
            if kind == "hangs" and (tmp_path / kind).read_text() == ".":
                os.kill(os.getpid(), signal.SIGSTOP)
            return kind

    with ray_session():
        from wq_cluster.actors import Booking
        from wq_cluster.pool import BlockingPool, Pool

        workers = Pool(Fragile, "worker", [], "work", patience_s=10)
        with closing(BlockingPool(workers, lambda: [Booking()])) as pool:
            assert sorted(pool.map([["hangs"], ["works"]])) == ["hangs", "works"]
            with pytest.raises(wq_lab.WqError, match=r"cost 4 workers.*crashed or was killed"):
                list(pool.map([["kills"]]))
    assert [(tmp_path / kind).read_text() for kind in ("hangs", "kills")] == ["..", "...."]

"""Whole sweeps on real Ray, through the command line as users run them."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import wq_lab
from evaluators.formats.load import load_policy
from tests.support import VELOCITY, table, wq

TINY = """
task: WQ-Velocity-v0
trials: 6
envs: 16
iterations: 8
evaluation: {episodes: 4, every: 2}
pruning: {grace: 1}
resources: {packs: 1, slots: 2}
set: {ppo.steps_per_env: 8}
space:
  reward.alive: {low: 0.1, high: 1}
  physics.friction.low: {low: 0.3, high: 0.9}
  ppo.hidden: {choices: [[8], [8, 8]]}
"""
LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
# A network namespace has loopback alone, so even a broken guard could reach nothing.
ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


def marked_processes(mark):
    """Every process that inherited this mark in its environment."""
    found = []
    for process in psutil.process_iter(["environ", "status"]):
        if (process.info["environ"] or {}).get("WQ_TEST") == mark:
            found += [process] * (process.info["status"] != psutil.STATUS_ZOMBIE)
    return found


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)


@pytest.fixture(scope="module")
def can_trace():
    tools = all(map(shutil.which, ("strace", "unshare", "ip")))
    works = tools and subprocess.run([*ISOLATED, "true"], check=False).returncode == 0
    assert works or not os.environ.get("CI"), "CI needs strace, ip and network namespaces"
    return works


@pytest.fixture(scope="module")
def swept(tmp_path_factory, can_trace):
    folder = tmp_path_factory.mktemp("sweep")
    (folder / "my sweep.yaml").write_text(TINY)
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "connect,bind,sendto", "-o", folder / "calls"]
    done = wq(
        *("sweep", "my sweep.yaml", "--out", "my run"),
        prefix=[*ISOLATED, *trace] if can_trace else [],
        cwd=folder,
        env=os.environ | {"WQ_TEST": str(folder)},
    )
    assert done.returncode == 0, done.stderr
    return folder / "my run", done


def test_an_embedded_ray_touches_only_loopback_and_ends_with_the_command(swept, can_trace):
    folder = swept[0].parent
    wait_for(lambda: not marked_processes(str(folder)), seconds=10)
    if not can_trace:
        pytest.skip("needs strace, ip and network namespaces")
    calls = (folder / "calls").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', calls))
    assert addresses
    assert addresses <= LOOPBACK
    assert "htons(53)" not in calls


def test_every_trial_is_recorded_with_typed_parameters_and_some_are_pruned(swept):
    trials = table(swept[0], "trials")
    assert trials.trial_id.tolist() == [f"t00{number}" for number in range(6)]
    assert set(trials.state) == {"finished", "pruned"}
    assert ((trials.iterations == 8) == (trials.state == "finished")).all()
    assert trials["reward.alive"].between(0.1, 1).all()
    assert {tuple(sizes) for sizes in trials["ppo.hidden"]} == {(8,), (8, 8)}
    assert trials.seed.is_unique
    assert json.loads(trials.versions[0])["ray"].startswith("2.61")


def test_each_trial_keeps_its_best_checkpoint_and_the_winner_is_exported(swept):
    run, done = swept
    trials, policies = table(run, "trials").set_index("trial_id"), table(run, "policies")
    policies["score"] = policies.policy_id.map(
        table(run, "episodes").groupby("policy_id").score.mean()
    )
    best = policies.loc[policies.groupby("trial_id").score.idxmax()].set_index("trial_id")
    assert trials.best_policy_id.to_dict() == best.policy_id.to_dict()
    assert (trials.best_iteration < trials.iterations).any()
    for name, trial in trials.iterrows():
        kept = {path.name for path in (run / "checkpoints" / name).iterdir()}
        assert kept == {f"model_{trial.best_iteration}.pt", f"model_{trial.iterations}.pt"}

    ranking = wq_lab.rank(run)
    assert [each.score for each in ranking] == pytest.approx(sorted(best.score, reverse=True))
    assert ranking[0].policy_name in done.stdout
    for file in ("policy.onnx", "policy.pt"):
        assert load_policy(run / "best" / file, VELOCITY.contract).id == ranking[0].policy_id
    assert ranking[0].policy_name in (run / "report.html").read_text()


def test_the_winner_scores_the_same_when_judged_again(swept, tmp_path):
    (again,) = wq_lab.evaluate(swept[0], VELOCITY.name, "nominal", tmp_path, episodes=4).ranking
    assert again.score == wq_lab.rank(swept[0])[0].score
    assert len(wq_lab.rank([swept[0], tmp_path])) == 6


def test_tensorboard_reads_every_reward_term_and_the_score(swept):
    trials = table(swept[0], "trials")
    name = trials[trials.state == "finished"].trial_id.iloc[0]
    events = EventAccumulator(str(swept[0] / "tensorboard" / name)).Reload()
    for term in VELOCITY.rewards:
        assert [event.step for event in events.Scalars(f"reward/{term.name}")] == [*range(1, 9)]
    assert [event.step for event in events.Scalars("judge/score")] == [2, 4, 6, 8]


def test_a_different_sweep_is_refused_and_the_same_one_has_nothing_to_do(swept):
    run, file = swept[0], swept[0].parent / "my sweep.yaml"
    before = {path: path.stat().st_mtime_ns for path in run.rglob("*.parquet")}
    with pytest.raises(wq_lab.WqError, match=r"different run .*envs is 16 there, 8 here"):
        wq_lab.sweep(file, run, set={"envs": 8})
    assert len(wq_lab.sweep(file, run).ranking) == 6
    assert before == {path: path.stat().st_mtime_ns for path in run.rglob("*.parquet")}


def test_raising_trials_extends_a_finished_sweep(swept, tmp_path):
    run = shutil.copytree(swept[0], tmp_path / "run")
    before = table(run, "trials")
    wq_lab.sweep(swept[0].parent / "my sweep.yaml", run, set={"trials": 7})
    after = table(run, "trials")
    assert after.best_policy_id[:6].tolist() == before.best_policy_id.tolist()
    assert after.state[6] in ("finished", "pruned")
    assert after["reward.alive"].is_unique


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_the_same_command_resumes_and_ends_at_the_budget(tmp_path, stop):
    arguments = ["train", VELOCITY.name, "--out", tmp_path, "--envs", 64, "--iterations", 40]
    arguments += ["--set", "ppo.hidden=[8]", "--set", "evaluation.episodes=2"]
    process = subprocess.Popen(
        [sys.executable, "-m", "wq_lab", *map(str, arguments)],
        env=os.environ | {"WQ_TEST": str(tmp_path)},
        # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(lambda: (tmp_path / "checkpoints/t000/model_8.pt").exists())
    process.send_signal(stop)
    assert process.wait() != 0
    wait_for(lambda: not marked_processes(str(tmp_path)), seconds=60)
    (stopped,) = table(tmp_path, "trials").itertuples()
    assert (stopped.state, stopped.iterations < 40) == ("running", True)

    done = wq(*arguments)
    assert done.returncode == 0, done.stderr
    (trial,) = table(tmp_path, "trials").itertuples()
    assert (trial.state, trial.resumes) == ("finished", 1)
    assert [judged["iteration"] for judged in trial.history] == list(range(4, 41, 4))
    assert list(trial.history[: len(stopped.history)]) == list(stopped.history)
    assert sorted(table(tmp_path, "policies").iteration) == list(range(4, 41, 4))
    assert len(table(tmp_path, "episodes")) == 20


def test_a_sweep_in_which_every_trial_fails_exits_non_zero(tmp_path):
    file = tmp_path / "sweep.yaml"
    file.write_text(TINY)
    doomed = ["trials=2", "ppo.adaptive=false", "ppo.learning_rate=1000", "ppo.hidden=[64,64,64]"]
    done = wq("sweep", file, "--out", tmp_path / "run", *(f"--set={key}" for key in doomed))
    assert done.returncode == 1
    assert "wq: every trial failed; t000 diverged" in done.stderr
    assert set(table(tmp_path / "run", "trials").state) == {"diverged"}


def test_a_missing_gpu_is_refused_and_leaves_the_folder_free(tmp_path):
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = wq("sweep", "quickstart", "--sim", "newton", "--out", tmp_path / "run", env=hidden)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "found no GPU" in done.stderr
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("sim", "task", "engine"),
    [("physx", "WQ-Velocity-Rough-v0", "physx"), ("newton", "WQ-Balance-v0", "mujoco-warp")],
)
def test_a_pack_trains_in_isaac_lab_and_is_judged_in_mujoco(tmp_path, sim, task, engine):
    (tmp_path / "sweep.yaml").write_text(TINY)
    keys = {"task": task, "trials": 2, "envs": 4, "iterations": 3, "ppo.hidden": [8]}
    result = wq_lab.sweep(
        tmp_path / "sweep.yaml", tmp_path / "run", sim=sim, device="cpu", set=keys
    )
    trials = table(result.out, "trials")
    assert (set(trials.engine), result.problems) == ({engine}, ())
    assert set(table(result.out, "episodes").engine) == {"mujoco"}
    assert np.all(trials.iterations >= 2)
    assert result.best.is_file()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_a_submitted_job_joins_its_cluster(tmp_path):
    from cluster.session import LOOPBACK_ONLY

    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    (tmp_path / "job").mkdir()
    (tmp_path / "job/sweep.yaml").write_text(TINY)
    ray, port = Path(sys.executable).with_name("ray"), free_port()
    env = os.environ | LOOPBACK_ONLY | {"HOME": str(tmp_path), "RAY_AUTH_TOKEN": "t" * 64}
    env |= {"WQ_TEST": str(tmp_path)}
    options = ["--node-ip-address=127.0.0.1", "--dashboard-host=127.0.0.1", "--disable-usage-stats"]
    options += [
        f"--port={free_port()}",
        f"--dashboard-port={port}",
        f"--ray-client-server-port={free_port()}",
    ]
    options += [f"--dashboard-agent-listen-port={free_port()}", "--object-store-memory=200000000"]
    head = subprocess.Popen([ray, "start", "--head", "--block", "--num-cpus=2", *options], env=env)

    def submit(*overrides):
        command = [ray, "job", "submit", f"--address=http://127.0.0.1:{port}", "--working-dir=job"]
        job = [sys.executable, "-m", "wq_lab", "sweep", "sweep.yaml", "--set=trials=2", *overrides]
        return subprocess.run(
            [*command, "--", *job],
            cwd=tmp_path,
            env=env,
            capture_output=True,
            text=True,
            check=False,
        )

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(is_up)
        done = submit(f"--out={tmp_path / 'run'}")
        assert done.returncode == 0, done.stdout + done.stderr
        assert len(wq_lab.rank(tmp_path / "run")) == 2
        assert wq_lab.rank(tmp_path / "run")[0].policy_name in done.stdout
        # The job's own folder is deleted with it, and results there would go too.
        lost = submit("--out=run")
        assert lost.returncode != 0
        assert "absolute --out" in lost.stdout
    finally:
        head.terminate()
        head.wait()
        wait_for(lambda: not marked_processes(str(tmp_path)), seconds=60)

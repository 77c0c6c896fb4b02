"""Whole sweeps on real Ray, through the command line as users run them."""

import json
import os
import re
import shutil
import signal
import subprocess

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import wq_lab
from tests.processes import marked_processes, running, wait_for
from tests.support import VELOCITY, table, wq
from wq_evaluators.policies.load import load_policy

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
    wait_for(lambda: not marked_processes(str(folder)), seconds=30)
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


def test_a_sweep_in_which_nothing_learned_names_no_winner(swept):
    assert "No trial learned the task" in swept[1].stdout
    assert "Winner" not in swept[1].stdout


def test_a_winner_whose_checkpoint_is_damaged_is_still_exported(swept, tmp_path, caplog):
    run, first = shutil.copytree(swept[0], tmp_path / "run"), wq_lab.rank(swept[0])[0]
    checkpoint = run / "checkpoints" / f"{first.policy_name.replace('@', '/model_')}.pt"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    shutil.rmtree(run / "best")
    best = wq_lab.sweep(swept[0].parent / "my sweep.yaml", run).best
    assert load_policy(best, VELOCITY.contract).id == first.policy_id
    assert f"{checkpoint} is truncated" in caplog.text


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


@pytest.mark.parametrize(
    "stop", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.faults)]
)
def test_the_same_command_resumes_and_ends_at_the_budget(tmp_path, stop):
    run = tmp_path / "run"
    arguments = ["train", VELOCITY.name, "--out", run, "--envs", 64, "--iterations", 40]
    arguments += ["--set", "ppo.hidden=[8]", "--set", "evaluation.episodes=2"]
    with running(tmp_path, *arguments) as command:
        command.until((run / "checkpoints/t000/model_12.pt").exists, period_s=0.1)
        command.stop(stop)
    (stopped,) = table(run, "trials").itertuples()
    assert (stopped.state, stopped.iterations < 40) == ("running", True)

    last, kept = run / f"checkpoints/t000/model_{stopped.iterations}.pt", list(stopped.history)
    if stop == signal.SIGKILL:
        last.write_bytes(last.read_bytes()[:1000])
        kept.pop()
    done = wq(*arguments)
    assert done.returncode == 0, done.stderr
    named = f"{last} is truncated or damaged; t000 goes on from iteration {kept[-1]['iteration']}"
    assert (named in done.stderr) == (stop == signal.SIGKILL)
    (trial,) = table(run, "trials").itertuples()
    assert (trial.state, trial.resumes) == ("finished", 1)
    assert [judged["iteration"] for judged in trial.history] == list(range(4, 41, 4))
    assert list(trial.history[: len(kept)]) == kept
    assert sorted(table(run, "policies").iteration) == list(range(4, 41, 4))
    assert len(table(run, "episodes")) == 20


@pytest.mark.faults
def test_a_sweep_in_which_every_trial_fails_exits_non_zero(tmp_path):
    file = tmp_path / "sweep.yaml"
    file.write_text(TINY)
    doomed = ["trials=2", "ppo.adaptive=false", "ppo.learning_rate=1000", "ppo.hidden=[64,64,64]"]
    done = wq("sweep", file, "--out", tmp_path / "run", *(f"--set={key}" for key in doomed))
    assert done.returncode == 1
    assert "wq: every trial failed; t000 diverged" in done.stderr
    assert set(table(tmp_path / "run", "trials").state) == {"diverged"}


@pytest.mark.isaac
def test_a_missing_gpu_is_refused_and_leaves_the_folder_free(tmp_path):
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = wq("sweep", "quickstart", "--sim", "newton", "--out", tmp_path / "run", env=hidden)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "found no GPU" in done.stderr
    assert not (tmp_path / "run").exists()


@pytest.mark.isaac
@pytest.mark.parametrize(
    ("sim", "task", "engine"),
    [
        pytest.param("physx", "WQ-Velocity-Rough-v0", "physx-5", marks=pytest.mark.faults),
        ("newton", "WQ-Balance-v0", "mujoco-warp"),
    ],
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

"""A sweep that release 0.1.0 wrote, which every later release must open whole."""

import tarfile
from pathlib import Path

import pytest

import wq_lab
from tune_jobs.search.spec import load_sweep
from tune_jobs.search.trial_table import TrialTable, checkpoint_path
from tune_jobs.training.messages import Trial
from tune_jobs.training.pack import Pack
from wq_evaluators.policies.load import load_policy
from wq_evaluators.replay.episode import rerun
from wq_results.store.run import Run
from wq_tasks.sims import open_simulator
from wq_tasks.terrain.ground import Plane


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "data" / "run-0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return Run.open(tmp_path / "run"), tmp_path / "sweep.yaml"


def test_it_is_the_same_sweep_with_the_same_ranking_and_policies(old):
    run, file = old
    contract = load_sweep(file, {}).plan.task.contract
    stored = {
        load_policy(run.root / "best" / name, contract).id for name in ("policy.onnx", "policy.pt")
    }
    result = wq_lab.sweep(file, run.root)
    assert result.throughput is None
    assert [standing.policy_name for standing in result.ranking] == ["t001@2", "t000@2"]
    assert stored == {result.ranking[0].policy_id}
    assert wq_lab.status(run.root).state == "finished"


def test_its_episodes_play_out_as_they_did(old):
    played = rerun(old[0].root, None, None, None)
    assert played.score == pytest.approx(played.row["score"], rel=0.05)


def test_its_checkpoints_train_on(old):
    run, file = old
    sweep = load_sweep(file, {"iterations": 3})
    entry, plan = TrialTable(run, sweep).entries["t000"], sweep.plan
    pack = Pack(plan, open_simulator("mujoco", plan.task, Plane(), plan.envs), entry.settings)
    pack.join(
        Trial(entry.id, entry.seed, entry.settings, checkpoint_path(run, "t000", 2).read_bytes())
    )
    assert [report.iteration for report in pack.iterate()] == [3]

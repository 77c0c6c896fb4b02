"""Runs of releases 0.1.0 and 0.3.1, which every later one must open whole in both environments."""

import json
import shutil
import tarfile
from pathlib import Path

import mujoco
import pytest

import wq_lab
from tests.support import table
from tune_jobs.search.spec import load_sweep
from tune_jobs.search.trial_table import TrialTable, checkpoint_path
from tune_jobs.training.messages import Trial
from tune_jobs.training.pack import Pack
from wq_common.errors import WqError
from wq_evaluators.policies.load import load_policy
from wq_evaluators.replay.episode import rerun
from wq_results.store.run import Run, owner_of
from wq_tasks.sims import open_simulator
from wq_tasks.terrain.ground import Plane

DATA = Path(__file__).parents[1] / "data"
# Both releases had MuJoCo 3, and the 0.1.0 sweep is on rough ground.
SAME_MUJOCO = mujoco.__version__.startswith("3.")
RANKINGS = {"0.1.0": ["t001@2", "t000@2"], "0.3.1": ["t001@2", "t000@2"]}


def unpack(archive, folder):
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="data")
    return folder


def assert_opens_whole(run, folder):
    """Rank, report and export a run. Return its worst episode, played again."""
    episodes, winner = table(run, "episodes"), wq_lab.rank(run)[0]
    own = episodes[episodes.policy_id == winner.policy_id]
    assert (winner.score, winner.episodes) == (pytest.approx(own.score.mean()), len(own))
    assert wq_lab.status(run).state == "finished"
    assert winner.policy_name in wq_lab.report(run).read_text()
    played = rerun(run, None, None, None)
    bundle = wq_lab.export(run, folder / "bundle")
    assert load_policy(bundle / "policy.onnx", played.task.contract).id == winner.policy_id
    return played


@pytest.fixture(params=RANKINGS)
def release(request):
    return request.param


@pytest.fixture
def old(release, tmp_path):
    unpack(DATA / f"run-{release}.tar.xz", tmp_path)
    return Run.open(tmp_path / "run"), tmp_path / "sweep.yaml"


def test_it_is_the_same_sweep_with_the_same_ranking_and_policies(old, release):
    run, file = old
    contract = load_sweep(file, {}).plan.task.contract
    stored = {
        load_policy(run.root / "best" / name, contract).id for name in ("policy.onnx", "policy.pt")
    }
    result = wq_lab.sweep(file, run.root)
    assert result.throughput is None
    assert [standing.policy_name for standing in result.ranking] == RANKINGS[release]
    assert stored == {result.ranking[0].policy_id}
    assert wq_lab.status(run.root).state == "finished"


def test_its_episodes_play_out_as_they_did(old, release, tmp_path):
    played = assert_opens_whole(old[0].root, tmp_path)
    alike = SAME_MUJOCO or release == "0.3.1"
    assert played.score == pytest.approx(played.row["score"], rel=0.05 if alike else 0.25)


def test_its_checkpoints_train_on(old):
    run, file = old
    sweep = load_sweep(file, {"iterations": 3})
    entry, plan = TrialTable(run, sweep).entries["t000"], sweep.plan
    pack = Pack(plan, open_simulator("mujoco", plan.task, Plane(), plan.envs), entry.settings)
    pack.join(
        Trial(entry.id, entry.seed, entry.settings, checkpoint_path(run, "t000", 2).read_bytes())
    )
    assert [report.iteration for report in pack.iterate()] == [3]


@pytest.fixture
def cart(tmp_path, monkeypatch):
    """The evaluations `flat` and `bumps` of a task file, and what gives their command again."""
    monkeypatch.chdir(unpack(DATA / "run-0.3.1.tar.xz", tmp_path))
    # What these keys were by default in 0.3.1.
    then = {"terminations": {"collapse": False, "height_m": 0}}
    Path("then").mkdir()
    shutil.copy("cart.xml", "then")
    Path("then/cart.yaml").write_text(json.dumps(json.loads(Path("cart.yaml").read_text()) | then))

    def evaluate(suite, episodes=2, task="then/cart.yaml", out=None):
        return wq_lab.evaluate(
            "driver.onnx", task, f"{suite}.yaml", out or suite, episodes=episodes
        )

    return evaluate


@pytest.mark.parametrize("suite", ["flat", "bumps"])
def test_an_evaluation_of_a_task_file_opens_whole(cart, suite, tmp_path, caplog):
    run, alike = tmp_path / suite, SAME_MUJOCO or suite == "flat"
    before, played = table(run, "episodes"), assert_opens_whole(run, tmp_path)
    assert played.score == pytest.approx(played.row["score"], abs=1e-3 if alike else 0.1)
    for task in ("then/cart.yaml", run / "task.json"):
        assert cart(suite, task=task).ranking[0].episodes == len(before)
    assert table(run, "episodes")[before.columns].equals(before)
    assert ("MuJoCo 3" in caplog.text) != alike
    with pytest.raises(WqError, match=r"different run \(model_id"):
        cart(suite, task="cart.yaml")


def test_episodes_on_bumps_never_meet_those_of_another_mujoco(cart, tmp_path):
    assert cart("flat", 3).ranking[0].episodes == 6
    fresh, run = cart("bumps", out="fresh").out, tmp_path / "bumps"
    if SAME_MUJOCO:
        assert wq_lab.rank([run, fresh])[0].episodes == 2
        assert cart("bumps", 3).ranking[0].episodes == 3
        return
    with pytest.raises(WqError, match="cannot be compared: engine"):
        wq_lab.rank([run, fresh])
    with pytest.raises(WqError, match="played in MuJoCo 3"):
        cart("bumps", 3)
    assert (wq_lab.rank(run)[0].episodes, wq_lab.status(run).state) == (2, "finished")


def test_a_sweep_on_bumps_goes_on_only_in_the_mujoco_that_began_it(tmp_path):
    run = unpack(DATA / "run-0.1.0.tar.xz", tmp_path) / "run"
    if SAME_MUJOCO:
        for part in (stored := Run.open(run)).parts("episodes"):
            stored.amend("episodes", owner_of(part), engine="mujoco-4")
    with pytest.raises(WqError, match="go on in the environment that began it"):
        wq_lab.sweep(tmp_path / "sweep.yaml", run, set={"trials": 3})
    assert len(table(run, "trials")) == 2

"""A stored sweep of a task file, from a warm start: what it ranks, refuses and repairs."""

import json
import random
import shutil

import numpy as np
import pytest

import wq_lab
from tests.own_robot import TASK, cart, mjcf, write_task
from tests.support import table
from tune_jobs.driver import run_sweep
from tune_jobs.repair import repair
from tune_jobs.search.samplers.proposals import Proposals
from tune_jobs.search.spec import load_sweep
from tune_jobs.search.trial_table import Judged, TrialTable, checkpoint_path
from wq_evaluators.policies.load import load_policy
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_evaluators.policies.policy import Policy
from wq_lab import WqError
from wq_onboard.networks import Mlp
from wq_results.ranking.winner import winner_line
from wq_results.store.run import Run

# The rate is high enough to spoil the start at once.
SWEEP = """
task: cart.yaml
envs: 4
iterations: 6
sampler: grid
warm_start: start.onnx
evaluation: {episodes: 4, every: 2}
pruning: {enabled: false}
resources: {packs: 1, slots: 3}
set: {ppo: {critic_warmup: 2, steps_per_env: 8, adaptive: false, learning_rate: 0.3}}
space:
  ppo.init_std: {choices: [0.2, 0.4, 0.8]}
"""
OWN = {
    "set": {"episode_s": 1, "ppo.anneal": 0.5},
    "rewards": TASK["rewards"] | {"torque": 0},
}
DATASETS = ("episodes", "policies", "trials")


def cruiser(task):
    """Return a policy with a hidden layer that turns the wheels at the commanded speed."""
    inputs, actions = task.contract.obs_width, task.contract.action_width
    first, second = np.zeros((inputs, 2), np.float32), np.zeros((2, actions), np.float32)
    first[0], second[:, 1:] = (1, -1), [[1], [-1]]
    layers = ((first, 0 * first[0]), (second, 0 * second[0]))
    ones = np.ones(inputs, np.float32)
    return Policy("cruiser", Mlp(layers, "relu", 0 * ones, ones), task.contract)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    (folder / "start.onnx").write_bytes(to_onnx(cruiser(cart(folder, **OWN))))
    (folder / "sweep.yaml").write_text(SWEEP)
    return wq_lab.sweep(folder / "sweep.yaml", folder / "run", quiet=True)


@pytest.fixture
def run(stored, tmp_path):
    """A copy of the run, beside copies of its files."""
    return shutil.copytree(stored.out.parent, tmp_path / "copy") / "run"


def sweep_of(run, **keys):
    return load_sweep(run.with_name("sweep.yaml"), keys)


def contents(run):
    tables = {name: table(run, name) for name in DATASETS}
    tables["episodes"] = tables["episodes"].sort_values(["policy_id", "episode"])
    tables["policies"]["train_reward"] = tables["policies"].train_reward.astype("float32")
    tables["policies"].pop("source")
    return {name: rows.to_json(orient="records") for name, rows in tables.items()}


def spoil(path, how):
    data = path.read_bytes()
    if how == "delete":
        path.unlink()
    else:
        path.write_bytes(data[: len(data) // 2] if how == "truncate" else bytes(len(data)))


def test_each_trial_is_ranked_by_what_it_learned_and_a_better_start_wins(stored):
    first, *trials = stored.ranking
    assert (first.policy_name, first.trial_id) == ("warm_start", None)
    assert sorted(standing.trial_id for standing in trials) == ["t000", "t001", "t002"]
    assert set(table(stored.out, "policies").iteration.dropna()) == {4, 6}
    sweep = sweep_of(stored.out)
    for name in ("policy.onnx", "policy.pt"):
        exported = load_policy(stored.best.with_name(name), sweep.plan.task.contract)
        assert exported.id == first.policy_id == sweep.start.id
    assert not stored.best.with_name("sweep.yaml").exists()
    assert winner_line(Run(stored.out)).splitlines() == [
        "No trial did better than the warm start.",
        f"Winner: {stored.best}",
    ]


@pytest.mark.parametrize(
    "edit",
    [
        {"set": OWN["set"] | {"randomise.share": 0.3}},
        {"set": OWN["set"] | {"ppo.anneal": 0.2}},
        {"set": {"episode_s": 1}},
        {"set": OWN["set"] | {"ppo.least_critic_rate": 1e-3}},
        {"set": OWN["set"] | {"reward.torque": -1e-4}},
        {"set": OWN["set"] | {"push.speed_m_s": 2}},
        {"rewards": OWN["rewards"] | {"torque": -1e-4}},
        {"rewards": OWN["rewards"] | {"torque": {"weight": 0, "joints": "arm"}}},
        {"commands": {"forward_m_s": [-1, 2], "yaw_rate_rad_s": 0}},
        {"privileged": ["base_height"]},
        {"terrain": "rough"},
        {"physics_hz": 400},
        {"terminations": {"tilt_deg": 40}},
        {"robot": {"armature": 0.02}},
        {"model": mjcf().replace('mass="6"', 'mass="7"')},
    ],
    ids=lambda edit: next(iter(edit)),
)
def test_an_edited_task_file_is_a_different_run(run, edit):
    before = (run / "status/command.json").read_bytes()
    write_task(run.parent, **OWN | edit)
    with pytest.raises(WqError, match="holds a different run"):
        run_sweep(sweep_of(run), run)
    assert (run / "status/command.json").read_bytes() == before


def test_an_edit_is_noticed_without_the_trials_rows(run):
    shutil.rmtree(run / "trials")
    write_task(run.parent, **OWN | {"set": {"episode_s": 1}})
    with pytest.raises(WqError, match=r"set\.ppo\.anneal is 0\.5 there, 0\.0 here"):
        run_sweep(sweep_of(run), run)


def test_a_task_file_that_only_moved_or_was_tidied_resumes(stored, run, caplog):
    file = run.with_name("cart.yaml")
    file.write_text(f"# Tidied.\n{json.dumps(json.loads(file.read_text()), indent=2)}")
    assert wq_lab.sweep(run.with_name("sweep.yaml"), run).ranking == stored.ranking
    assert not caplog.records


@pytest.mark.parametrize("seed", range(6))
def test_resuming_restores_any_lost_or_damaged_parts_and_names_them(stored, run, seed, caplog):
    rng = random.Random(seed)
    parts = [rng.choice(sorted((run / name).iterdir())) for name in DATASETS]
    parts = parts[seed : seed + 1] or sorted(
        {*parts, *rng.sample(sorted(run.glob("*/*.parquet")), 6)}
    )
    for part in parts:
        spoil(part, rng.choice(["delete", "truncate", "zero"]))
    assert run_sweep(sweep_of(run), run).throughput is None
    assert contents(run) == contents(stored.out)
    assert all(part.name in caplog.text for part in parts)


def test_a_trial_without_a_spare_is_rebuilt_from_its_policies(stored, run):
    shutil.rmtree(run / "spare")
    (run / "trials/t000.parquet").unlink()
    assert run_sweep(sweep_of(run), run).throughput is None
    assert contents(run) == contents(stored.out)


def test_a_trial_that_left_no_trace_is_proposed_again(run):
    sweep = sweep_of(run)
    trials = TrialTable(Run(run), sweep)
    lost, proposals = trials.entries.pop("t001"), Proposals(trials)
    again = proposals.open()
    assert (again.id, again.seed, again.settings) == (lost.id, lost.seed, lost.settings)
    assert proposals.open() is None


def test_lost_weights_come_back_from_their_checkpoints(stored, run):
    for standing in stored.ranking:
        spoil(Run(run).onnx_file(standing.policy_id), "truncate")
    run_sweep(sweep_of(run), run)
    for file in (stored.out / "onnx").iterdir():
        assert (run / "onnx" / file.name).read_bytes() == file.read_bytes()


def test_a_warm_up_that_was_stored_as_a_trials_result_is_taken_back(stored, run):
    sweep = sweep_of(run)
    trials, start = TrialTable(Run(run), sweep), stored.ranking[0]
    for entry in trials.entries.values():
        entry.history.insert(0, Judged(2, start.policy_id, start.score))
        trials.save(entry)
    for dataset in ("policies", "episodes"):
        Run(run).amend(dataset, start.policy_id, policy_name="t002@2")
    Run(run).amend("policies", start.policy_id, trial_id="t002", iteration=2)
    assert wq_lab.sweep(run.with_name("sweep.yaml"), run).ranking == stored.ranking


@pytest.mark.parametrize("how", ["delete", "truncate", "one byte", "another trial"])
def test_a_trial_with_no_sound_checkpoint_starts_again(run, how, caplog):
    sweep = sweep_of(run)
    trials = TrialTable(Run(run), sweep)
    trials.entries["t001"].state = "failed"
    trials.save(trials.entries["t001"])
    for file in (run / "checkpoints/t001").iterdir():
        if how == "one byte":
            data = bytearray(file.read_bytes())
            data[data.index(b"actor_state_dict")] ^= 1
            file.write_bytes(data)
        elif how == "another trial":
            shutil.copy(run / "checkpoints/t000/model_6.pt", file)
        else:
            spoil(file, how)
    with Run.claim(run, sweep.identity) as held:
        assert repair(held, sweep).entries["t001"].history == []
    assert str(checkpoint_path(Run(run), "t001", 6)) in caplog.text
    assert "t001 goes on from iteration 0" in caplog.text
    assert set(table(run, "policies").trial_id.dropna()) == {"t000", "t002"}

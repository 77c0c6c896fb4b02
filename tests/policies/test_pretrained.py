"""The policies that ship, on a few episodes."""

from itertools import pairwise
from pathlib import Path

import pytest

import wq_lab
from tests.support import VELOCITY, constant_policy, table, write_suite
from tune_jobs.search.spec import load_sweep
from wq_common.errors import WqError
from wq_evaluators.policies.load import load_policy
from wq_evaluators.policies.onnx.writer import to_onnx

PRETRAINED = Path(__file__).parents[2] / "pretrained"


@pytest.mark.parametrize("name", sorted(f.parent.name for f in PRETRAINED.glob("*/policy.onnx")))
def test_both_files_hold_the_policy_of_the_recipe_beside_them(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = Path("pretrained", name)
    recipe = load_sweep(folder / "sweep.yaml", {})
    task = recipe.plan.task
    onnx, script = (
        load_policy(folder / name, task.contract) for name in ("policy.onnx", "policy.pt")
    )
    assert onnx.id == script.id == load_policy(folder, task.contract).id
    assert onnx.name == name
    assert (task.resolve(onnx.training.settings), onnx.training.seed) == (
        recipe.fixed,
        recipe.file.seed,
    )
    # That one has a smaller network than its task's.
    if name != "velocity_auto":
        assert recipe.fixed["ppo.hidden"] == task.resolve()["ppo.hidden"]
    assert onnx.training.sim == recipe.plan.sim


@pytest.mark.parametrize("name", ["go1", "m20"])
def test_each_link_of_a_chain_trained_the_start_of_the_next(name):
    files = [*sorted(PRETRAINED.glob(f"{name}_chain/?_*.yaml")), PRETRAINED / name / "sweep.yaml"]
    sweeps = [load_sweep(file, {}) for file in files]
    assert len(sweeps) > 1
    assert sweeps[0].file.warm_start is None
    for earlier, later in pairwise(sweeps):
        task = later.plan.task
        start = load_policy(later.file.warm_start, task.contract)
        assert task.resolve(start.training.settings) == earlier.fixed


def test_a_users_own_file_wins_and_hides_no_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own, file = constant_policy([0, 0, 1, 1]), Path("pretrained/velocity/policy.onnx")
    file.parent.mkdir(parents=True)
    file.write_bytes(to_onnx(own))
    assert {load_policy(path, VELOCITY.contract).id for path in (file, file.parent)} == {own.id}
    assert load_policy("pretrained/velocity_rough", VELOCITY.contract).name == "velocity_rough"
    with pytest.raises(WqError, match=r"^pretrained/other: "):
        load_policy("pretrained/other", VELOCITY.contract)


def test_the_folder_is_small():
    assert sum(path.stat().st_size for path in PRETRAINED.rglob("*")) < 5e6


@pytest.mark.parametrize(
    ("name", "most_m_s"),
    [("balance", 0.05), ("balance_rough", 0.05), ("velocity", 0.1), ("velocity_rough", 0.25)],
)
def test_the_quadruped_tracks_closely(tmp_path, name, most_m_s):
    task = f"WQ-{name.title().replace('_', '-')}-v0"
    (result,) = wq_lab.evaluate(PRETRAINED / name, task, "nominal", tmp_path, episodes=8).ranking
    # The steepest slopes of rough ground can still throw a robot that drives.
    assert result.survival >= (0.75 if name == "velocity_rough" else 1)
    assert result.metrics["lin_vel_mae"] < most_m_s


def test_the_go1_trots_slowly_on_little_power(tmp_path):
    told = "set: {episode_s: 5, noise.base_lin_vel: 0.1, command.standing_fraction: 0}"
    suite = write_suite(tmp_path, f"{told}\nscenarios: {{calm: }}")
    result = wq_lab.evaluate(
        "pretrained/go1", "Go1-Velocity-v0", suite, tmp_path / "run", episodes=8, workers=1
    )
    (go1,) = result.ranking
    assert go1.survival == 1
    assert go1.metrics["planar_vel_mae"] < 0.11
    assert go1.metrics["swing_height_m"] > 0.04
    assert go1.metrics["step_rate_hz"] < 3.5
    assert go1.metrics["transport_cost"] < 1


def test_the_m20_tracks_closely_and_climbs_stairs(tmp_path):
    suite = write_suite(tmp_path, "scenarios: {flat: }\nladders: {stairs_up: [14]}")
    result = wq_lab.evaluate(
        "pretrained/m20", "M20-Velocity-v0", suite, tmp_path / "run", episodes=4, workers=1
    )
    rows = table(result.out, "episodes")
    is_flat = rows.scenario == "flat"
    assert rows[is_flat].planar_vel_mae.max() < 0.14
    assert (rows[~is_flat].progress_share == 1).sum() >= 3

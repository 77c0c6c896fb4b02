"""The policies that ship, on a few episodes."""

from pathlib import Path

import pytest

import wq_lab
from tests.support import wq, write_suite
from tune_jobs.search.spec import load_sweep
from wq_evaluators.policies.load import load_policy

PRETRAINED = Path(__file__).parents[2] / "pretrained"


@pytest.mark.parametrize("folder", sorted(PRETRAINED.glob("*/")), ids=lambda folder: folder.name)
def test_both_files_hold_the_policy_of_the_recipe_beside_them(folder):
    recipe = load_sweep(folder / "sweep.yaml", {})
    task = recipe.plan.task
    onnx, script = (
        load_policy(folder / name, task.contract) for name in ("policy.onnx", "policy.pt")
    )
    assert onnx.id == script.id
    assert (task.resolve(onnx.training.settings), onnx.training.seed) == (recipe.fixed, recipe.seed)
    assert recipe.fixed["ppo.hidden"] == task.resolve()["ppo.hidden"]
    assert onnx.training.sim == "newton"


def test_the_folder_is_small():
    assert sum(path.stat().st_size for path in PRETRAINED.rglob("*")) < 4e6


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


def test_doublebee_climbs_and_its_report_draws_the_climb(tmp_path):
    suite = write_suite(tmp_path, "scenarios: {step_6cm: {ground: {steps_cm: [6, 6, 6]}}}")
    result = wq_lab.evaluate(
        PRETRAINED / "doublebee", "DoubleBee-Stairs-v0", suite, tmp_path / "run", episodes=16
    )
    metrics = result.ranking[0].metrics
    assert metrics["cleared"] >= metrics["cleared_strict"] >= metrics["arrived"] > 0.6
    assert 150 < metrics["mean_power_w"] < 286
    page = wq_lab.report(result.out).read_text()
    assert "Clearance and power" in page
    assert "step_6cm episode 0" in page


def test_doublebees_results_are_printed_by_scenario_and_at_a_finer_step(tmp_path):
    suite = write_suite(tmp_path, "set: {episode_s: 0.2}\nscenarios: {one: , other: }")
    common = [
        PRETRAINED / "doublebee",
        "--task=DoubleBee-Stairs-v0",
        "--episodes=1",
        "--suite",
        suite,
    ]
    assert "doublebee, by scenario" in wq("evaluate", *common, "--out", tmp_path / "a").stdout
    assert "cleared" in wq("check", *common, "--out", tmp_path / "b").stdout

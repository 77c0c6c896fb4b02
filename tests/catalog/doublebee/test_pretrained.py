import pytest

import wq_lab
from tests.support import wq, write_suite

POLICY = "pretrained/doublebee"


def test_doublebee_climbs_and_its_report_draws_the_climb(tmp_path):
    suite = write_suite(tmp_path, "scenarios: {step_6cm: {ground: {steps_cm: [6, 6, 6]}}}")
    result = wq_lab.evaluate(POLICY, "DoubleBee-Stairs-v0", suite, tmp_path / "run", episodes=16)
    metrics = result.ranking[0].metrics
    assert metrics["cleared"] >= metrics["cleared_strict"] >= metrics["arrived"] > 0.6
    assert 150 < metrics["mean_power_w"] < 286
    page = wq_lab.report(result.out).read_text()
    assert "Clearance and power" in page
    assert "step_6cm episode 0" in page


@pytest.mark.once
def test_doublebees_results_are_printed_by_scenario_and_at_a_finer_step(tmp_path):
    suite = write_suite(tmp_path, "set: {episode_s: 0.2}\nscenarios: {one: , other: }")
    common = [
        POLICY,
        "--task=DoubleBee-Stairs-v0",
        "--episodes=1",
        "--suite",
        suite,
    ]
    assert "doublebee, by scenario" in wq("evaluate", *common, "--out", tmp_path / "a").stdout
    assert "cleared" in wq("check", *common, "--out", tmp_path / "b").stdout

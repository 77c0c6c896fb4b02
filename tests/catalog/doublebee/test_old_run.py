"""An evaluation that release 0.3.1 wrote."""

from pathlib import Path

import pytest

import wq_lab
from tests.results.test_old_runs import SAME_MUJOCO, assert_opens_whole, unpack
from tests.support import table


def test_it_opens_whole_with_its_climb(tmp_path):
    run = unpack(Path(__file__).with_name("run-0.3.1.tar.xz"), tmp_path) / "run"
    before, played = table(run, "episodes"), assert_opens_whole(run, tmp_path)
    assert played.score == pytest.approx(played.row["score"], abs=0.01 if SAME_MUJOCO else 0.1)
    assert "step_4cm episode 0" in (run / "report.html").read_text()

    policy = tmp_path / "bundle" / "policy.onnx"
    again = wq_lab.evaluate(policy, "DoubleBee-Stairs-v0", tmp_path / "step.yaml", run, episodes=2)
    assert again.ranking[0].metrics["cleared"] == before.cleared.mean()
    assert table(run, "episodes").score.equals(before.score)

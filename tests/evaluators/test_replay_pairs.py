"""Two policies in one episode, and rows that torch played."""

from dataclasses import replace

import imageio.v2 as imageio
import numpy as np
import pytest
import torch

import wq_lab
from tests.policies.test_policy_files import scripted
from tests.small_runs import evaluate, write_policy
from tests.support import VELOCITY, write_suite
from wq_evaluators.judging.evaluate import evaluate as run_exam
from wq_evaluators.judging.judge import Exam
from wq_evaluators.policies.load import load_policy
from wq_evaluators.replay.episode import rerun
from wq_evaluators.suites.files import load_suite

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    evaluate(folder, write_policy(folder / "slow.onnx", 0), episodes=3)
    return evaluate(folder, write_policy(folder / "fast.onnx", 1), episodes=2).out


def test_two_policies_play_one_episode_side_by_side(run, tmp_path):
    told, video = [], tmp_path / "pair.mp4"
    chosen = {"policy": "slow", "against": "fast", "scenario": "b", "episode": 1}
    played = wq_lab.replay(run, out=video, on_progress=lambda *now: told.append(now), **chosen)
    slow, fast = played.sides
    assert (slow.matches, fast.matches) == (True, True)
    assert fast.score == rerun(run, "fast", "b", 1).row["score"] != slow.score
    assert np.array_equal(slow.trace.signals.base_pos_w[0], fast.trace.signals.base_pos_w[0])
    with imageio.get_reader(video) as file:
        frames = np.array([frame for frame in file], int)  # noqa: C416
    assert frames.shape[1:3] == (960, 960)
    assert told == [(done, len(frames)) for done in range(len(frames) + 1)]
    apart = abs(frames[:, :480, 8:480] - frames[:, :480, 488:]).mean((1, 2, 3))
    assert apart[-1] > 2 * apart[0]


def test_the_other_policy_need_not_have_played_that_episode(run):
    fast = rerun(run, "slow", "a", 2, against="fast").against
    assert fast.caption.startswith("fast, a episode 2")
    assert fast.matches


class Sensitive(torch.nn.Module):
    """Close to chaos, so that the last bit of an action shows in the score."""

    def __init__(self):
        super().__init__()
        self.first, self.last = torch.nn.Linear(19, 33), torch.nn.Linear(33, 4)

    def forward(self, x):
        return torch.sin(30 * self.last(torch.tanh(self.first(x))))


def test_a_row_that_torch_played_replays_exactly(tmp_path):
    torch.manual_seed(0)
    policy = load_policy(scripted(tmp_path / "policy.pt", Sensitive()), VELOCITY.contract)
    suite = load_suite(write_suite(tmp_path, "set: {episode_s: 2}\nscenarios: {a: }"), VELOCITY)
    scores = []
    for name, network in (("onnx", policy.network), ("torch", policy.network.in_torch)):
        run_exam([replace(policy, network=network)], Exam(VELOCITY, suite), tmp_path / name, 1, 1)
        played = rerun(tmp_path / name, None, None, None)
        assert played.matches
        scores.append(played.score)
    assert abs(scores[0] - scores[1]) > 1e-6

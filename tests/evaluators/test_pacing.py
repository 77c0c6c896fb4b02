"""An evaluation tells of its progress, and keeps it. Here the policy turns the clock."""

import sys
from dataclasses import dataclass, field, replace
from itertools import pairwise

import pandas as pd
import pytest

from tests.processes import wait_for
from tests.support import VELOCITY, constant_policy, table, write_suite
from wq_evaluators.judging import pacing
from wq_evaluators.judging.evaluate import evaluate
from wq_evaluators.judging.judge import Exam
from wq_evaluators.suites.files import load_suite
from wq_lab import terminal
from wq_onboard.networks import Mlp
from wq_results.store.run import Run

STEPS, EPISODES = 10, 96


@dataclass
class Slow:
    """A network that takes `episode_s` over each episode, and is interrupted at `stop_s`."""

    inner: Mlp
    episode_s: float
    stop_s: float = float("inf")
    now_s: float = 0
    rows: list = field(default_factory=list)

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def step(self, obs, state):
        self.now_s += len(obs) * self.episode_s / STEPS
        self.rows.append(len(obs))
        if self.now_s > self.stop_s:
            raise KeyboardInterrupt
        return self.inner.step(obs, state)

    def monotonic(self):
        return self.now_s


@pytest.fixture
def play(tmp_path, monkeypatch):
    suite = write_suite(tmp_path, f"set: {{episode_s: {STEPS * 0.02}}}\nscenarios: {{a: }}")
    exam, policy = Exam(VELOCITY, load_suite(suite, VELOCITY)), constant_policy([0, 0, 1, 1])

    def play(out, **pace):
        network, told = Slow(policy.network, **pace), []
        monkeypatch.setattr(pacing, "time", network)
        slow = replace(policy, network=network)
        evaluate([slow], exam, out, EPISODES, 1, lambda done, _: told.append((network.now_s, done)))
        return network, told

    return play


def rows(run):
    return table(run, "episodes").sort_values("episode", ignore_index=True)


def test_a_fast_policy_plays_all_its_episodes_at_once(play, tmp_path):
    network, _ = play(tmp_path / "run", episode_s=0.1)
    assert network.rows == [EPISODES] * STEPS


@pytest.mark.parametrize("episode_s", [0.3, 1])
def test_a_slow_policy_is_stored_as_it_goes_in_one_part(play, tmp_path, episode_s):
    _, told = play(tmp_path / "run", episode_s=episode_s)
    assert told[-1][1] == EPISODES
    assert max(after[0] - before[0] for before, after in pairwise(told[1:])) < 30
    assert len(Run.open(tmp_path / "run").parts("episodes")) == 1


def test_an_interruption_loses_little_and_the_rest_is_the_same_bits(play, tmp_path):
    # With so few steps, the two that time the first rollout are a fifth of it.
    timing_s = 2 / STEPS * EPISODES
    with pytest.raises(KeyboardInterrupt):
        play(tmp_path / "run", episode_s=1, stop_s=timing_s + 70)
    assert 70 - 30 < len(rows(tmp_path / "run")) <= 70
    for name in ("run", "undisturbed"):
        play(tmp_path / name, episode_s=0)
    pd.testing.assert_frame_equal(rows(tmp_path / "run"), rows(tmp_path / "undisturbed"))


def test_a_log_hears_of_progress_before_any_episode_ends(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "_FIRST_LOG_S", 0.01)
    assert not sys.stderr.isatty()
    with terminal.episode_counter() as show:
        show(0, 384)
        assert wait_for(lambda: "0 of 384 episodes" in capsys.readouterr().err)

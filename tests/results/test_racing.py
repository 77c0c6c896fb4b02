import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import wq_lab
from tests.support import VELOCITY, constant_policy, table, write_suite
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_results.ranking.racing import race


@given(st.integers(0, 10_000), st.integers(1, 4))
def test_a_race_keeps_the_best_and_plays_fewer_episodes(seed, top):
    rng = np.random.default_rng(seed)
    skill, hardness = rng.uniform(0.1, 0.9, (30, 1)), rng.normal(0, 0.05, 256)
    falls = rng.random((30, 256)) < rng.uniform(0, 0.2, (30, 1))
    scores = np.clip(skill + hardness + rng.normal(0, 0.03, falls.shape), 0, 1) * ~falls
    played = np.zeros(30)

    def play(policies, episodes):
        played[policies] = episodes
        return scores[policies, :episodes], np.zeros(episodes, int)

    finalists = race(range(30), play, top, episodes=256, scenarios=1)
    assert set(np.argsort(-scores.mean(axis=1))[:top]) <= set(finalists)
    assert (played[finalists] == 256).all()
    assert played.mean() < 0.6 * 256


def test_dropped_policies_stay_in_view_and_finished_ones_are_never_dropped(published, tmp_path):
    loser = tmp_path / "loser.onnx"
    loser.write_bytes(to_onnx(constant_policy([0, 0, 1, 1])))
    suite = write_suite(tmp_path, "set: {episode_s: 3}\nscenarios: {a: , b: }")
    arguments = ([loser, published / "policies/velocity"], VELOCITY.name, suite, tmp_path / "out")

    def shown(ranking):
        return [(each.policy_name, each.episodes, each.dropped) for each in ranking]

    result = wq_lab.evaluate(*arguments, episodes=30, top=1)
    assert result.dropped == 1
    assert shown(wq_lab.rank(result.out)) == [("velocity", 60, False), ("loser", 16, True)]
    assert "loser" in wq_lab.report(result.out).read_text()
    assert len(table(result.out, "episodes")) == 60 + 16

    for top in (None, 1):
        result = wq_lab.evaluate(*arguments, episodes=30, top=top)
        assert result.dropped == 0
        assert shown(result.ranking) == [("velocity", 60, False), ("loser", 60, False)]
        assert len(table(result.out, "episodes")) == 120

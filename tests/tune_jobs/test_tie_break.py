"""Tied leaders play on, with intervals that may be looked at again and again."""

import numpy as np
import pytest

import wq_lab
from tests.own_robot import cart
from tests.support import table
from tests.synthetic_runs import draw_scores, evaluation
from tests.tune_jobs.test_resuming import cruiser
from tune_jobs.search.tie_break import Match
from wq_common.files import digest
from wq_evaluators.policies.load import load_policy
from wq_evaluators.policies.onnx.writer import to_onnx
from wq_results.ranking.ties import is_above, lead_of, read_tie_break, record_tie_break
from wq_results.ranking.winner import find_winner
from wq_results.store.run import Run

pytestmark = pytest.mark.once

# The rate is so low that the trial stays its warm start's twin. There is time to show that.
SWEEP = """
task: cart.yaml
envs: 4
trials: 1
iterations: 1
warm_start: start.onnx
evaluation: {episodes: 4, tie_break: 10}
set: {ppo: {steps_per_env: 8, adaptive: false, learning_rate: 1e-6}}
"""


def played_out(levels, searched, rounds=9):
    """Return the last result of a match between policies that seldom differ by luck."""
    rng, match = np.random.default_rng(0), Match(searched, 32)
    for count in 16 * 2 ** np.arange(rounds):
        luck = rng.normal(0, 0.03, count)
        result = match.add([levels[n] + luck + rng.normal(0, 0.02, count) for n in match.tied])
        if result.settled:
            break
    return result


def test_equal_policies_are_seldom_parted_however_often_one_looks():
    rng, parted = np.random.default_rng(0), 0
    for _ in range(100):
        lead = draw_scores(rng, 0.8, 0.1, 400) - draw_scores(rng, 0.8, 0.1, 400)
        looks = (sign * lead[:count] for count in range(10, 401, 10) for sign in (1, -1))
        parted += any(is_above(look, 0, 2) for look in looks)
    assert parted <= 5


def test_an_interval_allows_for_a_fall_that_has_not_been_seen():
    lead = lead_of(np.full(50, 0.01), 2)
    # One fall in 50, which 36% of such samples would lack, makes the true lead -0.01.
    assert lead.low < -0.01 < lead.mean < lead.high


def test_a_lucky_leader_is_overtaken():
    result = played_out({"lucky": 0.8, "best": 0.82}, {"lucky": 0.83, "best": 0.81})
    assert (result.order, result.tied, result.settled) == (["best", "lucky"], 1, True)
    assert 0 < result.lead.low < 0.02 < result.lead.high


def test_twins_are_shown_to_be_alike_or_else_left_tied():
    levels = {"a": 0.8, "b": 0.8, "poor": 0.7}
    result = played_out(levels, levels)
    assert (result.order[2], result.tied, result.settled) == ("poor", 2, True)
    assert "differ by under 0.005" in result.in_words(result.order)
    assert "time ran out" in played_out(levels, levels, rounds=2).in_words(result.order)


def test_a_leader_that_breaks_a_requirement_on_more_episodes_gives_way():
    result = Match({"a": 0.9, "b": 0.8}, 32).add(np.array([[0.9] * 16, [0.8] * 16]), ["a"])
    assert result.order == ["b", "a"]


def test_the_result_orders_the_ranking_until_the_leaders_change(tmp_path):
    run = Run(evaluation(tmp_path, {"lucky": [0.83] * 32, "best": [0.81] * 32, "poor": [0.3] * 32}))
    levels = {digest("lucky"): 0.8, digest("best"): 0.82}
    record_tie_break(run, played_out(levels, levels))
    places = [(each.rank, each.policy_name) for each in wq_lab.rank(tmp_path)]
    assert places == [(1, "best"), (2, "lucky"), (3, "poor")]
    assert "best is ahead of the others" in wq_lab.rank(tmp_path)[0].tie_break
    assert find_winner(run).name == "best"
    evaluation(tmp_path, {"new": [0.82] * 32})
    assert [each.policy_name for each in wq_lab.rank(tmp_path)][:3] == ["lucky", "new", "best"]


def test_a_sweep_ends_by_playing_its_leaders_on_episodes_that_they_have_not_met(tmp_path):
    task = cart(tmp_path, set={"episode_s": 0.5})
    (tmp_path / "start.onnx").write_bytes(to_onnx(cruiser(task)))
    (tmp_path / "sweep.yaml").write_text(SWEEP)
    result = wq_lab.sweep(tmp_path / "sweep.yaml", tmp_path / "run", quiet=True)
    outcome, played = read_tie_break(Run(result.out)), table(result.out / "tiebreak", "episodes")
    assert (outcome.tied, outcome.settled) == (2, True)
    assert sorted(played.episode) == sorted(2 * [*range(4, 4 + outcome.episodes)])
    assert load_policy(result.best, task.contract).id == outcome.order[0]
    assert result.ranking[0].policy_id == outcome.order[0]

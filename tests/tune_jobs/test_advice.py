"""`wq advise`, on stored trials whose true effects are known."""

import csv
import json
import math

import numpy as np
import pytest

import wq_lab
from tests import synthetic_runs
from tests.support import wq
from tune_jobs.next_sweep import keep_file
from tune_jobs.search.samplers.proposals import Proposals
from tune_jobs.search.spec import build_sweep, load_sweep
from tune_jobs.search.trial_table import Judged, TrialTable
from wq_lab import WqError
from wq_results.advice.advice import advise
from wq_results.report.tables import print_ranking
from wq_results.store.run import Run

pytestmark = pytest.mark.once

SWEEP = {
    "task": "WQ-Velocity-v0",
    "sampler": "random",
    "trials": 32,
    "iterations": 4,
    "set": {"push.speed_m_s": 0.25},
    "space": {
        "reward.tilt": {"low": -4, "high": -1, "log": True},
        "reward.alive": {"low": 0, "high": 2},
        "reward.height": {"low": -8, "high": -1},
        "ppo.gamma": {"low": 0.9, "high": 0.99},
        "ppo.clip": {"low": 0.1, "high": 0.3},
        "ppo.hidden": {"choices": [[8], [16], [32]]},
    },
}
UNIT = {"low": 0.0, "high": 1.0}


def true_score(values):
    score = 0.5 + 0.1 * math.log(-values["reward.tilt"]) - 0.15 * (values["reward.alive"] - 1) ** 2
    score += 0.015 * values["reward.height"] + 1.5 * (values["ppo.gamma"] - 0.9)
    return score - 0.15 * (values["ppo.hidden"] == (8,))


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Every third trial is pruned halfway, and t004 falls apart at its end."""
    sweep, rng = build_sweep(SWEEP, {"envs": 99}), np.random.default_rng(0)
    with Run.claim(tmp_path_factory.mktemp("advice") / "run", sweep.identity) as run:
        keep_file(run, sweep)
        table = TrialTable(run, sweep)
        proposals = Proposals(table)
        while entry := proposals.open():
            level = true_score(entry.settings) + rng.normal(0, 0.01)
            scores = [level - 0.1, level - 0.05, level, 0.01 if entry.id == "t004" else level]
            entry.state = "finished" if entry.seed % 3 else "pruned"
            entry.history = [Judged(n, "", s) for n, s in enumerate(scores, 1)]
            del entry.history[4 if entry.seed % 3 else 2 :]
            table.save(entry)
    return run.root


def rows(points, scores, state="finished"):
    return [
        {"trial_id": f"t{n}", "state": state, "history": [{"iteration": 1, "score": score}]}
        | dict(zip("abcdefghijkl", point, strict=False))
        for n, (point, score) in enumerate(zip(points.tolist(), scores, strict=True))
    ]


def test_each_key_gets_its_direction_and_size_and_a_collapse_is_named(stored):
    advice = wq_lab.advise(stored)
    effects = {effect.key: effect for effect in advice.effects}
    assert {key: (each.direction, each.at_edge) for key, each in effects.items()} == {
        "reward.tilt": ("lower", True),
        "reward.alive": ("inside", False),
        "reward.height": ("higher", True),
        "ppo.gamma": ("higher", True),
        "ppo.clip": ("unclear", False),
        "ppo.hidden": ("choice", False),
    }
    assert effects["ppo.hidden"].gain_low < 0.15 < effects["ppo.hidden"].gain_high
    assert effects["reward.tilt"].gain == pytest.approx(0.1 * math.log(4), abs=0.025)
    assert [(each.trial_id, each.last_iteration) for each in advice.collapses] == [("t004", 4)]


def test_the_next_file_moves_each_range_within_its_limits_and_keeps_the_rest(stored, tmp_path):
    done = wq("advise", stored, "--out", "next.yaml", cwd=tmp_path)
    assert "t004 collapsed" in done.stdout
    sweep = load_sweep(tmp_path / "next.yaml", {})
    space = {key: dimension.extremes for key, dimension in sweep.space.items()}
    assert space["reward.tilt"][0] == -8
    assert 0 < space["reward.alive"][0] < 1 < space["reward.alive"][1] < 2
    assert (space["reward.height"][1], space["ppo.gamma"][1]) == (0, 1)
    assert (space["ppo.clip"], space["ppo.hidden"]) == ((0.1, 0.3), ((16,), (32,)))
    assert (sweep.plan.envs, sweep.fixed["push.speed_m_s"], sweep.file.seed) == (99, 0.25, 32)
    with pytest.raises(WqError, match="may have been edited"):
        wq_lab.advise(stored, tmp_path / "next.yaml")


def test_a_run_of_an_earlier_release_gets_a_next_file_that_starts_at_its_best(tmp_path):
    sweep = build_sweep(SWEEP | {"sampler": "tpe"}, {})
    with Run.claim(tmp_path / "run", sweep.identity) as run:
        table = TrialTable(run, sweep)
        entry = Proposals(table).open()
        entry.history = [Judged(1, "", 0.5)]
        table.save(entry)
    assert not wq_lab.advise(run.root, tmp_path / "next.yaml").effects
    following = load_sweep(tmp_path / "next.yaml", {})
    assert (following.sampler, following.fixed) == ("gp", sweep.fixed)
    assert following.recipe["reward.tilt"] == pytest.approx(entry.settings["reward.tilt"], 1e-3)


def test_a_key_that_only_moves_with_another_is_not_credited():
    rng = np.random.default_rng(0)
    points = 0.7 * rng.random((32, 1)) + 0.3 * rng.random((32, 2))
    trials = rows(points, 0.5 * points[:, 0] + rng.normal(0, 0.01, 32))
    effects = advise({"a": UNIT, "b": UNIT}, trials).effects
    assert [(each.key, each.direction) for each in effects] == [("a", "higher"), ("b", "unclear")]


def test_noise_is_seldom_taken_for_an_effect_even_with_more_terms_than_trials():
    rng, space = np.random.default_rng(0), dict.fromkeys("abcdefgh", UNIT)
    advices = [advise(space, rows(rng.random((12, 8)), rng.random(12))) for _ in range(6)]
    assert sum(e.direction != "unclear" for advice in advices for e in advice.effects) <= 2


def test_diverging_counts_against_a_key_and_crashing_does_not():
    points = np.linspace(0, 1, 20)[:, None]
    trials = rows(points, [0.8] * 20)
    for state, direction in (("diverged", ["lower"]), ("failed", [])):
        ended = trials[:10] + [trial | {"state": state, "history": []} for trial in trials[10:]]
        assert [effect.direction for effect in advise({"a": UNIT}, ended).effects] == direction


def test_a_run_that_swept_nothing_is_refused(tmp_path):
    with pytest.raises(WqError, match="swept no key"):
        wq_lab.advise(synthetic_runs.evaluation(tmp_path, {"a": [1.0]}))


def test_a_ranking_for_programs_has_the_swept_values(tmp_path, capsys):
    standings = wq_lab.rank(synthetic_runs.sweep(tmp_path, 2, checkpoints=2))
    trials = {row["trial_id"]: row for row in Run(tmp_path).read("trials").to_pylist()}
    best = trials[standings[0].trial_id]
    print_ranking(standings, "json")
    assert json.loads(capsys.readouterr().out)[0]["swept"] == {k: best[k] for k in best["swept"]}
    print_ranking(standings, "csv")
    row = next(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert float(row["ppo.learning_rate"]) == best["ppo.learning_rate"]
    assert json.loads(row["ppo.hidden"]) == best["ppo.hidden"]

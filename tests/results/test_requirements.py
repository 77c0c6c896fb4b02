"""Limits on metrics: who breaks one, what that costs, and how it is told."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wq_lab
from tests.support import VELOCITY, constant_policy, write_suite
from tests.synthetic_runs import add_episodes, add_policy, evaluation, new_run
from tune_jobs.search.spec import load_sweep
from wq_common.errors import WqError
from wq_common.legend import Requirement
from wq_evaluators.judging.evaluate import evaluate
from wq_evaluators.judging.judge import Exam
from wq_evaluators.suites.files import load_suite
from wq_results.ranking.objectives import measure
from wq_results.ranking.requirements import find_breaches, merit
from wq_results.ranking.winner import find_winner
from wq_results.report.tables import print_ranking
from wq_results.store.run import Run

SWING = Requirement("swing_height_m", min=0.05)


def gaits(folder, *requirements, **policies):
    with new_run(folder) as run:
        run.write_legend(replace(run.legend(), requirements=requirements))
        for name, (score, columns) in policies.items():
            add_policy(run, name)
            add_episodes(run, name, [score] * 8, **columns)
    return Run.open(folder)


def test_a_shuffle_ranks_below_a_trot_that_scores_less_and_is_told_why(tmp_path, capsys):
    run = gaits(
        tmp_path,
        SWING,
        shuffle=(0.899, {"swing_height_m": 0.014}),
        nearly=(0.87, {"swing_height_m": 0.049999}),
        older=(0.86, {}),
        trot=(0.845, {"swing_height_m": 0.064}),
    )
    standings = wq_lab.rank(tmp_path)
    assert [s.policy_name for s in standings] == ["trot", "shuffle", "nearly", "older"]
    assert [s.rank for s in standings[:2]] == [1, 2]
    assert find_winner(run).name == "trot"
    fronts = [measure(run, s.policy_id, {"score": "max"}) for s in standings[:2]]
    assert fronts == [[pytest.approx(0.845)], None]

    print_ranking(standings)
    printed, page = capsys.readouterr().out, wq_lab.report(tmp_path).read_text()
    for text in ("shuffle^", "m 0.014 is under 0.05", "m 0.049999 is under", "was not measured"):
        assert text in printed
        assert text in page
    print_ranking(standings, "json")
    assert json.loads(capsys.readouterr().out)[1]["breaches"][0]["value"] == pytest.approx(0.014)
    print_ranking(standings, "csv")
    assert "swing_height_m 0.014 is under 0.05" in capsys.readouterr().out.splitlines()[2]


def test_runs_that_are_ranked_together_pool_their_requirements(tmp_path):
    strict = gaits(tmp_path / "strict", SWING, trot=(0.8, {"swing_height_m": 0.06})).root
    lax = evaluation(tmp_path / "lax", {"shuffle": [0.9] * 8}, swing_height_m=0.01)
    for folders in ([strict, lax], [lax, strict]):
        assert wq_lab.rank(folders)[0].policy_name == "trot"


@given(*[st.floats(0.001, 1)] * 2, *[st.floats(0, 0.049)] * 2)
def test_a_breaker_steers_below_all_others_but_towards_the_limit(score, other, swing, lower):
    def steers(score, swing):
        return merit(score, find_breaches([SWING], {"": {"swing_height_m": swing}}))

    assert 0 < steers(score, min(swing, lower)) <= steers(score, swing) < steers(other, 0.05)
    assert steers(other, 0.05) == other


def test_a_suites_requirement_can_change_with_no_episode_played_again(tmp_path):
    text = "set: {episode_s: 0.2}\nscenarios: {a: {}, b: {set: {episode_s: 0.1}}}\n"

    def judged(requirements):
        suite = load_suite(write_suite(tmp_path, text + requirements), VELOCITY)
        evaluate([constant_policy([0] * 4)], Exam(VELOCITY, suite), tmp_path / "run", 1, 1)
        return wq_lab.rank(tmp_path / "run")[0]

    assert not judged("").breaches
    strict = judged("requirements: {motor_heat: {max: 0, scenario: b}, survival: {min: 1}}")
    (breach,) = strict.breaches
    assert (breach.value, strict.episodes) == (strict.scenarios[1].metrics["motor_heat"], 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("swing_height_m: {min: 0.05}", "unknown metric 'swing_height_m'"),
        ("motor_heet: {max: 1}", "did you mean 'motor_heat'"),
        ("motor_heat: {}", "give `min`, `max` or both"),
        ("motor_heat: {min: 2, max: 1}", "`min` is above `max`"),
        ("motor_heat: {most: 1}", "unknown key 'most'"),
        ("motor_heat: {max: 1, scenario: z}", "unknown scenario 'z'"),
    ],
)
def test_a_requirement_that_cannot_be_judged_is_refused(tmp_path, line, message):
    with pytest.raises(WqError, match=rf"suite\.yaml: requirements.*{message}"):
        load_suite(
            write_suite(tmp_path, f"scenarios: {{a: {{}}}}\nrequirements:\n  {line}"), VELOCITY
        )


@pytest.mark.parametrize("name", ["go1", "go2_rough", "g1"])
def test_a_legged_sweep_refuses_a_shuffle_unless_told_not_to(name):
    def required(**overrides):
        sweep = load_sweep(name, {"sim": "mujoco", "device": "cpu", **overrides})
        return sweep.exam.suite.requirements

    shuffle = {"survival": 1, "swing_height_m": 0.014, "step_rate_hz": 6.8}
    assert all(breach.value for breach in find_breaches(required(), {"": shuffle}))
    assert find_breaches(required(), {"": shuffle})
    assert not required(requirements={})

"""The default sampler, fed by hand with curves whose best recipe is known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tune_jobs.driver import run_sweep
from tune_jobs.search.samplers.proposals import Proposals
from tune_jobs.search.spec import build_sweep
from tune_jobs.search.trial_table import Judged, TrialTable
from wq_common.errors import WqError
from wq_results.advice.curves import forecast
from wq_results.store.run import Run

pytestmark = pytest.mark.once

ALIVE = {"reward.alive": {"low": 0, "high": 10}}


def sweep_of(space=ALIVE, **document):
    return build_sweep({"task": "WQ-Velocity-v0", "trials": 99, "space": space, **document}, {})


def proposed(folder, sweep, count, judge=lambda entry: None):
    proposals, entries = Proposals(TrialTable(Run(folder), sweep)), []
    for _ in range(count):
        entries.append(proposals.open())
        judge(entries[-1])
    return [entry.settings for entry in entries]


def test_the_first_trial_is_the_users_recipe_and_every_other_one_is_near_it(tmp_path):
    space = {
        "reward.torque": {"low": -1e-3, "high": -1e-6, "log": True},
        "reward.alive": {"low": 0, "high": 10, "start": 8},
        "reward.track_lin_vel": {"low": 2, "high": 4},
        "ppo.hidden": {"choices": [[8], [256, 128, 64]]},
    }
    first, *rest = proposed(tmp_path, sweep_of(space), 41)
    assert [first[key] for key in space] == [-1e-5, 8, 3, (256, 128, 64)]
    misses = np.abs([values["reward.alive"] - 8 for values in rest])
    assert misses[::2].mean() < 1.6 < 2.4 < misses[1::2].mean()


@pytest.mark.parametrize("state", ["running", "pruned"])
def test_it_learns_though_no_trial_has_finished_and_the_recipe_is_poor(tmp_path, state):
    def judge(entry):
        score = 1 - abs(entry.settings["reward.alive"] - 7) / 10
        entry.history = [Judged(n, "", score * n / 3) for n in range(1, 2 + entry.seed % 3)]
        entry.state = state

    space = ALIVE | {"ppo.clip": {"low": 0.1, "high": 0.3}, "ppo.epochs": {"choices": [2]}}
    tried = [values["reward.alive"] for values in proposed(tmp_path, sweep_of(space), 20, judge)]
    # Blind guesses would miss by 2.5 in the median, and those near the recipe by 6.
    assert np.median(np.abs(np.subtract(tried[10:], 7))) < 1


def test_it_keeps_to_what_meets_the_requirements(tmp_path):
    def judge(entry):
        alive = entry.settings["reward.alive"]
        score = 0.5 + alive / 25
        entry.history = [Judged(1, "", score, 1e-6 * score * 5 / alive if alive > 5 else None)]

    tried = [values["reward.alive"] for values in proposed(tmp_path, sweep_of(), 20, judge)]
    assert 3.5 < np.median(tried[10:]) <= 5


@settings(max_examples=4, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 4), st.booleans())
def test_whatever_trials_do_a_proposal_is_in_the_space(tmp_path_factory, seed, keys, level):
    space = {
        "reward.torque": {"low": -1e-3, "high": -1e-6, "log": True},
        "delay.action_steps.high": {"low": 0, "high": 2},
        "ppo.hidden": {"choices": [[8], [8, 8]]},
        "reward.alive": {"low": 1, "high": 1},
    }
    rng = np.random.default_rng(seed)
    sweep = sweep_of({key: space[key] for key in rng.permutation([*space])[:keys]}, seed=seed)

    def judge(entry):
        if entry.seed - seed < 10:
            entry.state = rng.choice(["running", "pruned", "diverged", "failed"])
            entry.history = [
                Judged(n + 1, "", level or rng.random()) for n in range(entry.seed % 3)
            ]

    for values in proposed(tmp_path_factory.mktemp("run"), sweep, 24, judge):
        assert sweep.plan.task.resolve(values) == values
        assert all(min(d.extremes) <= values[k] <= max(d.extremes) for k, d in sweep.space.items())


def test_no_choice_is_tried_twice_while_another_is_left(tmp_path):
    tried = proposed(tmp_path, sweep_of({"reward.alive": {"choices": [1, 2, 3, 4]}}), 4)
    assert {values["reward.alive"] for values in tried} == {1, 2, 3, 4}


def test_a_short_curve_goes_on_as_others_did_unless_it_diverged():
    curves = [{1: 0.2, 2: 0.5}, {1: 0.4, 2: 0.7}, {1: 0.5}, {1: 0.5}, {}]
    assert forecast(curves, [0, 0, 0, 1, 1]) == pytest.approx([0.5, 0.7, 0.8, 0.5, 0])


def test_merits_outlast_the_command(tmp_path):
    sweep = sweep_of(requirements={"survival": {"min": 0.9}})
    with Run.claim(tmp_path, sweep.identity) as run:
        table = TrialTable(run, sweep)
        entry = Proposals(table).open()
        entry.history = [Judged(1, "sound", 0.5), Judged(2, "falls", 0.8, 4e-7)]
        table.save(entry)
        assert TrialTable(run, sweep).entries == table.entries
    assert entry.best.policy_id == "sound"


def test_a_stored_sweep_goes_on_with_the_sampler_that_it_began_with(tmp_path):
    began = sweep_of(sampler="tpe")
    with Run.claim(tmp_path, began.identity) as run:
        table = TrialTable(run, began)
        table.save(replace(Proposals(table).open(), state="diverged"))
    with pytest.raises(WqError, match="every trial failed"):
        run_sweep(sweep_of(trials=1), tmp_path)
    assert json.loads((tmp_path / "run.json").read_text())["identity"]["sampler"] == "tpe"
    with pytest.raises(WqError, match="sampler is 'tpe' there, 'gp' here"):
        run_sweep(sweep_of(trials=1, sampler="gp"), tmp_path)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"space": {"reward.alive": {"low": 0, "high": 1, "start": 2}}}, "its start, 2, is not"),
        ({"space": {"reward.alive": {"choices": [1], "start": 2}}}, "its start, 2, is not"),
        ({"sampler": "gp", "objectives": {"score": "max", "survival": "max"}}, "use tpe"),
    ],
)
def test_a_slip_is_refused(document, message):
    with pytest.raises(WqError, match=message):
        sweep_of(**document)

from types import SimpleNamespace

from tune_jobs.search.pruning import METRIC, TIME, pruner
from tune_jobs.search.spec import build_sweep
from tune_jobs.search.trial_table import Entry, Judged

SWEEP = build_sweep(
    {"task": "WQ-Balance-v0", "iterations": 100, "pruning": {"grace": 2, "reduction": 4}}, {}
)


def continues(scheduler, name, iteration, score):
    trial = SimpleNamespace(config={"name": name})
    scheduler.on_trial_add(None, trial)
    return scheduler.on_trial_result(None, trial, {TIME: iteration, METRIC: score}) == "CONTINUE"


def test_a_pack_that_reports_worst_first_is_still_pruned():
    scheduler, scores = pruner(SWEEP, {}), {f"t{n}": n / 10 for n in range(8)}
    assert all(continues(scheduler, name, 20, score) for name, score in scores.items())
    assert [name for name in scores if continues(scheduler, name, 30, scores[name])] == ["t6", "t7"]
    assert continues(scheduler, "t6", 40, 0.9)


def test_a_resumed_sweep_remembers_each_rung_and_who_has_passed_it():
    def entry(name, *scores):
        history = [Judged(10 * (n + 1), "", score) for n, score in enumerate(scores)]
        return {name: Entry(name, 0, SWEEP.fixed, history=history)}

    scheduler = pruner(SWEEP, entry("early", 0.1, 0.3, 0.4) | entry("good", 0.8, 0.2))
    assert not continues(scheduler, "new", 20, 0.5)
    assert continues(scheduler, "early", 40, 0.4)


def test_a_slow_starter_is_kept_and_a_trial_that_has_levelled_off_is_not():
    curves = {f"quick{n}": [0.5, 0.7, 0.8, *[0.8 + n / 100] * 7] for n in range(4)}
    curves["slow"] = [0.05, 0.17, 0.4, 0.7, 0.85, 0.9, 0.92, 0.93, 0.93, 0.93]
    curves["level"] = [0.4, 0.55, *[0.6] * 8]
    curves["hopeless"] = [0.01, 0.03, *[0.07] * 8]
    scheduler, reached = pruner(SWEEP, {}), {}
    for name, curve in curves.items():
        stops = (n for n, s in enumerate(curve, 1) if not continues(scheduler, name, 10 * n, s))
        reached[name] = next(stops)
    assert (reached["slow"], reached["level"], reached["hopeless"]) == (10, 2, 2)


def test_nobody_is_stopped_early_for_the_luck_of_falling_sooner():
    scheduler, scores = pruner(SWEEP, {}), {f"t{n}": 0.06 - n / 200 for n in range(8)}
    for iteration in (10, 20, 30):
        assert all(continues(scheduler, name, iteration, score) for name, score in scores.items())
    # By the next rung most of the training is spent, and a low score is a verdict.
    assert [name for name in scores if continues(scheduler, name, 80, scores[name])] == ["t0"]

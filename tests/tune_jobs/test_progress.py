from types import SimpleNamespace

import pytest

from tune_jobs.scheduling.progress import seconds_left
from tune_jobs.scheduling.work_queue import Activity
from tune_jobs.search.spec import build_sweep
from tune_jobs.search.trial_table import Entry, Judged
from tune_jobs.training.messages import Breakdown, Checkpoint
from tune_jobs.training.throughput import Counters


def test_throughput_leaves_out_start_up_and_counts_only_live_trials():
    counters = Counters()
    counters.add(0, now=100, busy_s=100, steps=[10, 10], slots=4)
    assert counters.throughput() is None
    counters.add(0, now=101, busy_s=0.9, steps=[10, 10, 10], slots=4)
    counters.add(0, now=102, busy_s=0.7, steps=[10], slots=4)
    measured = counters.throughput()
    assert (measured.steps_per_s, measured.waiting, measured.vacant) == pytest.approx(
        (20, 0.2, 0.5)
    )


def checkpoint(trial_id, *curve):
    training = SimpleNamespace(settings={"episode_s": 20})
    policy = SimpleNamespace(name=f"{trial_id}@5", training=training)
    points = [{f"train/{name}": value for name, value in point.items()} for point in curve]
    return Checkpoint(trial_id, 5, policy, b"", tuple(enumerate(points)))


@pytest.mark.parametrize(
    ("falls", "time_outs", "said"),
    [
        (9, 3, "episodes of 5.0 s, 75% falls"),
        (0, 1, "episodes of 20.0 s, 0% falls"),
        (0, 0, "no episode ended"),
    ],
)
def test_vitals_come_from_the_last_iterations_of_a_curve(falls, time_outs, said):
    early = {"reward_per_s": -9, "falls_per_minute": 99}
    late = {"reward_per_s": 0.5, "falls_per_minute": falls, "time_outs_per_minute": time_outs}
    counters = Counters()
    counters.arrived([checkpoint("t000", early, *[late] * 10)], now=0)
    assert str(counters.take_vitals()["t000", 5]) == f"reward 0.5 a second, {said}"
    assert not counters.take_vitals()


def test_a_checkpoint_waits_from_its_arrival_to_its_first_score():
    counters = Counters()
    for now in (0, 1):
        counters.add(0, now, busy_s=1, steps=[240], slots=1)
    reports = [checkpoint(f"t00{number}", {}) for number in range(4)]
    counters.arrived([*reports, Breakdown("t004", "diverged", "")], now=10)
    assert "score" not in str(counters.throughput())
    for name, now in [("t000@5", 11), ("t001@5", 12), ("t002@5", 19), ("t000@5", 50)]:
        counters.scored(name, now)
    assert str(counters.throughput()).endswith("waited 2.0 s for a score, at most 9.0 s")


def test_the_time_left_allows_for_pruning():
    sweep = build_sweep({"task": "WQ-Balance-v0", "trials": 3, "iterations": 100, "envs": 10}, {})
    counters = Counters()
    for now in (0, 1):
        counters.add(0, now, busy_s=1, steps=[240], slots=1)
    pruned = Entry("t000", 0, sweep.fixed, "pruned", history=[Judged(20, "a", 0.1)])
    activity = Activity({"t001": 70}, counters.throughput())
    # One iteration a second. The running trial is past the rung; the unopened one may stop at it.
    left = seconds_left(sweep, [pruned, Entry("t001", 1, sweep.fixed)], activity)
    assert left == pytest.approx(30 + (100 + 20) / 2)

import pytest

from tune_jobs.progress import seconds_left
from tune_jobs.scheduling.board import Activity
from tune_jobs.scheduling.meter import Meter
from tune_jobs.search.ledger import Entry, Judged
from tune_jobs.search.spec import build_sweep


def test_the_meter_leaves_out_start_up_and_counts_only_live_trials():
    meter = Meter()
    meter.add(0, now=100, busy_s=100, steps=[10, 10], slots=4)
    assert meter.throughput() is None
    meter.add(0, now=101, busy_s=0.9, steps=[10, 10, 10], slots=4)
    meter.add(0, now=102, busy_s=0.7, steps=[10], slots=4)
    measured = meter.throughput()
    assert (measured.steps_per_s, measured.waiting, measured.vacant) == pytest.approx(
        (20, 0.2, 0.5)
    )


def test_the_time_left_allows_for_pruning():
    sweep = build_sweep({"task": "WQ-Balance-v0", "trials": 3, "iterations": 100, "envs": 10}, {})
    meter = Meter()
    for now in (0, 1):
        meter.add(0, now, busy_s=1, steps=[240], slots=1)
    pruned = Entry("t000", 0, sweep.fixed, "pruned", history=[Judged(20, "a", 0.1)])
    activity = Activity({"t001": 70}, meter.throughput())
    # One iteration a second. The running trial is past the rung; the unopened one may stop at it.
    left = seconds_left(sweep, [pruned, Entry("t001", 1, sweep.fixed)], activity)
    assert left == pytest.approx(30 + (100 + 20) / 2)

"""Tells others how a sweep is going: Prometheus, and `wq status` through the run folder."""

import math
import time
from collections import Counter
from typing import get_args

from ray.util.metrics import Gauge

from tune_jobs.scheduling.progress import seconds_left
from tune_jobs.scheduling.work_queue import Activity
from tune_jobs.search.trial_table import TrialTable
from wq_results.store.run import NOTE_PERIOD_S
from wq_results.store.schema import TrialState

_GAUGES = {
    "wq_steps_per_second": "Environment steps a second, over all packs, of late.",
    "wq_evaluator_backlog": "Checkpoints that wait for their score.",
    "wq_best_score": "The best score of any checkpoint so far.",
}


class Monitor:
    def __init__(self, table: TrialTable) -> None:
        self._run, self._sweep, self._table = table.run, table.sweep, table
        self._gauges = [Gauge(name, meaning, ("run",)) for name, meaning in _GAUGES.items()]
        self._trials = Gauge("wq_trials", "Trials in each state.", ("run", "state"))
        self._told_at = -math.inf

    def tell(self, activity: Activity, *, last: bool = False) -> None:
        if time.monotonic() - self._told_at < NOTE_PERIOD_S and not last:
            return
        self._told_at, entries = time.monotonic(), list(self._table.entries.values())
        rate = 0.0 if last else activity.recent_steps_per_s
        best = max((e.best_score for e in entries if e.state != "stalled"), default=0.0)
        tags, states = {"run": str(self._run.root)}, Counter(entry.state for entry in entries)
        for gauge, value in zip(self._gauges, (rate, activity.backlog, best), strict=True):
            gauge.set(value, tags)
        for state in get_args(TrialState.__value__):
            self._trials.set(states[state], {**tags, "state": state})
        self._run.write_note(
            "progress",
            total=max(self._sweep.trials, len(entries)),
            iterations=activity.iterations,
            steps_per_s=rate,
            seconds_left=seconds_left(self._sweep, entries, activity),
            evaluator_backlog=activity.backlog,
        )

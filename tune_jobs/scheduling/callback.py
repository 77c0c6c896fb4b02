"""What the driver does between Tune's steps: it fits the workers to the cluster, and reports."""

import math
import time
from typing import Any

import ray
from ray import tune

from tune_jobs.scheduling.layout import book_workers, open_at_once
from tune_jobs.scheduling.monitor import Monitor
from tune_jobs.scheduling.progress import Progress
from tune_jobs.scheduling.searcher import SweepSearcher
from tune_jobs.scheduling.work_queue import Activity
from tune_jobs.search.trial_table import TrialTable
from wq_cluster.actors import Capacity, describe, root_cause
from wq_cluster.pool import QUIET_WAIT_S
from wq_common.errors import WqError

_REFRESH_S = 0.5
_RESIZE_PERIOD_S = 2
# Judges lag once every slot has this many checkpoints waiting.
_LAGGING = 2


class SweepCallback(tune.Callback):
    def __init__(
        self, table: TrialTable, slots: int, queue: Any, searcher: SweepSearcher, progress: Progress
    ) -> None:
        self._sweep, self._table, self._slots, self._queue = table.sweep, table, slots, queue
        self._searcher, self._progress, self._monitor = searcher, progress, Monitor(table)
        self._looked_at = self._resized_at = self._had_pack_at = -math.inf
        self._speak_up_at = time.monotonic() + QUIET_WAIT_S

    def __reduce__(self) -> tuple[type, tuple[()]]:
        # Tune pickles its whole configuration for a restore that we never ask of it.
        return (tune.Callback, ())

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        if self._searcher.error:
            raise self._searcher.error
        if time.monotonic() - self._looked_at > _REFRESH_S:
            self.look()

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        # Tune keeps every trial to the end, and these statistics are most of one.
        trial.run_metadata.metric_analysis.clear()
        trial.run_metadata.metric_n_steps.clear()

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        cause = describe(trial.get_pickled_error() or RuntimeError("its actor died"))
        self._searcher.take_up_again(trial.config["name"], cause)

    def wait_for_a_pack(self) -> None:
        """Open no trial before that, so that a sweep that waits holds nothing."""
        while not self.look().packs:
            time.sleep(0.1)

    def look(self, *, last: bool = False) -> Activity:
        now = self._looked_at = time.monotonic()
        activity: Activity = ray.get(self._queue.activity.remote())
        budget = self._searcher.budget
        if budget.packs != activity.packs:
            budget.count()
            budget.packs, self._resized_at = activity.packs, -math.inf
        self._searcher.most_open = self._most_open(activity)
        if activity.packs:
            self._had_pack_at, self._speak_up_at = now, now + QUIET_WAIT_S
        elif now > self._speak_up_at:
            self._speak_up_at = math.inf
            kind = "GPU" if self._sweep.plan.device == "cuda" else "core"
            self._progress.say(f"waiting for the cluster to have a {kind} free")
        self._progress.show(activity)
        self._monitor.tell(activity, last=last)
        if now - self._resized_at > _RESIZE_PERIOD_S and not last:
            self._resize(activity)
        return activity

    def _most_open(self, activity: Activity) -> int:
        sweep, packs = self._sweep, max(activity.packs, 1)
        most = open_at_once(sweep, self._slots, packs)
        if sweep.sampler != "gp":
            return most
        # A trial that is proposed long before it has a slot misses every score in between.
        last_stretch = sweep.plan.iterations - sweep.plan.checkpoint_every
        ending = sum(iteration > last_stretch for iteration in activity.iterations.values())
        return min(most, packs * self._slots * sweep.structures + ending)

    def _resize(self, activity: Activity) -> None:
        now = self._resized_at = time.monotonic()
        sweep, slots = self._sweep, self._slots
        trials = sweep.trials if sweep.file.sampler == "pbt" else self._table.left
        lagging = activity.backlog > _LAGGING * slots * activity.packs
        packs, judges = book_workers(sweep, slots, trials, Capacity.of_cluster(), lagging=lagging)
        # Without a pack, keep no core from a sweep that has one.
        if now - self._had_pack_at > QUIET_WAIT_S:
            judges = judges[: bool(activity.backlog)]
        try:
            ray.get(self._queue.resize.remote(packs, judges))
        except WqError as error:
            raise root_cause(error) from None

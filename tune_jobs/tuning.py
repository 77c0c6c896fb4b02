"""Starts the packs, the judges and the board, and runs Ray Tune over them."""

import math
import tempfile
import time
from contextlib import ExitStack
from typing import Any

import ray
from ray import tune

from cluster.actors import actors, wait_until_running
from evaluators.judge import FEWEST_ROWS, MOST_ROWS, Judge
from results.store import Run
from tune_jobs.board import Activity, Board, describe
from tune_jobs.budget import Budget
from tune_jobs.layout import TRIAL_CPUS, Layout
from tune_jobs.ledger import Ledger
from tune_jobs.progress import Progress
from tune_jobs.pruning import pruner
from tune_jobs.searcher import SweepSearcher
from tune_jobs.spec import Sweep
from tune_jobs.trainable import Shared, SweepTrial
from tune_jobs.worker import PackWorker

_REFRESH_S = 0.5


class _Watcher(tune.Callback):
    def __init__(self, ledger: Ledger, board: Any, progress: Progress) -> None:
        self._ledger, self._board, self._progress = ledger, board, progress
        self._shown_at = 0.0

    def __reduce__(self) -> tuple[type, tuple[()]]:
        # Tune pickles its whole configuration for a restore that we never ask of it.
        return (tune.Callback, ())

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        if time.monotonic() - self._shown_at > _REFRESH_S:
            self.show()

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        entry = self._ledger.entries[trial.config["name"]]
        entry.error = describe(trial.get_pickled_error() or RuntimeError("its actor died"))
        self._ledger.save(entry)

    def show(self) -> Activity:
        self._shown_at = time.monotonic()
        activity: Activity = ray.get(self._board.activity.remote())
        self._progress.show(activity)
        return activity


class _Spent(tune.Stopper):
    """Ends each trial at its next checkpoint once the budget is spent."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return self._budget.is_spent

    def stop_all(self) -> bool:
        return False


def run_trials(
    run: Run, sweep: Sweep, ledger: Ledger, layout: Layout, progress: Progress
) -> Activity:
    """Run every trial that is left, and return the totals."""
    plan, cpus = sweep.plan, layout.cpus_each
    budget = Budget(run, sweep.gpu_hours, layout.packs)
    with ExitStack() as stack:
        # These belong to the driver. Made inside a trial, they would die with it.
        gpus = int(plan.device == "cuda")
        packs = stack.enter_context(
            actors(PackWorker, layout.packs, [plan, layout.slots], cpus=cpus, gpus=gpus)
        )
        judges = stack.enter_context(
            actors(Judge, layout.judges, [sweep.exam], cpus=cpus, retry=True)
        )
        (board,) = stack.enter_context(actors(Board, 1, [plan, packs, judges], cpus=0))
        wait_until_running([*packs, *judges, board])
        board.run_packs.remote(board)

        # Where judges outnumber slots, each checkpoint is spread over several.
        total = sweep.episodes * len(sweep.exam.suite.scenarios)
        share = math.ceil(total * layout.packs * layout.slots / layout.judges)
        batches = sweep.exam.batches(sweep.episodes, min(max(share, FEWEST_ROWS), MOST_ROWS))
        trainable = tune.with_parameters(
            SweepTrial, shared=Shared(run, plan, board, tuple(batches))
        )
        watcher = _Watcher(ledger, board, progress)
        tune.Tuner(
            tune.with_resources(trainable, {"cpu": TRIAL_CPUS}),
            tune_config=tune.TuneConfig(
                search_alg=SweepSearcher(run, sweep, ledger, board, budget),
                scheduler=pruner(sweep, ledger.entries),
                # The searcher says when it has no more.
                num_samples=-1,
                max_concurrent_trials=layout.concurrent,
                reuse_actors=True,
                trial_name_creator=lambda trial: trial.config["name"],
                trial_dirname_creator=lambda trial: trial.config["name"],
            ),
            run_config=tune.RunConfig(
                storage_path=stack.enter_context(tempfile.TemporaryDirectory(prefix="wq-tune-")),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                callbacks=[watcher],
                stop=_Spent(budget),
                verbose=0,
            ),
        ).fit()
        return watcher.show()

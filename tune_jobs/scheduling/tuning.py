"""Starts the board, and runs Ray Tune over it."""

import math
import tempfile
from typing import Any

import ray
from ray import tune
from ray.tune.execution import class_cache

from tune_jobs.progress import Progress
from tune_jobs.scheduling.board import Activity, Board
from tune_jobs.scheduling.budget import Budget
from tune_jobs.scheduling.layout import Layout
from tune_jobs.scheduling.searcher import SweepSearcher
from tune_jobs.scheduling.trainable import Shared, SweepTrial
from tune_jobs.scheduling.watcher import Watcher
from tune_jobs.search.ledger import Ledger
from tune_jobs.search.pruning import pruner
from tune_jobs.search.spec import Sweep
from wq_cluster.actors import Booking, Capacity, describe, off_nodes, start_actor
from wq_common.errors import WqError
from wq_evaluators.judging.judge import FEWEST_ROWS, MOST_ROWS
from wq_results.store.run import Run

# Each of Tune's trial actors is a process that mostly waits, so it books no core.
_TRIAL_BYTES = 128 * 2**20
# Every open trial keeps one call waiting, and the packs' must still get through.
_BOARD_CALLS = 100_000

# Tune would copy the driver's keys into its actors' runtime environments, which Ray logs and shows.
class_cache.ENV_VARS_TO_PROPAGATE -= {n for n in class_cache.ENV_VARS_TO_PROPAGATE if "AWS_" in n}


class BoardLostError(WqError):
    """The board died, or Tune gave up. The sweep can be taken up again from its folder."""


class _Spent(tune.Stopper):
    """Ends each trial at its next checkpoint once the budget is spent."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        # Tune asks this first about every result.
        self._budget.count()
        return self._budget.is_spent

    def stop_all(self) -> bool:
        return False


def run_trials(
    run: Run, sweep: Sweep, ledger: Ledger, layout: Layout, progress: Progress
) -> Activity:
    """Run every trial that is left, and return the totals."""
    # The board belongs to the driver, and shares its node's fate. Made inside a trial, it would
    # die with that.
    name, here = run.root.name, Booking(nodes=(ray.get_runtime_context().get_node_id(),))
    arguments = [name, sweep.plan, sweep.exam, layout.slots, sweep.resources.stall_s]
    board = start_actor(Board, f"{name}: board", arguments, here, max_concurrency=_BOARD_CALLS)
    try:
        budget = Budget(run, sweep.gpu_hours, packs=0)
        searcher = SweepSearcher(run, sweep, ledger, board, budget)
        watcher = Watcher(run, sweep, ledger, layout.slots, board, searcher, progress)
        watcher.wait_for_a_pack()
        with tempfile.TemporaryDirectory(prefix="wq-tune-") as scratch:
            tune.Tuner(
                _trainable(run, sweep, layout, board),
                tune_config=tune.TuneConfig(
                    # The searcher says how many trials may be open, and when it has no more.
                    search_alg=searcher,
                    num_samples=-1,
                    scheduler=pruner(sweep, ledger.entries),
                    reuse_actors=True,
                    trial_name_creator=lambda trial: trial.config["name"],
                    trial_dirname_creator=lambda trial: trial.config["name"],
                ),
                run_config=tune.RunConfig(
                    storage_path=scratch,
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                    callbacks=[watcher],
                    stop=_Spent(budget),
                    verbose=0,
                ),
            ).fit()
        return watcher.look(last=True)
    except (ray.exceptions.RayError, RuntimeError) as error:
        # Tune wraps the errors that it does not expect, such as an actor killed for memory.
        cause = error if isinstance(error, ray.exceptions.RayError) else error.__cause__
        if not isinstance(cause, ray.exceptions.RayError):
            raise
        raise BoardLostError(f"the sweep lost its actors: {describe(cause)}") from error
    finally:
        ray.kill(board)


def _trainable(run: Run, sweep: Sweep, layout: Layout, board: Any) -> Any:
    # Where judges outnumber slots, each checkpoint is spread over several. The batches stay as
    # they are when the cluster changes, so that judging again rewrites the same files.
    total = sweep.episodes * len(sweep.exam.suite.scenarios)
    share = math.ceil(total * layout.packs * layout.slots / layout.judges)
    batches = sweep.exam.batches(sweep.episodes, min(max(share, FEWEST_ROWS), MOST_ROWS))
    shared = Shared(run, sweep.plan, board, tuple(batches))
    # A head without cores is meant to run no work.
    coreless = [node.id for node in Capacity.of_cluster().nodes if not node.cores]
    room = tune.PlacementGroupFactory(
        [{"memory": _TRIAL_BYTES}], bundle_label_selector=[off_nodes(coreless)]
    )
    wrapped: Any = tune.with_resources(tune.with_parameters(SweepTrial, shared=shared), room)
    # The dashboard would show the wrapper's name.
    return type(wrapped)(SweepTrial.__name__, (wrapped,), {"__module__": __name__})

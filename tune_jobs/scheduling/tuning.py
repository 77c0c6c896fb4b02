"""Starts the queue, and runs Ray Tune over it."""

import tempfile
import time
from collections.abc import Sequence
from functools import partial
from itertools import batched
from typing import Any

import numpy as np
import ray
from ray import tune
from ray.tune.execution import class_cache

from tune_jobs.scheduling.callback import SweepCallback
from tune_jobs.scheduling.layout import Layout, book_workers
from tune_jobs.scheduling.progress import Progress
from tune_jobs.scheduling.searcher import SweepSearcher
from tune_jobs.scheduling.trainable import Shared, SweepTrial
from tune_jobs.scheduling.work_queue import WorkQueue
from tune_jobs.search.pruning import pruner
from tune_jobs.search.spec import Sweep
from tune_jobs.search.tie_break import break_tie
from tune_jobs.search.trial_table import TrialTable
from tune_jobs.training.throughput import Throughput
from wq_cluster.actors import Booking, Capacity, describe, off_nodes, start_actor
from wq_common.errors import WqError
from wq_evaluators.judging.judge import Batch, batch_rows
from wq_evaluators.policies.policy import Policy
from wq_results.ranking.statistics import Floats
from wq_results.store.run import Run

# Each of Tune's trial actors is a process that mostly waits, so it books no core.
_TRIAL_BYTES = 128 * 2**20
# Every open trial keeps one call waiting, and the packs' must still get through.
_QUEUE_CALLS = 100_000

# Tune would copy the driver's keys into its actors' runtime environments, which Ray logs and shows.
class_cache.ENV_VARS_TO_PROPAGATE -= {n for n in class_cache.ENV_VARS_TO_PROPAGATE if "AWS_" in n}


class QueueLostError(WqError):
    """The queue died, or Tune gave up. The sweep can be taken up again from its folder."""


def run_trials(table: TrialTable, layout: Layout, *, quiet: bool) -> Throughput | None:
    """Run every trial that is left, and return how fast they trained."""
    run, sweep, plan = table.run, table.sweep, table.sweep.plan
    progress, began = Progress(table, quiet=quiet), time.monotonic()
    progress.say(
        f"{plan.task.name} in {plan.sim} on {plan.device}, {plan.envs} environments a trial | "
        f"packs: {layout.packs} of {layout.slots} | evaluators: {layout.judges}"
    )
    # The queue belongs to the driver, and shares its node's fate. Made inside a trial, it would
    # die with that.
    name, here = run.root.name, Booking(nodes=(ray.get_runtime_context().get_node_id(),))
    arguments = [name, sweep.trainer, plan, sweep.exam, layout.slots, sweep.file.resources.stall_s]
    queue = start_actor(WorkQueue, f"{name}: queue", arguments, here, max_concurrency=_QUEUE_CALLS)
    try:
        searcher = SweepSearcher(table, queue)
        callback = SweepCallback(table, layout.slots, queue, searcher, progress)
        callback.wait_for_a_pack()
        with tempfile.TemporaryDirectory(prefix="wq-tune-") as scratch:
            tune.Tuner(
                _trainable(run, sweep, layout, queue),
                tune_config=tune.TuneConfig(
                    # The searcher says how many trials may be open, and when it has no more.
                    search_alg=searcher,
                    num_samples=-1,
                    scheduler=pruner(sweep, table.entries),
                    reuse_actors=True,
                    trial_name_creator=lambda trial: trial.config["name"],
                    trial_dirname_creator=lambda trial: trial.config["name"],
                ),
                run_config=tune.RunConfig(
                    storage_path=scratch,
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                    callbacks=[callback],
                    stop=searcher.budget.stops,
                    verbose=0,
                ),
            ).fit()
        throughput = callback.look(last=True).throughput
        # A confirmation has unseen episodes of its own.
        if sweep.file.evaluation.tie_break and not sweep.file.confirm.finalists:
            seconds = sweep.file.evaluation.tie_break * (time.monotonic() - began)
            break_tie(table, partial(_play, sweep, layout, queue), seconds)
        return throughput
    except (ray.exceptions.RayError, RuntimeError) as error:
        # Tune wraps the errors that it does not expect, such as an actor killed for memory.
        cause = error if isinstance(error, ray.exceptions.RayError) else error.__cause__
        if not isinstance(cause, ray.exceptions.RayError):
            raise
        raise QueueLostError(f"the sweep lost its actors: {describe(cause)}") from error
    finally:
        progress.close()
        ray.kill(queue)


def _play(
    sweep: Sweep,
    layout: Layout,
    queue: Any,
    run: Run,
    policies: Sequence[Policy],
    episodes: Batch,
    seconds: float,
) -> Floats | None:
    """Play on the sweep's own judges, which are warm, and let its packs go."""
    capacity = Capacity.of_cluster()
    _, judges = book_workers(sweep, layout.slots, sweep.trials, capacity, lagging=False)
    queue.resize.remote([], judges)
    batches = list(batched(episodes, batch_rows(len(episodes) * len(policies) / len(judges))))
    calls = [queue.judge.remote(run, policy, batches) for policy in policies]
    try:
        return np.array(ray.get(calls, timeout=seconds))
    except ray.exceptions.GetTimeoutError:
        return None


def _trainable(run: Run, sweep: Sweep, layout: Layout, queue: Any) -> Any:
    # Where judges outnumber slots, each checkpoint is spread over several. The batches stay as
    # they are when the cluster changes, so that judging again rewrites the same files.
    total = sweep.episodes * len(sweep.exam.suite.scenarios)
    rows = batch_rows(total * layout.packs * layout.slots / layout.judges)
    batches = sweep.exam.batches(sweep.episodes, rows)
    shared = Shared(run, sweep.plan, sweep.exam, queue, tuple(batches))
    # A head without cores is meant to run no work.
    coreless = [node.id for node in Capacity.of_cluster().nodes if not node.cores]
    room = tune.PlacementGroupFactory(
        [{"memory": _TRIAL_BYTES}], bundle_label_selector=[off_nodes(coreless)]
    )
    wrapped: Any = tune.with_resources(tune.with_parameters(SweepTrial, shared=shared), room)
    # The dashboard would show the wrapper's name.
    return type(wrapped)(SweepTrial.__name__, (wrapped,), {"__module__": __name__})

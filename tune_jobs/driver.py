"""A sweep from start to finish: run what is left, confirm the finalists, export the winner."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial

from cluster.session import ray_session
from evaluators.suites.files import store_suite
from results.confirmation import forget_confirmation, read_confirmation
from results.store import Run
from tune_jobs.budget import hours_spent
from tune_jobs.finalists import confirm
from tune_jobs.ledger import Entry, Ledger, checkpoint_path, trials_to_run
from tune_jobs.recipe import recipe_file
from tune_jobs.spec import Sweep
from tune_jobs.summary import Summary
from wq_common.errors import WqError
from wq_common.files import Location, on_disk, write_atomically
from wq_tasks.sims import require_installed

_TUNE_SWITCHES = {
    # The run folder is the only record, so Tune's own logs and snapshots would be waste.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    # Ctrl-C then stops at once. Every result is already stored.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
    # The searcher limits the open trials. Tune would start their actors one at a time.
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",
}
# A command gives up on losing its board this often with no checkpoint judged in between.
_MOST_BOARDS_LOST = 3


def run_sweep(sweep: Sweep, out: Location, *, quiet: bool = False) -> Summary:
    """Run or resume a sweep. Raises if every trial diverged or failed."""
    with ExitStack() as stack:
        # One Ray serves the search and the confirmation. Neither starts it with nothing to train.
        need_ray = cache(lambda: stack.enter_context(ray_session(_TUNE_SWITCHES)))
        train = partial(_train, need_ray=need_ray, quiet=quiet)
        summary = train(sweep, Run(out.resolve()))
        run, trials = summary.run, summary.trials
        if not (sweep.confirmation and read_confirmation(run)):
            forget_confirmation(run)
            _export(run, summary, max(trials, key=_merit))
        if not any(entry.state in ("finished", "pruned") for entry in trials):
            first, judged = trials[0], any(entry.best for entry in trials)
            kept = f"\nThe best earlier checkpoint is in {run.winner.parent}" if judged else ""
            raise WqError(f"every trial failed; {first.id} {first.state}: {first.error}{kept}")
        if sweep.confirmation:
            with Run.claim(run.root, sweep.identity):
                _export(run, *confirm(summary, sweep.confirmation, train))
    return summary


def _train(sweep: Sweep, target: Run, need_ray: Callable[[], None], quiet: bool) -> Summary:
    target.require_vacant_or_same(sweep.identity)
    stored = Ledger(target, sweep)
    trials = trials_to_run(sweep, stored)
    if sweep.gpu_hours and hours_spent(target) >= sweep.gpu_hours:
        trials = sum(entry.unfinished for entry in stored.entries.values())
    if not trials:
        return Summary(sweep, target, tuple(stored.entries.values()))
    require_installed(sweep.plan.sim)
    need_ray()
    from cluster.actors import Capacity
    from evaluators.sharing import require_shared
    from tune_jobs.layout import plan_layout
    from tune_jobs.progress import Progress
    from tune_jobs.tuning import BoardLostError, run_trials

    # Before the folder is claimed, so that a refusal leaves it free for the corrected command.
    capacity = Capacity.of_cluster()
    layout = plan_layout(sweep, trials, capacity)
    require_shared(target.root, capacity)
    losses: Counter[int] = Counter()
    while True:
        # Each try has a lease of its own, which shuts out the last one's workers.
        with Run.claim(target.root, sweep.identity) as run:
            store_suite(run, sweep.exam.suite)
            for name, data in sweep.plan.foreign.files.items() if sweep.plan.foreign else ():
                write_atomically(run.root / name, data)
            forget_confirmation(run)
            ledger = Ledger(run, sweep)
            ledger.discard_unrecorded()
            with Progress(sweep, ledger, layout, quiet=quiet) as progress:
                try:
                    throughput = run_trials(run, sweep, ledger, layout, progress).throughput
                    return Summary(sweep, target, tuple(ledger.entries.values()), throughput)
                except BoardLostError as error:
                    judged = sum(len(entry.history) for entry in ledger.entries.values())
                    losses[judged] += 1
                    if losses[judged] >= _MOST_BOARDS_LOST:
                        raise
                    progress.say(f"{str(error).splitlines()[0]} Resuming from the run folder.")


def _merit(entry: Entry) -> tuple[bool, bool, float]:
    """A stalled trial is not ranked, so it wins only if nothing else was judged."""
    return entry.best is not None, entry.state != "stalled", entry.best_score


def _export(run: Run, source: Summary, winner: Entry) -> None:
    """Make the best checkpoint of a trial of `source` the winner of `run`."""
    from evaluators.formats.export import export_checkpoint

    if winner.best is not None:
        checkpoint = checkpoint_path(source.run, winner.id, winner.best.iteration)
        export_checkpoint(on_disk(checkpoint), source.sweep.plan.task.contract, run.winner.parent)
        write_atomically(run.winner.parent / "sweep.yaml", recipe_file(source.sweep, winner))

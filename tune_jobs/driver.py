"""A sweep from start to finish: claim the folder, run what is left, export the winner."""

from dataclasses import dataclass
from pathlib import Path

from cluster.session import ray_session
from evaluators.suites.files import store_suite
from results.store import Run
from tune_jobs.ledger import Entry, Ledger, checkpoint_path, trials_to_run
from tune_jobs.meter import Throughput
from tune_jobs.spec import Sweep
from wq_common.errors import WqError

_TUNE_SWITCHES = {
    # The run folder is the only record, so Tune's own logs and snapshots would be waste.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    # Ctrl-C then stops at once. Every result is already stored.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
}


@dataclass(frozen=True)
class Summary:
    """How a sweep went. There is no throughput if nothing was left to train."""

    run: Run
    trials: tuple[Entry, ...]
    throughput: Throughput | None = None


def run_sweep(sweep: Sweep, out: Path, *, quiet: bool = False) -> Summary:
    """Run or resume a sweep. Raises if every trial diverged or failed."""
    target = Run(out.resolve())
    target.require_vacant_or_same(sweep.identity)
    stored = Ledger(target, sweep)
    summary = Summary(target, tuple(stored.entries.values()))
    if trials := trials_to_run(sweep, stored):
        summary = _train(sweep, out, trials, quiet)
    _export_winner(sweep, summary)
    return summary


def _train(sweep: Sweep, out: Path, trials: int, quiet: bool) -> Summary:
    with ray_session(_TUNE_SWITCHES):
        from cluster.actors import Capacity
        from tune_jobs.layout import plan_layout
        from tune_jobs.progress import Progress
        from tune_jobs.tuning import run_trials

        # Before the folder is claimed, so that a refusal leaves it free for the corrected command.
        layout = plan_layout(sweep, trials, Capacity.of_cluster())
        with Run.claim(out, sweep.identity) as run:
            store_suite(run, sweep.exam.suite)
            ledger = Ledger(run, sweep)
            ledger.discard_unrecorded()
            with Progress(sweep, ledger, layout, quiet=quiet) as progress:
                activity = run_trials(run, sweep, ledger, layout, progress)
    return Summary(run, tuple(ledger.entries.values()), activity.throughput)


def _export_winner(sweep: Sweep, summary: Summary) -> None:
    from evaluators.formats.export import export_checkpoint

    folder = summary.run.winner.parent
    winner = max(summary.trials, key=lambda entry: (entry.best is not None, entry.best_score))
    if winner.best is not None:
        checkpoint = checkpoint_path(summary.run, winner.id, winner.best.iteration)
        export_checkpoint(checkpoint, sweep.plan.task.contract, folder)
    if not any(entry.state in ("finished", "pruned") for entry in summary.trials):
        first = summary.trials[0]
        kept = f"\nIts best earlier checkpoint is in {folder}" if winner.best else ""
        raise WqError(f"every trial failed; {first.id} {first.state}: {first.error}{kept}")

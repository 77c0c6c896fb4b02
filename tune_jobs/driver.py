"""A sweep from start to finish: run what is left, confirm the finalists, export the winner."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from tune_jobs.best import export_winner
from tune_jobs.next_sweep import keep_file
from tune_jobs.repair import repair
from tune_jobs.scheduling.budget import hours_spent
from tune_jobs.search.finalists import confirm
from tune_jobs.search.spec import Sweep
from tune_jobs.search.trial_table import Summary, TrialTable
from wq_cluster.session import ray_session
from wq_common.errors import WqError
from wq_common.files import Location, write_atomically
from wq_evaluators.judging.judge import run_task, stored_task
from wq_evaluators.judging.stored import check_engine
from wq_onboard.contract import as_tuples
from wq_results.ranking.confirmation import forget_confirmation, is_confirmed
from wq_results.store.damage import survey
from wq_results.store.run import MANIFEST, Row, Run
from wq_tasks.sims import require_installed

if TYPE_CHECKING:
    from tune_jobs.scheduling.layout import Layout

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
# A command gives up on losing its queue this often with no checkpoint judged in between.
_MOST_QUEUES_LOST = 3

_warn = logging.getLogger(__name__).warning


def run_sweep(sweep: Sweep, out: Location, *, quiet: bool = False) -> Summary:
    """Run or resume a sweep. Raises if every trial diverged or failed."""
    sweep = _with_first_sampler(sweep, Run(out.resolve()))
    with ExitStack() as stack:
        # One Ray serves the search and the confirmation. Neither starts it with nothing to train.
        need_ray = cache(lambda: stack.enter_context(ray_session(_TUNE_SWITCHES)))
        train = partial(_train, need_ray=need_ray, quiet=quiet)
        summary = train(sweep, Run(out.resolve()))
        run = summary.run
        if not (sweep.confirmation and is_confirmed(run)):
            forget_confirmation(run)
            export_winner(summary)
        summary.require_a_result()
        if sweep.confirmation:
            with Run.claim(run.root, sweep.identity):
                export_winner(summary, confirm(summary, sweep.confirmation, train))
    return summary


def _with_first_sampler(sweep: Sweep, run: Run) -> Sweep:
    """A sweep that names no sampler goes on with the one that was the default when it began."""
    if sweep.file.sampler or not (run.root / MANIFEST).is_file():
        return sweep
    if run.identity().get("sampler") != "tpe":
        return sweep
    return replace(sweep, file=sweep.file.model_copy(update={"sampler": "tpe"}))


def _train(sweep: Sweep, target: Run, need_ray: Callable[[], None], quiet: bool) -> Summary:
    target.require_vacant_or_same(sweep.identity)
    layout, retrains = None, any(point.name for point in sweep.points)
    if (target.root / MANIFEST).is_file():
        found = survey(target)
        # A confirmation's trials differ in any key, and its folder is named after their values.
        if not retrains:
            _require_same_settings(target, sweep, found.trials.values())
        for damage in found.damage:
            _warn("%s; repairing the run", damage)
    else:
        # Before the folder is claimed, so that a refusal leaves it free for the corrected command.
        layout = _lay_out(sweep, target, sweep.trials, need_ray)
    losses: Counter[int] = Counter()
    while True:
        # Each try has a lease of its own, which shuts out the last one's workers.
        with Run.claim(target.root, sweep.identity) as run:
            for name, data in sweep.trainer.files.items():
                write_atomically(run.root / name, data)
            if not retrains:
                keep_file(run, sweep)
            table = repair(run, sweep)
            trials = _trials_left(table)
            check_engine(run, sweep.exam, adding=bool(trials))
            if not trials:
                return Summary.of(table)
            layout = layout or _lay_out(sweep, run, trials, need_ray)
            from tune_jobs.scheduling.tuning import QueueLostError, run_trials

            forget_confirmation(run)
            try:
                return Summary.of(table, run_trials(table, layout, quiet=quiet))
            except QueueLostError as error:
                judged = sum(len(entry.history) for entry in table.entries.values())
                losses[judged] += 1
                if losses[judged] >= _MOST_QUEUES_LOST:
                    raise
                _warn("%s Resuming from the run folder.", str(error).splitlines()[0])


def _require_same_settings(run: Run, sweep: Sweep, trials: Iterable[Row]) -> None:
    """Refuse a changed default. A run's identity leaves out an opt-in key that has its default."""
    began = {**run.identity()["set"], **next(iter(trials), {})}
    fixed = {key: value for key, value in sweep.fixed.items() if key not in sweep.space}
    if fixed.keys() - began.keys() and stored_task(run).is_file():
        began = run_task(run).resolve() | began
    for key, value in fixed.items():
        if as_tuples(began.get(key, value)) != value:
            change = f"set.{key} is {began[key]!r} there, {value!r} here"
            raise WqError(f"{run.root} holds a different run ({change}); choose another --out")


def _trials_left(table: TrialTable) -> int:
    if table.sweep.file.gpu_hours and hours_spent(table.run) >= table.sweep.file.gpu_hours:
        return sum(entry.unfinished for entry in table.entries.values())
    return table.left


def _lay_out(sweep: Sweep, run: Run, trials: int, need_ray: Callable[[], None]) -> "Layout":
    require_installed(sweep.plan.sim)
    need_ray()
    from tune_jobs.scheduling.layout import plan_layout
    from wq_cluster.actors import Capacity
    from wq_cluster.cards import least_card_bytes
    from wq_evaluators.judging.sharing import require_shared

    capacity = Capacity.of_cluster()
    card_bytes = least_card_bytes(capacity) if sweep.plan.device == "cuda" else 0
    layout = plan_layout(sweep, trials, capacity, card_bytes)
    require_shared(run.root, capacity, run.lease)
    return layout

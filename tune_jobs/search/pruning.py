"""Tune's schedulers, which stop weak trials early. Both are rebuilt from stored scores."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from ray.tune.schedulers import ASHAScheduler, FIFOScheduler

from tune_jobs.scheduling.trainable import METRIC, TIME
from tune_jobs.search.ledger import Entry
from tune_jobs.search.population import lags
from tune_jobs.search.spec import Sweep


class Pruner(ASHAScheduler):
    """Judges a trial at a rung, and once more on that rung's score at its next checkpoint.

    ASHA compares a trial only with those that reported before it. A pack's trials reach a rung
    together, and the worst report first because their episodes end soonest. Each would then be the
    best so far, and none would be stopped.
    """

    def __init__(self, sweep: Sweep) -> None:
        self._every = sweep.plan.checkpoint_every
        last, reduction = sweep.plan.iterations, sweep.pruning.reduction
        super().__init__(TIME, METRIC, "max", last, sweep.first_rung, reduction)

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        super().on_trial_add(tune_controller, _named(trial))

    def on_trial_complete(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> None:
        self.on_trial_result(tune_controller, trial, result)

    def on_trial_remove(self, tune_controller: Any, trial: Any) -> None:
        """Keep the trial's scores, which later trials are held against."""

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        trial = _named(trial)
        bracket = self._trial_info[trial.trial_id]
        rung = dict(bracket._rungs).get(result[TIME] - self._every, {})
        if trial.trial_id in rung and rung[trial.trial_id] < bracket.cutoff(rung):
            return self.STOP
        return super().on_trial_result(tune_controller, trial, result)


def _named(trial: Any) -> Any:
    """Stand in for a trial under our own id. Tune's is new each time that a trial is resumed."""
    return SimpleNamespace(trial_id=trial.config["name"])


class Culler(FIFOScheduler):
    """Stops the members of a population that lag. The searcher fills their places."""

    def __init__(self, sweep: Sweep, entries: Mapping[str, Entry]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._sweep, self._entries = sweep, entries

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        entry = self._entries[trial.config["name"]]
        return self.STOP if lags(self._sweep, entry, self._entries.values()) else self.CONTINUE


def pruner(sweep: Sweep, entries: Mapping[str, Entry]) -> FIFOScheduler | None:
    """Return the scheduler, knowing every stored score. Tune does not save a scheduler's state."""
    if sweep.sampler == "pbt":
        return Culler(sweep, entries)
    if not sweep.pruning.enabled or sweep.first_rung >= sweep.plan.iterations:
        return None
    scheduler = Pruner(sweep)
    # ASHA never reads the controller.
    controller: Any = None
    for entry in entries.values():
        trial = SimpleNamespace(config={"name": entry.id})
        scheduler.on_trial_add(controller, trial)
        best = 0.0
        for judged in entry.history:
            best = max(best, judged.score)
            result = {TIME: judged.iteration, METRIC: best}
            ASHAScheduler.on_trial_result(scheduler, controller, _named(trial), result)
    return scheduler

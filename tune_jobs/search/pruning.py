"""Tune's schedulers, which stop weak trials early. Both are rebuilt from stored scores."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from ray.tune.schedulers import ASHAScheduler, FIFOScheduler

from tune_jobs.search.samplers.population import lags
from tune_jobs.search.spec import Sweep
from tune_jobs.search.trial_table import Entry

# What Tune compares trials by, and when.
METRIC, TIME = "best_merit", "checkpoint_iteration"
# Scores under this are mostly how soon a robot happened to fall.
_HARDLY_SCORED = 0.1


class Pruner(ASHAScheduler):
    """Judges a trial at a rung, and once more on that rung's score at its next checkpoint.

    ASHA compares a trial only with those that reported before it. A pack's trials reach a rung
    together, and the worst report first because their episodes end soonest. Each would then be the
    best so far, and none would be stopped.

    A slow starter is spared: one that got most of its score in the later half of its training, and
    at its latest pace would pass the leader by the end. In the first half of training, so is every
    trial at a rung that can be passed with hardly any score.
    """

    def __init__(self, sweep: Sweep, stored: Iterable[Entry]) -> None:
        self._every = sweep.plan.checkpoint_every
        last, reduction = sweep.plan.iterations, sweep.file.pruning.reduction
        super().__init__(TIME, METRIC, "max", last, sweep.first_rung, reduction)
        (self._bracket,) = self._brackets
        self._curves: defaultdict[str, dict[int, float]] = defaultdict(dict)
        self._leader = 0.0
        for entry in stored:
            best = 0.0
            for judged in entry.history:
                best = max(best, judged.merit)
                self._note(entry.id, judged.iteration, best)
                self._bracket.on_result(_named(entry.id), judged.iteration, best)

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        super().on_trial_add(tune_controller, _named(trial.config["name"]))

    def on_trial_complete(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> None:
        self.on_trial_result(tune_controller, trial, result)

    def on_trial_remove(self, tune_controller: Any, trial: Any) -> None:
        """Keep the trial's scores, which later trials are held against."""

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        name, now = trial.config["name"], result[TIME]
        self._note(name, now, result[METRIC])
        verdict = super().on_trial_result(tune_controller, _named(name), result)
        rungs = dict(self._bracket._rungs)
        last = rungs.get(now - self._every, {})
        if name in last and last[name] < self._bracket.cutoff(last):
            verdict = self.STOP
        cutoff: Any = self._bracket.cutoff(rungs.get(now) or last)
        too_soon = cutoff is not None and cutoff < _HARDLY_SCORED and now < self._max_t / 2
        spared = too_soon or self._is_taking_off(self._curves[name], now)
        return self.CONTINUE if spared else verdict

    def _note(self, name: str, iteration: int, best: float) -> None:
        self._curves[name][iteration], self._leader = best, max(self._leader, best)

    def _is_taking_off(self, curve: Mapping[int, float], now: int) -> bool:
        halfway = max((best for at, best in curve.items() if at <= now / 2), default=curve[now])
        pace = (curve[now] - curve.get(now - self._every, curve[now])) / self._every
        reach = curve[now] + pace * (self._max_t - now)
        return now < self._max_t and curve[now] > 2 * halfway and reach > self._leader


def _named(name: str) -> Any:
    """Stand in for a trial under our own id. Tune's is new each time that a trial is resumed."""
    return SimpleNamespace(trial_id=name)


class PopulationPruner(FIFOScheduler):
    """Stops the members of a population that lag. The searcher fills their places."""

    def __init__(self, sweep: Sweep, entries: Mapping[str, Entry]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._sweep, self._entries = sweep, entries

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        entry = self._entries[trial.config["name"]]
        return self.STOP if lags(self._sweep, entry, self._entries.values()) else self.CONTINUE


def pruner(sweep: Sweep, entries: Mapping[str, Entry]) -> FIFOScheduler | None:
    """Return the scheduler, knowing every stored score. Tune does not save a scheduler's state."""
    if sweep.file.sampler == "pbt":
        return PopulationPruner(sweep, entries)
    if not sweep.file.pruning.enabled or sweep.first_rung >= sweep.plan.iterations:
        return None
    return Pruner(sweep, entries.values())

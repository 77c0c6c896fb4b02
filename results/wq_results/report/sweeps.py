"""What a sweep's files say about its trials: their learning curves, and which settings mattered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wq_results.advice.advice import Advice, advise
from wq_results.ranking.entrants import Entrant, Row, find_entrants, read_rows
from wq_results.ranking.episodes import read_all
from wq_results.ranking.requirements import trial_merit
from wq_results.store.run import Run


@dataclass(frozen=True)
class Curve:
    """One trial's judged checkpoints, in order of iteration. An unknown reward is None."""

    trial_id: str
    iterations: list[int]
    scores: list[float]
    rewards: list[float | None]


@dataclass(frozen=True)
class Effect:
    """One swept key's values, with each trial's best score and whether it was cut short."""

    key: str
    values: list[Any]
    scores: list[float]
    cut_short: list[bool]


@dataclass(frozen=True)
class Sweep:
    """A run's trials, best first, and what they say of its swept keys."""

    name: str
    trials: list[Row]
    keys: list[str]
    curves: list[Curve]
    effects: list[Effect]
    advice: Advice


def read_sweep(run: Run) -> Sweep | None:
    """Read a run's trials, or return None if it has none that was judged."""
    trials = sorted(read_rows(run, "trials"), key=trial_merit, reverse=True)
    if not any(t["best_policy_id"] and t["state"] != "stalled" for t in trials):
        return None
    checkpoints: dict[str, list[Entrant]] = {trial["trial_id"]: [] for trial in trials}
    for entrant in find_entrants([run], every_checkpoint=True):
        if entrant.trial_id in checkpoints and entrant.iteration is not None:
            checkpoints[entrant.trial_id].append(entrant)
    curves = [_curve(trial_id, found) for trial_id, found in checkpoints.items() if found]
    keys = list(dict.fromkeys(key for trial in trials for key in trial["swept"] or ()))
    advice = advise(run.identity().get("space", {}), trials)
    return Sweep(run.root.name, trials, keys, curves, _each_key(trials, keys), advice)


def _each_key(trials: Sequence[Row], keys: Sequence[str]) -> list[Effect]:
    """Set each key against the best scores of the trials that ended on their own merits."""
    # Diverging is a result of the settings, even before any score; a crash or a stall is not.
    ended = [
        trial
        for trial in trials
        if trial["state"] == "diverged"
        or (trial["state"] in ("finished", "pruned") and trial["best_score"] is not None)
    ]
    effects = []
    for key in keys:
        if known := [trial for trial in ended if trial.get(key) is not None]:
            values = [trial[key] for trial in known]
            scores = [trial["best_score"] or 0.0 for trial in known]
            cut_short = [trial["state"] != "finished" for trial in known]
            effects.append(Effect(key, values, scores, cut_short))
    return effects


def is_numeric(values: Sequence[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _curve(trial_id: str, checkpoints: list[Entrant]) -> Curve:
    ordered = sorted(checkpoints, key=lambda entrant: entrant.iteration or 0)
    episodes = read_all(ordered)
    # A checkpoint that is still being judged has a score for only part of the suite.
    whole = max(len(one.scenarios) for one in episodes)
    judged = [
        (e, one) for e, one in zip(ordered, episodes, strict=True) if len(one.scenarios) == whole
    ]
    return Curve(
        trial_id,
        iterations=[entrant.iteration or 0 for entrant, _ in judged],
        scores=[one.mean_score() for _, one in judged],
        rewards=[entrant.train_reward for entrant, _ in judged],
    )

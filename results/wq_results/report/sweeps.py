"""What a sweep's files say about its trials: their learning curves, and which settings mattered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wq_results.advice.advice import Advice, advise
from wq_results.ranking.entrants import Entrant, Row, find_entrants, read_rows
from wq_results.ranking.episodes import read_all
from wq_results.ranking.statistics import Floats
from wq_results.store.run import Run

# With fewer trials, only a near-perfect ordering could be told from chance.
FEWEST_TRIALS = 8
_SHUFFLES = 4000


@dataclass(frozen=True)
class Curve:
    """One trial's judged checkpoints, in order of iteration. An unknown reward is None."""

    trial_id: str
    iterations: list[int]
    scores: list[float]
    rewards: list[float | None]


@dataclass(frozen=True)
class Effect:
    """One swept key's values, with each trial's best score and whether it was cut short.

    `explained` is the share of the trials' order that the key accounts for, less what chance
    would. `p_value` is how often shuffled scores do as well, corrected for the number of keys.
    Both are None where the trials are too few, or the key's values never repeat or never vary.
    """

    key: str
    values: list[Any]
    scores: list[float]
    cut_short: list[bool]
    explained: float | None
    p_value: float | None


@dataclass(frozen=True)
class Sweep:
    """A run's trials, best first, and the effects of its swept keys, largest first."""

    name: str
    trials: list[Row]
    keys: list[str]
    curves: list[Curve]
    effects: list[Effect]
    advice: Advice


def read_sweep(run: Run) -> Sweep | None:
    """Read a run's trials, or return None if it has none that was judged."""
    trials = sorted(
        read_rows(run, "trials"), key=lambda t: -(t.get("best_merit") or t["best_score"] or 0)
    )
    if not any(t["best_policy_id"] and t["state"] != "stalled" for t in trials):
        return None
    checkpoints: dict[str, list[Entrant]] = {trial["trial_id"]: [] for trial in trials}
    for entrant in find_entrants([run], every_checkpoint=True):
        if entrant.trial_id in checkpoints and entrant.iteration is not None:
            checkpoints[entrant.trial_id].append(entrant)
    curves = [_curve(trial_id, found) for trial_id, found in checkpoints.items() if found]
    keys = list(dict.fromkeys(key for trial in trials for key in trial["swept"] or ()))
    advice = advise(run.identity().get("space", {}), trials)
    return Sweep(run.root.name, trials, keys, curves, measure_effects(trials, keys), advice)


def measure_effects(trials: Sequence[Row], keys: Sequence[str]) -> list[Effect]:
    """Relate each key alone to the best scores of the trials that ended on their own merits."""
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
            explained, p_value = _test(values, scores, len(keys))
            effects.append(Effect(key, values, scores, cut_short, explained, p_value))
    return sorted(effects, key=lambda effect: -(effect.explained or 0))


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


def _test(values: list[Any], scores: list[float], keys: int) -> tuple[float | None, float | None]:
    """Fit score ranks by a parabola in the value's rank, or by one mean per choice."""
    if is_numeric(values):
        # A parabola, because a rate or a weight is usually best somewhere inside its range.
        design = np.vander(_centred_ranks(values), 3)
    else:
        choice = np.unique([str(value) for value in values], return_inverse=True)[1]
        design = np.eye(choice.max() + 1)[choice]
    count, terms, order = len(values), np.linalg.matrix_rank(design), _centred_ranks(scores)
    if count < FEWEST_TRIALS or not 1 < terms < count or not order.any():
        return None, None
    shuffled = np.random.default_rng(0).permuted(np.tile(order, (_SHUFFLES, 1)), axis=1)
    basis = np.linalg.svd(design, full_matrices=False).U[:, :terms]
    fits = np.sum((np.vstack([order, shuffled]) @ basis) ** 2, axis=1) / np.sum(order**2)
    adjusted = 1 - (1 - fits[0]) * (count - 1) / (count - terms)
    return max(float(adjusted), 0.0), min(float(np.mean(fits >= fits[0] - 1e-9)) * keys, 1.0)


def _centred_ranks(values: Sequence[float]) -> Floats:
    """Ranks between -1 and 1 with mean 0; equal values share one."""
    return np.asarray(np.sign(np.subtract.outer(values, values)).mean(axis=1))

"""A sweep's advice, from its `trials` rows alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wq_results.advice.curves import forecast, graded
from wq_results.advice.effects import Effect, measure_effects
from wq_results.store.run import Row

# With fewer trials, only a near-perfect fit could be told from chance.
FEWEST_TRIALS = 8
# Of a longer sweep, evenly many are fitted.
_MOST_TRIALS = 2000
# A collapse loses this share of a trial's best score, and at least this much.
_LOST_SHARE, _LEAST_LOST = 0.25, 0.1


@dataclass(frozen=True)
class Collapse:
    """A trial that diverged, or that ended far below the `peak` that it reached."""

    trial_id: str
    diverged: bool
    peak: float
    peak_iteration: int
    last: float
    last_iteration: int


@dataclass(frozen=True)
class Advice:
    """`effects` rest on so many `trials`, and are empty if those are too few or all alike."""

    trials: int
    effects: Sequence[Effect]
    collapses: Sequence[Collapse]


def advise(space: Mapping[str, Mapping[str, Any]], trials: Sequence[Row]) -> Advice:
    trials = sorted(trials, key=lambda trial: trial["trial_id"])
    # Diverging is a result of a trial's values, even before any score. A crash or a stall is not,
    # and a score that was inherited is partly the parent's.
    own = [
        trial
        for trial in trials
        if trial["state"] not in ("failed", "stalled") and not trial.get("parent")
        if trial["history"] or trial["state"] == "diverged"
        # A confirmation's baselines need not lie in the space.
        if all(_holds(dimension, trial[key]) for key, dimension in space.items())
    ]
    own = own[:: 1 + len(own) // _MOST_TRIALS]
    effects = []
    if len(own) >= FEWEST_TRIALS:
        scores = forecast([*map(_curve, own)], [trial["state"] == "diverged" for trial in own])
        effects = measure_effects(space, own, scores)
    return Advice(len(own), effects, [*filter(None, map(_collapse, trials))])


def _holds(dimension: Mapping[str, Any], value: Any) -> bool:
    if "choices" in dimension:
        return value in dimension["choices"]
    return bool(dimension["low"] <= value <= dimension["high"])


def _curve(trial: Row) -> dict[int, float]:
    history = trial["history"] or ()
    merits = trial.get("merits") or [judged["score"] for judged in history]
    return {j["iteration"]: graded(j["score"], m) for j, m in zip(history, merits, strict=True)}


def _collapse(trial: Row) -> Collapse | None:
    history = trial["history"] or ()
    points = [(judged["score"], judged["iteration"]) for judged in history] or [(0.0, 0)]
    peak, last, diverged = max(points), points[-1], trial["state"] == "diverged"
    if diverged or peak[0] - last[0] > max(_LOST_SHARE * peak[0], _LEAST_LOST):
        return Collapse(trial["trial_id"], diverged, *peak, *last)
    return None

"""Makes trials that stopped at different iterations comparable."""

from collections.abc import Mapping, Sequence

import numpy as np

from wq_results.ranking.requirements import BREAKERS_SHARE
from wq_results.ranking.statistics import Floats

# How many trials' worth of belief there is that a lead carries over whole to the next checkpoint.
_TRIALS_OF_BELIEF = 3
_LEAST_CARRIED = 0.2
_KEPT_BY_A_NEAR_MISS = 0.8


def graded(score: float, merit: float) -> float:
    """Return a merit that a model can be fitted to: a near miss of a requirement costs little."""
    return score if merit == score else _KEPT_BY_A_NEAR_MISS * merit / BREAKERS_SHARE


def forecast(curves: Sequence[Mapping[int, float]], diverged: Sequence[bool]) -> Floats:
    """Return each curve's highest value `(curves,)` by the last iteration that any has reached.

    A curve maps iterations to values, and an empty one gets 0. One that ends early, unless it has
    `diverged`, is continued a checkpoint at a time, as those that went on did from where it stood.
    """
    best = np.full(len(curves), np.nan)
    ends = np.where(diverged, np.inf, [max(curve, default=np.inf) for curve in curves])
    for iteration in sorted({iteration for curve in curves for iteration in curve}):
        before = best
        now = np.array([curve.get(iteration, np.nan) for curve in curves])
        best = np.fmax(before, now)
        seen, ended = np.isfinite(before + now), ends < iteration
        if seen.any() and ended.any():
            centre = before[seen].mean()
            lead, belief = before[seen] - centre, _TRIALS_OF_BELIEF * np.nanvar(before) + 1e-12
            carried = (lead @ best[seen] + belief) / (lead @ lead + belief)
            carried = np.clip(carried, _LEAST_CARRIED, 1)
            best[ended] = np.maximum(before, best[seen].mean() + carried * (before - centre))[ended]
    return np.where(np.isnan(best), 0.0, best)

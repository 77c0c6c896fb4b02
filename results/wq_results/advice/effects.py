"""Each key's effect on the score, with the other keys allowed for.

The score is modelled as a sum of a parabola in each range and a level for each choice. A sweep may
have fewer trials than that has terms, so the fit is Bayesian: most terms are expected to be small
(a horseshoe prior), and a few trials to be far off (Student's t).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from wq_results.advice.ranges import share_of, value_at
from wq_results.ranking.statistics import Floats

_DRAWS, _WARM_UP = 1500, 300
_TAIL_DEGREES = 4
_PLACES = 11
# A range's best is at its edge if trials came this near, and so many draws still rise there.
_NEAR_EDGE, _RISING = 0.15, 0.8


@dataclass(frozen=True)
class Effect:
    """The score's `gain` from a key's `worst` value to its `best`, with a 95% interval.

    Attributes:
        direction: Where the best lies. It is `unclear` if the interval reaches 0.
        at_edge: Whether the score is still rising where the range ends.
        beaten: The choices that are shown to be worse than the best.
    """

    key: str
    direction: Literal["higher", "lower", "inside", "choice", "unclear"]
    best: Any
    worst: Any
    gain: float
    gain_low: float
    gain_high: float
    at_edge: bool
    beaten: Sequence[Any]


@dataclass(frozen=True)
class _Key:
    """A key's terms in each trial `(trials, terms)`, and at each of `values` `(values, terms)`."""

    name: str
    terms: Floats
    values: Sequence[Any]
    at_values: Floats
    # How far the first and the last of a range's `values` are from its ends.
    gaps: tuple[float, float] | None = None


def measure_effects(
    space: Mapping[str, Mapping[str, Any]], trials: Sequence[Mapping[str, Any]], scores: Floats
) -> list[Effect]:
    """Return the effects of the keys that varied, clearest first. `space` is as a run stores it."""
    tried = {name: [trial[name] for trial in trials] for name in space}
    varied = [name for name, values in tried.items() if any(v != values[0] for v in values)]
    if not varied or not np.ptp(scores):
        return []
    keys = [_key(name, space[name], tried[name]) for name in varied]
    draws = _fit(np.hstack([key.terms for key in keys]), scores)
    shares = np.split(draws, np.cumsum([key.terms.shape[1] for key in keys])[:-1], axis=1)
    effects = [_effect(key, own @ key.at_values.T) for key, own in zip(keys, shares, strict=True)]
    return sorted(effects, key=lambda effect: (effect.direction == "unclear", -effect.gain))


def _key(name: str, dimension: Mapping[str, Any], tried: Sequence[Any]) -> _Key:
    if "choices" in dimension:
        values = [choice for choice in dimension["choices"] if choice in tried]
        levels = np.eye(len(values))
        return _Key(name, levels[[values.index(value) for value in tried]], values, levels)
    ends = dimension["low"], dimension["high"], dimension.get("log", False)
    shares = np.array([share_of(value, *ends) for value in tried])
    # Nothing is said about a part of the range that no trial reached.
    places = np.linspace(shares.min(), shares.max(), _PLACES)
    whole = isinstance(ends[0], int)
    values = [round(v) if whole else v for v in (value_at(place, *ends) for place in places)]

    def parabola(at: Floats) -> Floats:
        return np.transpose([at - shares.mean(), 2 * (at - shares.mean()) ** 2])

    return _Key(name, parabola(shares), values, parabola(places), (places[0], 1 - places[-1]))


def _effect(key: _Key, curves: Floats) -> Effect:
    """`curves` `(draws, values)` are the key's share of the score."""
    mean = curves.mean(axis=0)
    best, worst, last = int(mean.argmax()), int(mean.argmin()), len(mean) - 1
    lows, highs = np.quantile(curves[:, [best]] - curves, [0.025, 0.975], axis=0)
    direction: Any = {0: "lower", last: "higher"}.get(best, "inside") if key.gaps else "choice"
    direction = direction if lows[worst] > 0 else "unclear"
    at_edge = False
    if key.gaps and direction in ("lower", "higher"):
        gap, inner = (key.gaps[1], best - 1) if best else (key.gaps[0], 1)
        at_edge = bool(gap < _NEAR_EDGE and np.mean(curves[:, best] > curves[:, inner]) > _RISING)
    beaten = [] if key.gaps else [key.values[int(n)] for n in np.flatnonzero(lows > 0)]
    gain, low, high = map(float, (mean[best] - mean[worst], lows[worst], highs[worst]))
    values = key.values[best], key.values[worst]
    return Effect(key.name, direction, *values, gain, low, high, at_edge, beaten)


def _fit(terms: Floats, scores: Floats) -> Floats:
    """Return draws of the terms' coefficients `(draws, terms)`, by Gibbs sampling."""
    rng, (trials, count) = np.random.default_rng(0), terms.shape
    design, target = (
        np.hstack([terms, np.ones((trials, 1))]),
        (scores - scores.mean()) / scores.std(),
    )

    def inverse_gamma(shape: float, scale: Any) -> NDArray[np.float64]:
        return np.asarray(np.clip(scale / rng.gamma(shape, size=np.shape(scale)), 1e-8, 1e8))

    # Variances: of the noise, of each trial's beside that, and of each term, alone and in common.
    noise, stray, own, common = np.ones(()), np.ones(trials), np.ones(count), np.ones(())
    draws = []
    for _ in range(_WARM_UP + _DRAWS):
        weighted = design.T / (noise * stray)
        root = np.linalg.cholesky(weighted @ design + np.diag([*1 / (own * common) + 1e-3, 1e-2]))
        pull = np.linalg.solve(root, weighted @ target)
        drawn = np.linalg.solve(root.T, pull + rng.normal(size=count + 1))
        misses, sizes = (target - design @ drawn) ** 2, drawn[:-1] ** 2
        noise = inverse_gamma(trials / 2 + 1, np.sum(misses / stray) / 2 + 1e-3)
        stray = inverse_gamma((_TAIL_DEGREES + 1) / 2, (_TAIL_DEGREES + misses / noise) / 2)
        own = inverse_gamma(1, 1 / inverse_gamma(1, 1 + 1 / own) + sizes / (2 * common))
        scale = 1 / inverse_gamma(1, 1 + 1 / common) + np.sum(sizes / own) / 2
        common = inverse_gamma((count + 1) / 2, scale)
        draws.append(drawn[:-1])
    return np.asarray(np.array(draws[_WARM_UP:]) * scores.std())

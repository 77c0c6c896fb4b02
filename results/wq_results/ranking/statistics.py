"""Means, intervals and rank agreement, as pure functions of arrays."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]

# The normal distribution's 2.5% quantile.
_Z = -1.959964


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float


def episode_weights(scenario: Indices) -> Floats:
    """Weights `(episodes,)` that sum to 1 and give each of scenarios 0, 1, ... the same share."""
    counts = np.bincount(scenario)
    return 1.0 / (len(counts) * counts[scenario])


def scenario_mean(values: Floats, scenario: Indices) -> float:
    """Return the mean of `values` `(episodes,)`, with every scenario weighing the same."""
    return float(np.mean(np.bincount(scenario, values) / np.bincount(scenario)))


def estimate(values: Floats, scenario: Indices, floor: float = 0.0) -> Estimate:
    """Estimate the mean of `values` `(episodes,)`, each in `floor` to 1, over equal scenarios."""
    mean = scenario_mean(values, scenario)
    low = _lower_bound(values, scenario, floor)
    high = 0.0 - _lower_bound(-values, scenario, -1.0)
    return Estimate(mean, min(low, mean), max(high, mean))


def paired_difference(first: Floats, second: Floats, scenario: Indices) -> Estimate:
    """Estimate by how much `first` outscores `second` on the same episodes `(episodes,)`."""
    return estimate(first - second, scenario, floor=-1.0)


def worst_tenth(values: Floats, weights: Floats) -> float:
    """Return the mean of the lowest `values` `(episodes,)` that hold a tenth of the weight."""
    order = np.argsort(values)
    within = np.diff(np.minimum(np.cumsum(weights[order]), 0.1), prepend=0.0)
    return float(np.average(values[order], weights=within))


def kendall_tau(first: Floats, second: Floats) -> float | None:
    """Return Kendall's tau-b of two scorings `(policies,)`, or None if either has no order."""
    a, b = (np.sign(np.subtract.outer(scores, scores)) for scores in (first, second))
    pairs = math.sqrt(np.count_nonzero(a) * np.count_nonzero(b))
    return float(np.sum(a * b) / pairs) if pairs else None


def _lower_bound(values: Floats, scenario: Indices, floor: float) -> float:
    """Bound the mean from below, allowing for a bad episode that was not seen.

    One made-up episode at `floor` joins the sample, and the bound is a quantile of the mean under
    flat Dirichlet weights. For 0/1 values in one scenario that is the Clopper-Pearson bound.
    The quantile comes from three exact moments, so nothing is resampled.
    """
    counts = np.bincount(scenario)
    weight = 1 / (len(counts) * counts)
    means = np.bincount(scenario, values) / counts
    mean = float(means.mean())

    # The scenarios are fixed, so only spread within them is noise. A lone episode shows no such
    # spread, and its distance from the overall mean stands in, which errs wide.
    centres = np.where(counts > 1, means, mean)
    unbias = np.sqrt(counts / np.maximum(counts - 1, 1) * (1 - 1 / len(values)))
    residuals = (weight * unbias)[scenario] * (values - centres[scenario])
    squares = residuals * residuals

    # The made-up episode lands where it costs most: the heaviest weight, the best scenario.
    extra, drop = float(weight.max()), float(means.max()) - floor
    shift = drop * extra / (1 + extra)
    second = squares.sum() + extra * drop * shift
    if second < 1e-24:
        # Every value is at the floor, and the skew would be 0 / 0.
        return floor
    third = (
        np.sum(squares * residuals)
        + 3 * shift * np.sum(weight[scenario] * squares)
        + shift**3 * np.sum(counts * weight**3)
        - (extra * (drop - shift)) ** 3
    )
    variance = second / ((1 + extra) * (1 + 2 * extra))
    skew = 2 * third / ((1 + extra) * (1 + 2 * extra) * (1 + 3 * extra)) / variance**1.5
    return max(floor, mean - shift + math.sqrt(variance) * _standard_quantile(float(skew)))


def _standard_quantile(skew: float) -> float:
    """The 2.5% quantile of a gamma variable with mean 0, variance 1 and this skew.

    Wilson and Hilferty's cube, expanded so that it holds at zero skew; SciPy is slow to import.
    """
    step = _Z / 6 - skew / 36
    return 2 * step * (3 + 3 * skew * step + (skew * step) ** 2)

"""Least squares on replays, and how well a log pins each value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear

from wq_common.errors import WqError
from wq_evaluators.calibration.bench import Bench, Candidate, Floats, Segment

# A replay starts at a guessed speed, and with no knowledge of the targets still on their way.
SETTLING_S = 0.5
LONGEST_DELAY_S = 0.2
# No encoder is trusted beyond this, in rad, which also keeps a noiseless log's weights finite.
_FINEST = 1e-4
# A faster log's errors are averaged over several rows, which bounds the memory.
_CLOSEST_ROWS_S = 0.0051
_MOST_ITERATIONS, _ENOUGH_GAIN = 30, 0.01
DEVIATIONS, _LEAST_SHARE = 3, 0.05
# The longest that an error is taken to predict the next, and to be related to it at all.
_DECAY_S, _MEMORY_S = 0.05, 1.0

type _Filter = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Fit:
    """`best` has a whole number of physics steps for its delay, and `free` any delay.

    `covariance` is that of `free`, flattened as losses and then delay.
    """

    best: Candidate
    free: Candidate
    low: Candidate
    high: Candidate
    covariance: Floats


def errors(bench: Bench, segments: Sequence[Segment], replayed: Sequence[Floats]) -> Floats:
    """Return replay less log, (rows, joints), at the rows that count."""
    parts = []
    for each, angles in zip(segments, replayed, strict=True):
        error = bench.compared(replace(each, angles=angles - each.angles))
        parts.append(error[each.time_s >= each.time_s[0] + SETTLING_S])
    return np.vstack(parts)


def fit(
    bench: Bench,
    segments: Sequence[Segment],
    moving: NDArray[np.bool_],
    on_step: Callable[[float], None],
) -> Fit:
    """Fit the joints that are `moving`, and one delay. `on_step` is told each new RMS error."""
    problem = _Problem(bench, segments, moving)
    free, curvature = problem.solve(problem.start, on_step)
    covariance = np.zeros((len(free), len(free)))
    covariance[np.ix_(problem.fitted, problem.fitted)] = np.linalg.inv(curvature)

    # The judge delays by whole steps, so the losses make up for the rest.
    rounding_s = round(free[-1] / bench.dt_s) * bench.dt_s - free[-1]
    best = (free + covariance[-1] / covariance[-1, -1] * rounding_s).clip(0)
    problem.fitted[-1] = False
    best, _ = problem.solve(best, on_step)

    reach = np.maximum(DEVIATIONS * np.diag(covariance) ** 0.5, _LEAST_SHARE * free)
    low, high = (np.minimum(free, best) - reach).clip(0), np.maximum(free, best) + reach
    # Where rows are missing, a target may have been sent before the row that first shows it.
    steps_s = np.concatenate([np.diff(each.time_s) for each in segments])
    unseen_s = np.average((steps_s - np.median(steps_s)).clip(0), weights=steps_s)
    high[-1] = min(high[-1] + unseen_s, LONGEST_DELAY_S)
    return Fit(_candidate(best), _candidate(free), _candidate(low), _candidate(high), covariance)


def _candidate(values: Floats) -> Candidate:
    return Candidate(values[:-1].reshape(3, -1), float(values[-1]))


class _Problem:
    """Values are one vector: every joint's armature, dry and viscous friction, and the delay."""

    def __init__(self, bench: Bench, segments: Sequence[Segment], moving: NDArray[np.bool_]):
        self._bench, self._segments, self._moving = bench, segments, moving
        self.fitted = np.r_[np.tile(moving, 3), True]
        row_s = float(np.median(np.diff(segments[0].time_s)))
        self._stride = max(1, int(_CLOSEST_ROWS_S / row_s))
        self._row_s = row_s * self._stride
        stiffness, damping, effort = np.array(
            [(joint.stiffness, joint.damping, joint.effort_limit_nm) for joint in bench.joints]
        ).T
        own, inertia = bench.own.losses, bench.model.dof_M0[bench.dofs]
        # How far each value may plausibly be from the task's. It decides only what the log cannot.
        self._scale = np.r_[
            np.maximum(np.minimum(inertia, 0.005 * effort), 0.001 * effort) + own[0],
            0.1 * effort + own[1],
            0.05 * effort + own[2],
            0.05,
        ]
        self._own = np.r_[own.ravel(), bench.own.delay_s]
        self.start = np.maximum(self._own, 0.05 * self._scale * self.fitted)
        # Enough inertia for the log's gains to be stable at this time step.
        steady = moving * (damping * bench.dt_s + stiffness * bench.dt_s**2)
        self.start[: len(steady)] = np.maximum(self.start[: len(steady)], steady)

    def solve(self, values: Floats, on_step: Callable[[float], None]) -> tuple[Floats, Floats]:
        """Return the best values near these, and the inverse covariance of the fitted ones.

        This is Gauss-Newton with bounds, on errors that are whitened anew for each step.
        """
        fitted, scale = self.fitted, self._scale[self.fitted]
        (error,) = self._errors([values])
        if not np.isfinite(error).all():
            raise WqError("its replay blows up; check the gains, or raise the task's physics_hz")
        highest = np.r_[np.full(len(values) - 1, np.inf), LONGEST_DELAY_S]
        for _ in range(_MOST_ITERATIONS):
            whiten = _whitener(error, self._row_s, self._moving)
            curvature, slope = self._linearise(values, error, whiten)
            curvature += np.diag(scale**-2)
            slope += (values - self._own)[fitted] / scale**2
            root = cholesky(curvature * np.outer(scale, scale))
            goal = -solve_triangular(root, slope * scale, trans="T")
            bounds = -values[fitted] / scale, (highest - values)[fitted] / scale
            step = np.zeros_like(values)
            step[fitted] = scale * lsq_linear(root, goal, bounds, method="bvls").x

            before = self._cost(values, whiten(error))
            for share in (1, 0.5, 0.2, 0.05):
                tried = (values + share * step).clip(0)
                (its_error,) = self._errors([tried])
                if (after := self._cost(tried, whiten(its_error))) < before:
                    break
            else:
                break
            values, error = tried, its_error
            on_step(float(np.sqrt(np.mean(error[:, self._moving] ** 2))))
            if before - after < _ENOUGH_GAIN * before / self._moving.sum() ** 0.5:
                break
        return values, curvature

    def _cost(self, values: Floats, whitened: Floats) -> float:
        return float((whitened**2).sum() + (((values - self._own) / self._scale) ** 2).sum())

    def _errors(self, tries: Sequence[Floats]) -> list[Floats]:
        replays = self._bench.replay(self._segments, [_candidate(each) for each in tries])
        found = (errors(self._bench, self._segments, each) for each in replays)
        shape = -1, self._stride, len(self._moving)
        return [each[len(each) % self._stride :].reshape(shape).mean(1) for each in found]

    def _linearise(self, values: Floats, error: Floats, whiten: _Filter) -> tuple[Floats, Floats]:
        """Return J'J and J'e, by differences. One replay tries one value in every limb."""
        bench, last = self._bench, len(values) - 1
        nudge = 0.02 * values + 0.001 * self._scale
        nudge[last] = 0.1 * bench.dt_s
        limbs = [bench.limbs == limb for limb in np.unique(bench.limbs[self._moving])]
        owned = [np.flatnonzero(np.tile(limb & self._moving, 3)) for limb in limbs]
        tries = np.tile(values, (max(map(len, owned)) + self.fitted[last], 1))
        for places in owned:
            tries[np.arange(len(places)), places] += nudge[places]
        tries[-1, last] += nudge[last] * self.fitted[last]
        changes = whiten(np.nan_to_num(np.array(self._errors(list(tries))) - error))

        curvature, slope = np.zeros((len(values), len(values))), np.zeros(len(values))
        for limb, places in zip(limbs, owned, strict=True):
            columns = np.r_[places, last]
            rows = changes[:, :, limb][np.r_[: len(places), -1]].reshape(len(columns), -1)
            rows /= nudge[columns, None]
            curvature[np.ix_(columns, columns)] += rows @ rows.T
            slope[columns] += rows @ whiten(error)[:, limb].ravel()
        return curvature[np.ix_(self.fitted, self.fitted)], slope[self.fitted]


def _whitener(error: Floats, row_s: float, moving: NDArray[np.bool_]) -> _Filter:
    """Return a filter that makes errors like these (..., rows, joints) count as independent ones.

    A model's errors last for many rows. Taken as they are, a wrong mass would be fitted as
    friction, and ranges would be far too narrow. So their mean and what the row before predicts are
    taken off, and the rest is scaled by its variance over the span of rows where that is largest.
    """
    error = error - error.mean(0)
    kept = (error[1:] * error[:-1]).sum(0) / ((error**2).sum(0) + _FINEST**2)
    kept = kept.clip(0, np.exp(-row_s / _DECAY_S))

    def news(each: Floats) -> Floats:
        each = each - each.mean(-2, keepdims=True)
        return each[..., 1:, :] - kept * each[..., :-1, :]

    sums, variance = np.cumsum(news(error), 0), np.full(len(kept), _FINEST**2)
    for rows in 2 ** np.arange(int(np.log2(max(1, min(_MEMORY_S / row_s, len(sums) / 4)))) + 1):
        variance = np.maximum(variance, np.mean((sums[rows:] - sums[:-rows]) ** 2, 0) / rows)
    return lambda each: news(each) * moving / variance**0.5

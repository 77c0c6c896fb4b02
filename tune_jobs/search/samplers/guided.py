"""The default sampler: Optuna's Gaussian process, told where every trial's curve is heading.

Left to itself it would learn only from trials that have finished, which under pruning are few and
late. So each proposal gets a new study, in which every trial that has a score is complete.
"""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState, create_trial

from tune_jobs.search.space import Dimension
from tune_jobs.search.trial_table import Entry
from wq_results.advice.curves import forecast, graded
from wq_results.ranking.statistics import Floats

_FEWEST_SCORED = 5
# A fit takes the cube of its trials, so a long search keeps its best and its latest.
_MOST_SCORED, _MOST_PENDING = 128, 32
# The spread of a draw near a point, as a share of each range, and how often it keeps a choice.
_NEAR, _KEPT = 0.15, 0.7
_LEADERS = 4
# Candidates near the leaders, near the recipe and anywhere.
_CANDIDATES = (448, 64, 64)
# The share of the scores' variance that is always put down to seeds and episodes.
_LEAST_NOISE = 0.03


class Guided:
    """Proposes values for a space, starting from `recipe`.

    A point `(keys,)` holds a share of each range, and the index of each choice.
    """

    def __init__(self, space: Mapping[str, Dimension], recipe: Mapping[str, Any], seed: int):
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._space, self._rng, self._model = space, np.random.default_rng(seed), _Model(seed)
        self._choices = np.array([len(dimension.choices) for dimension in space.values()])
        self._recipe = self._point(recipe)
        # Optuna would drop a key of one choice, and its columns would no longer be ours.
        self._distributions: dict[str, BaseDistribution] = {
            key: CategoricalDistribution(range(count)) if count > 1 else FloatDistribution(0, 1)
            for key, count in zip(space, self._choices, strict=True)
        }

    def ask(self, entries: Sequence[Entry]) -> dict[str, Any]:
        """Return the values to try after these trials."""
        if not entries:
            middle = np.where(self._choices, 0, 0.5)
            return self._values(np.where(np.isnan(self._recipe), middle, self._recipe))
        # A crash or a hang says nothing about a trial's values.
        sound = [entry for entry in entries if entry.state not in ("failed", "stalled")]
        scored = [entry for entry in sound if entry.history or entry.state != "running"]
        if len(scored) < _FEWEST_SCORED or not any(entry.history for entry in scored):
            # Half go anywhere, in case the recipe is a poor one.
            centre = self._recipe if len(entries) % 2 else np.full(len(self._space), np.nan)
            return self._values(self._untried(self._near(np.tile(centre, (32, 1))), entries)[0])
        pending = [entry for entry in sound if entry.state == "running" and not entry.history]
        return self._values(self._best_guess(scored, pending[-_MOST_PENDING:]))

    def _best_guess(self, scored: Sequence[Entry], pending: Sequence[Entry]) -> Floats:
        curves = [{j.iteration: graded(j.score, j.merit) for j in e.history} for e in scored]
        outlook = forecast(curves, [entry.state == "diverged" for entry in scored])
        order = np.argsort(-outlook)
        latest = sorted(order[_MOST_SCORED // 2 :])[-_MOST_SCORED // 2 :]
        kept = [*order[: _MOST_SCORED // 2], *latest]
        points = np.array([self._point(scored[index].settings) for index in kept])

        study = optuna.create_study(direction="maximize", sampler=self._model)
        for point, value in zip(points, _normal_scores(outlook[kept]), strict=True):
            study.add_trial(create_trial(value=value, **self._as_trial(point)))
        # The model cannot be conditioned on one point twice.
        for waiting in {tuple(self._point(entry.settings)) for entry in pending}:
            study.add_trial(create_trial(state=TrialState.RUNNING, **self._as_trial(waiting)))

        near_leaders, near_recipe, anywhere = _CANDIDATES
        centres = [
            self._rng.choice(points[:_LEADERS], near_leaders),
            np.tile(self._recipe, (near_recipe, 1)),
            np.full((anywhere, len(self._space)), np.nan),
        ]
        candidates = self._untried(self._near(np.vstack(centres)), [*scored, *pending])
        # Optuna orders keys by name.
        self._model.candidates = candidates[:, np.argsort(list(self._space))]
        return np.array([*map(study.ask(self._distributions).params.get, self._space)])

    def _near(self, centres: Floats) -> Floats:
        """Draw a point near each of `(points, keys)`, and evenly in a key where that is NaN."""
        even, chance = self._rng.random((2, *centres.shape))
        moved = np.clip(self._rng.normal(centres, _NEAR), 0, 1)
        moved = np.where(self._choices, np.where(chance < _KEPT, centres, np.nan), moved)
        even = np.where(self._choices, np.floor(even * self._choices), even)
        return np.where(np.isnan(moved), even, moved)

    def _untried(self, points: Floats, entries: Sequence[Entry]) -> Floats:
        """Repeat no trial, as choices and the ends of ranges invite, while another is left."""
        tried = {tuple(self._point(entry.settings)) for entry in entries}
        new = [tuple(point) not in tried for point in points]
        return points[new] if any(new) else points

    def _point(self, values: Mapping[str, Any]) -> Floats:
        return np.array([dimension.place(values[key]) for key, dimension in self._space.items()])

    def _values(self, point: Floats) -> dict[str, Any]:
        return {key: d.at(x) for (key, d), x in zip(self._space.items(), point, strict=True)}

    def _as_trial(self, point: Any) -> dict[str, Any]:
        params = dict(zip(self._space, map(float, point), strict=True))
        return {"params": params, "distributions": self._distributions}


class _Model(optuna.samplers.GPSampler):
    """Picks the most promising of `candidates` `(points, keys)`.

    Climbing the acquisition function instead takes ten times as long, and with few trials in many
    keys it ends in the corners of the space.
    """

    candidates: Floats

    def __init__(self, seed: int) -> None:
        super().__init__(seed=seed, n_startup_trials=1)
        self._minimum_noise = _LEAST_NOISE

    def _optimize_acqf(self, acqf: Any, best_params: Any) -> Any:
        from optuna._gp.thread_limiting import limit_threads_in_optimization

        with limit_threads_in_optimization():
            return self.candidates[np.argmax(acqf.eval_acqf_no_grad(self.candidates))]


def _normal_scores(values: Floats) -> list[float]:
    """Keep only the order, or a few collapsed trials would hide how the good ones differ."""
    below = (np.sign(np.subtract.outer(values, values)).mean(axis=1) + 1) / 2
    return [NormalDist().inv_cdf(share) for share in below]

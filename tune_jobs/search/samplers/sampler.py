"""Optuna over a search space, able to take up a study from stored trials."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from tune_jobs.search.space import Dimension


class Search:
    """Proposes values for a space, and learns from the scores they lead to."""

    def __init__(
        self,
        space: Mapping[str, Dimension],
        seed: int,
        objectives: Mapping[str, str] | None = None,
        *,
        learn: bool = True,
    ) -> None:
        """`objectives` are each "max" or "min". Unless it is to `learn`, it draws at random."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._space = space
        self._distributions = {key: _distribution(dimension) for key, dimension in space.items()}
        # The constant liar keeps trials that run side by side from crowding one spot.
        tpe = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
        chosen = tpe if learn else optuna.samplers.RandomSampler(seed)
        directions: list[Any] = [f"{way}imize" for way in (objectives or {"score": "max"}).values()]
        self._study = optuna.create_study(directions=directions, sampler=chosen)
        self._open: dict[str, optuna.Trial] = {}

    def ask(self, trial_id: str, values: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Return a new trial's values. Give `values` for a trial that already has them."""
        if values is not None:
            self._study.enqueue_trial({k: _encode(d, values[k]) for k, d in self._space.items()})
        trial = self._open[trial_id] = self._study.ask(self._distributions)
        return {key: _decode(self._space[key], value) for key, value in trial.params.items()}

    def tell(self, trial_id: str, values: Sequence[float] | None) -> None:
        """Close a trial with its value in each objective. One that has none counts as the worst."""
        state = TrialState.PRUNED if values is None else TrialState.COMPLETE
        self._study.tell(self._open.pop(trial_id), values, state)

    def prune(self, trial_id: str, score: float, iteration: int) -> None:
        """Optuna ranks a pruned trial by how far it got, then by its score."""
        self._open[trial_id].report(score, iteration)
        self.tell(trial_id, None)

    def forget(self, trial_id: str) -> None:
        """Close a trial whose failure says nothing about its values."""
        self._study.tell(self._open.pop(trial_id), state=TrialState.FAIL)


def _distribution(dimension: Dimension) -> BaseDistribution:
    if dimension.choices:
        return CategoricalDistribution([_encode(dimension, c) for c in dimension.choices])
    low, high = sorted(_encode(dimension, end) for end in dimension.extremes)
    kind = IntDistribution if isinstance(low, int) else FloatDistribution
    return kind(low, high, log=dimension.log)


def _encode(dimension: Dimension, value: Any) -> Any:
    """Optuna takes no list as a choice, and no log range below zero, as a penalty's is."""
    if dimension.choices:
        return json.dumps(value)
    return abs(value) if dimension.log else value


def _decode(dimension: Dimension, value: Any) -> Any:
    if dimension.choices:
        return next(choice for choice in dimension.choices if json.dumps(choice) == value)
    return -value if dimension.log and dimension.low < 0 else value

"""Several objectives at once: a policy's value in each, and the policies that none outdoes."""

from collections.abc import Mapping, Sequence

import numpy as np

from wq_results.ranking.entrants import Entrant
from wq_results.ranking.rank import rank_entrants
from wq_results.ranking.standing import Standing
from wq_results.store.run import Run

# An objective is one of these, or a metric.
SUMMARIES = ("score", "survival", "worst_tenth")


def values_of(standing: Standing, objectives: Mapping[str, str]) -> list[float] | None:
    """Return the objectives' values, or None if no episode went far enough to measure one."""
    known = {**standing.metrics, **{name: getattr(standing, name) for name in SUMMARIES}}
    return [known[name] for name in objectives] if known.keys() >= objectives.keys() else None


def measure(run: Run, policy_id: str, objectives: Mapping[str, str]) -> list[float] | None:
    """Return `values_of` one judged policy."""
    entrant = Entrant(policy_id, policy_id, run, tuple(run.parts("episodes", policy_id)))
    return values_of(rank_entrants([entrant]).standings[0], objectives)


def pareto_front(points: Sequence[Sequence[float]], objectives: Mapping[str, str]) -> list[int]:
    """Return the indices of the points that no other equals everywhere and betters somewhere."""
    signs = [1 if direction == "max" else -1 for direction in objectives.values()]
    gains = np.reshape(points, (-1, len(signs))) * signs
    return [
        index
        for index, point in enumerate(gains)
        if not ((gains >= point).all(1) & (gains > point).any(1)).any()
    ]

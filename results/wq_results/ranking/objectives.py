"""Several objectives at once: a policy's value in each, and the policies that none outdoes."""

from collections.abc import Mapping, Sequence

import numpy as np

from wq_common.legend import Legend
from wq_results.ranking.entrants import Entrant
from wq_results.ranking.episodes import read_all
from wq_results.ranking.standing import Standing, summarise
from wq_results.store.run import Run

# An objective is one of these, or a metric.
SUMMARIES = ("score", "survival", "worst_tenth")


def values_of(standing: Standing, objectives: Mapping[str, str]) -> list[float] | None:
    """Return the objectives' values, or None if one was not measured or a requirement is broken."""
    if standing.breaches:
        return None
    known = {**standing.metrics, **{name: getattr(standing, name) for name in SUMMARIES}}
    return [known[name] for name in objectives] if known.keys() >= objectives.keys() else None


def standing_of(run: Run, policy_id: str) -> Standing:
    """Return the standing that one judged policy has alone, on all its stored episodes."""
    entrant = Entrant(policy_id, policy_id, run, tuple(run.parts("episodes", policy_id)))
    return summarise(entrant, read_all([entrant])[0], 0, run.legend() or Legend())


def measure(run: Run, policy_id: str, objectives: Mapping[str, str]) -> list[float] | None:
    """Return `values_of` one judged policy."""
    return values_of(standing_of(run, policy_id), objectives)


def pareto_front(points: Sequence[Sequence[float]], objectives: Mapping[str, str]) -> list[int]:
    """Return the indices of the points that no other equals everywhere and betters somewhere."""
    signs = [1 if direction == "max" else -1 for direction in objectives.values()]
    gains = np.reshape(points, (-1, len(signs))) * signs
    return [
        index
        for index, point in enumerate(gains)
        if not ((gains >= point).all(1) & (gains > point).any(1)).any()
    ]

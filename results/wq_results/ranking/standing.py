"""What a ranking says about one policy, and how its episodes are reduced to that."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from wq_common.legend import Legend
from wq_results.ranking.entrants import Entrant
from wq_results.ranking.episodes import Episodes, Scenario
from wq_results.ranking.requirements import Breach, find_breaches, merit
from wq_results.ranking.statistics import (
    Floats,
    Indices,
    episode_weights,
    estimate,
    scenario_mean,
    worst_tenth,
)
from wq_results.ranking.verdicts import does_task, holds

# For each column of words, such as `fall_cause`: how many episodes have each.
type Counts = Mapping[str, Mapping[str, int]]


@dataclass(frozen=True)
class ScenarioResult:
    """One policy's means in one scenario. `metrics` holds only those that apply there.

    `stood` is the share of episodes that the robot coped with, where the objective tells.
    `idle_score` and `holds` are None where the episodes cannot tell.
    """

    scenario: Scenario
    episodes: int
    blow_ups: int
    score: float
    survival: float
    metrics: Mapping[str, float]
    idle_score: float | None
    stood: float | None
    holds: bool | None
    labels: Counts = field(default_factory=dict)


@dataclass(frozen=True)
class BreakingPoint:
    """Where a policy gives way on one ladder, in `unit`.

    `breaks_at` is None if it holds to the last rung, `holds_to` is None if it breaks on the first,
    and `trained` is None if the range that it trained on is unknown. `undecided_at` is the first
    rung before any break whose episodes cannot tell whether it holds: it may break there already.
    """

    axis: str
    unit: str
    breaks_at: float | None
    holds_to: float | None
    trained: tuple[float, float] | None
    undecided_at: float | None = None
    # The share of training that met the range, where the rest had no such stress.
    trained_share: float | None = None

    @property
    def breaks_where_trained(self) -> bool:
        if self.breaks_at is None or self.trained is None:
            return False
        return self.trained[0] <= self.breaks_at <= self.trained[1]


@dataclass(frozen=True)
class SeedSpread:
    """How the score varies between training seeds of one recipe; `std` is the sample's."""

    recipe_id: str
    seeds: int
    mean: float
    std: float
    lowest: float
    highest: float


@dataclass(frozen=True)
class Standing:
    """One policy's place in a ranking. `_low` and `_high` bound 95% intervals over episodes."""

    policy_id: str
    policy_name: str
    rank: int
    score: float
    score_low: float
    score_high: float
    worst_tenth: float
    survival: float
    survival_low: float
    survival_high: float
    episodes: int
    # Episodes of this policy that do not count, because some other policy lacks them.
    episodes_left_out: int
    blow_ups: int
    trial_id: str | None
    metrics: Mapping[str, float]
    breaking_points: tuple[BreakingPoint, ...]
    seed_spread: SeedSpread | None
    scenarios: tuple[ScenarioResult, ...]
    # What doing nothing scores on these episodes, and whether the policy does better. Where
    # standing is the task, survival decides. Each is None where the episodes cannot tell.
    idle_score: float | None = None
    does_task: bool | None = None
    # Stopped early by `--top`, so its figures rest on fewer episodes and it comes last.
    dropped: bool = False
    # The requirements that it breaks. With any, it ranks below all that have none.
    breaches: tuple[Breach, ...] = ()
    # Its trial's value of each key that was searched.
    swept: Mapping[str, Any] = field(default_factory=dict)
    # On the first standing: how further episodes settled the leaders' tie, and so their order.
    tie_break: str = ""
    # A search chose its rungs, so `scenarios` and `breaking_points` rest on all its own episodes.
    searched: bool = False
    labels: Counts = field(default_factory=dict)
    # What the metrics mean.
    legend: Legend = field(default_factory=Legend, repr=False)

    @property
    def merit(self) -> float:
        """What a search steers by: the score, or next to nothing if it breaks a requirement."""
        return merit(self.score, self.breaches)


def summarise(
    entrant: Entrant, episodes: Episodes, episodes_left_out: int, legend: Legend
) -> Standing:
    """Reduce one policy's episodes to the standing that it would have alone."""
    weights = episode_weights(episodes.scenario)
    score = estimate(episodes.score, episodes.scenario)
    survival = estimate(episodes.survived.astype(float), episodes.scenario)
    sums = _sum_metrics(episodes, weights, legend)
    scenarios = _scenario_results(episodes, sums)
    idle_score = scenario_mean(episodes.idle_score, episodes.scenario)
    metrics = {name: float(total.sum() / share.sum()) for name, (total, share) in sums.items()}
    means = {
        r.scenario.name: {**r.metrics, "score": r.score, "survival": r.survival} for r in scenarios
    }
    means[""] = {**metrics, "score": score.mean, "survival": survival.mean}
    return Standing(
        policy_id=entrant.policy_id,
        policy_name=entrant.name,
        rank=1,
        score=score.mean,
        score_low=score.low,
        score_high=score.high,
        worst_tenth=worst_tenth(episodes.score, weights),
        survival=survival.mean,
        survival_low=survival.low,
        survival_high=survival.high,
        episodes=len(episodes),
        episodes_left_out=episodes_left_out,
        blow_ups=int(episodes.blew_up.sum()),
        trial_id=entrant.trial_id,
        metrics=metrics,
        breaking_points=_breaking_points(scenarios, entrant),
        seed_spread=None,
        scenarios=scenarios,
        idle_score=_known(idle_score),
        does_task=does_task(score.mean, idle_score, [result.holds for result in scenarios]),
        breaches=find_breaches(legend.requirements, means),
        swept=entrant.swept,
        labels=_count_labels(episodes, 0 * episodes.scenario)[0],
        legend=legend,
    )


def with_own_rungs(standing: Standing, entrant: Entrant, whole: Episodes) -> Standing:
    """Undo the pairing where a search gave each policy other rungs, as it would hide a break."""
    if not entrant.run.identity().get("search"):
        return standing
    own = summarise(entrant, whole, 0, standing.legend)
    return replace(
        standing,
        scenarios=own.scenarios,
        breaking_points=own.breaking_points,
        labels=own.labels,
        episodes_left_out=0,
        searched=True,
    )


def _scenario_results(
    episodes: Episodes, sums: Mapping[str, tuple[Floats, Floats]]
) -> tuple[ScenarioResult, ...]:
    counts = np.bincount(episodes.scenario)
    columns = (episodes.blew_up, episodes.score, episodes.survived, episodes.idle_score)
    standing = (episodes.stood, episodes.stood == 1, episodes.stood == 0)
    means = np.transpose(
        [np.bincount(episodes.scenario, x) / counts for x in (*columns, *standing)]
    )
    labels = _count_labels(episodes, episodes.scenario)
    return tuple(
        ScenarioResult(
            scenario=episodes.scenarios[index],
            episodes=int(counts[index]),
            blow_ups=round(blew_up * int(counts[index])),
            score=score,
            survival=survival,
            metrics={
                name: float(total[index] / share[index])
                for name, (total, share) in sums.items()
                if share[index]
            },
            idle_score=_known(idle),
            stood=_known(stood),
            holds=holds(score, survival, idle, *known),
            labels=labels[index],
        )
        for index, (blew_up, score, survival, idle, stood, *known) in enumerate(means.tolist())
    )


def _count_labels(episodes: Episodes, group: Indices) -> Sequence[Counts]:
    """Return the counts in each of groups 0, 1, ..., given each episode's."""
    counts: list[dict[str, dict[str, int]]] = [{} for _ in range(group.max() + 1)]
    for column, (words, places) in episodes.labels.items():
        cells = np.bincount((group * len(words) + places)[places >= 0])
        for cell in np.flatnonzero(cells).tolist():
            index, place = divmod(cell, len(words))
            counts[index].setdefault(column, {})[words[place]] = int(cells[cell])
    return counts


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _sum_metrics(
    episodes: Episodes, weights: Floats, legend: Legend
) -> dict[str, tuple[Floats, Floats]]:
    """Return each metric's weighted sum and its weight, `(scenarios,)`, where it has values."""
    sums = {}
    counts = {name: np.isfinite(values).sum() for name, values in episodes.metrics.items()}
    needed = {each.stands_in_for: counts.get(each.name, 0) for each in legend.measures}
    for name, values in episodes.metrics.items():
        # Older rows have only its stand-in, and a mean of the others would pair with nothing.
        if counts[name] < needed.get(name, 0):
            continue
        known = np.flatnonzero(np.isfinite(values))
        weight = weights[known] * (episodes.steps[known] if legend.measure(name).per_step else 1)
        total, share = (
            np.bincount(episodes.scenario[known], terms, len(episodes.scenarios)).astype(float)
            for terms in (weight * values[known], weight)
        )
        if share.any():
            sums[name] = total, share
    return sums


def _breaking_points(
    results: Sequence[ScenarioResult], entrant: Entrant
) -> tuple[BreakingPoint, ...]:
    points = []
    for (axis, unit), ladder in groupby(results, lambda r: (r.scenario.axis, r.scenario.unit)):
        if axis is None:
            continue
        breaks_at = holds_to = undecided_at = None
        for rung in ladder:
            if rung.holds is False:
                breaks_at = rung.scenario.severity
                break
            if undecided_at is None and rung.holds:
                holds_to = rung.scenario.severity
            elif undecided_at is None:
                undecided_at = rung.scenario.severity
        span = entrant.trained_ranges.get(axis)
        trained = (span[0], span[1]) if span else None
        share = entrant.trained_shares.get(axis)
        points.append(
            BreakingPoint(axis, unit or "", breaks_at, holds_to, trained, undecided_at, share)
        )
    return tuple(points)

"""How a sweep's finalists and baselines did when trained again and judged on unseen episodes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from wq_common.errors import WqError
from wq_common.files import write_atomically
from wq_results.ranking.entrants import find_entrants
from wq_results.ranking.episodes import keep_shared, read_all
from wq_results.ranking.standing import summarise
from wq_results.ranking.statistics import estimate, scenario_mean
from wq_results.store.run import Run
from wq_results.store.schema import FORMAT_VERSION

_RECORD = "confirmation.json"


@dataclass(frozen=True)
class Contender:
    """A recipe, and the policies that it gave: by trial id when retrained, and in the search."""

    name: str
    retrained: Mapping[str, str]
    failed: int = 0
    search_score: float | None = None
    search_policy_id: str | None = None


@dataclass(frozen=True)
class Confirmed:
    """One recipe's result. A baseline has no search score.

    Attributes:
        search_score: What its trials scored on the search's episodes, on average.
        rejudged: What the best of those very policies scores on the unseen episodes.
        score: The mean over the retrained seeds on the unseen episodes, with its 95% interval
            over episodes. A seed that gave no policy scores 0.
        policy_id: The recipe's best policy on the unseen episodes.
    """

    name: str
    search_score: float | None
    rejudged: float | None
    score: float
    score_low: float
    score_high: float
    seed_scores: tuple[float, ...]
    policy_id: str | None
    suite: str
    episodes: int


def record_confirmation(run: Run, folder: str, contenders: Sequence[Contender]) -> None:
    """Store who was confirmed. Their episodes are in the run at `folder`, inside this one."""
    record = {
        "format_version": FORMAT_VERSION,
        "folder": folder,
        "contenders": [asdict(contender) for contender in contenders],
    }
    write_atomically(run.root / _RECORD, json.dumps(record, indent=2).encode())


def forget_confirmation(run: Run) -> None:
    """Withdraw the result, which further trials would outdate. Its runs stay."""
    (run.root / _RECORD).unlink(missing_ok=True)


def is_confirmed(run: Run) -> bool:
    return (run.root / _RECORD).is_file()


def confirmation_runs(run: Run) -> list[Run]:
    """Return the evaluation that confirmed the run and the sweep that retrained for it, or none."""
    record = _read_record(run)
    return [record[0], Run(record[0].root.parent / "training")] if record else []


def _read_record(run: Run) -> tuple[Run, list[Contender]] | None:
    if not is_confirmed(run):
        return None
    path = run.root / _RECORD
    try:
        record = json.loads(path.read_bytes())
        return Run(run.root / record["folder"]), [Contender(**c) for c in record["contenders"]]
    except (ValueError, KeyError, TypeError) as error:
        raise WqError(f"{path} is damaged; give the sweep's command again to repair it") from error


def read_confirmation(run: Run) -> list[Confirmed]:
    """Return the run's confirmed recipes, best first, or none if it has confirmed none."""
    if (record := _read_record(run)) is None:
        return []
    evaluation, contenders = record
    entrants = find_entrants([evaluation])
    judged = keep_shared(read_all(entrants))
    scores = {e.policy_id: one.score for e, one in zip(entrants, judged, strict=True)}
    scenario = judged[0].scenario
    means = {policy_id: scenario_mean(values, scenario) for policy_id, values in scores.items()}
    merits, breakers = means, set()
    if (legend := evaluation.legend()) and legend.requirements:
        standings = [summarise(e, one, 0, legend) for e, one in zip(entrants, judged, strict=True)]
        merits = {standing.policy_id: standing.merit for standing in standings}
        breakers = {standing.policy_id for standing in standings if standing.breaches}

    confirmed, mean_merits = [], {}
    for contender in contenders:
        policies, searched = list(contender.retrained.values()), contender.search_policy_id
        seeds = [scores[p] for p in policies] + [np.zeros(len(scenario))] * contender.failed
        pooled = estimate(np.mean(seeds, axis=0), scenario)
        mean_merits[contender.name] = sum(merits[p] for p in policies) / len(seeds)
        confirmed.append(
            Confirmed(
                name=contender.name,
                search_score=contender.search_score,
                rejudged=means[searched] if searched else None,
                score=pooled.mean,
                score_low=pooled.low,
                score_high=pooled.high,
                seed_scores=tuple(scenario_mean(seed, scenario) for seed in seeds),
                policy_id=max(
                    filter(None, [*policies, searched]), key=merits.__getitem__, default=None
                ),
                suite=judged[0].setting("suite"),
                episodes=len(scenario),
            )
        )
    return sorted(
        confirmed,
        key=lambda one: (one.policy_id is None, one.policy_id in breakers, -mean_merits[one.name]),
    )
